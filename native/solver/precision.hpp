// When a problem leaves float32 for float64, which it does for good. Every engine keeps one of
// these for each problem, and tells it what happens.
//
// Only speed rests on the rule: a recheck finds whatever error float32 leaves.
#pragma once

#include <algorithm>
#include <limits>

#include "kernel/formula.hpp"

namespace wm {

class PrecisionRule {
 public:
  // A smaller tolerance is left to float64.
  static constexpr double least_tol = 1e-5;

  bool is_float32() const { return is_float32_; }
  void give_up() { is_float32_ = false; }

  // `widest` is the widest box. `unit_error` is what float32 may add to a gradient for a unit
  // coefficient, or infinity if it cannot hold the kernel's values.
  void note_problem(double tol, double widest, double unit_error) {
    const bool in_range = tol >= least_tol && 1e-8 < widest && widest < 1e8;
    is_float32_ &= in_range && unit_error * std::max(widest, 1.0) < 0.05;
  }

  // For an engine that can only guess `unit_error`: the bound on what one round has added.
  void note_added_error(double violation, double bound) {
    if (typical_share * bound > std::max(violation, least_tol)) give_up();
  }

  // A block has failed if it took no step, or fell short of its target.
  void note_block(bool has_succeeded) { is_float32_ &= has_succeeded; }

  void note_violation(double violation) {
    if (violation < least_violation_) restart(violation);
  }

  // Forgets the earlier violations, once they are not comparable with those to come.
  void restart(double violation) {
    least_violation_ = violation;
    flat_rounds_ = 0;
  }

  // `bound` is on the error in the violation, or infinity if the engine keeps none. `sweep_rounds`
  // is how long each variable may wait for its turn, before which float32 is not to blame.
  void note_round(double violation, double bound, std::size_t sweep_rounds) {
    note_violation(violation);
    // On many rows the violation stays high for long, far above anything that noise could cause.
    if (violation > 10 * typical_share * bound) flat_rounds_ = 0;
    if (++flat_rounds_ > patience + sweep_rounds) give_up();
  }

  // Where shrunk variables came back only at the recheck, they are likelier to blame than float32.
  void note_recheck(double violation, double tol, bool was_shrunk) {
    restart(violation);
    if (violation > tol) failed_rechecks_ += was_shrunk ? 0.25 : 1;
    if (failed_rechecks_ > most_failed_rechecks) give_up();
  }

 private:
  static constexpr std::size_t patience = 200;
  static constexpr double most_failed_rechecks = 4;

  bool is_float32_ = true;
  double least_violation_ = std::numeric_limits<double>::infinity(), failed_rechecks_ = 0;
  std::size_t flat_rounds_ = 0;  // since the violation last fell
};

}  // namespace wm
