// A small problem of one group, solved at one C after another on a block that is computed once.
#pragma once

#include "kernel/gram.hpp"
#include "solver/block.hpp"

namespace wm {

class SmallPath {
 public:
  // Reused from problem to problem.
  struct Memory {
    Aligned<float> single;
    Aligned<double> exact;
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
  void rescale(double C);
  template <class T>
  bool solve(Workers&, Aligned<T>& kernel, double tol, std::int64_t most_steps,
             std::int64_t& steps);
  template <class T>
  void recompute_neg_gradients(const T* kernel);
  double float32_error() const;
  std::pair<double, double> extremes() const;
  double offset() const;

  const Gram& gram_;
  const double *linear_, *unit_low_, *unit_high_;
  size_t size_, stride_;
  double C_;
  Memory& memory_;
  std::vector<Index> rows_;  // padded, like the next four
  std::vector<double> beta_, low_, high_, neg_gradient_;
  bool has_single_ = false, has_exact_ = false;
};

}  // namespace wm
