// A Cholesky factor U'U from which variables can be withdrawn.
//
// It is here, not in LAPACK, because a threaded LAPACK rounds differently at each thread count.
#pragma once

#include <algorithm>
#include <cmath>

#include "support/crew.hpp"
#include "support/simd.hpp"

namespace wm {

class Cholesky {
 public:
  // entry(k, l), for k <= l, gives the matrix. A variable whose pivot is not positive is withdrawn.
  template <class Entry>
  Cholesky(Crew& crew, size_t size, Entry entry)
      : size_(size), upper_(size * size), withdrawn_(size) {
    for (size_t k = 0; k < size; ++k) {
      crew.checkpoint();
      double* own = line(k);
      for (size_t l = k; l < size; ++l) own[l] = entry(k, l);
      subtract_earlier_lines(k);
      if (!(own[k] > 0)) {
        blank(k);
        continue;
      }
      const double inverse = 1 / std::sqrt(own[k]);
      for (size_t l = k; l < size; ++l) own[l] *= inverse;
    }
  }

  size_t size() const { return size_; }

  // Solves in place; withdrawn variables get zero.
  void solve(std::vector<double>& x) const {
    for (size_t k = 0; k < size_; ++k) {
      const double* own = line(k);
      const double value = x[k] = withdrawn_[k] ? 0 : x[k] / own[k];
      for (size_t l = k + 1; l < size_; ++l) x[l] -= value * own[l];
    }
    for (size_t k = size_; k-- > 0;) {
      if (withdrawn_[k]) continue;
      x[k] = (x[k] - dot(line(k) + k + 1, x.data() + k + 1, size_ - k - 1)) / line(k)[k];
    }
  }

  // Rotates the variable's line into the later ones.
  void withdraw(size_t gone) {
    double* spare = line(gone);
    for (size_t k = gone + 1; k < size_; ++k) {
      if (withdrawn_[k]) continue;
      double* own = line(k);
      const double radius = std::hypot(own[k], spare[k]);
      const double cosine = own[k] / radius, sine = spare[k] / radius;
      for (size_t l = k; l < size_; ++l) {
        const double kept = own[l];
        own[l] = cosine * kept + sine * spare[l];
        spare[l] = cosine * spare[l] - sine * kept;
      }
    }
    blank(gone);
  }

 private:
  double* line(size_t k) { return upper_.data() + k * size_; }
  const double* line(size_t k) const { return upper_.data() + k * size_; }

  void blank(size_t k) {
    std::fill(line(k) + k, line(k) + size_, 0.0);
    withdrawn_[k] = true;
  }

  void subtract_earlier_lines(size_t k) {
    double* __restrict own = line(k);
    size_t j = 0;
    for (; j + 4 <= k; j += 4) {
      const double *a = line(j), *b = line(j + 1), *c = line(j + 2), *d = line(j + 3);
      for (size_t l = k; l < size_; ++l) {
        own[l] -= a[k] * a[l] + b[k] * b[l] + c[k] * c[l] + d[k] * d[l];
      }
    }
    for (; j < k; ++j) {
      for (size_t l = k; l < size_; ++l) own[l] -= line(j)[k] * line(j)[l];
    }
  }

  size_t size_;
  Aligned<double> upper_;
  std::vector<bool> withdrawn_;
};

}  // namespace wm
