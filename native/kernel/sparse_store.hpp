// Rows as their non-zeros, each split into head and tail by a ColumnPlan.
#pragma once

#include "kernel/gram.hpp"

namespace wm {

// Entries [0, head) carry a place in the plan's head, and [head, size) their own column.
struct SparseRow {
  const Index* columns;
  const double* values;
  std::uint32_t head, size;
};

class SparseStore {
 public:
  SparseStore(Workers&, DenseView, const ColumnPlan&);
  SparseStore(Workers&, CsrView, const ColumnPlan&);
  SparseStore(SparseStore&&) = default;  // and no copies, because rows point into pools_

  const SparseRow& row(Index i) const { return rows_[size_t(i)]; }
  // The start of a row, after which the processor follows it by itself.
  WM_INLINE void prefetch(Index i) const {
    const SparseRow& each = row(i);
    for (size_t e = 0; e <= std::min<size_t>(each.size, 128); e += 16) {
      __builtin_prefetch(each.columns + e);
      __builtin_prefetch(each.values + e);
      __builtin_prefetch(each.values + std::min<size_t>(e + 8, each.size));
    }
  }
  size_t width() const { return width_; }
  double mean_terms() const { return mean_terms_; }
  double mean_head_terms() const { return mean_head_terms_; }

  std::vector<RowSize> sizes;

 private:
  // Threads fill pieces of their own, so the data is read only once. The pieces are gathered in a
  // few large arrays, which can have large pages.
  struct Pool {
    Aligned<Index> columns;
    Aligned<double> values;
  };

  template <class MakeReader>
  void encode(Workers&, size_t count, double row_cycles, const ColumnPlan&, MakeReader);
  // Returns lasting room for `size` entries, and sets more aside if `expected` are to come.
  std::pair<Index*, double*> claim(size_t size, size_t expected);

  std::vector<Pool> pools_;
  std::vector<SparseRow> rows_;
  size_t width_ = 0;
  double mean_terms_ = 0, mean_head_terms_ = 0;
};

// For a formula that works by difference. The store must have no head.
std::unique_ptr<RowGram> merged_gram(SparseStore, Formula);

}  // namespace wm
