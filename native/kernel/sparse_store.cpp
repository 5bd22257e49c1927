#include "kernel/sparse_store.hpp"

#include "kernel/column_table.hpp"

namespace wm {
namespace {

constexpr size_t piece_rows = 256, most_pool_entries = size_t{1} << 23;

struct NonZeros {
  const std::int64_t* columns;
  const double* values;
  size_t size;
};

// Splits rows into head and tail, and shifts the columns that the plan shifts.
class Splitter {
 public:
  Splitter(const ColumnPlan& plan, const ColumnTable& places) : plan_(plan), places_(places) {}

  // Returns the row in buffers that the next call overwrites.
  SparseRow split(NonZeros row) {
    const size_t shifted = plan_.shifts.size(), room = row.size + shifted + 1;
    if (columns_.size() < 2 * room) {
      columns_.resize(2 * room);
      values_.resize(2 * room);
    }
    // Shifted columns first, then the other head columns, and the tail in the upper half.
    for (size_t place = 0; place < shifted; ++place) {
      put(place, Index(place), -plan_.shifts[place]);
    }
    size_t head = shifted, tail = room;
    for (size_t e = 0; e < row.size; ++e) {
      const auto column = Index(row.columns[e]);
      const Index place = places_.find(column);
      if (place == ColumnTable::absent) {
        put(tail++, column, row.values[e]);
      } else if (size_t(place) < shifted) {
        values_[size_t(place)] += row.values[e];
      } else {
        put(head++, place, row.values[e]);
      }
    }
    const size_t kept_head = keep_non_zeros(0, head, 0);
    const size_t kept = keep_non_zeros(room, tail, kept_head);
    return {columns_.data(), values_.data(), std::uint32_t(kept_head), std::uint32_t(kept)};
  }

 private:
  void put(size_t at, Index column, double value) {
    columns_[at] = column;
    values_[at] = value;
  }

  size_t keep_non_zeros(size_t first, size_t last, size_t to) {
    for (size_t from = first; from < last; ++from) {
      put(to, columns_[from], values_[from]);
      to += values_[from] != 0;
    }
    return to;
  }

  const ColumnPlan& plan_;
  const ColumnTable& places_;
  std::vector<Index> columns_;
  std::vector<double> values_;
};

}  // namespace

std::pair<Index*, double*> SparseStore::claim(size_t size, size_t expected) {
  if (pools_.empty() || pools_.back().values.size() + size > pools_.back().values.capacity()) {
    Pool& fresh = pools_.emplace_back();
    fresh.columns.reserve(std::clamp(expected, size, std::max(size, most_pool_entries)));
    fresh.values.reserve(fresh.columns.capacity());
  }
  Pool& pool = pools_.back();
  const size_t used = pool.values.size();
  pool.columns.resize(used + size);
  pool.values.resize(used + size);
  return {pool.columns.data() + used, pool.values.data() + used};
}

template <class MakeReader>
void SparseStore::encode(Workers& workers, size_t count, double row_cycles, const ColumnPlan& plan,
                         MakeReader make_reader) {
  width_ = plan.head.size();
  ColumnTable places(4 * width_);
  for (const auto column : plan.head) places.insert(Index(column));
  sizes.resize(count);
  rows_.resize(count);
  const size_t pieces = round_up(count, piece_rows) / piece_rows;
  size_t pieces_left = pieces;
  std::mutex claiming;

  const auto fill = [&](size_t first_piece, size_t last_piece, Workers& alone) {
    auto read = make_reader();
    Splitter splitter(plan, places);
    Pool growing;
    for (size_t p = first_piece; p < last_piece; ++p) {
      alone.checkpoint();
      const size_t first = p * piece_rows, last = std::min(first + piece_rows, count);
      growing.columns.clear();
      growing.values.clear();
      for (size_t i = first; i < last; ++i) {
        const SparseRow row = rows_[i] = splitter.split(read(i));
        growing.columns.insert(growing.columns.end(), row.columns, row.columns + row.size);
        growing.values.insert(growing.values.end(), row.values, row.values + row.size);
        double square = 0;
        for (size_t e = 0; e < row.size; ++e) square += row.values[e] * row.values[e];
        sizes[i] = {square, double(row.size)};
      }
      std::unique_lock lock(claiming);
      const size_t size = growing.values.size();
      const auto [columns, values] = claim(size, size * pieces_left-- * 9 / 8);
      lock.unlock();
      std::ranges::copy(growing.columns, columns);
      std::ranges::copy(growing.values, values);
      for (size_t i = first, at = 0; i < last; at += rows_[i++].size) {
        rows_[i].columns = columns + at;
        rows_[i].values = values + at;
      }
    }
  };
  workers.for_ranges(pieces, piece_rows * row_cycles, fill);

  for (const SparseRow& row : rows_) {
    mean_terms_ += row.size / double(count);
    mean_head_terms_ += row.head / double(count);
  }
}

SparseStore::SparseStore(Workers& workers, DenseView data, const ColumnPlan& plan) {
  encode(workers, data.rows, 3.0 * double(data.columns), plan, [&] {
    return [&, columns = std::vector<std::int64_t>(data.columns),
            values = std::vector<double>(data.columns)](size_t i) mutable {
      const double* x = data.values + i * data.columns;
      size_t found = 0;
      for (size_t k = 0, width = data.columns; k < width; ++k) {
        columns[found] = std::int64_t(k);
        found += x[k] != 0;
      }
      for (size_t e = 0; e < found; ++e) values[e] = x[columns[e]];
      return NonZeros{columns.data(), values.data(), found};
    };
  });
}

SparseStore::SparseStore(Workers& workers, CsrView data, const ColumnPlan& plan) {
  const double row_cycles = 10.0 * double(data.starts[data.rows]) / double(data.rows + 1);
  encode(workers, data.rows, row_cycles, plan, [&] {
    return [&](size_t i) {
      const std::int64_t start = data.starts[i];
      return NonZeros{data.columns + start, data.values + start,
                      size_t(data.starts[i + 1] - start)};
    };
  });
}

}  // namespace wm
