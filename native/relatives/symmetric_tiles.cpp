#include "relatives/symmetric_tiles.hpp"

#include <numeric>

namespace wm {
namespace {

// Cheap tiles must stay in the second-level cache. Costly ones must repay packing their rows,
// which WideTiles does least often if they are a whole number of its bands.
size_t tile_side(size_t rows, double entry_cycles, size_t entry_bytes) {
  const size_t most = entry_cycles > 8 ? 640 : entry_bytes == 4 ? 384 : 256;
  return std::min(round_up(rows / 12 + 1, 128), most);
}

}  // namespace

template <class T>
SymmetricTiles<T>::SymmetricTiles(const RowGram& gram, double entry_cycles, size_t bytes)
    : gram_(gram),
      rows_(gram.size()),
      side_(tile_side(size(), entry_cycles, sizeof(T))),
      stride_(side_ + 64 / sizeof(T)),  // so that a column spreads over the sets of the cache
      blocks_(round_up(size(), side_) / side_ | 1),  // odd, so that all rounds are alike
      round_tiles_(blocks_ / 2 + 1),
      kept_tiles_(std::min(bytes / (side_ * stride_ * sizeof(T)), blocks_ * round_tiles_)),
      kept_(kept_tiles_ * side_ * stride_) {
  static_assert(128 % widest_panel == 0);
  std::iota(rows_.begin(), rows_.end(), 0);
}

// The tile on the diagonal, which is the cheapest, comes last.
template <class T>
typename SymmetricTiles<T>::Tile SymmetricTiles<T>::tile(size_t round, size_t place) const {
  const size_t apart = round_tiles_ - 1 - place;
  const size_t i = (round + apart) % blocks_, j = (round + blocks_ - apart) % blocks_;
  return {std::min(i, j) * side_, std::max(i, j) * side_};
}

template <class T>
void SymmetricTiles<T>::fill(Workers& workers, Tile at, T* entries) const {
  if (at.left >= size()) return;
  const auto rows_from = [&](size_t first) {
    return Indices(rows_).subspan(first, std::min(side_, size() - first));
  };
  if (at.top == at.left) return gram_.block(workers, rows_from(at.top), entries, stride_);
  gram_.cross(workers, gram_, rows_from(at.left), rows_from(at.top), entries, stride_);
}

template <class T>
void SymmetricTiles<T>::multiply(Tile at, const T* entries, Strided<const T> vectors,
                                 Strided<double> out, T* scratch) const {
  if (at.left >= size()) return;
  const size_t count = vectors.rows;
  const size_t height = std::min(side_, size() - at.top), width = std::min(side_, size() - at.left);
  const Strided<const T> whole{entries, height, width, stride_};
  const Strided<T> mirrored{scratch, count, width, stride_};
  std::fill_n(scratch, count * stride_, T(0));
  // A strip is read for the second time while it is still in the first-level cache.
  const size_t lines = count < 8 ? 16 : 64;
  for (size_t first = 0; first < height; first += lines) {
    const Strided<const T> strip = whole.part(first, 0, lines, width);
    MatrixProducts<T>::add_block_transposed(vectors.part(0, at.left, count, width), strip,
                                            out.part(0, at.top + first, count, strip.rows));
    if (at.top == at.left) continue;
    MatrixProducts<T>::add_block(vectors.part(0, at.top + first, count, strip.rows), strip,
                                 mirrored);
  }
  for (size_t v = 0; v < count; ++v) {
    for (size_t j = 0; j < width; ++j) out.row(v)[at.left + j] += double(mirrored.row(v)[j]);
  }
}

template <class T>
void SymmetricTiles<T>::times(Workers& workers, Strided<const double> given, Strided<double> out) {
  const size_t entries = side_ * stride_, count = given.rows;
  if (!is_filled_) {
    workers.for_each(kept_tiles_, [&](size_t number, Workers& own) {
      fill(own, tile(number / round_tiles_, number % round_tiles_), &kept_[number * entries]);
    });
    is_filled_ = true;
  }
  const size_t stride = round_up(size(), 128) + 64 / sizeof(T);
  Aligned<T> aligned(count * stride);
  std::vector<double> scales(count, 1e-300);
  for (size_t v = 0; v < count; ++v) {
    std::fill_n(out.row(v), size(), 0.0);
    // Scaled, because float32 has a narrow range.
    const double* vector = given.row(v);
    for (size_t i = 0; i < size(); ++i) scales[v] = std::max(scales[v], std::abs(vector[i]));
    const double inverse = 1 / scales[v];
    for (size_t i = 0; i < size(); ++i) aligned[v * stride + i] = T(vector[i] * inverse);
  }
  const Strided<const T> vectors{aligned.data(), count, size(), stride};

  std::vector<Aligned<T>> scratches(workers.threads());
  for (size_t round = 0; round < blocks_; ++round) {
    workers.for_each(round_tiles_, [&](size_t place, Workers& own) {
      const size_t number = round * round_tiles_ + place;
      const Tile at = tile(round, place);
      Aligned<T>& scratch = scratches[own.thread_id()];
      scratch.resize(entries + count * stride_);
      const bool is_kept = number < kept_tiles_;
      if (!is_kept) fill(own, at, scratch.data());
      multiply(at, is_kept ? &kept_[number * entries] : scratch.data(), vectors, out,
               &scratch[entries]);
    });
  }
  for (size_t v = 0; v < count; ++v) {
    for (size_t i = 0; i < size(); ++i) out.row(v)[i] *= scales[v];
  }
}

template class SymmetricTiles<float>;
template class SymmetricTiles<double>;

}  // namespace wm
