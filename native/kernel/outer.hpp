// The outer functions, which turn a few vectors of arguments into kernel values, in place.
#pragma once

#include "kernel/exp2.hpp"

namespace wm {

template <class T>
struct Decay {
  // A member, not a constant, so that the clamp compiles to one instruction.
  Vec<T> least;
  template <std::size_t N>
  WM_INLINE void operator()(Vec<T> (&x)[N]) const {
    WM_UNROLL for (Vec<T>& each : x) each = clamp_exponent<T>(each, least);
    exp2<T>(x);
  }
};

template <class T>
struct Power {
  int degree;
  template <std::size_t N>
  WM_INLINE void operator()(Vec<T> (&x)[N]) const {
    Vec<T> base[N];
    WM_UNROLL for (std::size_t i = 0; i < N; ++i) base[i] = x[i];
    if (degree % 2 == 0) WM_UNROLL for (Vec<T>& each : x) each = splat<T>(1);
    for (int rest = degree >> 1; rest > 0; rest >>= 1) {
      WM_UNROLL for (Vec<T>& each : base) each *= each;
      if (rest & 1) WM_UNROLL for (std::size_t i = 0; i < N; ++i) x[i] *= base[i];
    }
  }
};

template <class T>
struct Tanh {
  template <std::size_t N>
  WM_INLINE void operator()(Vec<T> (&x)[N]) const {
    Vec<T> decay[N];
    WM_UNROLL for (std::size_t i = 0; i < N; ++i) {
      decay[i] = larger(smaller(x[i], -x[i]), splat(least_exponent<T>));
    }
    exp2<T>(decay);
    WM_UNROLL for (std::size_t i = 0; i < N; ++i) {
      const Vec<T> size = (T(1) - decay[i]) / (T(1) + decay[i]);
      x[i] = x[i] < 0 ? -size : size;
    }
  }
};

// Applies `outer` to a tile of arguments, and hands sink(line, vector, value) each result.
template <class T, std::size_t Lines, std::size_t Vectors, class Outer, class Sink>
WM_INLINE void finish_tile(const Vec<T> (&tile)[Lines][Vectors], std::size_t first_line,
                           const Outer& outer, Sink& sink) {
  constexpr std::size_t count = Lines * Vectors;
  constexpr std::size_t group = count % 6 == 0 ? 6 : count % 4 == 0 ? 4 : 2;
  WM_UNROLL for (std::size_t at = 0; at < count; at += group) {
    Vec<T> x[group];
    WM_UNROLL for (std::size_t i = 0; i < group; ++i) {
      x[i] = tile[(at + i) / Vectors][(at + i) % Vectors];
    }
    outer(x);
    WM_UNROLL for (std::size_t i = 0; i < group; ++i) {
      sink(first_line + (at + i) / Vectors, (at + i) % Vectors, x[i]);
    }
  }
}

}  // namespace wm
