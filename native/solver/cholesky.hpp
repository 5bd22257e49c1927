// Cholesky factors U'U.
//
// They are here, not in LAPACK, because a threaded LAPACK rounds differently at each thread count.
#pragma once

#include "support/thread_pool.hpp"

namespace wm {

// The upper triangle of a borrowed square. Nothing below the diagonal is touched.
struct Triangle {
  double* entries;
  size_t size, stride;

  double* line(size_t k) const { return entries + k * stride; }

  // What to do about a pivot that is not positive. A withdrawn variable has a line of zeros.
  enum class BadPivot { withdraw, fail };
  // Replaces a symmetric matrix by its factor, and says whether it got to the end.
  bool factorise(Workers&, BadPivot);
  // Solves in place; withdrawn variables get zero.
  void solve(std::vector<double>& x) const;
  // Makes this the factor of the matrix without that variable.
  void withdraw(size_t gone);
};

// A factor that owns its memory. A variable whose pivot is not positive is withdrawn.
class Cholesky {
 public:
  // entry(k, l), for k <= l, gives the matrix.
  template <class Entry>
  Cholesky(Workers& workers, size_t size, Entry entry)
      : entries_(size * size), upper_{entries_.data(), size, size} {
    for (size_t k = 0; k < size; ++k) {
      for (size_t l = k; l < size; ++l) upper_.line(k)[l] = entry(k, l);
    }
    upper_.factorise(workers, Triangle::BadPivot::withdraw);
  }
  Cholesky(const Cholesky&) = delete;

  size_t size() const { return upper_.size; }
  void solve(std::vector<double>& x) const { upper_.solve(x); }
  void withdraw(size_t gone) { upper_.withdraw(gone); }

 private:
  Aligned<double> entries_;
  Triangle upper_;
};

// In the solver's unit of work, a multiply-add from memory. Those in registers are cheaper.
inline double factor_work(double size) { return size * size * (size / 20 + 10); }

}  // namespace wm
