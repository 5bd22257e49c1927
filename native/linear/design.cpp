#include "linear/design.hpp"

#include <numeric>

namespace wm {
namespace {

constexpr size_t most_sampled = 63;

// Of few rows, only a part is worth reading.
size_t sample_step(size_t rows) {
  return rows / std::clamp<size_t>(rows / 10, 15, most_sampled) + 1;
}

// Sorts a vector of columns at a time, which takes no branch.
Vector medians_of_every(size_t step, Workers& workers, DenseView rows) {
  constexpr size_t wide = lanes<double>;
  const size_t count = (rows.rows + step - 1) / step, groups = (rows.columns + wide - 1) / wide;
  Vector medians(groups * wide);
  workers.for_ranges(groups, double(count * count), [&](size_t first, size_t last, Workers&) {
    for (size_t column = first * wide; column < last * wide; column += wide) {
      Vec<double> least[most_sampled / 2 + 1];
      std::fill_n(least, count / 2 + 1, splat(std::numeric_limits<double>::infinity()));
      for (size_t k = 0; k < count; ++k) {
        const double* cells = rows.values + k * step * rows.columns + column;
        Vec<double> next{};
        if (column + wide <= rows.columns) {
          next = load(cells);
        } else {
          for (size_t lane = 0; column + lane < rows.columns; ++lane) next[lane] = cells[lane];
        }
        for (size_t rank = count / 2; rank > 0; --rank) {
          least[rank] = smaller(least[rank], larger(least[rank - 1], next));
        }
        least[0] = smaller(least[0], next);
      }
      store(&medians[column], least[count / 2]);
    }
  });
  medians.resize(rows.columns);
  return medians;
}

}  // namespace

std::vector<Index> places_among(Indices list, size_t count) {
  std::vector<Index> places(count, -1);
  for (size_t k = 0; k < list.size(); ++k) places[size_t(list[k])] = Index(k);
  return places;
}

Vector sample_medians(Workers& workers, DenseView rows) {
  return medians_of_every(sample_step(rows.rows), workers, rows);
}

Vector sample_medians(Workers& workers, CsrView rows, size_t columns) {
  const size_t step = sample_step(rows.rows), count = (rows.rows + step - 1) / step;
  const auto for_sampled = [&](auto visit) {
    for (size_t line = 0; line < count; ++line) {
      for (auto k = rows.starts[line * step]; k < rows.starts[line * step + 1]; ++k) {
        visit(line, size_t(rows.columns[k]), rows.values[k]);
      }
    }
  };
  std::vector<Index> counts(columns), places(columns, -1), common;
  for_sampled([&](size_t, size_t column, double) {
    if (size_t(counts[column]++) != count / 2) return;
    places[column] = Index(common.size());
    common.push_back(Index(column));
  });
  Vector table(count * common.size()), medians(columns);
  for_sampled([&](size_t line, size_t column, double value) {
    if (places[column] >= 0) table[line * common.size() + size_t(places[column])] = value;
  });
  const Vector found = medians_of_every(1, workers, {table.data(), count, common.size()});
  for (size_t k = 0; k < common.size(); ++k) medians[size_t(common[k])] = found[k];
  return medians;
}

Design::Design(size_t rows, Vector shifts)
    : shifts_(std::move(shifts)), zeros_(shifts_.size()), squares_(rows + 1), all_(rows) {
  std::iota(all_.begin(), all_.end(), 0);
}

// source(i, emit) calls emit(column, value) in the order of the columns, zeros allowed.
template <class Source>
void Design::fill(Workers& workers, double cycles, Source source) {
  const size_t rows = size(), full = shifts_.size();
  const auto entries_of = [&](size_t i, auto emit) {
    if (i < rows) return source(i, emit);
    for (size_t column = 0; column < full; ++column) emit(column, -shifts_[column]);
  };
  starts_.assign(rows + 2, {});
  workers.for_ranges(rows + 1, cycles, [&](size_t first, size_t last, Workers&) {
    for (size_t i = first; i < last; ++i) {
      size_t count = 0;
      entries_of(i, [&](size_t, double value) { count += value != 0; });
      starts_[i + 1] = 2 * count > full ? Start{full, 0} : Start{count, count};
    }
  });
  for (size_t i = 0; i <= rows; ++i) {
    starts_[i + 1].value += starts_[i].value;
    starts_[i + 1].column += starts_[i].column;
  }
  values_.resize(starts_.back().value);
  columns_.resize(starts_.back().column);
  workers.for_ranges(rows + 1, cycles, [&](size_t first, size_t last, Workers&) {
    // A zero is written too, and then overwritten, which spares a branch but needs spare room.
    Aligned<double> kept(full / 2 + 1);
    Aligned<Index> places(full / 2 + 1);
    for (size_t i = first; i < last; ++i) {
      double* values = values_.data() + starts_[i].value;
      if (starts_[i + 1].value - starts_[i].value == full) {
        std::fill_n(values, full, 0.0);
        entries_of(i, [&](size_t column, double value) { values[column] = value; });
      } else {
        size_t count = 0;
        entries_of(i, [&](size_t column, double value) {
          kept[count] = value;
          places[count] = Index(column);
          count += value != 0;
        });
        std::copy_n(kept.data(), count, values);
        std::copy_n(places.data(), count, columns_.data() + starts_[i].column);
      }
      squares_[i] = row(i).square();
    }
  });
  entries_ = starts_[rows].value + rows;
  row_cycles_ = 15 + 0.6 * mean_terms() + double(starts_[rows].column) / double(rows + 1);
}

void Design::copy_dense(Workers& workers, DenseView rows, const double* less) {
  fill(workers, 2 * double(width()), [rows, less](size_t i, auto emit) {
    const double* row = rows.values + i * rows.columns;
    for (size_t column = 0; column < rows.columns; ++column) {
      emit(column, row[column] - less[column]);
    }
  });
}

Design::Design(Workers& workers, DenseView rows, Vector shifts)
    : Design(rows.rows, std::move(shifts)) {
  size_t cells = 0, non_zeros = 0;
  for (size_t i = 0; i < rows.rows; i += sample_step(rows.rows), cells += rows.columns) {
    const double* row = rows.values + i * rows.columns;
    for (size_t k = 0; k < rows.columns; ++k) non_zeros += row[k] != shifts_[k];
  }
  if (2 * non_zeros <= cells) {
    copy_dense(workers, rows, shifts_.data());
    return;
  }
  borrowed_ = rows.values;
  entries_ = size() * width();
  row_cycles_ = 15 + 0.6 * mean_terms();
  workers.for_ranges(size() + 1, row_cycles_, [&](size_t first, size_t last, Workers&) {
    for (size_t i = first; i < last; ++i) squares_[i] = row(i).square();
  });
}

Design Design::of_shifted(Workers& workers, DenseView rows, Vector shifts) {
  Design design(rows.rows, std::move(shifts));
  design.copy_dense(workers, rows, design.zeros_.data());
  return design;
}

Design::Design(Workers& workers, CsrView rows, Vector shifts)
    : Design(rows.rows, std::move(shifts)) {
  std::vector<size_t> shifted;
  for (size_t column = 0; column < shifts_.size(); ++column) {
    if (shifts_[column] != 0) shifted.push_back(column);
  }
  const size_t end = width();
  shifted.push_back(end);
  const double cycles = 10 + 4 * double(rows.starts[rows.rows]) / double(rows.rows + 1);
  fill(workers, cycles, [&](size_t i, auto emit) {
    const size_t* next = shifted.data();
    for (auto k = rows.starts[i]; k < rows.starts[i + 1]; ++k) {
      const auto column = size_t(rows.columns[k]);
      for (; *next < column; ++next) emit(*next, -shifts_[*next]);
      emit(column, *next == column ? rows.values[k] - shifts_[*next++] : rows.values[k]);
    }
    for (; *next < end; ++next) emit(*next, -shifts_[*next]);
  });
}

Design::Design(Workers& workers, const Design& whole, Indices rows)
    : Design(rows.size(), whole.shifts_) {
  fill(workers, 2 * whole.row_cycles_,
       [&](size_t i, auto emit) { whole.row(size_t(rows[i])).for_each(emit); });
}

Design::Design(Workers& workers, const Design& whole, Indices rows, Indices sorted_columns)
    : Design(rows.size(), Vector(sorted_columns.size())) {
  const std::vector<Index> places = places_among(sorted_columns, whole.width());
  for (size_t k = 0; k < shifts_.size(); ++k) shifts_[k] = whole.shifts_[size_t(sorted_columns[k])];
  fill(workers, 2 * whole.row_cycles_, [&](size_t i, auto emit) {
    const DesignRow row = whole.row(size_t(rows[i]));
    if (row.columns) {
      return row.for_each([&](size_t column, double value) {
        if (places[column] >= 0) emit(size_t(places[column]), value);
      });
    }
    for (size_t k = 0; k < std::min(sorted_columns.size(), row.size); ++k) {
      emit(k, row.values[sorted_columns[k]] - row.less[sorted_columns[k]]);
    }
  });
}

Design Design::transposed(Workers& workers, Indices rows) const {
  // A column that these rows leave empty gets no row.
  std::vector<std::int64_t> next(width()), starts{0};
  for (const Index i : rows) {
    row(size_t(i)).for_each([&](size_t column, double) { ++next[column]; });
  }
  for (std::int64_t& count : next) {
    const std::int64_t start = starts.back();
    if (count > 0) starts.push_back(start + count);
    count = start;
  }
  Aligned<std::int64_t> columns(size_t(starts.back()));
  Aligned<double> values(columns.size());
  for (size_t k = 0; k < rows.size(); ++k) {
    row(size_t(rows[k])).for_each([&](size_t column, double value) {
      const auto at = size_t(next[column]++);
      columns[at] = std::int64_t(k);
      values[at] = value;
    });
  }
  const CsrView view{values.data(), columns.data(), starts.data(), starts.size() - 1};
  return Design(workers, view, Vector(rows.size()));
}

void Design::times(Workers& workers, Indices rows, const Vector& parameters, Vector& out) const {
  out.resize(rows.size());
  workers.for_ranges(rows.size(), row_cycles_, [&](size_t first, size_t last, Workers&) {
    for (size_t k = first; k < last; ++k) out[k] = row(size_t(rows[k])).times(parameters.data());
  });
}

Vector Design::transposed_times(Workers& workers, Indices rows, const double* factors) const {
  return sum_over(workers, rows, [factors](size_t k, DesignRow row, double* sums) {
    if (factors[k] != 0) row.add_to(sums, factors[k]);
  });
}

}  // namespace wm
