// Tiles for dense rows: a register-blocked matrix product, packed straight from the caller's array.
#pragma once

#include "kernel/pairing.hpp"
#include "kernel/tiled_gram.hpp"

namespace wm {

template <template <class> class Pairing>
struct DenseRows {
  static constexpr bool by_difference = !std::is_same_v<Pairing<float>, Products<float>>;

  DenseView data;
  std::vector<double> shifts;
  Formula formula;
  std::vector<RowSize> sizes;
  // Columns that are mostly zero, as one-hot ones are, if there are enough to be worth skipping.
  std::uint64_t rare_columns = 0;

  DenseRows(Workers& workers, DenseView view, std::vector<double> column_shifts, Formula kernel)
      : data(view), shifts(std::move(column_shifts)), formula(kernel), sizes(view.rows) {
    // Differences of the rows as they are carry no error from the rows' size.
    const bool is_unshifted = by_difference && shifts.empty();
    shifts.resize(width());
    workers.for_ranges(data.rows, 2.0 * double(width()), [&](size_t first, size_t last, Workers&) {
      for (size_t i = first; i < last; ++i) {
        sizes[i] = {is_unshifted ? 0 : square(row(Index(i))), double(width())};
      }
    });
    if constexpr (!by_difference) rare_columns = find_rare_columns();
  }

  size_t width() const { return data.columns; }
  // Whether blocks are left to WideTiles. Only the width decides, since they round differently.
  bool is_wide() const
    requires(!by_difference)
  {
    return width() >= 192;
  }
  double mean_terms() const { return double(width()); }
  double entry_cycles() const { return 0.6 + mean_terms() / (by_difference ? 6 : 16); }
  double fetch_cycles() const { return 2 * mean_terms(); }
  const double* row(Index i) const { return data.values + size_t(i) * width(); }

  std::uint64_t all_columns() const { return ~std::uint64_t{} >> (64 - width()); }
  // A bit for each rare column that is not zero in this row.
  std::uint64_t pattern(Index i) const {
    std::uint64_t found = 0;
    for (auto rest = rare_columns; rest; rest &= rest - 1) {
      const int k = std::countr_zero(rest);
      found |= std::uint64_t(row(i)[k] != shifts[size_t(k)]) << k;
    }
    return found;
  }

  std::uint64_t find_rare_columns() const {
    constexpr size_t sampled = 64, least_rows = 512;
    if (width() > 64 || data.rows < least_rows) return 0;
    std::uint64_t rare = 0;
    for (size_t k = 0; k < width(); ++k) {
      size_t non_zeros = 0;
      for (size_t at = 0; at < sampled; ++at) {
        non_zeros += row(Index(at * data.rows / sampled))[k] != shifts[k];
      }
      rare |= std::uint64_t(non_zeros < sampled / 3) << k;
    }
    return 5 * size_t(std::popcount(rare)) > width() ? rare : 0;
  }

  template <class T>
  void with_outer(auto&& action) const {
    wm::with_outer<Pairing, T>(formula, action);
  }

  double square(const double* x) const {
    constexpr size_t step = lanes<double>;
    Vec<double> sums{};
    size_t k = 0;
    for (; k + step <= width(); k += step) {
      const Vec<double> centred = load(x + k) - load(shifts.data() + k);
      sums += centred * centred;
    }
    double sum = 0;
    for (; k < width(); ++k) sum += (x[k] - shifts[k]) * (x[k] - shifts[k]);
    for (size_t lane = 0; lane < step; ++lane) sum += sums[lane];
    return sum;
  }

  template <class T>
  struct Side {
    Aligned<T> values, offsets;
    Aligned<std::uint64_t> used;  // each row's columns that may not be zero, if some are rare

