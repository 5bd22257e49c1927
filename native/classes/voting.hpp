// One-vs-one voting. Pairs are in scikit-learn's order, and positive for their first class.
#pragma once

#include <algorithm>
#include <cmath>

#include "support/simd.hpp"
#include "support/thread_pool.hpp"
#include "support/views.hpp"

namespace wm {

// Adds each pair's line of `for_first` to its first class's line of `totals`, and likewise for the
// second. Every line has `rows` entries.
template <class Part, class Total>
void tally(const Part* for_first, const Part* for_second, size_t classes, size_t rows,
           Total* totals) {
  for (size_t first = 0; first < classes; ++first) {
    for (size_t second = first + 1; second < classes; ++second) {
      for (size_t i = 0; i < rows; ++i) totals[first * rows + i] += *for_first++;
      for (size_t i = 0; i < rows; ++i) totals[second * rows + i] += *for_second++;
    }
  }
}

// Adds to each class's line of `sure` the pairs that it wins by more than their errors, and to its
// line of `open` those that are within them.
inline void tally_despite(const double* values, const double* errors, size_t classes, size_t rows,
                          std::int32_t* __restrict sure, std::int32_t* __restrict open) {
  for (size_t first = 0; first < classes; ++first) {
    for (size_t second = first + 1; second < classes; ++second, values += rows, errors += rows) {
      for (const auto& [own, sign] : {std::pair(first, 1.0), std::pair(second, -1.0)}) {
        for (size_t i = 0; i < rows; ++i) {
          sure[own * rows + i] += sign * values[i] > errors[i];
          open[own * rows + i] += !(std::abs(values[i]) > errors[i]);
        }
      }
    }
  }
}

inline constexpr std::int64_t unsure_winner = -1;

inline size_t pair_number(size_t first, size_t second, size_t classes) {
  return first * (2 * classes - first - 1) / 2 + second - first - 1;
}

// Finds the earliest class with the most votes from a few pairs for each class, in place of all of
// them: the QWeighted algorithm of Park and Fürnkranz (2007). Whichever class has lost the fewest
// pairs plays on, and once it has played all of its own, no other can overtake it.
//
// decision_value(first, second) is zero if its sign is open, and then the winner is unsure.
std::int64_t tournament(size_t classes, auto decision_value) {
  std::vector<std::uint32_t> losses(classes), next_rival(classes);
  for (std::uint32_t fewest = 0;; ++fewest) {
    for (size_t leader = 0; leader < classes; ++leader) {
      while (losses[leader] == fewest) {
        if (next_rival[leader] == classes) return std::int64_t(leader);
        const size_t rival = next_rival[leader]++;
        if (rival == leader || next_rival[rival] > leader) continue;
        const auto [first, second] = std::minmax(leader, rival);
        const double value = decision_value(first, second);
        if (value == 0) return unsure_winner;
        ++losses[value > 0 ? second : first];
      }
    }
  }
}

// The tournament of a fitted model.
class Tournament {
 public:
  // `coefficients` is scikit-learn's dual_coef_, and class c has its columns from starts[c].
  Tournament(DenseView coefficients, std::span<const std::int64_t> starts, const double* intercepts)
      : coefficients_(coefficients), starts_(starts), intercepts_(intercepts) {}

  // Takes a row's kernel values and their errors. The winner is unsure if a pair came so near to
  // zero that another order of summation might turn it.
  std::int64_t winner(const double* kernel, const double* errors) const {
    return tournament(starts_.size() - 1, [&](size_t first, size_t second) {
      return decision_value(first, second, kernel, errors);
    });
  }

 private:
  // Zero if its sign is open.
  double decision_value(size_t first, size_t second, const double* kernel,
                        const double* errors) const {
    const size_t classes = starts_.size() - 1;
    double value = intercepts_[pair_number(first, second, classes)];
    double noise = 0;
    for (const auto& [own, line] : {std::pair(first, second - 1), std::pair(second, first)}) {
      const double* weights = coefficients_.values + line * coefficients_.columns;
      for (auto v = starts_[own]; v < starts_[own + 1]; ++v) {
        value += weights[v] * kernel[v];
        noise += std::abs(weights[v]) * (errors[v] + 0x1p-53 * std::abs(kernel[v]));
      }
    }
    // Errors in float64 are estimates, so they get a wide berth.
    return std::abs(value) > 1e3 * noise ? value : 0;
  }

  DenseView coefficients_;
  std::span<const std::int64_t> starts_;
  const double* intercepts_;
};

}  // namespace wm
