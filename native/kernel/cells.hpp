// Rows cut into compact cells, whose bounding boxes limit the kernel between them.
#pragma once

#include "kernel/wrapper.hpp"

namespace wm {

// Each row's cell, and for each two cells a number of bits: no entry between them is over 2^-bits.
struct CellTable {
  std::vector<std::uint32_t> cell_of;
  std::vector<size_t> counts;
  std::vector<std::uint8_t> all_bits;

  size_t size() const { return counts.size(); }
  size_t of(Index row) const { return cell_of[size_t(row)]; }
  std::uint8_t bits(size_t a, size_t b) const { return all_bits[a * size() + b]; }
};

// For a Gaussian kernel. Cells that have much the same others within `near_bits` of them are
// joined, since fewer and larger tiles are cheaper. The table is empty if the rows will not part
// evenly.
CellTable cut_into_cells(Workers&, DenseView, Indices rows, double gamma, int near_bits);

}  // namespace wm
