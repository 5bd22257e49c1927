// Each problem's progress, and the stopping rule. Every engine's loop keeps one.
#pragma once

#include <algorithm>
#include <limits>

#include "support/memory.hpp"

namespace wm {

class ConvergenceMonitor {
 public:
  // As in _solver/certificate.py.
  enum Status : std::int64_t { running = -1, optimal, max_iter, max_time, stalled };

  // Borrowed arrays with an entry for each problem. The caller may read and change them.
  struct Columns {
    double *tol, *violation, *rounding;
    std::int64_t *status, *steps;
  };

  ConvergenceMonitor(size_t count, Columns columns, std::int64_t most_steps)
      : at_(columns), most_steps_(most_steps), histories_(count) {
    for (size_t p = 0; p < count; ++p) {
      note(p, infinity, 0);
      at_.status[p] = running;
      at_.steps[p] = 0;
    }
  }

  size_t size() const { return histories_.size(); }

  double tol(size_t p) const { return at_.tol[p]; }
  std::int64_t steps_left(size_t p) const { return most_steps_ - at_.steps[p]; }

  void note(size_t p, double violation, double rounding) {
    at_.violation[p] = violation;
    at_.rounding[p] = rounding;
  }

  // A decrease of minus infinity marks a round that works toward a fresh start.
  void record(size_t p, std::int64_t steps, double decrease) {
    History& past = histories_[p];
    const double violation = at_.violation[p];
    at_.steps[p] += steps;
    if (past.least_violation == infinity) past.first_violation = violation;
    if (decrease == -infinity) {
      // A fresh start is not to be measured against the point that it replaces.
      past = {past.first_violation, std::numeric_limits<double>::max()};
      return;
    }
    past.decrease += decrease;
    // Near the floor that rounding sets, a block's decrease may be noise as well.
    const bool descends =
        decrease > 1e-14 * past.decrease && violation > near_floor * at_.rounding[p];
    if (descends || violation < 0.9 * past.least_violation) {
      past.least_violation = std::min(violation, past.least_violation);
      past.idle_rounds = 0;
    } else {
      ++past.idle_rounds;
    }
    if (steps == 0) past.idle_rounds += patience / 3;
  }

  // Takes a first round that ran outside the loop, and its recheck.
  void adopt(size_t p, double first_violation, std::int64_t steps, double decrease,
             double violation, double rounding) {
    note(p, first_violation, 0);
    record(p, steps, decrease);
    note(p, violation, rounding);
    if (proves(p, at_.tol[p])) at_.status[p] = optimal;
  }

  // Whether another round cannot be expected to help. NaN is over too.
  bool seems_over(size_t p) const {
    const double violation = at_.violation[p], rounding = at_.rounding[p];
    // Rounding swamps the problem itself along an unbounded ray.
    const bool is_swamped = rounding > histories_[p].first_violation;
    return !(violation > at_.tol[p] && violation > rounding) || is_swamped ||
           at_.steps[p] >= most_steps_ || histories_[p].idle_rounds >= patience;
  }

  // Gives a status to a problem just rechecked, if it is indeed over.
  void judge(size_t p, bool time_is_up) {
    if (!time_is_up && !seems_over(p)) return;
    const Status failure = at_.steps[p] >= most_steps_ ? max_iter : time_is_up ? max_time : stalled;
    at_.status[p] = proves(p, at_.tol[p]) ? optimal : failure;
  }

  // Whether the last recheck shows that this tolerance is met.
  bool proves(size_t p, double tol) const {
    return tol > 0 && at_.violation[p] <= tol && at_.rounding[p] <= rounding_share * tol;
  }

  // Whether this tolerance is so near float64's own rounding that SMO would only creep.
  bool can_never_prove(size_t p, double tol) const {
    // The last rounding may be float32's, which a smaller tolerance would get rid of.
    const double first = histories_[p].first_violation;
    return near_floor * std::min(at_.rounding[p], first < infinity ? 2e-15 * first : 0) > tol;
  }

 private:
  static constexpr double infinity = std::numeric_limits<double>::infinity();
  // With both extremes this exact, the true violation stays within the certificate's promise.
  static constexpr double rounding_share = 0.12;
  // Within this many times the rounding, steps are steered by noise.
  static constexpr double near_floor = 100;
  // Rounds in a row that lower neither the violation nor, beyond rounding, the objective.
  static constexpr int patience = 30;

  struct History {
    double first_violation = infinity, least_violation = infinity, decrease = 0;
    int idle_rounds = 0;
  };

  Columns at_;
  std::int64_t most_steps_;
  std::vector<History> histories_;
};

}  // namespace wm
