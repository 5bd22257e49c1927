// A small problem of one group, solved at one C after another on a matrix that is computed once.
#pragma once

#include "kernel/gram.hpp"
#include "solver/block.hpp"

namespace wm {

class SmallPath {
 public:
  // Reused from problem to problem.
  template <class T>
  struct Matrices {
    Aligned<T> whole, block;
  };
  struct Memory {
    Matrices<float> single;
    Matrices<double> exact;
  };

  struct Stop {
    double offset;  // NaN if the tolerance was not reached
    std::int64_t steps;
  };

  // The arrays are borrowed. `low` and `high` are for C = 1, and `start` is feasible at `start_C`.
  SmallPath(const Gram&, Indices rows, const double* linear, const double* low, const double* high,
            const double* start, double start_C, Memory&);

  // Writes the solution and its negative gradient.
  Stop advance(Workers&, double C, double tol, std::int64_t most_steps, double* beta,
               double* neg_gradient);

 private:
  struct Balance {
    double top, bottom, offset;  // see Balance in _engines/problem.py
    size_t free, bounded;        // the latter are those that C holds back
  };

  void set_bounds(double C);
  void rescale(double C);
  template <class T>
  bool solve(Workers&, Matrices<T>&, double tol, std::int64_t most_steps);
  template <class T>
  void take_round(Workers&, Matrices<T>&, double target, std::int64_t most_steps, bool polishes);
  template <class T>
  void add_to_gradient(const T* line, double change);
  void measure();
  Aligned<float> slacks() const;
  void select(size_t count);
  void select_all();
  double float32_error() const;

  const Gram& gram_;
  const double *linear_, *unit_low_, *unit_high_;
  size_t size_, stride_;
  double C_;
  Memory& memory_;
  std::vector<Index> rows_;  // padded, like the next five
  std::vector<double> beta_, low_, high_, neg_gradient_, reaches_;
  std::vector<Index> working_;
  Balance balance_{};
  std::int64_t steps_ = 0;  // at this C
  bool has_single_ = false, has_exact_ = false;
};

}  // namespace wm
