// Rows cut into compact cells, as the leaves of a k-d tree.
#pragma once

#include "kernel/wrapper.hpp"

namespace wm {

class Cells {
 public:
  // Cuts until no cell has over `most_rows`, unless they are all equal.
  Cells(Crew&, DenseView, Indices rows, size_t most_rows);

  size_t size() const { return boxes_.size(); }
  size_t count(size_t cell) const { return boxes_[cell].count; }
  size_t of(Index row) const { return cell_of_[size_t(row)]; }
  // No row of one cell is nearer than this to a row of the other.
  double squared_distance(size_t a, size_t b) const;

 private:
  struct Box {
    std::vector<double> low, high;
    size_t count;
  };

  const double* row(Index i) const { return data_.values + size_t(i) * data_.columns; }
  Box box_around(Indices rows, size_t step) const;
  // Reorders the rows, and returns how many fall on the first side of the cut.
  size_t cut(std::span<Index> rows) const;

  DenseView data_;
  std::vector<Box> boxes_;
  std::vector<std::uint32_t> cell_of_;
};

}  // namespace wm
