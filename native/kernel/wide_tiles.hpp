// Tiles of dense rows that are too wide for a panel and a side to stay in cache.
//
// As in a matrix product, the columns are taken a slice at a time, and the result holds the sums
// until the last. An entry is summed in the order of the columns, however the result is cut up.
#pragma once

#include "kernel/gram.hpp"

namespace wm {

template <class Rows, class T>
class WideTiles {
  // The sums, one operand and a broadcast fill the registers: 32 with AVX-512, and otherwise 16.
  static constexpr size_t vectors = vector_bytes == 64 ? 4 : 2, height = 6;
  static constexpr size_t width = vectors * lanes<T>;
  static constexpr size_t depth = 2048 / sizeof(T), longest_band = 320;
  // An odd number of cache lines, so that the lines of a tile do not crowd one cache set.
  static constexpr size_t side_stride = depth + 64 / sizeof(T);
  static constexpr size_t group_stride = depth * lanes<T> + 64 / sizeof(T);

 public:
  // As in RowGram::cross. If it `is_symmetric`, only half of the products are formed.
  static void fill(Workers& workers, const Rows& queries, Indices across, const Rows& source,
                   Indices down, bool is_symmetric, T* out, size_t stride) {
    // A band is packed once for each band that it meets, so they are as long as the threads allow.
    const auto cut = size_t(std::sqrt(double(across.size() * down.size()) /
                                      double(workers.threads() * (is_symmetric ? 2 : 1))));
    const size_t band = round_up(std::clamp<size_t>(cut, 1, longest_band), width);
    std::vector<std::pair<size_t, size_t>> corners;
    for (size_t left = 0; left < across.size(); left += band) {
      for (size_t top = is_symmetric ? left : 0; top < down.size(); top += band) {
        corners.emplace_back(top, left);
      }
    }
    std::ranges::stable_partition(corners, [](auto each) { return each.first != each.second; });
    workers.for_each(corners.size(), [&](size_t task, Workers& own) {
      const auto [top, left] = corners[task];
      WideTiles part{queries,
                     source,
                     across.subspan(left, std::min(band, across.size() - left)),
                     down.subspan(top, std::min(band, down.size() - top)),
                     is_symmetric && top == left,
                     out + top * stride + left,
                     stride};
      part.multiply(own);
      source.template with_outer<T>([&](auto outer) { part.finish(outer); });
      if (is_symmetric) part.mirror(out + left * stride + top);
    });
  }

  const Rows &queries_, &source_;
  Indices across_, down_;
  bool is_on_diagonal_;
  T* out_;
  size_t stride_;

 private:
  size_t first_line(size_t left) const { return is_on_diagonal_ ? left : 0; }

  void multiply(Workers& workers) const {
    Aligned<T> side((down_.size() + height) * side_stride, T(0)), panel(vectors * group_stride);
    for (size_t first = 0; first < source_.width(); first += depth) {
      workers.checkpoint();
      const size_t count = std::min(depth, source_.width() - first);
      const double* shifts = source_.shifts.data() + first;
      for (size_t j = 0; j < down_.size(); ++j) {
        const double* z = source_.row(down_[j]) + first;
        T* __restrict packed = &side[j * side_stride];
        for (size_t k = 0; k < count; ++k) packed[k] = T(z[k] - shifts[k]);
      }
      for (size_t left = 0; left < across_.size(); left += width) {
        pack_panel(left, first, count, panel.data());
        for (size_t j = first_line(left); j < down_.size(); j += height) {
          add_tile(&side[j * side_stride], panel.data(), count, std::min(height, down_.size() - j),
                   first > 0, out_ + j * stride_ + left);
        }
      }
    }
  }

  // Each vector's rows are interleaved, which compilers do with shuffles. Spare lanes repeat the
  // last row.
  __attribute__((noinline)) void pack_panel(size_t left, size_t first, size_t count,
                                            T* __restrict panel) const {
    const double* shifts = queries_.shifts.data() + first;
    for (size_t v = 0; v < vectors; ++v, panel += group_stride) {
      const double* x[lanes<T>];
      for (size_t i = 0; i < lanes<T>; ++i) {
        x[i] = queries_.row(across_[std::min(left + v * lanes<T> + i, across_.size() - 1)]) + first;
      }
      for (size_t k = 0; k < count; ++k) {
        WM_UNROLL for (size_t i = 0; i < lanes<T>; ++i) {
          panel[k * lanes<T> + i] = T(x[i][k] - shifts[k]);
        }
      }
    }
  }

  __attribute__((noinline)) void add_tile(const T* z, const T* x, size_t count, size_t lines,
                                          bool has_sums, T* out) const {
    Vec<T> sum[height][vectors] = {};
    for (size_t k = 0; k < count; ++k, x += lanes<T>) {
      WM_UNROLL for (size_t h = 0; h < height; ++h) {
        WM_UNROLL for (size_t v = 0; v < vectors; ++v) {
          sum[h][v] += z[h * side_stride + k] * load(x + v * group_stride);
        }
      }
    }
    WM_UNROLL for (size_t h = 0; h < height; ++h) {
      if (h >= lines) break;
      WM_UNROLL for (size_t v = 0; v < vectors; ++v) {
        T* entries = out + h * stride_ + v * lanes<T>;
        store(entries, has_sums ? load(entries) + sum[h][v] : sum[h][v]);
      }
    }
  }

  // Turns products into kernel values.
  void finish(auto outer) const {
    const Formula& formula = source_.formula;
    const auto scale = T(formula.scale());
    for (size_t left = 0; left < across_.size(); left += width) {
      T offsets[width];
      for (size_t i = 0; i < width; ++i) {
        const Index row = across_[std::min(left + i, across_.size() - 1)];
        offsets[i] = T(formula.offset(queries_.sizes[size_t(row)]));
      }
      for (size_t j = first_line(left); j < down_.size(); ++j) {
        const auto own = T(formula.offset(source_.sizes[size_t(down_[j])]));
        T* line = out_ + j * stride_ + left;
        Vec<T> entries[vectors];
        WM_UNROLL for (size_t v = 0; v < vectors; ++v) {
          entries[v] = scale * load(line + v * lanes<T>) + (load(offsets + v * lanes<T>) + own);
        }
        outer(entries);
        WM_UNROLL for (size_t v = 0; v < vectors; ++v) store(line + v * lanes<T>, entries[v]);
      }
    }
  }

  void mirror(T* other) const {
    for (size_t top = 0; top < down_.size(); top += 16) {
      const size_t bottom = std::min(top + 16, down_.size());
      for (size_t i = 0; i < (is_on_diagonal_ ? bottom : across_.size()); ++i) {
        // On the diagonal, a panel's own square has been computed in full.
        const size_t first = std::max(top, is_on_diagonal_ ? round_up(i + 1, width) : 0);
        for (size_t j = first; j < bottom; ++j) other[i * stride_ + j] = out_[j * stride_ + i];
      }
    }
  }
};

}  // namespace wm
