#include <nanobind/stl/tuple.h>

#include "bindings/arrays.hpp"
#include "linear/feature_gram.hpp"
#include "linear/smooth_loss.hpp"
#include "linear/sweeps.hpp"
#include "solver/cholesky.hpp"

namespace wm {
namespace {

using Out = Array<double>;

std::span<const double> all(const Numbers& numbers) { return {numbers.data(), numbers.size()}; }

Indices rows_of(const Design& design, const Array<const Index>& rows) {
  require_below(design.size(), rows);
  return {rows.data(), rows.size()};
}

void bind_design(nb::module_& module) {
  nb::class_<Design>(module, "Design")
      .def(
          "__init__",
          [](Design* design, ThreadPool& pool, const Matrix& rows, const Numbers& shifts) {
            require_length(rows.shape(1), shifts);
            Workers workers = pool.workers();
            new (design) Design(workers, view(rows), all(shifts));
          },
          Unlocked())
      .def(
          "__init__",
          [](Design* design, ThreadPool& pool, const Numbers& values, const Counts& columns,
             const Counts& starts, const Numbers& shifts) {
            Workers workers = pool.workers();
            new (design) Design(workers, view(values, columns, starts, shifts.size()), all(shifts));
          },
          Unlocked())
      .def_prop_ro("size", &Design::size)
      .def_prop_ro("width", &Design::width)
      .def_prop_ro("entries", &Design::entries)
      .def_prop_ro("stride", [](const Design& design) { return product_stride(design.width()); })
      .def(
          "take",
          [](const Design& design, ThreadPool& pool, const Array<const Index>& rows) {
            Workers workers = pool.workers();
            return Design(workers, design, rows_of(design, rows));
          },
          Unlocked())
      .def(
          "transposed",
          [](const Design& design, ThreadPool& pool) {
            Workers workers = pool.workers();
            return design.transposed(workers);
          },
          Unlocked())
      .def(
          "squares",
          [](const Design& design, const Out& out) {
            require_length(design.size(), out);
            for (size_t i = 0; i < design.size(); ++i) {
              const DesignRow row = design.row(i);
              out(i) = dot(row.values, row.values, row.size);
            }
          },
          "out"_a.noconvert(), Unlocked())
      .def(
          "times",
          [](const Design& design, ThreadPool& pool, const Numbers& weights, const Out& out) {
            require_length(design.width(), weights);
            require_length(design.size(), out);
            Workers workers = pool.workers();
            design.times(workers, weights.data(), out.data());
          },
          "pool"_a, "weights"_a, "out"_a.noconvert(), Unlocked())
      .def(
          "transposed_times",
          [](const Design& design, ThreadPool& pool, const Numbers& factors, bool squared,
             const Out& out) {
            require_length(design.size(), factors);
            require_length(design.width(), out);
            Workers workers = pool.workers();
            design.transposed_times(workers, factors.data(), squared, out.data());
          },
          "pool"_a, "factors"_a, "squared"_a, "out"_a.noconvert(), Unlocked())
      .def(
          "add_outer_products",
          [](const Design& design, ThreadPool& pool, const Array<const Index>& rows,
             const Numbers& factors, const Array<double, 2>& matrix) {
            require_length(rows.size(), factors);
            require_length(design.width() * product_stride(design.width()), matrix);
            Workers workers = pool.workers();
            add_outer_products(workers, design, rows_of(design, rows), factors.data(),
                               matrix.data());
          },
          "pool"_a, "rows"_a, "factors"_a, "matrix"_a.noconvert(), Unlocked());

  module.def(
      "feature_gram",
      [](const Gram& tiles, const Design& design) -> std::unique_ptr<Gram> {
        require_length(tiles.size(), design);
        return std::make_unique<FeatureGram>(tiles, design);
      },
      nb::keep_alive<0, 1>(), nb::keep_alive<0, 2>());
}

void bind_newton(nb::module_& module) {
  // Of the matrix's upper triangle, with `ridge` added to its diagonal.
  nb::class_<Cholesky>(module, "Cholesky")
      .def(
          "__init__",
          [](Cholesky* factor, ThreadPool& pool, const Matrix& matrix, const Numbers& ridge) {
            require(std::min(matrix.shape(0), matrix.shape(1)) >= ridge.size(), "too few lines");
            Workers workers = pool.workers();
            const auto entries = matrix.view();
            new (factor) Cholesky(workers, ridge.size(), [&](size_t k, size_t l) {
              return entries(k, l) + (k == l ? ridge(k) : 0);
            });
          },
          Unlocked())
      .def(
          "solve",
          [](const Cholesky& factor, const Numbers& given, const Out& out) {
            require_length(factor.size(), given, out);
            std::vector<double> solution = copy(given);
            factor.solve(solution);
            std::ranges::copy(solution, out.data());
          },
          "given"_a, "out"_a.noconvert(), Unlocked());

  nb::class_<SmoothLoss>(module, "SmoothLoss")
      .def(
          "__init__",
          [](SmoothLoss* loss, const Numbers& lower, const Numbers& upper, const Numbers& costs,
             double stiffness, double limit) {
            require_length(costs.size(), lower, upper);
            new (loss) SmoothLoss{costs.size(), lower.data(), upper.data(),
                                  costs.data(), stiffness,    limit};
          },
          "lower"_a.noconvert(), "upper"_a.noconvert(), "costs"_a.noconvert(), "stiffness"_a,
          "limit"_a, nb::keep_alive<1, 2>(), nb::keep_alive<1, 3>(), nb::keep_alive<1, 4>())
      .def(
          "derivatives",
          [](const SmoothLoss& loss, const Numbers& values, const Out& duals,
             const Out& curvatures) {
            require_length(loss.size, values, duals, curvatures);
            loss.derivatives(values.data(), duals.data(), curvatures.data());
          },
          "values"_a, "duals"_a.noconvert(), "curvatures"_a.noconvert(), Unlocked())
      .def(
          "line_search",
          [](const SmoothLoss& loss, const Numbers& values, const Numbers& changes, double slope,
             double curvature, double descent) {
            require_length(loss.size, values, changes);
            return loss.line_search(values.data(), changes.data(), slope, curvature, descent);
          },
          Unlocked());
}

std::tuple<double, double, double> sweep_rows(ThreadPool& pool, const Design& design,
                                              const Numbers& lower, const Numbers& upper,
                                              const Numbers& costs, bool squared,
                                              const Numbers& squares, const Numbers& leans,
                                              double lift, const Out& duals, const Out& pulled,
                                              double offset, bool frees_offset, double target,
                                              double most_visits, unsigned seed) {
  require_length(design.size(), lower, upper, costs, squares, leans, duals);
  require_length(design.width(), pulled);
  const Sweeper sweeper{design,         lower.data(), upper.data(), costs.data(), squared,
                        squares.data(), leans.data(), lift,         duals.data(), pulled.data()};
  Workers workers = pool.workers();
  const auto outcome = sweeper.run(workers, offset, frees_offset, target, most_visits, seed);
  return {outcome.offset, outcome.violation, outcome.visits};
}

}  // namespace

void bind_linear(nb::module_& module) {
  bind_design(module);
  bind_newton(module);
  module.def("sweep", &sweep_rows, "pool"_a, "design"_a, "lower"_a, "upper"_a, "costs"_a,
             "squared"_a, "squares"_a, "leans"_a, "lift"_a, "duals"_a.noconvert(),
             "pulled"_a.noconvert(), "offset"_a, "frees_offset"_a, "target"_a, "most_visits"_a,
             "seed"_a, Unlocked());
}

}  // namespace wm
