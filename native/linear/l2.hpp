// Linear models under the L2 penalty: minimise ½|w|² + ½(b / scaling)² + a loss.
#pragma once

#include "linear/problem.hpp"

namespace wm::linear::l2 {

struct Problem {
  const Design& design;
  Loss loss;
  double scaling;

  bool has_free_intercept() const { return std::isinf(scaling); }
  bool penalises_intercept() const { return 0 < scaling && scaling < infinity; }
};

// Makes a solution's duals feasible, and computes its objective and its gap from scratch.
Solution judged(Workers&, const Problem&, Vector weights, double intercept, Vector duals);
// A model without weights, judged.
Solution blank_solution(Workers&, const Problem&);
// Sets f(x) for each row, and returns the model's parameters for the design.
Vector evaluate(Workers&, const Design&, const Vector& weights, double intercept, Vector& values);
// Shrinks the duals of one sign until all sum to `total`, as far as that can be done.
void balance(const Loss&, Vector& duals, double total);
// Leaves in `best` the better model of the two, with the better duals.
void keep_better(Solution& best, Solution found);

// Returns the best model that the limits allow for each loss.
std::vector<Result> solve(Workers&, const Design&, std::span<const Loss>, double scaling,
                          const Limits&);

}  // namespace wm::linear::l2
