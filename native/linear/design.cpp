#include "linear/design.hpp"

#include <algorithm>
#include <numeric>

namespace wm {

// source(i, emit) calls emit(column, value) in the order of the columns, zeros allowed.
template <class Source>
void Design::fill(Workers& workers, size_t rows, double row_cycles, Source source) {
  starts_.assign(rows + 1, {});
  workers.for_ranges(rows, row_cycles, [&](size_t first, size_t last, Workers&) {
    for (size_t i = first; i < last; ++i) {
      size_t count = 1;
      source(i, [&](size_t, double value) { count += value != 0; });
      starts_[i + 1] = 2 * count > width_ ? Start{width_, 0} : Start{count, count};
    }
  });
  for (size_t i = 0; i < rows; ++i) {
    starts_[i + 1].value += starts_[i].value;
    starts_[i + 1].column += starts_[i].column;
  }
  values_.resize(starts_.back().value);
  columns_.resize(starts_.back().column);
  workers.for_ranges(rows, row_cycles, [&](size_t first, size_t last, Workers&) {
    for (size_t i = first; i < last; ++i) {
      double* values = values_.data() + starts_[i].value;
      Index* columns = columns_.data() + starts_[i].column;
      const size_t count = starts_[i + 1].value - starts_[i].value;
      if (count == width_) {
        std::fill_n(values, count, 0.0);
        source(i, [&](size_t column, double value) { values[column] = value; });
      } else {
        // A zero is written too, and then overwritten, which spares a branch.
        size_t at = 0;
        source(i, [&](size_t column, double value) {
          values[at] = value;
          columns[at] = Index(column);
          at += value != 0;
        });
        columns[count - 1] = Index(width_ - 1);
      }
      values[count - 1] = 1;
    }
  });
}

Design::Design(Workers& workers, DenseView rows, std::span<const double> shifts)
    : width_(rows.columns + 1) {
  fill(workers, rows.rows, 2 * double(width_), [&](size_t i, auto emit) {
    const double* row = rows.values + i * rows.columns;
    for (size_t column = 0; column < rows.columns; ++column) {
      emit(column, row[column] - shifts[column]);
    }
  });
}

Design::Design(Workers& workers, CsrView rows, std::span<const double> shifts)
    : width_(shifts.size() + 1) {
  std::vector<size_t> shifted;
  for (size_t column = 0; column < shifts.size(); ++column) {
    if (shifts[column] != 0) shifted.push_back(column);
  }
  shifted.push_back(width_);
  const double cycles = 10 + 4 * double(rows.starts[rows.rows]) / double(rows.rows + 1);
  fill(workers, rows.rows, cycles, [&](size_t i, auto emit) {
    const size_t* next = shifted.data();
    for (auto k = rows.starts[i]; k < rows.starts[i + 1]; ++k) {
      const auto column = size_t(rows.columns[k]);
      for (; *next < column; ++next) emit(*next, -shifts[*next]);
      emit(column, *next == column ? rows.values[k] - shifts[*next++] : rows.values[k]);
    }
    for (; *next < width_; ++next) emit(*next, -shifts[*next]);
  });
}

Design::Design(Workers& workers, const Design& whole, Indices rows) : width_(whole.width_) {
  const double cycles = 10 + 2 * double(whole.entries()) / double(whole.size() + 1);
  fill(workers, rows.size(), cycles, [&](size_t i, auto emit) {
    DesignRow without_one = whole.row(size_t(rows[i]));
    --without_one.size;
    without_one.for_each(emit);
  });
}

Design Design::transposed(Workers& workers) const {
  std::vector<std::int64_t> starts(width_ + 2), columns(entries());
  std::vector<double> values(entries());
  for (size_t i = 0; i < size(); ++i) {
    row(i).for_each([&](size_t column, double) { ++starts[column + 2]; });
  }
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  for (size_t i = 0; i < size(); ++i) {
    row(i).for_each([&](size_t column, double value) {
      const auto at = size_t(starts[column + 1]++);
      columns[at] = std::int64_t(i);
      values[at] = value;
    });
  }
  const CsrView view{values.data(), columns.data(), starts.data(), width_ - 1};
  return Design(workers, view, std::vector<double>(size()));
}

void Design::times(Workers& workers, const double* weights, double* out) const {
  const double cycles = 10 + 2 * double(entries()) / double(size() + 1);
  workers.for_ranges(size(), cycles, [&](size_t first, size_t last, Workers&) {
    for (size_t i = first; i < last; ++i) out[i] = row(i).times(weights);
  });
}

void Design::transposed_times(Workers& workers, const double* factors, bool squared,
                              double* out) const {
  // The data alone fix the parts, whose sums are then added in order.
  const size_t parts = std::clamp<size_t>(entries() / (50'000 + 8 * width_), 1, 64);
  const size_t stride = round_up(width_, 16);
  Aligned<double> sums(parts * stride, 0.0);
  workers.for_each(parts, [&](size_t part, Workers&) {
    double* own = sums.data() + part * stride;
    for (size_t i = size() * part / parts, last = size() * (part + 1) / parts; i < last; ++i) {
      const double factor = factors[i];
      if (factor == 0) continue;
      if (squared) {
        row(i).for_each([&](size_t column, double x) { own[column] += factor * x * x; });
      } else {
        row(i).add_to(own, factor);
      }
    }
  });
  std::copy_n(sums.data(), width_, out);
  for (size_t part = 1; part < parts; ++part) {
    for (size_t column = 0; column < width_; ++column) out[column] += sums[part * stride + column];
  }
}

}  // namespace wm
