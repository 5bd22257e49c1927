// The inner loops of Crammer and Singer's multiclass SVM.
//
// Each row has a dual for each class. They sum to zero, that of the row's own class is at most the
// row's cost, and the others are at most zero.
#pragma once

#include "support/thread_pool.hpp"
#include "support/views.hpp"

namespace wm {

struct ClassDuals {
  size_t rows, classes;
  const std::int64_t* labels;
  const double* costs;
  double* values;  // rows × classes

  double bound(size_t i, size_t k) const { return k == size_t(labels[i]) ? costs[i] : 0; }
};

// Sets the duals to the feasible ones nearest to `unprojected`. Each row of `unprojected` is
// shifted in place, which leaves the answer the same, until the duals below their bounds equal it.
void project_duals(Workers& workers, const ClassDuals& duals, double* unprojected);

struct ClassModel {
  double* weights;  // classes × columns for dense rows, and columns × classes for sparse ones
  double* intercepts;
  double constant_square;  // of the column whose weights make the intercepts
};

// Dual coordinate ascent: one pass over everything, then passes over the rows and classes that
// are still active. It stops once they are settled or it has done `most_work` times the work of
// the first pass, and returns how many times that work it did.
template <class Rows>
double sweep_duals(Workers& workers, const Rows& rows, const double* square_norms,
                   const ClassDuals& duals, const ClassModel& model, double most_work,
                   unsigned seed);

}  // namespace wm