    Side(Workers& workers, const DenseRows& source, Indices rows)
        : values(rows.size() * source.width()),
          offsets(rows.size()),
          used(source.rare_columns ? rows.size() : 0) {
      const size_t columns = source.width();
      const double scale = by_difference ? 1 : source.formula.scale();
      const double* shift = source.shifts.data();
      const auto pack = [&, columns, scale, shift](size_t first, size_t last, Workers&) {
        for (size_t j = first; j < last; ++j) {
          const double* z = source.row(rows[j]);
          T* packed = values.data() + j * columns;
          for (size_t k = 0; k < columns; ++k) packed[k] = T((z[k] - shift[k]) * scale);
          offsets[j] = T(source.formula.offset(source.sizes[size_t(rows[j])]));
          if (used.empty()) continue;
          used[j] = (source.all_columns() & ~source.rare_columns) | source.pattern(rows[j]);
        }
      };
      workers.for_ranges(rows.size(), 30 + source.fetch_cycles(), pack);
    }
    size_t size() const { return offsets.size(); }
  };

  template <class T>
  class Panel {
    // 12 sums, 2 operands and a broadcast fit the 16 registers that every target has.
    static constexpr size_t vectors = 2, height = by_difference ? 4 : 6;

   public:
    static constexpr size_t width = vectors * lanes<T>;

    Panel(const DenseRows& source, const Side<T>& side)
        : source_(source), side_(side), pairing_(source.formula), values_(source.width() * width) {}

    // Spare lanes repeat the last row.
    void load(Indices rows) {
      const double* x[width];
      for (size_t i = 0; i < width; ++i) {
        const Index row = rows[std::min(i, rows.size() - 1)];
        x[i] = source_.row(row);
        offsets_[i] = T(source_.formula.offset(source_.sizes[size_t(row)]));
      }
      for (size_t k = 0; k < source_.width(); ++k) {
        const double shift = source_.shifts[k];
        T* column = values_.data() + k * width;
        for (size_t i = 0; i < width; ++i) column[i] = T(x[i][k] - shift);
      }
    }

    // Calls sink(j, v, kernel values) for side rows [first, last).
    template <class Outer, class Sink>
    WM_INLINE void sweep(size_t first, size_t last, Outer outer, Sink sink) const {
      size_t j = first;
      for (; j + height <= last; j += height) tile<height>(j, outer, sink);
      for (; j + 2 <= last; j += 2) tile<2>(j, outer, sink);
      if (j < last) tile<1>(j, outer, sink);
    }

   private:
    template <size_t Height, class Outer, class Sink>
    WM_INLINE void tile(size_t j, const Outer& outer, Sink& sink) const {
      const size_t columns = source_.width();
      const T* z = side_.values.data() + j * columns;
      Vec<T> sum[Height][vectors];
      WM_UNROLL for (size_t h = 0; h < Height; ++h) {
        WM_UNROLL for (size_t v = 0; v < vectors; ++v) {
          if constexpr (by_difference) {
            sum[h][v] = splat(Pairing<T>::start);
          } else {
            sum[h][v] = wm::load(offsets_ + v * lanes<T>) + side_.offsets[j + h];
          }
        }
      }
      const auto fold = [&](size_t k) __attribute__((always_inline)) {
        const T* x = values_.data() + k * width;
        WM_UNROLL for (size_t h = 0; h < Height; ++h) {
          WM_UNROLL for (size_t v = 0; v < vectors; ++v) {
            sum[h][v] =
                pairing_.fold(sum[h][v], wm::load(x + v * lanes<T>), splat(z[h * columns + k]));
          }
        }
      };
      if (by_difference || side_.used.empty()) {
        for (size_t k = 0; k < columns; ++k) fold(k);
      } else {
        std::uint64_t used = 0;
        WM_UNROLL for (size_t h = 0; h < Height; ++h) used |= side_.used[j + h];
        for (; used; used &= used - 1) fold(size_t(std::countr_zero(used)));
      }
      if constexpr (by_difference) {
        WM_UNROLL for (auto& line : sum) {
          WM_UNROLL for (Vec<T>& each : line) each = pairing_.finish(each);
        }
      }
      finish_tile<T>(sum, j, outer, sink);
    }

    const DenseRows& source_;
    const Side<T>& side_;
    Pairing<T> pairing_;
    Aligned<T> values_;
    alignas(64) T offsets_[width];
  };
};

}  // namespace wm
