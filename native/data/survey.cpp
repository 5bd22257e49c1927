#include "data/survey.hpp"

#include <numeric>

#include "kernel/column_table.hpp"
#include "support/pieces.hpp"
#include "support/simd.hpp"

namespace wm {
namespace {

// Returns the sum of term(x) over the values, for a term that takes vectors and numbers alike.
WM_INLINE double sum_of(const double* values, size_t count, auto term) {
  constexpr size_t step = lanes<double>;
  Vec<double> even{}, odd{};
  size_t at = 0;
  for (; at + 2 * step <= count; at += 2 * step) {
    even += term(load(values + at));
    odd += term(load(values + at + step));
  }
  double sum = 0;
  for (size_t lane = 0; lane < step && at > 0; ++lane) sum += even[lane] + odd[lane];
  for (; at < count; ++at) sum += term(values[at]);
  return sum;
}

// Sums are measured from a column's first value, so that a large offset costs no digits.
struct ColumnSums {
  std::vector<double> origins, sums, squares, least, most;

  explicit ColumnSums(std::vector<double> firsts)
      : origins(firsts), sums(firsts.size()), squares(sums), least(firsts), most(firsts) {}

  WM_INLINE void add(size_t column, double value, double times = 1) {
    const double distance = value - origins[column];
    sums[column] += times * distance;
    squares[column] += times * distance * distance;
    least[column] = smaller(value, least[column]);
    most[column] = larger(value, most[column]);
  }

  void add_row(const double* row) {
    size_t column = 0;
    for (; column + lanes<double> <= sums.size(); column += lanes<double>) {
      const Vec<double> values = load(row + column), distances = values - load(&origins[column]);
      store(&sums[column], load(&sums[column]) + distances);
      store(&squares[column], load(&squares[column]) + distances * distances);
      store(&least[column], smaller(values, load(&least[column])));
      store(&most[column], larger(values, load(&most[column])));
    }
    for (; column < sums.size(); ++column) add(column, row[column]);
  }

