// Products with a whole kernel matrix, from the tiles of one triangle.
#pragma once

#include "kernel/gram.hpp"
#include "relatives/products.hpp"

namespace wm {

// Each tile serves both of its sides. A round has the tiles (i, j) with one value of (i + j) mod
// blocks. They share no rows, so every sum has one order whatever the number of threads.
template <class T>
class SymmetricTiles {
 public:
  // Borrows the matrix, and keeps the tiles that fit in `bytes` once it has computed them.
  SymmetricTiles(const RowGram&, double entry_cycles, size_t bytes);

  size_t size() const { return rows_.size(); }
  size_t kept_bytes() const { return kept_.size() * sizeof(T); }
  // out = vectors K.
  void times(Workers&, Strided<const double> vectors, Strided<double> out);

 private:
  struct Tile {
    size_t top, left;
  };

  Tile tile(size_t round, size_t place) const;
  void fill(Workers&, Tile, T* entries) const;
  void multiply(Tile, const T* entries, Strided<const T> vectors, Strided<double> out,
                T* scratch) const;

  const RowGram& gram_;
  std::vector<Index> rows_;
  size_t side_, stride_, blocks_, round_tiles_, kept_tiles_;
  Aligned<T> kept_;
  bool is_filled_ = false;
};

}  // namespace wm
