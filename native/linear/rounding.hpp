// How a linear model's values respond to rounding its rows to float32: see _model/linear.py.
#pragma once

#include "support/simd.hpp"
#include "support/views.hpp"

namespace wm {

struct Response {
  double value = 0, move = 0;
};

inline double rounding_error(double x) { return x - double(float(x)); }

inline Response respond(DenseView rows, size_t i, const double* weights) {
  const double* row = rows.values + i * rows.columns;
  Response sums;
  for (size_t first = 0; first < rows.columns; first += 512) {
    double errors[512];
    const size_t count = std::min(std::size(errors), rows.columns - first);
    for (size_t k = 0; k < count; ++k) errors[k] = rounding_error(row[first + k]);
    sums.value += dot(row + first, weights + first, count);
    sums.move += dot(errors, weights + first, count);
  }
  return sums;
}

inline Response respond(CsrView rows, size_t i, const double* weights) {
  Response sums;
  for (auto k = rows.starts[i]; k < rows.starts[i + 1]; ++k) {
    sums.value += rows.values[k] * weights[rows.columns[k]];
    sums.move += rounding_error(rows.values[k]) * weights[rows.columns[k]];
  }
  return sums;
}

}  // namespace wm
