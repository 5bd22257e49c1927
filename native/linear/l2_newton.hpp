// Newton's method on the weights, which cares little about C or the columns' scales.
//
// It needs a loss with a continuous slope. So each row has Huber's loss of the distance of f(x)
// from its interval, whose slopes are the duals. Its stiffness is its second derivative, and a
// squared loss is one with no cap on the slope. Other losses, and those too stiff to start with,
// are reached through softer ones, each moved by the last one's duals. That is the augmented
// Lagrangian method, and each such loss is a round.
#pragma once

#include "linear/l2.hpp"
#include "linear/l2_hessian.hpp"
#include "linear/near_rows.hpp"
#include "linear/smooth_loss.hpp"

namespace wm::linear::l2 {

class Newton {
 public:
  // `aim` is the relative gap that is wanted in the end.
  Newton(Workers&, const Problem&, RoundedRows&, const Solution& start, double aim);

  // Returns whether the step ended a round, after which the solution is worth judging.
  bool step(Workers&);
  Solution solution(Workers&) const;  // after a step

  void prefer_factors() { hessian_.prefer_factors(); }

  // Roughly what a whole solve costs.
  static double expected_cycles(const Problem&);

 private:
  struct Move {
    double promise;  // the decrease that the quadratic model predicted
    double length;   // 1 if the model was right, and 0 if no move was possible
  };

  void choose_stiffness();
  void begin_round();
  void end_round(double travel);
  Move move(Workers&);
  void find_slopes(Workers&);
  bool far_rows_agree(Workers&, double allowed);

  const Problem& problem_;
  double aim_;
  Hessian hessian_;
  NearRows near_;

  Vector values_, parameters_;
  // A large shift would swamp an intercept that was worked out from the parameters.
  double intercept_;

  Vector multipliers_;  // the duals that this round's loss is moved by
  Vector lower_, upper_, slopes_, curvatures_, changes_;
  Vector pull_;  // A' slopes
  SmoothLoss smooth_{};
  double natural_stiffness_, stiffness_, last_travel_ = infinity;
  double objective_ = 0;       // of a squared loss, before the last step
  bool is_iterative_ = false;  // whether dense rows start with conjugate gradients
  size_t steps_in_round_ = 0;
};

}  // namespace wm::linear::l2
