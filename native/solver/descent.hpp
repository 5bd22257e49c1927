// The steps of the solver loop for one problem, and the choice of precision between them.
#pragma once

#include "solver/active_set.hpp"
#include "solver/rescue.hpp"
#include "solver/round.hpp"
#include "solver/selection.hpp"

namespace wm {

struct Standing {
  double violation;
  double rounding;  // how far rounding may have moved the gains that matter
};

// Problems of up to about this many variables are solved as a single float64 block.
size_t largest_whole_block(const Gram&);

class Descent {
 public:
  // `block_bytes` bounds the memory of a block. A rough solve does nothing beyond meeting `tol`.
  Descent(Crew&, const Gram&, const Problem&, double tol, size_t block_bytes, const Known& = {},
          bool is_rough = false);

  const Gradient& gradient() const { return gradient_; }

  // Over the active variables. Its rounding is zero for as long as float64 could still remove it.
  Standing standing() const;
  void shrink(Crew&);
  void select(Crew&);
  // Its decrease is minus infinity in a round that works toward a fresh start. It solves as many
  // blocks at once as it has memories.
  BlockOutcome solve(Crew&, std::span<BlockMemory>, double tol, std::int64_t most_steps);
  // What update() will ask of the matrix in float32.
  Demand demand() const;
  void update(Crew&);
  // Over all variables, with each gain that might decide the matter recomputed in float64.
  Standing recheck(Crew&, double tol);

  // The memory that solve() will use for a block, unless float32 fails it on the way.
  size_t block_bytes() const;

 private:
  BlockOutcome solve_sets(Crew&, std::span<BlockMemory>, Aim);
  BlockOutcome solve_by_smo(Crew&, std::span<BlockMemory>, double tol, std::int64_t most_steps);
  void adopt(Crew&, Rescue::Round&);
  Indices working() const { return selector_.working(); }
  double objective() const;
  double free_rounding(Indices) const;
  size_t working_set_size() const;
  bool suits_float32(Crew&, double tol) const;
  bool is_small() const;
  bool solves_in_float64() const;
  double share_left_by_a_block() const;
  void cancel_twins();
  void refresh_pinned(Crew&, double tol);
  double doubt(Index) const;
  bool might_violate(Index) const;
  void survey(Crew&);

  const Gram& gram_;
  Problem problem_;
  size_t most_block_bytes_;
  bool is_rough_;
  bool is_cone_;
  Precision precision_;
  bool has_used_float32_;
  Gradient gradient_;
  ActiveSet active_;
  Selector selector_;
  Rescue rescue_;
  bool is_rescued_ = false;    // the point comes from the interior-point method
  bool is_exhausted_ = false;  // further steps would only add noise
  double tol_ = 0;             // of the last block
  double rounding_of_answer_ = 0;
  Extremes extremes_;
  Round round_;
  int corrections_ = 0;  // rechecks that float32 has failed
  size_t rounds_since_best_ = 0;
  double best_violation_ = Extremes::infinity;
};

}  // namespace wm
