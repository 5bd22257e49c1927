#include "bindings/arrays.hpp"
#include "solver/batch.hpp"
#include "solver/convergence.hpp"
#include "solver/definiteness.hpp"
#include "solver/feasible.hpp"
#include "solver/follow_c.hpp"
#include "solver/small_path.hpp"
#include "solver/small_problem.hpp"

namespace wm {
namespace {

Batch::Chosen chosen(const Counts& problems) { return {problems.data(), problems.size()}; }

std::vector<Problem> problems_of(const Gram& gram, const Counts& starts,
                                 const Array<const Index>& rows, const Numbers& linear,
                                 const Numbers& low, const Numbers& high, const Groups& group,
                                 const Array<double>& beta, const Array<double>& neg_gradient) {
  require_length(rows.size(), linear, low, high, group, beta, neg_gradient);
  require_partition(starts, rows.size());
  require_below(gram.size(), rows);
  require_below(2, group);
  std::vector<Problem> problems;
  for (size_t p = 0; p + 1 < starts.size(); ++p) {
    const std::int64_t at = starts(p);
    problems.push_back({size_t(starts(p + 1) - at), rows.data() + at, linear.data() + at,
                        low.data() + at, high.data() + at, group.data() + at, beta.data() + at,
                        neg_gradient.data() + at});
  }
  return problems;
}

// The caller keeps the pool, the matrix and the arrays alive.
void construct_batch(Batch* batch, ThreadPool& pool, const Gram& gram, const Counts& starts,
                     const Array<const Index>& rows, const Numbers& linear, const Numbers& low,
                     const Numbers& high, const Groups& group, const Array<double>& beta,
                     const Array<double>& neg_gradient, const Numbers& tols, size_t cache_bytes,
                     const Numbers& known_beta, const Numbers& known_neg_gradient,
                     const Numbers& known_error, bool is_rough) {
  const auto problems =
      problems_of(gram, starts, rows, linear, low, high, group, beta, neg_gradient);
  require_length(problems.size(), tols);
  // Empty arrays say that no gradient is known.
  std::vector<Known> known;
  if (known_beta.size() > 0) {
    require_length(rows.size(), known_beta, known_neg_gradient, known_error);
    for (const std::int64_t at : std::span(starts.data(), problems.size())) {
      known.push_back(
          {known_beta.data() + at, known_neg_gradient.data() + at, known_error.data() + at});
    }
  }
  new (batch) Batch(pool.workers(), gram, problems, tols.data(), cache_bytes, known, is_rough);
}

// If all the problems are small, gives the status "optimal" to each that one round solves, and
// returns true. The loop takes the others on from there.
bool solve_small_problems(ThreadPool& pool, const Gram& gram, const Counts& starts,
                          const Array<const Index>& rows, const Numbers& linear, const Numbers& low,
                          const Numbers& high, const Groups& group, const Array<double>& beta,
                          const Array<double>& neg_gradient, const Array<double>& errors,
                          ConvergenceMonitor& monitor, size_t cache_bytes, bool is_rough) {
  const auto problems =
      problems_of(gram, starts, rows, linear, low, high, group, beta, neg_gradient);
  require_length(problems.size(), monitor);
  require_length(rows.size(), errors);
  size_t largest = 0;
  for (const Problem& problem : problems) largest = std::max(largest, problem.size);
  // A rough solve of more would be cheaper on a part of its variables, in float32.
  if (largest > (is_rough ? small_problem / 4 : small_problem)) return false;
  Workers workers = pool.workers();
  forecast_blocks(workers, gram, problems);
  const size_t at_once = (cache_bytes - gram.kept_bytes()) / bytes_of_round(largest);
  if (at_once == 0) return false;

  workers = workers.at_most(at_once);
  std::vector<BlockMemory> memories(workers.threads());
  const auto solve = [&](size_t p, Workers& own) {
    const Problem& problem = problems[p];
    if (problem.is_cone()) return;
    const auto steps = std::min(monitor.steps_left(p), 1000 + 100 * std::int64_t(problem.size));
    const auto [block, first_violation, last] =
        solve_small(own, gram, problem, monitor.tol(p), steps, !is_rough, memories[own.thread_id()],
                    &errors(starts(p)));
    monitor.adopt(p, first_violation, block.steps, block.decrease, last.violation, last.rounding);
  };
  // A few tiny problems are done before a second thread has started.
  const double cycles = double(largest * largest) * (gram.entry_cycles() + 10) + 5000;
  workers.for_ranges(problems.size(), problems.size() > 1 ? cycles : 0,
                     [&](size_t first, size_t last, Workers& own) {
                       for (size_t p = first; p < last; ++p) solve(p, own);
                     });
  return true;
}

// `sums` is (groups, problems), and `beta` holds the guess.
void make_feasible(const Counts& starts, const Numbers& low, const Numbers& high,
                   const Groups& group, const Matrix& sums, const Array<double>& beta) {
  require_length(beta.size(), low, high, group);
  require_partition(starts, beta.size());
  require(sums.shape(0) - 1 < 2 && sums.shape(1) + 1 == starts.size(), "a sum is missing");
  for (size_t p = 0; p < sums.shape(1); ++p) {
    const std::int64_t at = starts(p);
    const double own[] = {sums(0, p), sums(sums.shape(0) - 1, p)};
    Guess{size_t(starts(p + 1) - at), &low(at), &high(at), &group(at), &beta(at)}.make_feasible(
        {own, sums.shape(0)});
  }
}

// `beta` holds the solution within the earlier bounds. Each problem's factor is written too.
void scale_with_C(const Counts& starts, const Numbers& earlier_low, const Numbers& earlier_high,
                  const Numbers& low, const Numbers& high, double ratio, const Array<double>& beta,
                  const Array<double>& factors) {
  require_length(beta.size(), earlier_low, earlier_high, low, high);
  require_partition(starts, beta.size());
  require_length(starts.size() - 1, factors);
  for (size_t p = 0; p < factors.size(); ++p) {
    const std::int64_t at = starts(p);
    factors(p) = follow_C(size_t(starts(p + 1) - at), {&earlier_low(at), &earlier_high(at)},
                          {&low(at), &high(at)}, ratio, &beta(at));
  }
}

// Binds a step that returns a KktViolation, which it writes to a column of `out`.
template <class Step>
void measure(Batch& batch, const Counts& problems, const Array<double, 2>& out, Step step) {
  require(out.shape(0) == 2 && out.shape(1) == problems.size(), "the result has the wrong shape");
  batch.each(chosen(problems), [&](Descent& descent, size_t at, Workers& workers) {
    const KktViolation found = step(descent, at, workers);
    out(0, at) = found.violation;
    out(1, at) = found.rounding;
  });
}

// Solves the problems from `first` up to `last`. The outputs have a line for each C. `start` is a
// solution at `start_C`, or zero.
void solve_small_paths(ThreadPool& pool, const Gram& gram, const Counts& starts,
                       const Array<const Index>& rows, const Numbers& linear, const Numbers& low,
                       const Numbers& high, const Numbers& start, double start_C, const Numbers& Cs,
                       const Numbers& tols, std::int64_t most_steps, size_t first, size_t last,
                       const Array<double, 2>& beta, const Array<double, 2>& neg_gradient,
                       const Array<double, 2>& offsets, const Array<std::int64_t, 2>& steps) {
  require_length(rows.size(), linear, low, high, start);
  require_partition(starts, rows.size());
  require_length(starts.size() - 1, tols);
  require_length(Cs.size() * rows.size(), beta, neg_gradient);
  require_length(Cs.size() * tols.size(), offsets, steps);
  require_below(gram.size(), rows);
  require(first <= last && last <= tols.size(), "a problem is out of range");
  Workers workers = pool.workers();
  std::vector<SmallPath::Memory> memories(workers.threads());
  workers.for_each(last - first, [&](size_t number, Workers& own) {
    const size_t p = first + number;
    const auto at = size_t(starts(p)), size = size_t(starts(p + 1)) - at;
    require(size > 0, "a problem is empty");
    SmallPath path(gram, {rows.data() + at, size}, linear.data() + at, low.data() + at,
                   high.data() + at, start.data() + at, start_C, memories[own.thread_id()]);
    for (size_t c = 0; c < Cs.size(); ++c) {
      const auto stop =
          path.advance(own, Cs(c), tols(p), most_steps, &beta(c, at), &neg_gradient(c, at));
      offsets(c, p) = stop.offset;
      steps(c, p) = stop.steps;
    }
  });
}

}  // namespace

void bind_solver(nb::module_& module) {
  module.def("solve_small_paths", &solve_small_paths, "pool"_a, "gram"_a, "starts"_a, "rows"_a,
             "linear"_a, "low"_a, "high"_a, "start"_a, "start_C"_a, "Cs"_a, "tols"_a,
             "most_steps"_a, "first"_a, "last"_a, "beta"_a.noconvert(),
             "neg_gradient"_a.noconvert(), "offsets"_a.noconvert(), "steps"_a.noconvert(),
             Unlocked());
  module.def("solve_small_problems", &solve_small_problems, "pool"_a, "gram"_a, "starts"_a,
             "rows"_a, "linear"_a, "low"_a, "high"_a, "group"_a, "beta"_a.noconvert(),
             "neg_gradient"_a.noconvert(), "errors"_a.noconvert(), "monitor"_a, "cache_bytes"_a,
             "is_rough"_a, Unlocked());
  module.def("scale_with_C", &scale_with_C, "starts"_a, "earlier_low"_a, "earlier_high"_a, "low"_a,
             "high"_a, "ratio"_a, "beta"_a.noconvert(), "factors"_a.noconvert(), Unlocked());
  module.def("make_feasible", &make_feasible, "starts"_a, "low"_a, "high"_a, "group"_a, "sums"_a,
             "beta"_a.noconvert(), Unlocked());
  module.def(
      "negative_curvature",
      [](const Matrix& kernel, const Numbers& shares) {
        require(kernel.shape(0) == kernel.shape(1), "the kernel matrix is not square");
        Alone alone;
        return negative_curvature(alone.workers, view(kernel), {shares.data(), shares.size()});
      },
      Unlocked());
  module.def("largest_whole_block", &largest_whole_block);
  nb::class_<Batch>(module, "Batch")
      .def("__init__", &construct_batch, "pool"_a, "gram"_a, "starts"_a, "rows"_a.noconvert(),
           "linear"_a.noconvert(), "low"_a.noconvert(), "high"_a.noconvert(), "group"_a.noconvert(),
           "beta"_a.noconvert(), "neg_gradient"_a.noconvert(), "tols"_a, "cache_bytes"_a,
           "known_beta"_a, "known_neg_gradient"_a, "known_error"_a, "is_rough"_a, Unlocked())
      .def(
          "copy_errors",
          [](const Batch& batch, const Array<double>& out) {
            batch.copy_errors({out.data(), out.size()});
          },
          "out"_a.noconvert())
      .def(
          "kkt_violation",
          [](Batch& batch, const Counts& problems, const Array<double, 2>& out) {
            measure(batch, problems, out,
                    [](Descent& d, size_t, Workers&) { return d.kkt_violation(); });
          },
          "problems"_a, "out"_a.noconvert(), Unlocked())
      .def(
          "recheck",
          [](Batch& batch, const Counts& problems, const Numbers& tols,
             const Array<double, 2>& out) {
            require_length(problems.size(), tols);
            measure(batch, problems, out, [&](Descent& d, size_t at, Workers& workers) {
              return d.recheck(workers, tols(at));
            });
          },
          "problems"_a, "tols"_a, "out"_a.noconvert(), Unlocked())
      .def(
          "shrink",
          [](Batch& batch, const Counts& problems) {
            batch.each(chosen(problems),
                       [](Descent& d, size_t, Workers& workers) { d.shrink(workers); });
          },
          Unlocked())
      .def(
          "select",
          [](Batch& batch, const Counts& problems) {
            batch.each(chosen(problems),
                       [](Descent& d, size_t, Workers& workers) { d.select(workers); });
          },
          Unlocked())
      .def(
          "solve",
          [](Batch& batch, const Counts& problems, const Numbers& tols, const Counts& most_steps,
             const Array<std::int64_t>& steps, const Array<double>& decrease) {
            require_length(problems.size(), tols, most_steps, steps, decrease);
            batch.solve(chosen(problems), tols.data(), most_steps.data(), steps.data(),
                        decrease.data());
          },
          "problems"_a, "tols"_a, "most_steps"_a, "steps"_a.noconvert(), "decrease"_a.noconvert(),
          Unlocked())
      .def(
          "update", [](Batch& batch, const Counts& problems) { batch.update(chosen(problems)); },
          Unlocked());
}

}  // namespace wm
