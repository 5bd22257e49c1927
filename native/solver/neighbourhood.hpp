// Working sets of variables that lie close together.
//
// What slows SMO down is variables with nearly the same kernel row. If the free variables are too
// many for one block, a set drawn from all over the data seldom holds such a cluster whole.
#pragma once

#include "kernel/gram.hpp"
#include "solver/problem.hpp"

namespace wm {

// Returns the `count` unsettled variables that are most like the worst violator, or none if the
// kernel reaches so far that they have no more to do with it than the others have.
std::vector<Index> neighbourhood(Crew&, const Gram&, Precision, const Problem&, Indices active,
                                 size_t count);

}  // namespace wm
