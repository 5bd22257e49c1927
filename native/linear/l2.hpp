// Linear models under the L2 penalty: minimise ½|w|² + ½(b / scaling)² + a loss.
// The words are those of _solver/linear/problem.py.
#pragma once

#include "linear/design.hpp"

namespace wm::l2 {

inline constexpr double infinity = std::numeric_limits<double>::infinity();

// The sum of costs[i] times the distance of f(x) from [lower[i], upper[i]], or its square.
struct Loss {
  const double *lower, *upper, *costs;
  bool squared;

  double cap(size_t i) const { return squared ? infinity : costs[i]; }  // on a dual's size

  struct Terms {
    double loss, gap;
  };
  // A row's parts of the objective and of the duality gap, neither of which is negative.
  Terms at(size_t i, double value, double dual) const {
    const double below = lower[i] - value, above = value - upper[i];
    const double distance = std::max(std::max(below, above), 0.0);
    const double size = std::abs(dual), cost = costs[i];
    const double slack = dual == 0 ? 0 : size * (distance - (dual > 0 ? below : above));
    if (!squared) return {cost * distance, slack + std::max(cost - size, 0.0) * distance};
    const double miss = 2 * cost * distance - size;
    return {cost * distance * distance, slack + miss * (miss / (4 * cost))};
  }
};

struct Problem {
  const Design& design;
  Loss loss;
  double scaling;

  bool has_free_intercept() const { return std::isinf(scaling); }
  bool penalises_intercept() const { return 0 < scaling && scaling < infinity; }
};

struct Solution {
  Vector weights;
  double intercept = 0;
  Vector duals;
  double primal = infinity, gap = infinity;

  double dual() const { return primal - gap; }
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

struct Limits {
  double tol;  // on the duality gap, as a share of the primal objective
  size_t max_iter;
  double seconds;
};

// As in _solver/certificate.py.
enum class Status { optimal, max_iter, max_time, stalled };

struct Result {
  Solution best;
  size_t steps = 0;
  Status status = Status::stalled;
};

// Returns the best model that the limits allow for each loss.
std::vector<Result> solve(Workers&, const Design&, std::span<const Loss>, double scaling,
                          const Limits&);

}  // namespace wm::l2
