#include <nanobind/stl/pair.h>

#include "bindings/arrays.hpp"
#include "classes/calibration.hpp"
#include "classes/held_out_votes.hpp"
#include "classes/voting.hpp"

namespace wm {
namespace {

// Calls visit(a pair, its number, its first entry) for each pair, on any thread.
void for_pairs(ThreadPool& pool, const Counts& starts, const Numbers& targets,
               const Numbers& values, auto visit) {
  require_partition(starts, targets.size());
  require_length(targets.size(), values);
  const size_t pairs = starts.size() - 1;
  const double cycles = 200 * double(targets.size()) / double(pairs);
  pool.workers().for_ranges(pairs, cycles, [&](size_t first, size_t last, Workers&) {
    for (size_t p = first; p < last; ++p) {
      const std::int64_t at = starts(p);
      visit(SolvedPair{size_t(starts(p + 1) - at), &targets(at), &values(at)}, p, at);
    }
  });
}

void deal_folds(ThreadPool& pool, const Counts& starts, const Numbers& targets,
                const Numbers& values, const Numbers& beta, const Numbers& low, const Numbers& high,
                const Numbers& keys, size_t classes, const Array<std::int8_t>& folds,
                const Array<std::int64_t>& solved) {
  require_length(targets.size(), beta, low, high, keys, folds);
  require_length(starts.size() - 1, solved);
  for_pairs(pool, starts, targets, values, [&](SolvedPair pair, size_t p, std::int64_t at) {
    solved(p) =
        std::int64_t(pair.deal(&beta(at), &low(at), &high(at), &keys(at), classes, &folds(at)));
  });
}

// `out` is LIBSVM's A and B, with a column for each pair.
void fit_sigmoids(ThreadPool& pool, const Counts& starts, const Numbers& targets,
                  const Numbers& values, const Numbers& scores, const Numbers& counts,
                  const Numbers& units, const Array<const std::int8_t>& folds, const Counts& solved,
                  const Array<double, 2>& out) {
  require_length(targets.size(), scores, counts, folds);
  require_length(starts.size() - 1, units, solved);
  require(out.shape(0) == 2 && out.shape(1) == solved.size(), "the result has the wrong shape");
  for_pairs(pool, starts, targets, values, [&](SolvedPair pair, size_t p, std::int64_t at) {
    const Sigmoid found =
        pair.sigmoid(&scores(at), &counts(at), units(p), &folds(at), size_t(solved(p)));
    out(0, p) = -found.slope;
    out(1, p) = -found.offset;
  });
}

template <class Part, class Total>
void tally_pairs(const Array<const Part, 2>& for_first, const Array<const Part, 2>& for_second,
                 const Array<Total, 2>& totals) {
  const size_t classes = totals.shape(0), rows = totals.shape(1);
  require_length(classes * (classes - 1) / 2 * rows, for_first, for_second);
  tally(for_first.data(), for_second.data(), classes, rows, totals.data());
}

void count_votes_despite(const Matrix& values, const Matrix& errors,
                         const Array<std::int32_t, 2>& sure, const Array<std::int32_t, 2>& open) {
  const size_t classes = sure.shape(0), rows = sure.shape(1);
  require_length(classes * (classes - 1) / 2 * rows, values, errors);
  require_length(sure.size(), open);
  tally_despite(values.data(), errors.data(), classes, rows, sure.data(), open.data());
}

// `kernel` and `errors` have a line for each support vector and a column for each row.
void hold_tournaments(ThreadPool& pool, const Matrix& coefficients, const Counts& starts,
                      const Numbers& intercepts, const Matrix& kernel, const Matrix& errors,
                      const Array<std::int64_t>& winners) {
  const size_t vectors = coefficients.shape(1), rows = winners.size();
  require_partition(starts, vectors);
  require_length(coefficients.shape(0) + 2, starts);
  require_length(coefficients.shape(0) * (starts.size() - 1) / 2, intercepts);
  require_length(vectors * rows, kernel, errors);
  const Tournament tournament(view(coefficients), {starts.data(), starts.size()},
                              intercepts.data());
  pool.workers().for_ranges(rows, 50 * double(vectors), [&](size_t first, size_t last, Workers&) {
    std::vector<double> own(2 * vectors);
    for (size_t i = first; i < last; ++i) {
      for (size_t v = 0; v < vectors; ++v) {
        own[v] = kernel.data()[v * rows + i];
        own[vectors + v] = errors.data()[v * rows + i];
      }
      winners(i) = tournament.winner(own.data(), own.data() + vectors);
    }
  });
}

void held_out_votes(ThreadPool& pool, const Gram& gram, const Array<const Index>& rows,
                    const Counts& class_starts, const Numbers& beta, const Numbers& offsets,
                    const Array<const Index>& queries, double tol,
                    const Array<std::int64_t>& winners) {
  require_partition(class_starts, rows.size());
  const size_t classes = class_starts.size() - 1;
  require(classes > 1 && rows.size() > 0, "there are no pairs");
  require_length((classes - 1) * rows.size(), beta);
  require_length(classes * (classes - 1) / 2, offsets);
  require_length(queries.size(), winners);
  require_below(gram.size(), rows);
  require_below(gram.size(), queries);
  const SolvedPairs pairs{
      {rows.data(), rows.size()}, {class_starts.data(), classes + 1}, beta.data(), offsets.data()};
  Workers workers = pool.workers();
  vote_on_held_out(workers, gram, pairs, {queries.data(), queries.size()}, tol, winners.data());
}

}  // namespace

void bind_classes(nb::module_& module) {
  module.def("deal_folds", &deal_folds, "pool"_a, "starts"_a, "targets"_a, "values"_a, "beta"_a,
             "low"_a, "high"_a, "keys"_a, "classes"_a, "folds"_a.noconvert(),
             "solved"_a.noconvert(), Unlocked());
  module.def("fit_sigmoids", &fit_sigmoids, "pool"_a, "starts"_a, "targets"_a, "values"_a,
             "scores"_a, "counts"_a, "units"_a, "folds"_a, "solved"_a, "out"_a.noconvert(),
             Unlocked());
  module.def(
      "fit_sigmoid",
      [](const Numbers& scores, const Numbers& targets, const Numbers& weights) {
        require_length(scores.size(), targets, weights);
        const auto [slope, offset] = fit_sigmoid(copy(scores), targets.data(), weights.data());
        return std::pair(slope, offset);
      },
      Unlocked());
  module.def("count_votes", &tally_pairs<bool, std::int32_t>, "for_first"_a, "for_second"_a,
             "totals"_a.noconvert(), Unlocked());
  module.def("count_votes_despite", &count_votes_despite, "values"_a, "errors"_a,
             "sure"_a.noconvert(), "open"_a.noconvert(), Unlocked());
  module.def("tally", &tally_pairs<double, double>, "for_first"_a, "for_second"_a,
             "totals"_a.noconvert(), Unlocked());
  module.def("held_out_votes", &held_out_votes, "pool"_a, "gram"_a, "rows"_a, "class_starts"_a,
             "beta"_a, "offsets"_a, "queries"_a, "tol"_a, "winners"_a.noconvert(), Unlocked());
  module.def("hold_tournaments", &hold_tournaments, "pool"_a, "coefficients"_a, "starts"_a,
             "intercepts"_a, "kernel"_a, "errors"_a, "winners"_a.noconvert(), Unlocked());
}

}  // namespace wm
