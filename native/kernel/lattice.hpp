// Rows whose values are whole numbers of one step, such as pixels, counts and indicators. Their
// products are exact in integers, of which a vector holds more than it does floats.
#pragma once

#include <variant>

#include "kernel/gram.hpp"

namespace wm {

struct Lattice {
  // Whole numbers of 0 or 1, of 0 to 255, and of at most 32,767 either way.
  enum class Cells { bits, bytes, shorts };
  Cells cells;
  double origin, step;
  // A row may lie off the lattice by this share of its distance from the origin, up to 2^-23. Above
  // the rounding of float64, only float32 tiles can be trusted.
  double tolerance;
};

// Whether this build and this processor have the tiles.
bool has_lattice_tiles();

// Copies the rows. Those that it marks as strays are not on the lattice, and their entries are
// void. Bits need a Gaussian, and sparse rows an origin of zero.
using AnyView = std::variant<DenseView, CsrView>;
std::unique_ptr<RowGram> lattice_gram(Workers&, AnyView, size_t columns, Lattice, Formula,
                                      bool* is_stray);

// Takes float32 from one matrix and float64 from the other, and borrows both.
std::unique_ptr<RowGram> two_precision_gram(const RowGram& single, const RowGram& exact);

}  // namespace wm
