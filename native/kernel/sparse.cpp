// Tiles that skip zeros.
//
// A panel holds its rows' head columns densely, and each side row visits only its own non-zeros.
// Tail columns are too rare to repay a panel's width, so an inverted index of the side finds the
// few products that they give.
#include "kernel/column_table.hpp"
#include "kernel/pairing.hpp"
#include "kernel/sparse_store.hpp"
#include "kernel/tiled_gram.hpp"

namespace wm {
namespace {

template <class T>
struct Entry {
  std::uint32_t offset;  // into the array that the value is to meet
  T value;
};

// For each tail column, the side rows that have it.
template <class T>
class TailIndex {
 public:
  TailIndex(const SparseStore& store, Indices rows, double scale)
      : entries_(count_entries(store, rows)), lists_(entries_.size() / 4) {
    if (empty()) return;
    Aligned<Index> list_of(entries_.size());
    for (size_t seen = 0; const Index i : rows) {
      const SparseRow row = store.row(i);
      for (size_t e = row.head; e < row.size; ++e) list_of[seen++] = lists_.insert(row.columns[e]);
    }
    starts_.resize(lists_.size() + 1);
    for (const Index list : list_of) ++starts_[size_t(list)];
    // Each list is filled from its end, which leaves starts_ at the beginnings.
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    for (size_t j = 0, seen = 0; j < rows.size(); ++j) {
      const SparseRow& row = store.row(rows[j]);
      for (size_t e = row.head; e < row.size; ++e) {
        entries_[--starts_[size_t(list_of[seen++])]] = {std::uint32_t(j), T(row.values[e] * scale)};
      }
    }
  }

  bool empty() const { return entries_.empty(); }

  // Adds the tail's part of <row, side row j> to products[j].
  void multiply(const SparseRow& row, T* products) const {
    // Searching for a stretch of columns before using any lets their cache misses overlap.
    constexpr size_t stretch = 64;
    struct Match {
      const Entry<T>*first, *last;
      T value;
    } matches[stretch];
    for (size_t from = row.head; from < row.size; from += stretch) {
      size_t found = 0;
      for (size_t e = from; e < std::min<size_t>(from + stretch, row.size); ++e) {
        const Index list = lists_.find(row.columns[e]);
        const std::uint32_t* start = starts_.data() + std::max(list, 0);
        matches[found] = {entries_.data() + start[0], entries_.data() + start[1], T(row.values[e])};
        __builtin_prefetch(matches[found].first);
        found += list != ColumnTable::absent;
      }
      for (const auto [first, last, value] : std::span(matches, found)) {
        for (const Entry<T>* entry = first; entry != last; ++entry) {
          products[entry->offset] += value * entry->value;
        }
      }
    }
  }

 private:
  static size_t count_entries(const SparseStore& store, Indices rows) {
    size_t count = 0;
    for (const Index i : rows) count += store.row(i).size - store.row(i).head;
    return count;
  }

  Aligned<Entry<T>> entries_;
  ColumnTable lists_;
  std::vector<std::uint32_t> starts_;
};

struct SparseRows : SparseStore {
  Formula formula;

  template <class T>
  void with_outer(auto&& action) const {
    wm::with_outer<Products, T>(formula, action);
  }

  double entry_cycles() const { return 0.8 + mean_head_terms() / 10; }
  double fetch_cycles() const {
    return 4 * mean_head_terms() + 40 * (mean_terms() - mean_head_terms());
  }

  // Eight independent sums hide the latency of a multiply-add.
  static constexpr size_t vectors = 8;
  static constexpr size_t rows_ahead = 4;

  template <class T>
  struct Side {
    static constexpr size_t panel_width = vectors * lanes<T>;
    // An odd number of cache lines, or one row's values would crowd a few sets of the cache.
    static constexpr size_t column_stride = panel_width + 64 / sizeof(T);
    Aligned<Entry<T>> entries;  // each row ends with one whose offset is beyond all columns
    std::vector<size_t> starts;
    Aligned<T> offsets;
    TailIndex<T> tail;

