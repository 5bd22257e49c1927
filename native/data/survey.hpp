// What is asked of the rows before a fit, each in one pass. NumPy would take several passes over
// large data, and on small data its calls would take longer than the fit.
#pragma once

#include "support/thread_pool.hpp"
#include "support/views.hpp"

namespace wm {

bool all_finite(Workers&, std::span<const double>);

// Of all cells, with each row counted by its share. Constant data gives exactly zero.
double variance(Workers&, DenseView, const double* shares);

// The greatest |K(i, j) - K(j, i)| of a finite square matrix.
double asymmetry(Workers&, DenseView);

// Of each column that these rows use. A dense matrix uses all of its columns.
struct ColumnSummary {
  std::vector<std::int64_t> columns, non_zeros;
  std::vector<double> means, deviations, ranges;
};
ColumnSummary summarise_columns(DenseView, std::span<const std::int64_t> rows);
ColumnSummary summarise_columns(CsrView, std::span<const std::int64_t> rows);

// For each of `rows`, the first of them that equals it.
std::vector<Index> first_copies(Workers&, DenseView, Indices rows);
std::vector<Index> first_copies(Workers&, CsrView, Indices rows);

}  // namespace wm
