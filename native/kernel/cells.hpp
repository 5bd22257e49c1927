// Rows cut into compact cells, whose bounding boxes limit the kernel between them.
#pragma once

#include "kernel/wrapper.hpp"

namespace wm {

// Pruning must at least halve the work.
inline constexpr double most_kept_share = 0.5;

// An entry under 2^-bits is far below the rounding of any entry that matters.
constexpr int negligible_bits(Precision precision) {
  return precision == Precision::float32 ? 32 : 64;
}

// Whether most of a Gaussian's entries are under 2^-bits, in a sample. Boxes can prove no more.
bool is_mostly_negligible(DenseView, Indices rows, double gamma, int bits);

struct Box {
  std::vector<double> low, high;
};
// Around every `step`th of the rows.
Box box_around(DenseView, Indices rows, size_t step = 1);

// Of a k-d tree, as parts of `rows`, which it reorders. There are none if they will not part
// evenly.
std::vector<std::span<Index>> leaves_of(Workers&, DenseView, std::span<Index> rows,
                                        size_t most_rows);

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