    Side(Workers& workers, const SparseRows& source, Indices rows)
        : starts(rows.size() + 1),
          offsets(rows.size()),
          tail(source, rows, source.formula.scale()) {
      for (size_t j = 0; j < size(); ++j) starts[j + 1] = starts[j] + source.row(rows[j]).head + 1;
      entries.resize(starts.back());
      const double scale = source.formula.scale();
      const auto pack = [&](size_t first, size_t last, Workers&) {
        for (size_t j = first; j < last; ++j) {
          if (j + rows_ahead < last) source.prefetch(rows[j + rows_ahead]);
          const SparseRow row = source.row(rows[j]);
          Entry<T>* packed = entries.data() + starts[j];
          for (size_t e = 0; e < row.head; ++e) {
            packed[e] = {std::uint32_t(size_t(row.columns[e]) * column_stride),
                         T(row.values[e] * scale)};
          }
          packed[row.head] = {std::numeric_limits<std::uint32_t>::max(), 0};
          offsets[j] = T(source.formula.offset(source.sizes[size_t(rows[j])]));
        }
      };
      workers.for_ranges(size(), 100 + 8 * source.mean_head_terms(), pack);
    }
    size_t size() const { return offsets.size(); }
  };

  template <class T>
  class Panel {
   public:
    static constexpr size_t width = Side<T>::panel_width, stride = Side<T>::column_stride;

    Panel(const SparseRows& source, const Side<T>& side)
        : source_(source),
          side_(side),
          head_(source.width() * stride, 0),
          tail_products_(side.tail.empty() ? 0 : side.size() * width),
          lines_(side.tail.empty() ? 0 : side.size() * lanes<T>),
          is_sliced_(source.width() > 2 * slice_columns &&
                     source.mean_head_terms() * slice_columns >
                         least_terms_of_a_slice * double(source.width())) {}

    void load(Indices rows) {
      // The rows lie all over memory, so their cache misses are made to overlap.
      for (const Index i : rows) {
        __builtin_prefetch(&source_.row(i));
        __builtin_prefetch(&source_.sizes[size_t(i)]);
      }
      clear_head();
      for (const Index i : rows.first(std::min(rows_ahead, rows.size()))) source_.prefetch(i);
      for (size_t i = 0; i < rows.size(); ++i) {
        if (i + rows_ahead < rows.size()) source_.prefetch(rows[i + rows_ahead]);
        const SparseRow row = source_.row(rows[i]);
        T* lane = head_.data() + i;
        for (size_t e = 0; e < row.head; ++e) {
          lane[size_t(row.columns[e]) * stride] = T(row.values[e]);
        }
        offsets_[i] = T(source_.formula.offset(source_.sizes[size_t(rows[i])]));
      }
      loaded_ = rows;
      if (!side_.tail.empty()) multiply_tails();
    }

    // Calls sink(j, v, kernel values) for side rows [first, last).
    template <class Outer, class Sink>
    WM_INLINE void sweep(size_t first, size_t last, Outer outer, Sink sink) const {
      if (is_sliced_) return sweep_in_slices(first, last, outer, sink);
      for (size_t j = first; j < last; ++j) {
        Vec<T> tile[1][vectors];
        begin(j, tile[0]);
        const Entry<T>* end = side_.entries.data() + side_.starts[j + 1] - 1;
        for (auto* entry = side_.entries.data() + side_.starts[j]; entry != end; ++entry) {
          add(*entry, tile[0]);
        }
        finish_tile<T>(tile, j, outer, sink);
      }
    }

   private:
    using Sums = Vec<T>[vectors];
    // So many of the panel's columns fit the first-level cache, beside the sums of a run.
    static constexpr size_t slice_columns = 20'000 / sizeof(Sums);
    static constexpr double least_terms_of_a_slice = 8;

    WM_INLINE void begin(size_t j, Sums& sum) const {
      WM_UNROLL for (size_t v = 0; v < vectors; ++v) {
        sum[v] = wm::load(offsets_ + v * lanes<T>) + side_.offsets[j];
      }
      if (tail_products_.empty()) return;
      WM_UNROLL for (size_t v = 0; v < vectors; ++v) {
        sum[v] += wm::load(tail_products_.data() + (v * side_.size() + j) * lanes<T>);
      }
    }

    WM_INLINE void add(Entry<T> entry, Sums& sum) const {
      const T* column = head_.data() + entry.offset;
      WM_UNROLL for (size_t v = 0; v < vectors; ++v) {
        sum[v] += entry.value * wm::load(column + v * lanes<T>);
      }
    }

