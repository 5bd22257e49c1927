// Vector arithmetic, written once with the compiler's vector extensions.
#pragma once

#include <array>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>

#ifdef WM_SANITIZE
// Instrumenting every unrolled copy would make the build many times slower.
#define WM_INLINE inline
#define WM_UNROLL
#else
#define WM_INLINE inline __attribute__((always_inline))
// Keeps a small array of vectors in registers.
#define WM_UNROLL _Pragma("GCC unroll 16")
#endif

namespace wm {

inline constexpr std::size_t vector_bytes = WM_VECTOR_BYTES;

template <class T>
struct VectorOf {
  typedef T type __attribute__((vector_size(vector_bytes)));
};
template <class T>
using Vec = typename VectorOf<T>::type;
template <class T>
inline constexpr std::size_t lanes = vector_bytes / sizeof(T);
template <class T>
inline constexpr bool is_single = std::is_same_v<T, float>;
// The integer that is as wide as T, so that comparisons of T can choose among them.
template <class T>
using SameWidthInt = std::conditional_t<is_single<T>, std::int32_t, std::int64_t>;

template <class T>
WM_INLINE Vec<T> load(const T* from) {
  Vec<T> value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <class T>
WM_INLINE void store(T* to, Vec<T> value) {
  typedef T Unaligned __attribute__((vector_size(vector_bytes), aligned(sizeof(T))));
  *reinterpret_cast<Unaligned*>(to) = value;
}

template <class T>
WM_INLINE Vec<T> splat(T value) {
  return value - Vec<T>{};
}

// Both return `b` where `a` is NaN.
template <class V>
WM_INLINE V larger(V a, V b) {
  return a > b ? a : b;
}
template <class V>
WM_INLINE V smaller(V a, V b) {
  return a < b ? a : b;
}

template <class T>
WM_INLINE Vec<T> magnitude(Vec<T> x) {
  return (Vec<T>)((Vec<SameWidthInt<T>>)x & std::numeric_limits<SameWidthInt<T>>::max());
}

template <class T>
WM_INLINE Vec<T> root(Vec<T> x) {
  alignas(vector_bytes) T each[lanes<T>];
  store(each, x);
  // Left rolled, the loop becomes one vector instruction.
  _Pragma("GCC unroll 1") for (T& value : each) value = std::sqrt(value);
  return load(each);
}

// Combines the lanes in halves, which takes a few short steps in place of one for each lane.
template <class V, class Combine>
WM_INLINE auto fold_lanes(V whole, Combine combine) {
  using T = std::remove_cvref_t<decltype(whole[0])>;
  if constexpr (sizeof(V) == 2 * sizeof(T)) {
    return combine(T(whole[0]), T(whole[1]));
  } else {
    typedef T Half __attribute__((vector_size(sizeof(V) / 2)));
    Half halves[2];
    std::memcpy(halves, &whole, sizeof whole);
    return fold_lanes(combine(halves[0], halves[1]), combine);
  }
}
template <class V>
WM_INLINE auto greatest_lane(V x) {
  return fold_lanes(x, [](auto a, auto b) { return larger(a, b); });
}
template <class V>
WM_INLINE auto least_lane(V x) {
  return fold_lanes(x, [](auto a, auto b) { return smaller(a, b); });
}

inline double dot(const double* a, const double* b, std::size_t size) {
  Vec<double> sums{};
  std::size_t k = 0;
  for (; k + lanes<double> <= size; k += lanes<double>) sums += load(a + k) * load(b + k);
  double sum = 0;
  for (; k < size; ++k) sum += a[k] * b[k];
  for (std::size_t lane = 0; lane < lanes<double>; ++lane) sum += sums[lane];
  return sum;
}

}  // namespace wm
