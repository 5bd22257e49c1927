// Solving a round's working sets side by side, each as if the others stood still.
#pragma once

#include "solver/gradient.hpp"
#include "solver/neighbourhood.hpp"
#include "solver/subproblem.hpp"

namespace wm {

struct Aim {
  double violation;
  std::int64_t most_steps;  // of all the sets together
  bool polish;
};

// What has been done to beta, and is yet to reach the gradient.
class Round {
 public:
  Round() = default;

  // Solves as many sets at once as there are memories.
  template <class T>
  static Round solve(Workers&, const Gram&, const Problem&, Gradient&, const Extremes&, const Sets&,
                     std::span<BlockMemory>, Aim);

  // Sums over the sets.
  const BlockOutcome& outcome() const { return outcome_; }
  // In the order of the variables.
  std::span<const Amount> moves() const { return moves_; }

  // Updates the gradient, and says whether the sets have kept out of one another's way. If together
  // they do worse than the first alone, the others' moves are taken back.
  bool apply(Workers&, Precision, const Problem&, Gradient&, Targets&) const;

 private:
  BlockOutcome outcome_{.reached = true};
  std::vector<Amount> moves_;
  double first_decrease_ = 0;
  std::vector<Amount> later_starts_;  // beta as it was, of what the later sets have moved
};

}  // namespace wm
