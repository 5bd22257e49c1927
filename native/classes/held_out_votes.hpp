// The classes that a fold's pairs vote for, straight from the solver's arrays.
#pragma once

#include "kernel/gram.hpp"

namespace wm {

struct SolvedPairs {
  Indices rows;                                // those that they were trained on, class by class
  std::span<const std::int64_t> class_starts;  // among the rows, and then their end
  const double* beta;                          // for each pair in turn, on both of its classes
  const double* offsets;
};

// Sets the winner of each query, which is another row of the same matrix. It is `unsure_winner`
// where float32 may have turned a vote by over `tol`, and everywhere if the matrix has no quick way
// to give single entries.
void vote_on_held_out(Workers&, const Gram&, const SolvedPairs&, Indices queries, double tol,
                      std::int64_t* winners);

}  // namespace wm
