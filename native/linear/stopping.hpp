// When a descent under the L1 penalty or Crammer and Singer's loss ends.
#pragma once

#include "linear/problem.hpp"

namespace wm::linear {

class Stopping {
 public:
  // `cells` is the rows times the features.
  Stopping(const Limits& limits, size_t cells)
      : limits_(limits), aim_(cells <= small_cells ? std::min(limits.tol, polished) : limits.tol) {}

  double aim() const { return aim_; }
  size_t steps() const { return steps_; }
  size_t idle_steps() const { return idle_steps_; }

  // Returns whether to stop here. If not, it counts the step that follows. A point that is not tidy
  // is worth a few more steps. A method whose objectives may stand still for a while says whether
  // it is advancing by a measure of its own.
  bool is_over(double primal, double dual, bool is_tidy, bool is_advancing) {
    const double gap = primal - dual;
    if (gap < 0.9 * gap_ || primal < primal_ * (1 - 1e-9)) {
      idle_steps_ = 0;
      primal_ = std::min(primal_, primal);
      gap_ = std::min(gap_, gap);
    } else if (!is_advancing) {
      ++idle_steps_;
    }
    const size_t allowed = gap <= limits_.tol * primal ? polishing_patience : patience;
    if ((gap <= aim_ * primal && is_tidy) || idle_steps_ >= allowed) return true;
    return !begin_step();
  }

  // Counts a step if the limits allow one. Each problem gets one, however short the time.
  bool begin_step() {
    if (steps_ >= limits_.max_iter) {
      reason_ = Status::max_iter;
    } else if (steps_ > 0 && clock_seconds() >= end_) {
      reason_ = Status::max_time;
    } else {
      ++steps_;
    }
    return reason_ == Status::stalled;
  }

  Status status(double primal, double gap) const {
    const bool is_proven = std::max(gap, rounding * primal) <= limits_.tol * primal;
    return is_proven && primal < infinity ? Status::optimal : reason_;
  }

 private:
  // Small problems go on to this gap, so that equivalent data give the same model.
  static constexpr size_t small_cells = 10'000;
  static constexpr double polished = 1e-14;
  // A gap is the difference of two objectives, and known no better than this share of them.
  static constexpr double rounding = 1e-15;
  // Steps without progress before giving up, and before settling for a gap within `tol`.
  static constexpr size_t patience = 30, polishing_patience = 3;

  Limits limits_;
  double aim_, end_ = clock_seconds() + limits_.seconds;
  size_t steps_ = 0, idle_steps_ = 0;
  double primal_ = infinity, gap_ = infinity;
  Status reason_ = Status::stalled;
};

}  // namespace wm::linear
