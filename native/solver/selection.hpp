// Choosing the working set.
#pragma once

#include "kernel/gram.hpp"
#include "solver/problem.hpp"

namespace wm {

class Selector {
 public:
  Selector(const Gram& gram, const Problem& problem) : gram_(gram), problem_(problem) {}

  // At most `size` of the active variables, the newly chosen first: the worst violators from both
  // ends of each group, then free variables, which keep successive blocks from undoing one
  // another. It always holds the most violating pair.
  void select(Crew&, Precision, Indices active, const Extremes&, size_t size);
  // Says how many of the working set the block solver has moved.
  void note(size_t moved);

  Indices working() const { return working_; }
  // Whether it is a neighbourhood, and whether the next should be one.
  bool is_local() const { return is_local_; }
  bool expects_neighbours(size_t free) const;

 private:
  std::vector<Index> free_to_keep(Crew&, Precision, Indices active, const Extremes&, size_t size);
  std::vector<Index> worst_violators(Indices active, const Extremes&, Indices kept, size_t vacant);

  const Gram& gram_;
  Problem problem_;
  std::vector<Index> working_;
  // The very worst violators tend to be alike, so that moving a few satisfies the rest. They are
  // then drawn from one in this many variables.
  size_t thinning_ = 1;
  bool is_local_ = false;
  size_t round_ = 0, next_local_round_ = 0;
};

}  // namespace wm
