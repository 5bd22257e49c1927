// Huber's loss of each row's distance from its interval: see l2_newton.hpp.
//
// Its second derivative is cost * stiffness, until its slope reaches cost * limit.
#pragma once

#include <algorithm>

#include "support/simd.hpp"
#include "support/thread_pool.hpp"

namespace wm {

struct SmoothLoss {
  size_t size;
  const double *lower, *upper, *costs;
  double stiffness, limit;

  // Sets each row's dual, which is minus its first derivative, and its second derivative.
  void derivatives(const double* values, double* duals, double* curvatures) const {
    for_vectors([&](auto read, size_t at, size_t count) {
      const auto [dual, second] = derivatives_at(read, read(values));
      std::memcpy(duals + at, &dual, count * sizeof(double));
      std::memcpy(curvatures + at, &second, count * sizeof(double));
    });
  }

  // How far a row's value is from where its loss is curved, or less than zero if it is there.
  double distance_from_curve(size_t i, double value) const {
    const double outside = std::max(lower[i] - value, value - upper[i]);
    return outside < 0 ? -outside : outside - limit / stiffness;
  }

  // Returns the t that minimises slope t + curvature t^2 / 2 + the loss at values + t changes.
  // `descent` is how fast that falls at t = 0.
  double line_search(const double* values, const double* changes, double slope, double curvature,
                     double descent) const {
    double low = 0, high = std::numeric_limits<double>::infinity(), t = 1;
    for (int attempt = 0; attempt < 100; ++attempt) {
      Vec<double> firsts{}, seconds{};
      for_vectors([&](auto read, size_t, size_t) {
        const Vec<double> change = read(changes);
        const auto [dual, own_second] = derivatives_at(read, read(values) + t * change);
        firsts -= dual * change;
        seconds += own_second * change * change;
      });
      double first = slope + t * curvature, second = curvature;
      for (size_t lane = 0; lane < lanes<double>; ++lane) {
        first += firsts[lane];
        second += seconds[lane];
      }
      // A small slope alone is not enough: it may have been climbing from a valley near t = 0.
      if (std::abs(first) <= 0.01 * std::min(descent, second * t)) return t;
      (first < 0 ? low : high) = t;
      if (low >= (1 - 1e-14) * high) break;
      // The slope is piecewise linear, so Newton's guess is exact once it is on the right piece.
      const double guess = t - first / second;
      const double middle = low == 0           ? high / 8
                            : std::isinf(high) ? 8 * low
                                               : std::sqrt(low * high);
      t = low < guess && guess < high && attempt % 4 != 3 ? guess : middle;
    }
    return low;
  }

  // Returns the sum of (duals - others)^2 / costs. `others` may be null, for zeros.
  double weighted_square(const double* duals, const double* others) const {
    Vec<double> sums{};
    for_vectors([&](auto read, size_t, size_t) {
      const Vec<double> change = others ? read(duals) - read(others) : read(duals);
      const Vec<double> cost = read(costs);
      sums += change * (change / (cost > 0 ? cost : splat(1.0)));
    });
    double sum = 0;
    for (size_t lane = 0; lane < lanes<double>; ++lane) sum += sums[lane];
    return sum;
  }

 private:
  struct Derivatives {
    Vec<double> dual, second;
  };

  template <class Read>
  WM_INLINE Derivatives derivatives_at(Read read, Vec<double> value) const {
    const Vec<double> least = read(lower), most = read(upper), cost = read(costs);
    const Vec<double> uncapped = stiffness * (smaller(larger(value, least), most) - value);
    const auto is_quadratic =
        ((value <= least) | (value >= most)) & (magnitude<double>(uncapped) < limit);
    return {cost * smaller(larger(uncapped, splat(-limit)), splat(limit)),
            is_quadratic ? cost * stiffness : Vec<double>{}};
  }

  // The last vector is padded with rows of no cost.
  template <class Visit>
  WM_INLINE void for_vectors(Visit&& visit) const {
    size_t at = 0;
    for (; at + lanes<double> <= size; at += lanes<double>) {
      visit([at](const double* array) { return load(array + at); }, at, lanes<double>);
    }
    if (at == size) return;
    const auto read_rest = [&](const double* array) {
      double padded[lanes<double>] = {};
      std::copy(array + at, array + size, padded);
      return load(padded);
    };
    visit(read_rest, at, size - at);
  }
};

}  // namespace wm
