// Rows that are borrowed from the caller.
#pragma once

#include "support/memory.hpp"

namespace wm {

struct DenseView {
  const double* values;
  size_t rows, columns;
};

// Columns are sorted and distinct within each row.
struct CsrView {
  const double* values;
  const std::int64_t *columns, *starts;
  size_t rows;
};

}  // namespace wm
