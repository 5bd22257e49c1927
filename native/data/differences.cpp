#include "data/differences.hpp"

#include <algorithm>
#include <vector>

#include "support/simd.hpp"

namespace wm {
namespace {

// Takes Count features at a time from `first` on, and then fewer. They share each load of weights.
template <size_t Count>
void sum_features(DenseView x, DenseView z, DenseView weights, const size_t* starts, double* sums,
                  size_t first) {
  const size_t width = z.columns, whole = width / lanes<double> * lanes<double>;
  for (; first + Count <= x.rows; first += Count) {
    const double *down = x.values + first * x.columns, *across = z.values + first * width;
    Vec<double> totals[Count] = {};
    double rests[Count] = {};
    for (size_t i = 0; i < x.columns; ++i) {
      const double* line = weights.values + i * width;
      for (size_t k = starts[i]; k < whole; k += lanes<double>) {
        const Vec<double> weight = load(line + k);
        WM_UNROLL for (size_t j = 0; j < Count; ++j) {
          const Vec<double> apart = down[j * x.columns + i] - load(across + j * width + k);
          totals[j] += weight * magnitude<double>(apart);
        }
      }
      for (size_t k = whole; k < width; ++k) {
        for (size_t j = 0; j < Count; ++j) {
          rests[j] += line[k] * std::abs(down[j * x.columns + i] - across[j * width + k]);
        }
      }
    }
    for (size_t j = 0; j < Count; ++j) {
      sums[first + j] = rests[j] + fold_lanes(totals[j], [](auto a, auto b) { return a + b; });
    }
  }
  if constexpr (Count > 1) sum_features<Count / 2>(x, z, weights, starts, sums, first);
}

}  // namespace

void sum_weighted_differences(DenseView x, DenseView z, DenseView weights, double* sums) {
  // The weights are often a triangle, so each line starts at its first vector that is not zero.
  std::vector<size_t> starts(weights.rows);
  for (size_t i = 0; i < weights.rows; ++i) {
    const double* line = weights.values + i * weights.columns;
    const double* found =
        std::find_if(line, line + weights.columns, [](double w) { return w != 0; });
    starts[i] = size_t(found - line) / lanes<double> * lanes<double>;
  }
  sum_features<4>(x, z, weights, starts.data(), sums, 0);
}

}  // namespace wm
