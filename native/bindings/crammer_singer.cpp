#include "linear/crammer_singer.hpp"

#include "bindings/arrays.hpp"
#include "linear/joint_newton.hpp"

namespace wm {
namespace {

using Table = Array<double, 2>;

ClassDuals class_duals(const Counts& labels, const Numbers& costs, const Table& duals) {
  require_length(duals.shape(0), labels, costs);
  require_below(duals.shape(1), labels);
  return {duals.shape(0), duals.shape(1), labels.data(), costs.data(), duals.data()};
}

template <class Rows>
double sweep(ThreadPool& pool, const Rows& rows, const Numbers& square_norms,
             const ClassDuals& duals, const Table& weights, const Array<double>& intercepts,
             double constant_square, double most_work, unsigned seed) {
  require(rows.rows == duals.rows && square_norms.size() == duals.rows, "rows differ in number");
  require_length(duals.classes, intercepts);
  Workers workers = pool.workers();
  return sweep_duals(workers, rows, square_norms.data(), duals,
                     {weights.data(), intercepts.data(), constant_square}, most_work, seed);
}

double sweep_dense(ThreadPool& pool, const Matrix& X, const Numbers& square_norms,
                   const Counts& labels, const Numbers& costs, const Table& duals,
                   const Table& weights, const Array<double>& intercepts, double constant_square,
                   double most_work, unsigned seed) {
  require_length(duals.shape(1) * X.shape(1), weights);
  return sweep(pool, view(X), square_norms, class_duals(labels, costs, duals), weights, intercepts,
               constant_square, most_work, seed);
}

double sweep_sparse(ThreadPool& pool, const Numbers& values, const Counts& columns,
                    const Counts& starts, const Numbers& square_norms, const Counts& labels,
                    const Numbers& costs, const Table& duals, const Table& weights,
                    const Array<double>& intercepts, double constant_square, double most_work,
                    unsigned seed) {
  require(weights.shape(1) == duals.shape(1), "the weights have the wrong shape");
  return sweep(pool, view(values, columns, starts, weights.shape(0)), square_norms,
               class_duals(labels, costs, duals), weights, intercepts, constant_square, most_work,
               seed);
}

void bind_stopping(nb::module_& module) {
  using linear::Stopping;
  nb::class_<Stopping>(module, "LinearStopping")
      .def(
          "__init__",
          [](Stopping* stopping, double tol, size_t max_iter, double seconds, size_t cells) {
            new (stopping) Stopping({tol, max_iter, seconds}, cells);
          },
          "tol"_a, "max_iter"_a, "seconds"_a, "cells"_a)
      .def_prop_ro("steps", &Stopping::steps)
      .def("is_over", &Stopping::is_over, "primal"_a, "dual"_a, "is_tidy"_a = true,
           "is_advancing"_a = false)
      .def("status", [](const Stopping& stopping, double primal, double gap) {
        return int(stopping.status(primal, gap));
      });
}

void bind_joint_newton(nb::module_& module) {
  using Method = linear::joint::Newton;
  nb::class_<Method>(module, "JointNewton")
      .def(
          "__init__",
          [](Method* newton, ThreadPool& pool, const Design& design, const Counts& labels,
             const Numbers& costs, const Table& duals, const Table& point, const Table& scores,
             double sharpness, double most_sharpness, bool has_free_intercept,
             size_t most_factored) {
            require_length(design.size(), labels);
            require_length(duals.shape(1) * design.width(), point);
            require_length(duals.size(), scores);
            Workers workers = pool.workers();
            new (newton) Method(workers, design, class_duals(labels, costs, duals), point.data(),
                                scores.data(),
                                {sharpness, most_sharpness, has_free_intercept, most_factored});
          },
          "pool"_a, "design"_a, "labels"_a.noconvert(), "costs"_a.noconvert(),
          "duals"_a.noconvert(), "point"_a.noconvert(), "scores"_a.noconvert(), "sharpness"_a,
          "most_sharpness"_a, "has_free_intercept"_a, "most_factored"_a, nb::keep_alive<1, 3>(),
          nb::keep_alive<1, 4>(), nb::keep_alive<1, 5>(), nb::keep_alive<1, 6>(),
          nb::keep_alive<1, 7>(), nb::keep_alive<1, 8>(), Unlocked())
      .def_prop_ro("is_advancing", &Method::is_advancing)
      .def(
          "advance",
          [](Method& newton, ThreadPool& pool, linear::Stopping& stopping, size_t most_steps) {
            Workers workers = pool.workers();
            newton.advance(workers, stopping, most_steps);
          },
          "pool"_a, "stopping"_a, "most_steps"_a, Unlocked());
}

}  // namespace

void bind_crammer_singer(nb::module_& module) {
  bind_stopping(module);
  bind_joint_newton(module);
  module.def("sweep_class_duals", &sweep_dense, "pool"_a, "X"_a, "square_norms"_a, "labels"_a,
             "costs"_a, "duals"_a.noconvert(), "weights"_a.noconvert(), "intercepts"_a.noconvert(),
             "constant_square"_a, "most_work"_a, "seed"_a, Unlocked());
  module.def("sweep_class_duals", &sweep_sparse, "pool"_a, "values"_a, "columns"_a, "starts"_a,
             "square_norms"_a, "labels"_a, "costs"_a, "duals"_a.noconvert(),
             "weights"_a.noconvert(), "intercepts"_a.noconvert(), "constant_square"_a,
             "most_work"_a, "seed"_a, Unlocked());
}

}  // namespace wm