    template <class Outer, class Sink>
    WM_INLINE void sweep_in_slices(size_t first, size_t last, Outer outer, Sink& sink) const {
      for (size_t top = first; top < last; top += run_length) {
        const size_t count = std::min(run_length, last - top);
        Vec<T> tiles[run_length][1][vectors];
        multiply_in_slices(top, count, tiles);
        for (size_t j = 0; j < count; ++j) finish_tile<T>(tiles[j], top + j, outer, sink);
      }
    }

    // The same sums in the same order, but a run of side rows takes one slice of columns at a time.
    __attribute__((noinline)) void multiply_in_slices(size_t top, size_t count,
                                                      Sums (*tiles)[1]) const {
      const Entry<T>* next[run_length];
      for (size_t j = 0; j < count; ++j) {
        begin(top + j, tiles[j][0]);
        next[j] = side_.entries.data() + side_.starts[top + j];
      }
      for (size_t column = 0; column < source_.width(); column += slice_columns) {
        const size_t limit = (column + slice_columns) * stride;
        for (size_t j = 0; j < count; ++j) {
          const Entry<T>* entry = next[j];
          if (entry->offset >= limit) continue;
          Sums sum;
          WM_UNROLL for (size_t v = 0; v < vectors; ++v) sum[v] = tiles[j][0][v];
          for (; entry->offset < limit; ++entry) add(*entry, sum);
          WM_UNROLL for (size_t v = 0; v < vectors; ++v) tiles[j][0][v] = sum[v];
          next[j] = entry;
        }
      }
    }

    // Scattered sums are fast only in the first-level cache, so each row gets a line of its own
    // before a vector's worth of them is turned into lanes.
    void multiply_tails() {
      const size_t count = side_.size();
      for (size_t left = 0; left < width; left += lanes<T>) {
        for (size_t i = left; i < left + lanes<T>; ++i) {
          T* line = lines_.data() + (i - left) * count;
          std::fill_n(line, count, T(0));
          if (i < loaded_.size()) side_.tail.multiply(source_.row(loaded_[i]), line);
        }
        interleave(lines_.data(), count, tail_products_.data() + left * count);
      }
    }

    // Compilers do this with shuffles.
    __attribute__((noinline)) static void interleave(const T* __restrict lines, size_t count,
                                                     T* __restrict out) {
      for (size_t j = 0; j < count; ++j) {
        WM_UNROLL for (size_t i = 0; i < lanes<T>; ++i) out[j * lanes<T> + i] =
            lines[i * count + j];
      }
    }

    void clear_head() {
      if (source_.mean_head_terms() * lanes<T> * 2 > double(source_.width())) {
        for (T *column = head_.data(), *end = column + (loaded_.empty() ? 0 : head_.size());
             column != end; column += stride) {
          WM_UNROLL for (size_t v = 0; v < vectors; ++v) store(column + v * lanes<T>, Vec<T>{});
        }
        return;
      }
      for (size_t i = 0; i < loaded_.size(); ++i) {
        const SparseRow row = source_.row(loaded_[i]);
        for (size_t e = 0; e < row.head; ++e) head_[size_t(row.columns[e]) * stride + i] = 0;
      }
    }

    const SparseRows& source_;
    const Side<T>& side_;
    Aligned<T> head_, tail_products_, lines_;
    bool is_sliced_;
    Indices loaded_;
    alignas(64) T offsets_[width] = {};
  };
};

std::unique_ptr<RowGram> make(SparseStore store, Formula formula) {
  if (formula.by_difference) return merged_gram(std::move(store), formula);
  return std::make_unique<TiledGram<SparseRows>>(SparseRows{std::move(store), formula});
}

}  // namespace

std::unique_ptr<RowGram> sparse_gram(Workers& workers, DenseView data, const ColumnPlan& plan,
                                     Formula formula) {
  return make(SparseStore(workers, data, plan), formula);
}

std::unique_ptr<RowGram> sparse_gram(Workers& workers, CsrView data, const ColumnPlan& plan,
                                     Formula formula) {
  return make(SparseStore(workers, data, plan), formula);
}

}  // namespace wm
