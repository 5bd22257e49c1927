#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include "bindings/arrays.hpp"
#include "linear/feature_gram.hpp"
#include "linear/l1.hpp"
#include "linear/l2.hpp"
#include "linear/rounding.hpp"
#include "support/pieces.hpp"

namespace wm {
namespace {

void bind_design(nb::module_& module) {
  // Without shifts, the columns' medians are taken.
  nb::class_<Design>(module, "Design")
      .def(
          "__init__",
          [](Design* design, ThreadPool& pool, const std::optional<Numbers>& shifts,
             const Matrix& rows) {
            if (shifts) require_length(rows.shape(1), *shifts);
            Workers workers = pool.workers();
            new (design) Design(workers, view(rows),
                                shifts ? copy(*shifts) : sample_medians(workers, view(rows)));
          },
          "pool"_a, "shifts"_a.none(), "rows"_a.noconvert(), nb::keep_alive<1, 4>(), Unlocked())
      .def(
          "__init__",
          [](Design* design, ThreadPool& pool, const std::optional<Numbers>& shifts,
             const Numbers& values, const Counts& columns, const Counts& starts, size_t width) {
            if (shifts) require_length(width, *shifts);
            Workers workers = pool.workers();
            const CsrView rows = view(values, columns, starts, width);
            new (design) Design(workers, rows,
                                shifts ? copy(*shifts) : sample_medians(workers, rows, width));
          },
          "pool"_a, "shifts"_a.none(), "values"_a, "columns"_a, "starts"_a, "width"_a, Unlocked())
      .def_prop_ro("size", &Design::size)
      .def_prop_ro("width", &Design::width)
      .def_prop_ro("entries", &Design::entries)
      .def(
          "take",
          [](const Design& design, ThreadPool& pool, const Array<const Index>& rows) {
            require_below(design.size(), rows);
            Workers workers = pool.workers();
            return Design(workers, design, {rows.data(), rows.size()});
          },
          Unlocked())
      .def(
          "square_of_sum",
          [](const Design& design, ThreadPool& pool, const Numbers& factors) {
            require_length(design.size(), factors);
            Workers workers = pool.workers();
            const Vector sum = design.transposed_times(workers, design.all(), factors.data());
            return dot(sum.data(), sum.data(), sum.size() - 1);
          },
          Unlocked());

  module.def(
      "feature_gram",
      [](const Gram& tiles, const Design& design) -> std::unique_ptr<Gram> {
        require_length(tiles.size(), design);
        return std::make_unique<FeatureGram>(tiles, design);
      },
      nb::keep_alive<0, 1>(), nb::keep_alive<0, 2>());
}

// Each loss gets a line of `weights`, `duals` and `figures`. The last has the intercept, the primal
// objective, the gap, the steps and the status.
template <auto solve, class... Options>
void solve_each(ThreadPool& pool, const Design& design, const std::vector<Numbers>& lower,
                const std::vector<Numbers>& upper, const std::vector<Numbers>& costs, bool squared,
                double scaling, double tol, size_t max_iter, double seconds,
                const Array<double, 2>& weights, const Array<double, 2>& duals,
                const Array<double, 2>& figures, Options... options) {
  const size_t count = costs.size(), columns = design.width() - 1;
  require(count > 0 && design.size() > 0, "there is nothing to solve");
  require_length(count, lower, upper);
  require_length(count * columns, weights);
  require_length(count * design.size(), duals);
  require_length(count * 5, figures);
  std::vector<linear::Loss> losses;
  for (size_t k = 0; k < count; ++k) {
    require_length(design.size(), lower[k], upper[k], costs[k]);
    losses.push_back({lower[k].data(), upper[k].data(), costs[k].data(), squared});
  }
  Workers workers = pool.workers();
  auto results = solve(workers, design, losses, scaling, {tol, max_iter, seconds}, options...);
  for (size_t k = 0; k < count; ++k) {
    const auto [best, steps, status] = std::move(results[k]);
    std::ranges::copy(best.weights, weights.data() + k * columns);
    std::ranges::copy(best.duals, duals.data() + k * design.size());
    const std::array line{best.intercept, best.primal, best.gap, double(steps), double(status)};
    std::ranges::copy(line, figures.data() + k * line.size());
  }
}

// Fills `out` with each output's values at every `step`th row, and then with their moves.
void respond_to_rounding(ThreadPool& pool, auto rows, size_t entries, size_t step,
                         const Matrix& weights, const Array<double, 3>& out) {
  require(step > 0, "the step is zero");
  const size_t count = (rows.rows + step - 1) / step, all = weights.shape(0) * count;
  require_length(2 * all, out);
  const double cycles = 10 + 2 * double(entries) / double(rows.rows + 1);
  pool.workers().for_ranges(all, cycles, [&](size_t first, size_t last, Workers&) {
    for (size_t at = first; at < last; ++at) {
      const Response found = respond(rows, at % count * step, &weights(at / count, 0));
      out.data()[at] = found.value;
      out.data()[all + at] = found.move;
    }
  });
}

double largest_magnitude(ThreadPool& pool, const Numbers& values) {
  const auto of_piece = [cells = values.data()](size_t at, size_t last) {
    Vec<double> most{};
    for (; at + lanes<double> <= last; at += lanes<double>) {
      most = larger(most, magnitude<double>(load(cells + at)));
    }
    double found = 0;
    for (size_t lane = 0; lane < lanes<double>; ++lane) found = std::max(found, double(most[lane]));
    for (; at < last; ++at) found = std::max(found, std::abs(cells[at]));
    return found;
  };
  Workers workers = pool.workers();
  const Vector found = read_pieces(workers, values.size(), 0.5, of_piece);
  return found.empty() ? 0 : std::ranges::max(found);
}

}  // namespace

void bind_linear(nb::module_& module) {
  bind_design(module);
  module.def("largest_magnitude", &largest_magnitude, Unlocked());
  module.def(
      "respond_to_rounding",
      [](ThreadPool& pool, size_t step, const Matrix& weights, const Array<double, 3>& out,
         const Matrix& rows) {
        require(rows.shape(1) == weights.shape(1), "the weights have the wrong width");
        respond_to_rounding(pool, view(rows), rows.size(), step, weights, out);
      },
      Unlocked());
  module.def(
      "respond_to_rounding",
      [](ThreadPool& pool, size_t step, const Matrix& weights, const Array<double, 3>& out,
         const Numbers& values, const Counts& columns, const Counts& starts) {
        const CsrView rows = view(values, columns, starts, weights.shape(1));
        respond_to_rounding(pool, rows, values.size(), step, weights, out);
      },
      Unlocked());
  const auto define_solver = [&](const char* name, auto function, auto... options) {
    module.def(name, function, "pool"_a, "design"_a, "lower"_a, "upper"_a, "costs"_a, "squared"_a,
               "scaling"_a, "tol"_a, "max_iter"_a, "seconds"_a, "weights"_a.noconvert(),
               "duals"_a.noconvert(), "figures"_a.noconvert(), options..., Unlocked());
  };
  define_solver("solve_l2", &solve_each<linear::l2::solve>);
  define_solver("solve_l1", &solve_each<linear::l1::solve, size_t>, "most_pivoted"_a);
}

}  // namespace wm
