#include "kernel/cells.hpp"

namespace wm {
namespace {

constexpr size_t rows_to_choose_a_cut = 256;
// A cut that parts fewer of those rows from the rest would only peel off outliers.
constexpr size_t least_side = 4;

}  // namespace

Cells::Cells(Crew& crew, DenseView data, Indices given, size_t most_rows)
    : data_(data), cell_of_(data.rows) {
  std::vector<Index> order(given.begin(), given.end());
  std::vector<std::span<Index>> open{order}, leaves;
  while (!open.empty()) {
    std::vector<size_t> cuts(open.size());
    crew.for_each(open.size(), [&](size_t at, Crew&) {
      cuts[at] = open[at].size() > most_rows ? cut(open[at]) : 0;
    });
    for (size_t at = 0; const auto rows : std::exchange(open, {})) {
      const size_t first_side = cuts[at++];
      if (first_side == 0 || first_side == rows.size()) {
        leaves.push_back(rows);
      } else {
        open.insert(open.end(), {rows.first(first_side), rows.subspan(first_side)});
      }
    }
  }
  boxes_.resize(leaves.size());
  crew.for_each(leaves.size(), [&](size_t cell, Crew&) {
    boxes_[cell] = box_around(leaves[cell], 1);
    for (const Index i : leaves[cell]) cell_of_[size_t(i)] = std::uint32_t(cell);
  });
}

Cells::Box Cells::box_around(Indices rows, size_t step) const {
  const std::vector first(row(rows[0]), row(rows[0]) + data_.columns);
  Box box{first, first, rows.size()};
  for (size_t at = 0; at < rows.size(); at += step) {
    const double* x = row(rows[at]);
    for (size_t k = 0; k < first.size(); ++k) {
      box.low[k] = smaller(x[k], box.low[k]);
      box.high[k] = larger(x[k], box.high[k]);
    }
  }
  return box;
}

// At the middle of the column whose two halves lie furthest apart, as those of an indicator do.
size_t Cells::cut(std::span<Index> rows) const {
  const size_t step = rows.size() / rows_to_choose_a_cut + 1, width = data_.columns;
  const Box box = box_around(rows, step);
  std::vector<double> middle(width), above(width), sum_above(width), sum(width);
  for (size_t k = 0; k < width; ++k) middle[k] = box.low[k] / 2 + box.high[k] / 2;
  double sampled = 0;
  for (size_t at = 0; at < rows.size(); at += step, ++sampled) {
    const double* x = row(rows[at]);
    for (size_t k = 0; k < width; ++k) {
      above[k] += x[k] > middle[k] ? 1.0 : 0.0;
      sum_above[k] += x[k] > middle[k] ? x[k] : 0.0;
      sum[k] += x[k];
    }
  }
  size_t column = 0;
  double best = 0;
  for (size_t k = 0; k < width; ++k) {
    const double below = sampled - above[k], fewer = std::min(above[k], below);
    if (fewer == 0) continue;
    const double gap = sum_above[k] / above[k] - (sum[k] - sum_above[k]) / below;
    // Among like gaps, the most even cut.
    const double score = gap * (1 + fewer / sampled) * (fewer < least_side ? 1e-3 : 1);
    if (score <= best) continue;
    best = score;
    column = k;
  }
  const auto is_below = [&](Index i) { return row(i)[column] <= middle[column]; };
  return size_t(std::stable_partition(rows.begin(), rows.end(), is_below) - rows.begin());
}

double Cells::squared_distance(size_t a, size_t b) const {
  const Box &first = boxes_[a], &second = boxes_[b];
  double sum = 0;
  for (size_t k = 0; k < data_.columns; ++k) {
    const double gap = larger(first.low[k] - second.high[k], second.low[k] - first.high[k]);
    sum += gap > 0 ? gap * gap : 0;
  }
  return sum;
}

}  // namespace wm
