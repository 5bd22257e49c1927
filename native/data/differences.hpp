// The gradient of a Manhattan Laplacian kernel in its features' weights.
#pragma once

#include "support/views.hpp"

namespace wm {

// Sets sums[j] to the sum over i and k of weights[i, k] |x[j, i] - z[j, k]|. Both x and z have a
// line for each feature.
void sum_weighted_differences(DenseView x, DenseView z, DenseView weights, double* sums);

}  // namespace wm
