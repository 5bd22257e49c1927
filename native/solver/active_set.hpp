// Shrinking: variables that sit safely at a bound are set aside, and their gradients go stale.
#pragma once

#include <optional>

#include "solver/extremes.hpp"
#include "solver/gradient.hpp"

namespace wm {

class ActiveSet {
 public:
  ActiveSet(const Gram&, const Problem&);

  // In the order of the variables.
  Indices variables() const { return active_; }
  // The same, until they change.
  Targets& targets(Workers&);

  void shrink(Workers&, const Extremes&);
  // Makes every variable active again, with its gradient up to date.
  void restore(Workers&, Precision, Gradient&);

 private:
  // Variables set aside together, and the non-zero beta at that moment of those that stayed.
  struct Shrunk {
    Aligned<Index> variables;
    Aligned<Amount> snapshot;
  };

  const Gram& gram_;
  Problem problem_;
  Aligned<Index> active_;
  std::optional<Targets> targets_;
  std::vector<Shrunk> history_;
};

}  // namespace wm
