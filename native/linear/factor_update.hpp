// Changing a Cholesky factor by a few outer products, in place of factoring anew.
#pragma once

#include "solver/cholesky.hpp"

namespace wm {

// Writes the non-zeros of vector k over zeros.
using VectorSource = std::function<void(size_t k, double* vector)>;

// Makes this the factor of its matrix plus the sum of weights[k] v v' over the vectors. With
// positive weights, that is a QR factorisation. Negative ones should come last. If they cancel most
// of a pivot's digits, or a variable was withdrawn, it returns false and leaves the factor spoilt.
bool update_factor(Workers&, const Triangle&, std::span<const double> weights, const VectorSource&);

// Roughly what that costs for so many vectors.
double factor_update_cycles(size_t size, size_t vectors);

}  // namespace wm
