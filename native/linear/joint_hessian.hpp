// Newton's equations for the smoothed Crammer-Singer objective.
//
// The matrix is a ridge plus the sum of stiffness[i] (a a' ⊗ J) over the design's rows a, where J
// takes the mean out of the classes that tie for the row's loss and drops the others. A vector of
// unknowns has a line of the design's width for each class.
#pragma once

#include "linear/design.hpp"

namespace wm::linear::joint {

// The rows in which two or more classes tie. No others count.
struct Ties {
  std::vector<Index> rows;
  std::vector<size_t> classes, starts{0};

  std::span<const size_t> of(size_t k) const {
    return {classes.data() + starts[k], classes.data() + starts[k + 1]};
  }
  bool operator==(const Ties&) const = default;
};

struct Equations {
  const Design& design;
  size_t classes;
  const Ties& ties;
  const Vector& stiffness;  // of each of the design's rows
  // The features' ridge is 1. This is that of the design's 1, which an infinite one leaves unused.
  double last_ridge;
};

// Takes the cheapest way that is sound, and forms no matrix with a side over `most_factored`.
Vector solve(Workers&, const Equations&, const Vector& given, size_t most_factored);

}  // namespace wm::linear::joint
