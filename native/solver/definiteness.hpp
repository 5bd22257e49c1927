// Testing a small kernel matrix for negative curvature, along directions that keep the sum of beta.
#pragma once

#include "solver/cholesky.hpp"
#include "support/pieces.hpp"
#include "support/simd.hpp"
#include "support/views.hpp"

namespace wm {

// Returns how many of the rising `shares` the most negative eigenvalue exceeds, as a share of the
// largest. A factor costs a tenth of the eigenvalues, and exists just if a shifted matrix has none.
inline size_t negative_curvature(Workers& workers, DenseView kernel,
                                 std::span<const double> shares) {
  const size_t size = kernel.rows;
  std::vector<double> ones(size, 1 / double(size)), means(size), vector(size), image(size);
  double most = 0;
  for (size_t i = 0; i < size; ++i) {
    means[i] = dot(kernel.values + i * size, ones.data(), size);
    most = std::max({most, std::abs(means[i]), std::abs(kernel.values[i * size + i])});
    vector[i] = double(scattered(i + 1, 1024)) - 512;
  }
  // Only the upper triangle is factored. The scale keeps its products in range.
  const double scale = 1 / (most > 0 ? most : 1), mean = dot(means.data(), ones.data(), size);
  Aligned<double> centred(size * size);
  const auto centre = [&](double shift) {
    for (size_t i = 0; i < size; ++i) {
      const double* line = kernel.values + i * size;
      double* __restrict out = &centred[i * size];
      for (size_t j = 0; j < size; ++j) out[j] = (line[j] - means[i] - (means[j] - mean)) * scale;
      out[i] += shift;
    }
  };
  // The power method, since the scale of the thresholds need not be exact.
  centre(0);
  double norm = std::sqrt(dot(vector.data(), vector.data(), size));
  for (int step = 0; step < 8 && norm > 0; ++step) {
    for (size_t i = 0; i < size; ++i)
      image[i] = dot(&centred[i * size], vector.data(), size) / norm;
    norm = std::sqrt(dot(image.data(), image.data(), size));
    vector.swap(image);
  }
  for (size_t level = 0; level < shares.size(); ++level) {
    centre(shares[level] * norm + 1e-13 * double(size));
    Triangle upper{centred.data(), size, size};
    if (upper.factorise(workers, Triangle::BadPivot::fail)) return level;
  }
  return shares.size();
}

}  // namespace wm
