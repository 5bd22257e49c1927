// Powers of two, which are most of a tile's work on narrow rows.
#pragma once

#include "support/simd.hpp"

#if WM_VECTOR_BYTES == 64
#include <immintrin.h>
#endif

namespace wm {

// Low enough to vanish in any sum, high enough that no product with it is subnormal and slow.
template <class T>
inline constexpr T least_exponent = is_single<T> ? -80 : -900;

// Adding this to a number rounds it to an integer, and leaves that in the lowest bits.
template <class T>
inline constexpr T rounder = is_single<T> ? T(0x1.8p23) : T(0x1.8p52);

// exp2(x) replaces each x by 2^x, for least_exponent <= x <= 0, to within 6 roundings, and 2^0 is
// exact. Taking several vectors through each stage together hides the latency of the long chain.
//
// clamp_exponent(x, least) brings x into that range, and NaN to its lower end. Only rounding can
// have lifted x above zero.

#if WM_VECTOR_BYTES == 64

// The masked forms are used throughout, because GCC 12 warns of the others' undefined operands.

// A table that fills two registers, indexed by the lowest bits of each lane.
template <class T>
struct LookupTable {
  static constexpr std::size_t size = 2 * lanes<T>;
  static constexpr int bits = std::countr_zero(size);
  alignas(vector_bytes) T entries[size];

