#include "relatives/products.hpp"

#include "support/simd.hpp"

namespace wm {
namespace {

// AVX-512 has 32 registers, and the other targets 16 or more.
constexpr bool has_many_registers = vector_bytes == 64;

size_t parts_of(size_t count, size_t each) { return round_up(count, each) / each; }

// Adds to Vectors vectors of each row of `out` from `top` on, Height rows at a time and then fewer.
template <class T, size_t Height, size_t Vectors>
void add_strip(Strided<const T> a, Strided<const T> b, Strided<T> out, size_t top, size_t left) {
  for (; top + Height <= a.rows; top += Height) {
    Vec<T> sums[Height][Vectors] = {};
    const T *shares = a.row(top), *line = b.values + left;
    for (size_t k = 0; k < a.columns; ++k, line += b.stride) {
      WM_UNROLL for (size_t h = 0; h < Height; ++h) {
        WM_UNROLL for (size_t v = 0; v < Vectors; ++v) {
          sums[h][v] += shares[h * a.stride + k] * load(line + v * lanes<T>);
        }
      }
    }
    WM_UNROLL for (size_t h = 0; h < Height; ++h) {
      WM_UNROLL for (size_t v = 0; v < Vectors; ++v) {
        T* place = out.row(top + h) + left + v * lanes<T>;
        store(place, load(place) + sums[h][v]);
      }
    }
  }
  if constexpr (Height > 1) add_strip<T, Height / 2, Vectors>(a, b, out, top, left);
}

// The sums of neighbouring lanes, those of a and then those of b.
template <class V, size_t... Lane>
WM_INLINE V pair_sums(V a, V b, std::index_sequence<Lane...>) {
  constexpr size_t count = sizeof...(Lane);
  return V{(2 * Lane < count ? a : b)[2 * Lane % count]...} +
         V{(2 * Lane < count ? a : b)[2 * Lane % count + 1]...};
}

// Leaves the sum of vector i in lane i of the first ones. Count is a power of two.
template <class T, size_t Count, size_t Terms = lanes<T>>
WM_INLINE void sum_each(Vec<T>* vectors) {
  constexpr size_t half = (Count + 1) / 2;
  WM_UNROLL for (size_t i = 0; i < half; ++i) {
    vectors[i] = pair_sums(vectors[2 * i], vectors[(2 * i + 1) % Count],
                           std::make_index_sequence<lanes<T>>());
  }
  if constexpr (Terms > 2) sum_each<T, half, Terms / 2>(vectors);
}

// Adds the products of Width rows of b with each row of a from `top` on.
template <class T, size_t Height, size_t Width>
void add_dots(Strided<const T> a, Strided<const T> b, Strided<double> out, size_t top,
              size_t left) {
  const size_t whole = a.columns / lanes<T> * lanes<T>;
  for (; top + Height <= a.rows; top += Height) {
    Vec<T> sums[Height * Width] = {};
    const T *x = a.row(top), *z = b.row(left);
    for (size_t k = 0; k < whole; k += lanes<T>) {
      WM_UNROLL for (size_t h = 0; h < Height; ++h) {
        WM_UNROLL for (size_t w = 0; w < Width; ++w) {
          sums[h * Width + w] += load(x + h * a.stride + k) * load(z + w * b.stride + k);
        }
      }
    }
    sum_each<T, Height * Width>(sums);
    T totals[round_up(Height * Width, lanes<T>)];
    WM_UNROLL for (size_t at = 0; at < Height * Width; at += lanes<T>) {
      store(totals + at, sums[at / lanes<T>]);
    }
    WM_UNROLL for (size_t h = 0; h < Height; ++h) {
      double* line = out.row(top + h) + left;
      for (size_t w = 0; w < Width; ++w) line[w] += double(totals[h * Width + w]);
    }
    for (size_t k = whole; k < a.columns; ++k) {
      for (size_t h = 0; h < Height; ++h) {
        for (size_t w = 0; w < Width; ++w) {
          out.row(top + h)[left + w] += double(x[h * a.stride + k] * z[w * b.stride + k]);
        }
      }
    }
  }
  if constexpr (Height > 1) add_dots<T, Height / 2, Width>(a, b, out, top, left);
}

}  // namespace

template <class T>
void MatrixProducts<T>::add_block(Given a, Given b, Strided<T> out) {
  constexpr size_t vectors = has_many_registers ? 4 : 2, width = vectors * lanes<T>;
  size_t left = 0;
  for (; left + width <= b.columns; left += width) add_strip<T, 6, vectors>(a, b, out, 0, left);
  for (; left + lanes<T> <= b.columns; left += lanes<T>) add_strip<T, 1, 1>(a, b, out, 0, left);
  for (; left < b.columns; ++left) {
    for (size_t i = 0; i < a.rows; ++i) {
      T sum = 0;
      for (size_t k = 0; k < a.columns; ++k) sum += a.row(i)[k] * b.row(k)[left];
      out.row(i)[left] += sum;
    }
  }
}

template <class T>
void MatrixProducts<T>::add_block_transposed(Given a, Given b, Strided<double> out) {
  constexpr size_t width = has_many_registers ? 4 : 2;
  size_t left = 0;
  for (; left + width <= b.rows; left += width) add_dots<T, 4, width>(a, b, out, 0, left);
  for (; left < b.rows; ++left) add_dots<T, 4, 1>(a, b, out, 0, left);
}

template <class T>
void MatrixProducts<T>::add(Workers& workers, Given a, Given b, Strided<T> out) {
  // With few rows in a, reading b is the whole cost, and few long streams are read fastest.
  const size_t depth = std::clamp<size_t>(8 * a.rows, 8, 96);
  const size_t width = (a.rows < 8 ? 8192 : 2048) / sizeof(T);
  const double cycles = double(width * a.columns * (a.rows + 8)) / lanes<T>;
  workers.for_ranges(parts_of(b.columns, width), cycles, [&](size_t from, size_t to, Workers& own) {
    for (size_t left = from * width; left < to * width; left += width) {
      own.checkpoint();
      for (size_t k = 0; k < a.columns; k += depth) {
        add_block(a.part(0, k, a.rows, depth), b.part(k, left, depth, width),
                  out.part(0, left, a.rows, width));
      }
    }
  });
}

template <class T>
void MatrixProducts<T>::add_transposed(Workers& workers, Given a, Given b, Strided<double> out) {
  constexpr size_t height = 8;
  const size_t depth = (a.rows < 8 ? 8192 : 4096) / sizeof(T);
  const double cycles = double(height * a.columns * (a.rows + 8)) / lanes<T>;
  workers.for_ranges(parts_of(b.rows, height), cycles, [&](size_t from, size_t to, Workers& own) {
    const size_t top = from * height, rows = (to - from) * height;
    for (size_t k = 0; k < a.columns; k += depth) {
      own.checkpoint();
      add_block_transposed(a.part(0, k, a.rows, depth), b.part(top, k, rows, depth),
                           out.part(0, top, a.rows, rows));
    }
  });
}

template <class T>
void MatrixProducts<T>::weighted_grams(Workers& workers, Given a, Given weights,
                                       Strided<double> out) {
  // Copies are aligned, and their odd stride spreads them over the sets of the cache.
  constexpr size_t side = 128, strip = 8, depth = 2048 / sizeof(T), stride = depth + 64 / sizeof(T);
  const size_t size = a.rows, blocks = parts_of(size, side);
  workers.for_each(weights.rows * blocks * blocks, [&](size_t task, Workers& own) {
    const size_t number = task / blocks / blocks;
    const size_t top = task / blocks % blocks * side, left = task % blocks * side;
    if (left < top) return;
    const Strided<double> gram = out.part(number * size, 0, size, size);
    const Strided<double> block = gram.part(top, left, side, side);
    for (size_t i = 0; i < block.rows; ++i) std::fill_n(block.row(i), block.columns, 0.0);
    Aligned<T> scaled(strip * stride), copied(block.columns * stride);
    for (size_t k = 0; k < a.columns; k += depth) {
      own.checkpoint();
      const size_t count = std::min(depth, a.columns - k);
      const T* weight = weights.row(number) + k;
      for (size_t j = 0; j < block.columns; ++j) {
        std::copy_n(a.row(left + j) + k, count, &copied[j * stride]);
      }
      for (size_t first = 0; first < block.rows; first += strip) {
        const size_t height = std::min(strip, block.rows - first),
                     skipped = top == left ? first : 0;
        for (size_t i = 0; i < height; ++i) {
          const T* row = a.row(top + first + i) + k;
          std::transform(row, row + count, weight, &scaled[i * stride], std::multiplies<>());
        }
        add_block_transposed({scaled.data(), height, count, stride},
                             {&copied[skipped * stride], block.columns - skipped, count, stride},
                             block.part(first, skipped, strip, side));
      }
    }
    for (size_t j = left; j < left + block.columns; ++j) {
      for (size_t i = top; i < std::min(top + block.rows, j); ++i) gram.row(j)[i] = gram.row(i)[j];
    }
  });
}

template struct MatrixProducts<float>;
template struct MatrixProducts<double>;

void solve_rows(Workers& workers, Strided<const double> factor, Strided<double> x) {
  using Double = MatrixProducts<double>;
  constexpr size_t side = 64;
  const size_t size = factor.rows;
  std::vector<double> buffer(x.rows * side);
  for (size_t first = 0; first < size; first += side) {
    const size_t last = std::min(first + side, size);
    const Strided<double> negated{buffer.data(), x.rows, last - first, side};
    for (size_t i = 0; i < x.rows; ++i) {
      double* u = x.row(i);
      for (size_t k = first; k < last; ++k) {
        const double value = u[k] /= factor.row(k)[k];
        for (size_t l = k + 1; l < last; ++l) u[l] -= value * factor.row(k)[l];
        negated.row(i)[k - first] = -value;
      }
    }
    Double::add(workers, negated, factor.part(first, last, side, size),
                x.part(0, last, x.rows, size));
  }
  for (size_t block = parts_of(size, side); block-- > 0;) {
    const size_t first = block * side, last = std::min(first + side, size);
    const Strided<double> known{buffer.data(), x.rows, last - first, side};
    std::fill(buffer.begin(), buffer.end(), 0.0);
    Double::add_transposed(workers, x.part(0, last, x.rows, size),
                           factor.part(first, last, side, size), known);
    for (size_t i = 0; i < x.rows; ++i) {
      double* u = x.row(i);
      for (size_t k = last; k-- > first;) {
        const double near = dot(factor.row(k) + k + 1, u + k + 1, last - k - 1);
        u[k] = (u[k] - known.row(i)[k - first] - near) / factor.row(k)[k];
      }
    }
  }
}

}  // namespace wm
