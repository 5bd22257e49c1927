// Working sets of variables that lie close together.
//
// What slows SMO down is variables with nearly the same kernel row. If the free variables are too
// many for one block, a set drawn from all over the data seldom holds such a cluster whole.
#pragma once

#include "kernel/gram.hpp"
#include "solver/problem.hpp"

namespace wm {

using Sets = std::vector<std::vector<Index>>;

// Returns up to `most` sets that lie far apart, each of the `size` violating variables that are
// most like a bad violator. There are none if the kernel reaches so far that these have no more to
// do with the worst violator than the others have.
Sets neighbourhoods(Workers&, const Gram&, Precision, const Problem&, Indices active, size_t size,
                    size_t most);

}  // namespace wm
