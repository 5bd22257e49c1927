// Choosing the working set.
#pragma once

#include "solver/extremes.hpp"
#include "solver/neighbourhood.hpp"

namespace wm {

class Selector {
 public:
  Selector(const Gram& gram, const Problem& problem) : gram_(gram), problem_(problem) {}

  // A set has at most `size` of the active variables, the newly chosen first: the worst violators
  // from both ends of each group, then free variables, which keep successive blocks from undoing
  // one another. A single set always holds the most violating pair. Only neighbourhoods come
  // several at a time, and only the first of those gets violators from elsewhere.
  void select(Workers&, Precision, Indices active, const Extremes&, size_t size);
  // Says how many of the working variables the block solver has moved.
  void note(size_t moved);
  // Says that the sets' moves have got in one another's way.
  void note_conflict();

  const Sets& sets() const { return sets_; }
  // Those of all the sets.
  Indices working() const { return working_; }
  // Whether they are neighbourhoods, and whether the next should be.
  bool is_local() const { return is_local_; }
  bool expects_neighbours(size_t free) const;

 private:
  void join_sets();
  Sets free_to_keep(Workers&, Precision, Indices active, const Extremes&, size_t size);
  std::vector<Index> worst_violators(Workers&, Indices active, const Extremes&, size_t vacant);

  const Gram& gram_;
  Problem problem_;
  Sets sets_;
  std::vector<Index> working_;
  // The very worst violators tend to be alike, so that moving a few satisfies the rest. They are
  // then drawn from one in this many variables.
  size_t thinning_ = 1;
  bool is_local_ = false;
  size_t round_ = 0, next_local_round_ = 0, next_parallel_round_ = 0;
};

}  // namespace wm
