#include "linear/l1.hpp"

#include "bindings/arrays.hpp"

namespace wm {
namespace {

Lasso lasso(const Numbers& gradient, const Numbers& penalties, const Numbers& weights,
            const Array<double>& step) {
  require_length(step.size(), gradient, penalties, weights);
  return {step.size(), gradient.data(), penalties.data(), weights.data(), step.data()};
}

bool sweep_weights(ThreadPool& pool, const Numbers& gradient, const Numbers& penalties,
                   const Numbers& weights, const Array<double>& step, const Numbers& values,
                   const Counts& rows, const Counts& starts, const Numbers& curvatures, double tol,
                   double most_work) {
  require_length(step.size() + 1, starts);
  Workers workers = pool.workers();
  return sweep_lasso(workers, lasso(gradient, penalties, weights, step),
                     view(values, rows, starts, curvatures.size()), curvatures.data(),
                     curvatures.size(), tol, most_work);
}

void pivot(ThreadPool& pool, const Numbers& gradient, const Numbers& penalties,
           const Numbers& weights, const Array<double>& step, const Array<double, 2>& root,
           size_t free, size_t most_pivots) {
  require(root.shape(0) == step.size() && root.shape(1) == step.size() && free <= step.size(),
          "the root has the wrong shape");
  Workers workers = pool.workers();
  pivot_lasso(workers, lasso(gradient, penalties, weights, step), root.data(), free, most_pivots);
}

}  // namespace

void bind_l1(nb::module_& module) {
  module.def("sweep_lasso", &sweep_weights, "pool"_a, "gradient"_a, "penalties"_a, "weights"_a,
             "step"_a.noconvert(), "values"_a, "rows"_a, "starts"_a, "curvatures"_a, "tol"_a,
             "most_work"_a, Unlocked());
  module.def("pivot_lasso", &pivot, "pool"_a, "gradient"_a, "penalties"_a, "weights"_a,
             "step"_a.noconvert(), "root"_a.noconvert(), "free"_a, "most_pivots"_a, Unlocked());
}

}  // namespace wm
