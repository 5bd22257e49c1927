// How a tile folds the features of two rows into the argument of the outer function.
//
// A pairing has `fold(so_far, x, z)` for each feature. Those that work on differences also have
// the fold's `start`, and a `finish`.
#pragma once

#include "kernel/formula.hpp"
#include "kernel/outer.hpp"

namespace wm {

template <class T>
struct Products {
  explicit Products(const Formula&) {}
  WM_INLINE Vec<T> fold(Vec<T> sum, Vec<T> x, Vec<T> z) const { return sum + x * z; }
};

// For the Gaussian, and with a root for the Euclidean Laplacian and Matérn kernels.
template <class T>
struct SquaredDifferences {
  static constexpr T start = 0;
  T rate;
  bool takes_root;

  explicit SquaredDifferences(const Formula& formula)
      : rate(T(-formula.gamma * std::numbers::log2e)),
        takes_root(formula.kind == Formula::Kind::laplacian) {}
  WM_INLINE Vec<T> fold(Vec<T> sum, Vec<T> x, Vec<T> z) const { return sum + (x - z) * (x - z); }
  WM_INLINE Vec<T> finish(Vec<T> sum) const { return rate * (takes_root ? root<T>(sum) : sum); }
};

template <class T>
struct AbsoluteDifferences {
  static constexpr T start = 0;
  T rate;

  explicit AbsoluteDifferences(const Formula& formula)
      : rate(T(-formula.gamma * std::numbers::log2e)) {}
  WM_INLINE Vec<T> fold(Vec<T> sum, Vec<T> x, Vec<T> z) const { return sum + magnitude<T>(x - z); }
  WM_INLINE Vec<T> finish(Vec<T> sum) const { return rate * sum; }
};

// ((2 - t)+^3 - 4 (1 - t)+^3) / 4, with the quarter taken inside the first cube.
template <class T>
struct CubicSplines {
  static constexpr T start = 1, third_root_of_quarter = T(0.629960524947436582);
  Vec<T> rate, outer_rate, zero;

  explicit CubicSplines(const Formula& formula)
      : rate(splat(T(formula.gamma))),
        outer_rate(splat(T(formula.gamma) * third_root_of_quarter)),
        zero(rate - rate) {}  // opaque, so that the clamps compile to one instruction each
  WM_INLINE Vec<T> fold(Vec<T> product, Vec<T> x, Vec<T> z) const {
    const Vec<T> distance = magnitude<T>(x - z);
    const Vec<T> outer = larger(2 * third_root_of_quarter - outer_rate * distance, zero);
    const Vec<T> inner = larger(T(1) - rate * distance, zero);
    return product * (outer * outer * outer - inner * inner * inner);
  }
  WM_INLINE Vec<T> finish(Vec<T> product) const { return product; }
};

// Any odd degree.
template <class T>
struct Splines {
  static constexpr T start = 1;
  T rate;
  int degree;
  std::array<double, most_spline_pieces> weights;

  explicit Splines(const Formula& formula)
      : rate(T(formula.gamma)), degree(formula.degree), weights(spline_weights(formula.degree)) {}
  Vec<T> fold(Vec<T> product, Vec<T> x, Vec<T> z) const {
    const Vec<T> distance = rate * magnitude<T>(x - z);
    Vec<T> factor{};
    for (int knot = 1; 2 * knot <= degree + 1; ++knot) {
      Vec<T> piece[1] = {larger(T(knot) - distance, Vec<T>{})};
      Power<T>{degree}(piece);
      factor += T(weights[size_t(knot - 1)]) * piece[0];
    }
    return product * factor;
  }
  WM_INLINE Vec<T> finish(Vec<T> product) const { return product; }
};

// Calls action.template operator()<Pairing>() for a formula that works by difference.
template <class Action>
auto with_differences(const Formula& formula, Action&& action) {
  if (formula.kind == Formula::Kind::spline) {
    if (formula.degree == 3) return action.template operator()<CubicSplines>();
    return action.template operator()<Splines>();
  }
  if (formula.kind == Formula::Kind::laplacian && formula.degree == 1) {
    return action.template operator()<AbsoluteDifferences>();
  }
  return action.template operator()<SquaredDifferences>();
}

// The outer function that makes a Matérn kernel of the Laplacian's argument, -t log2(e).
template <class T>
struct Matern {
  Decay<T> decay;
  T quadratic;  // the weight of t^2
  template <std::size_t N>
  WM_INLINE void operator()(Vec<T> (&x)[N]) const {
    Vec<T> t[N];
    WM_UNROLL for (std::size_t i = 0; i < N; ++i) {
      t[i] = larger(x[i], decay.least) * -std::numbers::ln2_v<T>;
    }
    decay(x);
    WM_UNROLL for (std::size_t i = 0; i < N; ++i) {
      x[i] = smaller(x[i] * (T(1) + t[i] * (T(1) + t[i] * quadratic)), splat<T>(1));
    }
  }
};

// Calls action(outer) with the outer function that goes with the pairing and the formula.
template <template <class> class Pairing, class T, class Action>
void with_outer(const Formula& formula, Action&& action) {
  if constexpr (std::is_same_v<Pairing<T>, Products<T>>) {
    if (formula.kind == Formula::Kind::polynomial) return action(Power<T>{formula.degree});
    if (formula.kind == Formula::Kind::sigmoid) return action(Tanh<T>{});
    action(Decay<T>{splat(least_exponent<T>)});
  } else if constexpr (Pairing<T>::start == 0) {
    const Decay<T> decay{splat(least_exponent<T>)};
    if constexpr (std::is_same_v<Pairing<T>, SquaredDifferences<T>>) {
      if (formula.is_matern()) return action(Matern<T>{decay, T((formula.coef0 - 1) / 3)});
    }
    action(decay);
  } else {
    action([](auto&) {});
  }
}

}  // namespace wm
