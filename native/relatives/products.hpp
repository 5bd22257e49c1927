// Matrix products on all threads.
//
// They are here, not in BLAS, because a threaded BLAS rounds differently at each thread count. Each
// entry of a result has one owner and one order of summation.
#pragma once

#include <algorithm>

#include "support/thread_pool.hpp"

namespace wm {

// A borrowed matrix whose rows are contiguous.
template <class T>
struct Strided {
  T* values;
  size_t rows, columns, stride;

  T* row(size_t i) const { return values + i * stride; }
  // The part that starts at this entry, cut short at the edges.
  Strided part(size_t top, size_t left, size_t height, size_t width) const {
    return {row(top) + left, std::min(height, rows - top), std::min(width, columns - left), stride};
  }
  operator Strided<const T>() const { return {values, rows, columns, stride}; }
};

template <class T>
struct MatrixProducts {
  using Given = Strided<const T>;

  // out += a b, and out += a b', on one thread and for operands that fit its cache.
  static void add_block(Given a, Given b, Strided<T> out);
  static void add_block_transposed(Given a, Given b, Strided<double> out);

  // The same for a long b of any size.
  static void add(Workers&, Given a, Given b, Strided<T> out);
  static void add_transposed(Workers&, Given a, Given b, Strided<double> out);

  // For each row w of the weights, sets the next a.rows rows of `out` to a diag(w) a'.
  static void weighted_grams(Workers&, Given a, Given weights, Strided<double> out);
};

// Replaces each row x by the solution of U'U u = x, for the upper triangle U of `factor`.
void solve_rows(Workers&, Strided<const double> factor, Strided<double> x);

}  // namespace wm