  WM_INLINE Vec<T> operator()(auto index) const {
    const Vec<T> low = load(entries), high = load(entries + lanes<T>);
    if constexpr (is_single<T>) {
      return _mm512_permutex2var_ps(low, (__m512i)index, high);
    } else {
      return _mm512_permutex2var_pd(low, (__m512i)index, high);
    }
  }
};

// 2^(k / size)
template <class T>
inline constexpr LookupTable<T> roots_of_two = [] {
  constexpr double roots[] = {
      0x1.0000000000000p0, 0x1.059b0d3158574p0, 0x1.0b5586cf9890fp0, 0x1.11301d0125b51p0,
      0x1.172b83c7d517bp0, 0x1.1d4873168b9aap0, 0x1.2387a6e756238p0, 0x1.29e9df51fdee1p0,
      0x1.306fe0a31b715p0, 0x1.371a7373aa9cbp0, 0x1.3dea64c123422p0, 0x1.44e086061892dp0,
      0x1.4bfdad5362a27p0, 0x1.5342b569d4f82p0, 0x1.5ab07dd485429p0, 0x1.6247eb03a5585p0,
      0x1.6a09e667f3bcdp0, 0x1.71f75e8ec5f74p0, 0x1.7a11473eb0187p0, 0x1.82589994cce13p0,
      0x1.8ace5422aa0dbp0, 0x1.93737b0cdc5e5p0, 0x1.9c49182a3f090p0, 0x1.a5503b23e255dp0,
      0x1.ae89f995ad3adp0, 0x1.b7f76f2fb5e47p0, 0x1.c199bdd85529cp0, 0x1.cb720dcef9069p0,
      0x1.d5818dcfba487p0, 0x1.dfc97337b9b5fp0, 0x1.ea4afa2a490dap0, 0x1.f50765b6e4540p0};
  LookupTable<T> table{};
  for (std::size_t k = 0; k < table.size; ++k) table.entries[k] = T(roots[k * 32 / table.size]);
  return table;
}();

// Rounds x down to a step of the table. Returns 2 to that power, and leaves the rest in x.
template <class T>
WM_INLINE Vec<T> split_exponent(Vec<T>& x) {
  constexpr int down = _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC;
  constexpr int down_to_step = LookupTable<T>::bits << 4 | down;
  const Vec<T> whole = x, to_step = splat(rounder<T> / T(LookupTable<T>::size));
  if constexpr (is_single<T>) {
    const Vec<T> steps = _mm512_maskz_add_round_ps(0xFFFF, whole, to_step, down);
    x = _mm512_maskz_reduce_ps(0xFFFF, whole, down_to_step);
    return _mm512_maskz_scalef_ps(0xFFFF, roots_of_two<T>(steps), whole);
  } else {
    const Vec<T> steps = _mm512_maskz_add_round_pd(0xFF, whole, to_step, down);
    x = _mm512_maskz_reduce_pd(0xFF, whole, down_to_step);
    return _mm512_maskz_scalef_pd(0xFF, roots_of_two<T>(steps), whole);
  }
}

template <class T, std::size_t N>
WM_INLINE void exp2(Vec<T> (&x)[N]) {
  // Fits of (2^f - 1) / f over one step. They are exact at its end, so that the pieces meet.
  constexpr auto series = [] {
    if constexpr (is_single<T>) {
      return std::array{0.242844776f, 0.693119858f};
    } else {
      return std::array{1.574106660929859e-4,  1.333066030623665e-3, 9.618141321636242e-3,
                        5.5504108404766384e-2, 0.2402265069616452,   0.6931471805599371};
    }
  }();
  Vec<T> power[N], slope[N];
  WM_UNROLL for (std::size_t i = 0; i < N; ++i) power[i] = split_exponent<T>(x[i]);
  WM_UNROLL for (std::size_t i = 0; i < N; ++i) slope[i] = splat(series[0]);
  WM_UNROLL for (std::size_t k = 1; k < series.size(); ++k) {
    WM_UNROLL for (std::size_t i = 0; i < N; ++i) slope[i] = slope[i] * x[i] + series[k];
  }
  WM_UNROLL for (std::size_t i = 0; i < N; ++i) x[i] = power[i] + power[i] * x[i] * slope[i];
}

template <class T>
WM_INLINE Vec<T> clamp_exponent(Vec<T> x, Vec<T> least) {
  constexpr int negated_least_magnitude = 0b1110;
  if constexpr (is_single<T>) {
    return _mm512_maskz_range_ps(0xFFFF, x, least, negated_least_magnitude);
  } else {
    return _mm512_maskz_range_pd(0xFF, x, least, negated_least_magnitude);
  }
}

#else

template <class T, std::size_t N>
WM_INLINE void exp2(Vec<T> (&x)[N]) {
  using Bits = Vec<std::make_unsigned_t<SameWidthInt<T> > >;
  constexpr int mantissa = is_single<T> ? 23 : 52;
  // Chebyshev fits of (2^f - 1) / f on [-1/2, 1/2], and then the 1.
  constexpr auto series = [] {
    if constexpr (is_single<T>) {
      return std::array{1.33813025e-3f, 9.66636852e-3f, 5.55038101e-2f,
                        2.40223490e-1f, 6.93147181e-1f, 1.0f};
    } else {
      return std::array{4.45496059818651839e-10, 7.0725859492692237e-9,  1.01780624458457735e-7,
                        1.32154425879216897e-6,  1.52527338298361184e-5, 1.54035304417360502e-4,
                        1.33335581464169353e-3,  9.61812910760688853e-3, 5.55041086648215943e-2,
                        2.40226506959100982e-1,  6.93147180559945309e-1, 1.0};
    }
  }();
  Vec<T> rounded[N], fraction[N];
  WM_UNROLL for (std::size_t i = 0; i < N; ++i) rounded[i] = x[i] + rounder<T>;
  WM_UNROLL for (std::size_t i = 0; i < N; ++i) fraction[i] = x[i] - (rounded[i] - rounder<T>);
  WM_UNROLL for (std::size_t i = 0; i < N; ++i) x[i] = splat(series[0]);
  WM_UNROLL for (std::size_t k = 1; k < series.size(); ++k) {
    WM_UNROLL for (std::size_t i = 0; i < N; ++i) x[i] = x[i] * fraction[i] + series[k];
  }
  WM_UNROLL for (std::size_t i = 0; i < N; ++i) {
    x[i] = (Vec<T>)((Bits)x[i] + ((Bits)rounded[i] << mantissa));
  }
}

template <class T>
WM_INLINE Vec<T> clamp_exponent(Vec<T> x, Vec<T> least) {
  // Where an exponent above zero would matter, float32 is not trusted.
  return is_single<T> ? larger(x, least) : smaller(larger(x, least), Vec<T>{});
}

#endif

}  // namespace wm
