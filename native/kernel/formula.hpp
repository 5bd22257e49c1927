// The kernel functions, and bounds on their rounding error.
//
// Unless it works by difference, each is outer(scale * <x, z> + offset(x) + offset(z)).
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "support/simd.hpp"

namespace wm {

enum class Precision { float32, float64 };

// Terms of one sign that are summed in the tile's own precision before going to float64.
inline constexpr std::size_t run_length = 30;

// Float32 errors are bounded for the worst case. With random signs they come to this share of it.
inline constexpr double typical_share = 0x1p-7;

// What the error bounds need to know of a row.
struct RowSize {
  double square = 0;  // of its norm
  double terms = 0;   // non-zeros, which bound the roundings in a product with it
};

inline constexpr std::size_t most_spline_pieces = 8;

// B(t) / B(0) is the sum over knots k = 1, 2, ... of weights[k - 1] max(k - |t|, 0)^degree.
inline std::array<double, most_spline_pieces> spline_weights(int degree) {
  std::array<double, most_spline_pieces> weights{};
  const int pieces = (degree + 1) / 2;
  double binomial = 1, peak = 0;
  for (int j = 0; j < pieces; binomial *= -double(degree + 1 - j) / (j + 1), ++j) {
    weights.at(std::size_t(pieces - 1 - j)) = binomial;
    peak += binomial * std::pow(pieces - j, degree);
  }
  for (double& weight : weights) weight /= peak;
  return weights;
}

// See Leaf in _kernels/plan.py.
struct Formula {
  enum class Kind { polynomial, sigmoid, gaussian, laplacian, spline };
  Kind kind;
  double gamma, coef0;
  int degree;
  bool by_difference;  // always so for the last two kinds
  double spline_cancellation = 0;

  Formula(Kind kind_, double gamma_, double coef0_, int degree_, bool by_difference_)
      : kind(kind_), gamma(gamma_), coef0(coef0_), degree(degree_), by_difference(by_difference_) {
    if (kind != Kind::spline) return;
    for (int knot = 0; const double weight : spline_weights(degree)) {
      spline_cancellation += std::abs(weight) * std::pow(++knot, degree);
    }
  }

  bool is_matern() const { return kind == Kind::laplacian && coef0 > 0; }

  // The Gaussian works in powers of two and tanh(a) in 2^(2a log2 e).
  double units() const {
    if (kind == Kind::polynomial) return 1;
    return std::numbers::log2e * (kind == Kind::sigmoid ? 2 : 1);
  }
  double scale() const { return units() * gamma * (kind == Kind::gaussian ? 2 : 1); }
  double offset(RowSize row) const {
    return units() * (kind == Kind::gaussian ? -gamma * row.square : coef0 / 2);
  }

  // By Cauchy-Schwarz, reach(x) reach(z) bounds |k(x, z)|, even with every product in it made
  // positive; for the sigmoid it bounds the argument too.
  double reach(RowSize row) const {
    if (kind != Kind::polynomial && kind != Kind::sigmoid) return 1;
    const double argument = gamma * row.square + std::abs(coef0);
    if (kind == Kind::sigmoid) return std::sqrt(1 + argument);
    // The usual degrees are worth sparing the cost of pow.
    if (degree < 1 || degree > 3) return std::pow(argument, 0.5 * degree);
    return (degree == 2 ? 1 : std::sqrt(argument)) * (degree == 1 ? 1 : argument);
  }

  // The error of a computed sum_j w_j k(x, z_j), given mass = sum_j |w_j k(x, z_j)| (needed for
  // decaying kernels only) and travel = sum_j |w_j| reach(z_j).
  //
  // For float32 it is a worst-case bound. For float64, which is the standard that fits are judged
  // by, it is a generous estimate of the noise: it only decides when to give up.
  //
  // It takes a vector of rows at once, because a prediction asks for every row and output.
  using Each = Vec<double>;
  WM_INLINE Each error(Precision precision, Each square, Each terms, Each mass,
                       double travel) const {
    const Each infinity = splat(std::numeric_limits<double>::infinity());
    const bool single = precision == Precision::float32;
    if (single && !fits_float32()) return infinity;
    const double unit = single ? 0x1p-24 * 1.25 : 0x1p-53;  // the quarter covers second order
    const Each in_argument = single ? terms + 5 : 0.5 + root<double>(terms) / 8;
    const double in_sum = single ? run_length + 10 : 2;
    if (kind == Kind::polynomial || kind == Kind::sigmoid) {
      const double power = kind == Kind::polynomial ? degree : 1;
      Each reaches = square;
      for (std::size_t lane = 0; lane < lanes<double>; ++lane) {
        const bool repeats = lane > 0 && square[lane] == square[0];
        reaches[lane] = repeats ? reaches[0] : reach({square[lane], 0});
      }
      return unit * (power * (in_argument + 1) + in_sum) * reaches * travel;
    }
    // Rounding the rows themselves moves gamma |x - z|, in either norm, by this many units.
    const auto in_rows = [&] { return 2 * gamma * root<double>(terms * square); };
    if (kind == Kind::spline) {
      // Each factor has a slope under 2, and errs by a share of the terms that cancel in it.
      const double in_factor = spline_cancellation * (single ? 6 * degree + 4 : 1);
      return unit * (2 * in_rows() + in_argument * in_factor + in_sum) * travel;
    }

    // The kernel is exp(-a), and by Jensen, a averages at most log(travel / mass) over the mass.
    Each mean = mass > 0 ? log_above(travel / mass) : Each{};
    double in_factor = 0, underflow = single ? 0x1p-78 : 0x1p-898;
    if (is_matern()) {
      // In p(t) exp(-t), an error in t still moves the logarithm by no more than itself. Since
      // p(t) < exp((t + 1) / 2), t < 2 a + 1. The terms of p are positive, so its roundings just
      // add up, and where t is clamped, p is under 2^11, or 2^18 in float64.
      mean = 2 * mean + 1;
      in_factor = single ? 10 : 2;
      underflow *= single ? 0x1p11 : 0x1p18;
    }
    // From products, a is off by in_argument * unit * gamma (|x| + |z|)^2; |z| <= |x| + |x - z|.
    const Each own = gamma * square;
    const Each in_exponent = by_difference
                                 ? in_rows() + in_argument * mean
                                 : in_argument * (4 * (own + root<double>(own * mean)) + mean);
    const Each found = unit * (in_exponent + (in_sum + in_factor)) * mass + travel * underflow;
    return unit * in_exponent < 0.05 ? found : single ? infinity : splat(travel);
  }

  double error(Precision precision, RowSize row, double mass, double travel) const {
    return error(precision, splat(row.square), splat(row.terms), splat(mass), travel)[0];
  }

 private:
  // The Gaussian works by difference only on rows too far apart for float32. An extreme gamma
  // means extreme rows, whose squares would leave its range.
  bool fits_float32() const {
    if (by_difference) return kind != Kind::gaussian && 1e-9 < gamma && gamma < 1e9;
    return 1e-20 < gamma && gamma < 1e20;
  }

  // At most 0.06 above max(log x, 0), from the bits of x.
  WM_INLINE static Each log_above(Each x) {
    // The upper bits, made the mantissa of 2^52, are a number with no conversion.
    const auto upper = (Vec<std::uint64_t>)larger(x, splat(1.0)) >> 12;
    const Each bits = (Each)(upper | std::bit_cast<std::uint64_t>(0x1p52)) - 0x1p52;
    return (bits * 0x1p-40 - 1023 + 0.0861) * std::numbers::ln2;
  }
};

}  // namespace wm
