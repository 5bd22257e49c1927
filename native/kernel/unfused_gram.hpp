// Gram and Expansion for a kernel that can only fill tiles, which are then summed from memory.
#pragma once

#include "kernel/gram.hpp"

namespace wm {

class UnfusedGram : public RowGram {
 public:
  // The widest tile that a kernel is asked to fill, and the usual height.
  // It stays in the second-level cache.
  static constexpr size_t tile_width = 128, tile_lines = 240;
  static_assert(tile_width % widest_panel == 0);

  double entries_per_fetch() const override { return 16; }
  void block(Workers&, Indices rows, float* out, size_t stride) const override;
  void block(Workers&, Indices rows, double* out, size_t stride) const override;
  void times(Workers&, Precision, Indices rows, std::span<const Term> terms, double* value,
             double* error) const override;
  // The result borrows this matrix.
  std::unique_ptr<Expansion> expansion(Precision, std::vector<Term> terms,
                                       size_t outputs) const override;

  // Adds to value[output * rows.size() + i] for row rows[i] of the queries, and sets error.
  void sum_terms(Workers&, Precision, const RowGram& queries, Indices rows, std::span<const Term>,
                 size_t outputs, double* value, double* error) const;
};

// Lets a kernel write its `cross` once, as the template `fill`, with queries of its own type.
template <class Self>
class Unfused : public UnfusedGram {
 public:
  void cross(Workers& workers, const RowGram& queries, Indices across, Indices down, float* out,
             size_t stride) const override {
    by_tiles(workers, queries, across, down, out, stride);
  }
  void cross(Workers& workers, const RowGram& queries, Indices across, Indices down, double* out,
             size_t stride) const override {
    by_tiles(workers, queries, across, down, out, stride);
  }

 private:
  template <class T>
  void by_tiles(Workers& workers, const RowGram& queries, Indices across, Indices down, T* out,
                size_t stride) const {
    for (size_t left = 0; left < across.size(); left += tile_width) {
      const Indices part = across.subspan(left, std::min(tile_width, across.size() - left));
      static_cast<const Self&>(*this).fill(workers, alike<Self>(queries), part, down, out + left,
                                           stride);
    }
  }
};

}  // namespace wm
