#include "linear/crammer_singer.hpp"

#include "bindings/arrays.hpp"

namespace wm {
namespace {

using Table = Array<double, 2>;

ClassDuals class_duals(const Counts& labels, const Numbers& costs, const Table& duals) {
  require_length(duals.shape(0), labels, costs);
  require_below(duals.shape(1), labels);
  return {duals.shape(0), duals.shape(1), labels.data(), costs.data(), duals.data()};
}

void project(ThreadPool& pool, const Counts& labels, const Numbers& costs, const Table& duals,
             const Table& unprojected) {
  require_length(duals.size(), unprojected);
  Workers workers = pool.workers();
  project_duals(workers, class_duals(labels, costs, duals), unprojected.data());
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

}  // namespace

void bind_crammer_singer(nb::module_& module) {
  module.def("project_class_duals", &project, "pool"_a, "labels"_a, "costs"_a,
             "duals"_a.noconvert(), "unprojected"_a.noconvert(), Unlocked());
  module.def("sweep_class_duals", &sweep_dense, "pool"_a, "X"_a, "square_norms"_a, "labels"_a,
             "costs"_a, "duals"_a.noconvert(), "weights"_a.noconvert(), "intercepts"_a.noconvert(),
             "constant_square"_a, "most_work"_a, "seed"_a, Unlocked());
  module.def("sweep_class_duals", &sweep_sparse, "pool"_a, "values"_a, "columns"_a, "starts"_a,
             "square_norms"_a, "labels"_a, "costs"_a, "duals"_a.noconvert(),
             "weights"_a.noconvert(), "intercepts"_a.noconvert(), "constant_square"_a,
             "most_work"_a, "seed"_a, Unlocked());
}

}  // namespace wm