  ColumnSummary finished(ColumnSummary summary, size_t rows) {
    for (size_t column = 0; column < sums.size(); ++column) {
      const double mean = sums[column] / double(rows);
      origins[column] += mean;
      squares[column] = std::sqrt(larger(squares[column] / double(rows) - mean * mean, 0.0));
      most[column] -= least[column];
    }
    summary.means = std::move(origins);
    summary.deviations = std::move(squares);
    summary.ranges = std::move(most);
    return summary;
  }
};

// The two zeros have the same, and a NaN equals itself.
std::uint64_t bits_of(double value) { return std::bit_cast<std::uint64_t>(value + 0.0); }

WM_INLINE std::uint64_t scrambled(double value, size_t column) {
  std::uint64_t bits = bits_of(value) + column * 0x9E3779B97F4A7C15u;
  bits = (bits ^ bits >> 32) * 0xD6E8FEB86659FD93u;
  return (bits ^ bits >> 32) * 0xD6E8FEB86659FD93u;
}

std::vector<Index> first_equal(Workers& workers, Indices rows, double row_cycles, auto hash,
                               auto are_equal) {
  Aligned<std::uint64_t> hashes(rows.size());
  workers.for_ranges(rows.size(), row_cycles, [&](size_t first, size_t last, Workers&) {
    for (size_t at = first; at < last; ++at) hashes[at] = hash(size_t(rows[at]));
  });
  std::vector<Index> table(std::bit_ceil(2 * rows.size() + 2), -1), firsts(rows.size());
  for (size_t at = 0; at < rows.size(); ++at) {
    const auto is_other = [&](Index held) {
      return held >= 0 && !(hashes[size_t(held)] == hashes[at] &&
                            are_equal(size_t(rows[size_t(held)]), size_t(rows[at])));
    };
    size_t place = hashes[at] >> 32 & (table.size() - 1);
    while (is_other(table[place])) place = (place + 1) & (table.size() - 1);
    if (table[place] < 0) table[place] = Index(at);
    firsts[at] = rows[size_t(table[place])];
  }
  return firsts;
}

}  // namespace

bool all_finite(Workers& workers, std::span<const double> values) {
  const auto found = read_pieces(workers, values.size(), 1, [&](size_t first, size_t last) {
    return sum_of(values.data() + first, last - first, [](auto x) { return 0.0 * x; });
  });
  return std::reduce(found.begin(), found.end()) == 0;
}

double variance(Workers& workers, DenseView data, const double* shares) {
  const size_t width = data.columns;
  const auto counted = size_t(std::find_if(shares, shares + data.rows, std::identity()) - shares);
  if (counted == data.rows || width == 0) return 0;
  // Each row is read twice while it is in cache: for its own mean, and for its spread around that.
  const double origin = data.values[counted * width];
  std::vector<double> means(data.rows), spreads(data.rows);
  workers.for_ranges(data.rows, 10 + double(width), [&](size_t first, size_t last, Workers&) {
    for (size_t i = first; i < last; ++i) {
      if (shares[i] == 0) continue;
      const double* row = data.values + i * width;
      const double mean = means[i] =
          sum_of(row, width, [=](auto x) { return x - origin; }) / double(width);
      spreads[i] = sum_of(row, width, [=](auto x) {
        const auto distance = x - origin - mean;
        return distance * distance;
      });
    }
  });
  const double mean = dot(shares, means.data(), data.rows);
  for (size_t i = 0; i < data.rows; ++i) {
    spreads[i] = spreads[i] / double(width) + (means[i] - mean) * (means[i] - mean);
  }
  return dot(shares, spreads.data(), data.rows);
}

double asymmetry(Workers& workers, DenseView matrix) {
  // Both squares are read along their lines, and one is turned while it is in cache.
  constexpr size_t side = 192, stride = side + 8;
  const size_t size = matrix.rows, bands = round_up(size, side) / side;
  std::vector<double> found(bands);
  workers.for_each(bands, [&](size_t task, Workers&) {
    const size_t top = (bands - 1 - task) * side, height = std::min(side, size - top);
    Aligned<double> mirror(std::min(side, size) * stride);
    for (size_t left = 0; left <= top; left += side) {
      const size_t width = std::min(side, size - left);
      for (size_t j = 0; j < width; ++j) {
        std::copy_n(matrix.values + (left + j) * size + top, height, &mirror[j * stride]);
      }
      Vec<double> most{};
      for (size_t i = 0; i < height; ++i) {
        const double *line = matrix.values + (top + i) * size + left, *column = &mirror[i];
        size_t j = 0;
        for (; j + lanes<double> <= width; j += lanes<double>) {
          if (i + 2 < height) __builtin_prefetch(line + 2 * size + j);
          Vec<double> turned{};
          WM_UNROLL for (size_t k = 0; k < lanes<double>; ++k) turned[k] = column[(j + k) * stride];
          most = larger(magnitude<double>(load(line + j) - turned), most);
        }
        for (; j < width; ++j) most = larger(splat(std::abs(line[j] - column[j * stride])), most);
      }
      for (size_t k = 0; k < lanes<double>; ++k) found[task] = std::max(found[task], most[k]);
    }
  });
  return found.empty() ? 0 : std::ranges::max(found);
}

ColumnSummary summarise_columns(DenseView data, std::span<const std::int64_t> rows) {
  const size_t width = data.columns;
  ColumnSummary summary;
  summary.non_zeros = summary.columns = std::vector<std::int64_t>(width);
  std::iota(summary.columns.begin(), summary.columns.end(), 0);
  const double* first = data.values + size_t(rows[0]) * width;
  ColumnSums sums({first, first + width});
  for (const std::int64_t i : rows) {
    const double* row = data.values + size_t(i) * width;
    sums.add_row(row);
    for (size_t column = 0; column < width; ++column) summary.non_zeros[column] += row[column] != 0;
  }
  return sums.finished(std::move(summary), rows.size());
}

ColumnSummary summarise_columns(CsrView data, std::span<const std::int64_t> rows) {
  ColumnSummary summary;
  size_t count = 0;
  for (const std::int64_t i : rows) count += size_t(data.starts[i + 1] - data.starts[i]);
  ColumnTable places(count / 2);
  std::vector<double> firsts;
  std::vector<std::pair<size_t, double>> entries;
  entries.reserve(count);
  for (const std::int64_t i : rows) {
    for (auto at = data.starts[i]; at < data.starts[i + 1]; ++at) {
      if (data.values[at] == 0) continue;
      entries.emplace_back(places.insert(Index(data.columns[at])), data.values[at]);
      if (places.size() == firsts.size()) continue;
      summary.columns.push_back(data.columns[at]);
      firsts.push_back(data.values[at]);
    }
  }
  summary.non_zeros.resize(firsts.size());
  ColumnSums sums(std::move(firsts));
  for (const auto& [place, value] : entries) {
    sums.add(place, value);
    ++summary.non_zeros[place];
  }
  for (size_t place = 0; place < places.size(); ++place) {
    const size_t zeros = rows.size() - size_t(summary.non_zeros[place]);
    if (zeros > 0) sums.add(place, 0, double(zeros));
  }
  return sums.finished(std::move(summary), rows.size());
}

std::vector<Index> first_copies(Workers& workers, DenseView data, Indices rows) {
  const size_t width = data.columns;
  const auto row = [&](size_t i) { return std::span(data.values + i * width, width); };
  const auto hash = [&](size_t i) {
    std::uint64_t sum = 0;
    for (size_t column = 0; column < width; ++column) sum += scrambled(row(i)[column], column);
    return sum;
  };
  return first_equal(workers, rows, 10 + 2 * double(width), hash, [&](size_t i, size_t j) {
    return std::ranges::equal(row(i), row(j), {}, &bits_of, &bits_of);
  });
}

std::vector<Index> first_copies(Workers& workers, CsrView data, Indices rows) {
  const auto hash = [&](size_t i) {
    std::uint64_t sum = 0;
    for (auto at = data.starts[i]; at < data.starts[i + 1]; ++at) {
      sum += data.values[at] == 0 ? 0 : scrambled(data.values[at], size_t(data.columns[at]));
    }
    return sum;
  };
  // A zero that is stored counts as one that is not.
  const auto are_equal = [&](size_t i, size_t j) {
    for (auto a = data.starts[i], b = data.starts[j];; ++a, ++b) {
      while (a < data.starts[i + 1] && data.values[a] == 0) ++a;
      while (b < data.starts[j + 1] && data.values[b] == 0) ++b;
      const bool a_ends = a == data.starts[i + 1], b_ends = b == data.starts[j + 1];
      if (a_ends || b_ends) return a_ends && b_ends;
      if (data.columns[a] != data.columns[b]) return false;
      if (bits_of(data.values[a]) != bits_of(data.values[b])) return false;
    }
  };
  const double row_cycles = 10 + 3 * double(data.starts[data.rows]) / double(data.rows + 1);
  return first_equal(workers, rows, row_cycles, hash, are_equal);
}

}  // namespace wm
