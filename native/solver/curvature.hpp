// A whole kernel matrix, held so that systems in K + diagonal can be solved.
#pragma once

#include "kernel/gram.hpp"

namespace wm {

using Values = std::vector<double>;

class Curvature {
 public:
  virtual ~Curvature() = default;

  virtual Values times(const Values&) const = 0;
  // Prepares to solve with K + diagonal. False if that is not positive definite.
  virtual bool factorise(Workers&, const Values& diagonal) = 0;
  virtual void solve(Values&) const = 0;

  // The share of K's diagonal that must be added to outweigh its rounding.
  virtual double least_ridge() const = 0;
  // Of one factorisation and the solves that go with it.
  virtual double work() const = 0;
};

Values kernel_diagonal(Workers&, const Gram&, Indices rows);

std::unique_ptr<Curvature> dense_curvature(Workers&, const Gram&, Indices rows);
size_t dense_bytes(size_t rows);
double dense_work(size_t rows);

// K = VV' to within rounding, or null if that takes more than `most_rank` columns.
std::unique_ptr<Curvature> thin_curvature(Workers&, const Gram&, Indices rows,
                                          const Values& diagonal, size_t most_rank);
size_t thin_bytes(size_t rows, size_t rank);
double thin_work(size_t rows, size_t rank);

}  // namespace wm
