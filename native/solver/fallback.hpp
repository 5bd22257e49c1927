// When to leave SMO for the interior-point method, and whether to take that method's answer.
//
// Every choice rests on counted work, never on a clock, so that fits can be repeated.
#pragma once

#include "solver/block.hpp"
#include "solver/interior.hpp"

namespace wm {

class InteriorFallback {
 public:
  InteriorFallback(const Gram&, const Problem&, size_t most_bytes);

  // Accounts for a round of SMO.
  void note(const BlockOutcome&, double kernel_entries);
  // Says how far rounding may have moved the gradient of a point that is not yet optimal.
  void note_rounding(double rounding, double violation);

  // Whether the next round is to be advance().
  bool is_due() const;
  // Whether rounding is about to be dealt with, so that it is no reason to stop.
  bool will_start_afresh() const { return is_swamped_ || interior_; }
  // Whether SMO has had as long to finish the answer as it took to find it.
  bool is_overdue() const;
  size_t bytes() const;

  struct Round {
    std::int64_t steps = 0;
    Values beta;               // the answer, or empty if there is none yet
    bool is_confined = false;  // whether the optimum lies beyond what float64 resolves
  };
  // The problem's point is left as it is. Only vectors are kept from one round to the next.
  Round advance(Workers&, double tol, std::int64_t most_steps);

 private:
  std::unique_ptr<Curvature> begin(Workers&, double tol);
  void confine(double tol, Values& low, Values& high) const;
  double budget() const;
  size_t affordable_rank() const;
  bool affords_dense() const;

  const Gram& gram_;
  Problem problem_;
  size_t most_bytes_, distinct_rows_ = 0;
  bool can_confine_;
  double neg_gradient_scale_ = 0;

  double spent_ = 0, steps_ = 0, next_probe_ = 0, spent_at_answer_ = 0;
  double decrease_ = 0, marked_decrease_ = 0, marked_spent_ = 0;
  bool is_creeping_ = false, is_swamped_ = false, was_swamped_ = false, is_used_ = false;

  std::vector<Index> rows_;
  Values diagonal_;
  size_t most_rank_ = 0;                // of the thin curvature in use, or 0 for the dense one
  std::shared_ptr<Interior> interior_;  // not inline, since few problems ever need one
};

}  // namespace wm
