// The products of a set of rows that changes a little at a time, as Newton's curved rows do.
#pragma once

#include "linear/products.hpp"

namespace wm {

// Rows that it has seen are kept while there is room.
class RowProducts {
 public:
  explicit RowProducts(const Design& design) : design_(design) {}

  // Makes the products of these rows available, and puts the rows in the order that `at` needs.
  void cover(Workers& workers, std::vector<Index>& rows) {
    const std::vector<Index> added = missing(rows);
    if (!added.empty() && can_add(added.size())) {
      hold(added);
      extend_row_products(workers, design_, held_, matrix_);
    } else if (!added.empty()) {
      held_.clear();
      places_.assign(design_.size(), -1);
      hold(rows);
      matrix_ = Symmetric();  // frees the old one first
      if (design_.is_dense()) {
        matrix_ = Symmetric(0, std::min(design_.size(), rows.size() + rows.size() / 4));
        extend_row_products(workers, design_, held_, matrix_);
      } else {
        matrix_ = row_products(workers, design_, held_);
      }
    }
    std::ranges::sort(rows, {}, [this](Index i) { return places_[size_t(i)]; });
  }

  double cycles_to_cover(Indices rows) const {
    const double afresh = row_product_cycles(design_, rows.size());
    if (rows.size() > matrix_.capacity()) return afresh;
    const size_t added = missing(rows).size(), held = held_.size();
    if (added == 0) return 0;
    if (!can_add(added)) return afresh;
    const double packing = 3 * double(held * design_.width());
    return packing + row_product_cycles(design_, held + added) - row_product_cycles(design_, held);
  }

  double at(Index earlier, Index later) const {
    return matrix_.line(size_t(places_[size_t(earlier)]))[places_[size_t(later)]];
  }

 private:
  std::vector<Index> missing(Indices rows) const {
    std::vector<Index> found;
    for (const Index i : rows) {
      if (places_.empty() || places_[size_t(i)] < 0) found.push_back(i);
    }
    return found;
  }

  bool can_add(size_t count) const {
    return design_.is_dense() && held_.size() + count <= matrix_.capacity();
  }

  void hold(Indices rows) {
    for (const Index i : rows) {
      places_[size_t(i)] = Index(held_.size());
      held_.push_back(i);
    }
  }

  const Design& design_;
  std::vector<Index> held_, places_;  // a row that is not held has the place -1
  Symmetric matrix_;
};

}  // namespace wm
