// The steps of the solver loop for one problem.
#pragma once

#include "solver/active_set.hpp"
#include "solver/fallback.hpp"
#include "solver/precision.hpp"
#include "solver/round.hpp"
#include "solver/selection.hpp"

namespace wm {

struct KktViolation {
  double violation;
  double rounding;  // how far rounding may have moved the gradients that matter
};

// Problems up to this size are one float64 block, polished to the exact solution.
inline constexpr size_t small_problem = 512;

// Problems of up to about this many variables are solved as a single float64 block.
size_t largest_whole_block(const Gram&);

class Descent {
 public:
  // `block_bytes` bounds the memory of a block. A rough solve does nothing beyond meeting `tol`.
  Descent(Workers&, const Gram&, const Problem&, double tol, size_t block_bytes, const Known& = {},
          bool is_rough = false);

  const Gradient& gradient() const { return gradient_; }

  // Over the active variables. Its rounding is zero for as long as float64 could still remove it.
  KktViolation kkt_violation() const;
  void shrink(Workers&);
  void select(Workers&);
  // Its decrease is minus infinity in a round that works toward a fresh start. It solves as many
  // blocks at once as it has memories.
  BlockOutcome solve(Workers&, std::span<BlockMemory>, double tol, std::int64_t most_steps);
  // What update() will ask of the matrix in float32.
  Demand demand() const;
  void update(Workers&);
  // Over all variables, with each gradient that might decide the matter recomputed in float64.
  KktViolation recheck(Workers&, double tol);

  // Kernel entries: those of the last round, and a guess at those that the violators still need.
  double last_entries() const { return last_entries_; }
  double likely_entries() const;

  // The memory that solve() will use for a block, unless float32 fails it on the way.
  size_t block_bytes() const;

 private:
  BlockOutcome solve_sets(Workers&, std::span<BlockMemory>, Aim);
  BlockOutcome solve_by_smo(Workers&, std::span<BlockMemory>, double tol, std::int64_t most_steps);
  void adopt(Workers&, InteriorFallback::Round&);
  Indices working() const { return selector_.working(); }
  double objective() const;
  double free_rounding(Indices) const;
  size_t working_set_size() const;
  PrecisionRule first_rule(Workers&, double tol) const;
  Precision precision() const {
    return rule_.is_float32() ? Precision::float32 : Precision::float64;
  }
  bool is_small() const;
  bool tries_all_lines() const;
  bool solves_in_float64() const;
  double share_left_by_a_block() const;
  bool should_restore() const;
  void refresh_pinned(Workers&, double tol);
  double likely_error(Index) const;
  void survey(Workers&);

  const Gram& gram_;
  Problem problem_;
  size_t most_block_bytes_;
  bool is_rough_;
  bool is_cone_;
  PrecisionRule rule_;
  bool has_used_float32_;
  Gradient gradient_;
  ActiveSet active_;
  Selector selector_;
  InteriorFallback fallback_;
  bool has_fallen_back_ = false;  // the point comes from the interior-point method
  bool is_exhausted_ = false;     // further steps would only add noise
  double tol_ = 0;                // of the last block
  double rounding_of_answer_ = 0, last_entries_ = 0, moving_share_ = 0;
  double work_since_restoring_ = 0;
  bool has_tried_all_lines_ = false;
  Extremes extremes_;
  Round round_;
};

}  // namespace wm
