// Coordinate ascent on the dual: quickest when rows are near to orthogonal, as in text.
//
// The intercept would tie all rows together, so it is the multiplier of the constraint that the
// duals sum to zero. If it is penalised or fixed, the origin joins in as a row that wants the value
// zero. So neither it nor the columns' shifts slow the sweeps down.
#pragma once

#include <random>

#include "linear/l2.hpp"

namespace wm::linear::l2 {

class Sweeps {
 public:
  Sweeps(const Problem&, const Solution& blank);

  // The objectives as the rows were when each was visited, which costs next to nothing.
  struct Estimate {
    double primal, gap;
  };
  // Visits every row once.
  Estimate sweep_all(Workers&);
  // Goes back to the rows that the last sweep moved, for as long as they repay it.
  void revisit(Workers&);

  // Whether far more rows have duals than the columns can keep apart, and C is large. A sweep then
  // moves each dual only a small part of its way.
  bool is_ill_conditioned() const;

  Solution solution(Workers&) const;
  double cycles() const { return cycles_; }  // so far
  static double pass_cycles(const Design&);  // if every row moves

 private:
  struct Visit {
    Index row;
    float cycles;  // what it costs
    double gain;   // in the dual objective, the last time
  };
  using Visits = std::vector<Visit>;

  // Returns the gain for each cycle.
  double sweep(Workers&, Visits&, Estimate* = nullptr);
  void descend(Workers&, Visits, double least_gain, double cycles);
  WM_INLINE void prefetch(size_t soon, size_t later) const;
  void move_intercept();
  double value_of(DesignRow row) const {
    return row.weighted_sum(sums_.data()) + multiplier_ + penalty_ * sums_.back();
  }

  const Problem& problem_;
  Visits all_;
  Vector duals_, sums_;  // A' duals with the origin's part: the weights, and then the duals' sum
  double origin_dual_ = 0, multiplier_, penalty_;
  double scaled_cost_;  // the mean cost times the rows' mean squared norm
  double cycles_ = 0, last_cycles_ = 0, last_gain_ = 0;
  int revisits_ = 0;
  std::minstd_rand random_;
};

}  // namespace wm::linear::l2
