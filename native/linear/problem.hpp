// What the linear solvers take and give. The words are those of _solver/linear/problem.py.
#pragma once

#include "linear/design.hpp"

namespace wm::linear {

inline constexpr double infinity = std::numeric_limits<double>::infinity();

// The sum of costs[i] times the distance of f(x) from [lower[i], upper[i]], or its square.
struct Loss {
  const double *lower, *upper, *costs;
  bool squared;

  double cap(size_t i) const { return squared ? infinity : costs[i]; }  // on a dual's size

  struct Terms {
    double loss, gap;
  };
  // A row's parts of the objective and of the L2 penalty's duality gap. Neither is negative.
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

struct Solution {
  Vector weights;
  double intercept = 0;
  Vector duals;
  double primal = infinity, gap = infinity;

  double dual() const { return primal - gap; }
};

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

inline double clock_seconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

// Calls solve(number, its workers, its limits) for each problem. They share the time until `end`.
template <class Solve>
void share_out(Workers& workers, size_t count, const Limits& limits, double end, Solve solve) {
  const size_t side_by_side = std::min(count, workers.threads());
  workers.for_each(count, [&](size_t number, Workers& own) {
    // Where threads outnumber the problems, each problem has a pool of its own.
    ThreadPool pool(workers.threads() / side_by_side, [&own] { own.checkpoint(); });
    Workers nested = pool.workers();
    const auto turns_left = double((count - number + side_by_side - 1) / side_by_side);
    const Limits share{limits.tol, limits.max_iter, (end - clock_seconds()) / turns_left};
    solve(number, count > 1 && nested.threads() > 1 ? nested : own, share);
  });
}

}  // namespace wm::linear
