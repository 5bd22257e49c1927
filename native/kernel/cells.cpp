#include "kernel/cells.hpp"

namespace wm {
namespace {

// Smaller leaves would not repay packing their terms, and more would not repay the table.
constexpr size_t least_leaf_rows = 256, usual_most_leaves = 512, most_leaves = 2048;
constexpr size_t rows_to_choose_a_cut = 256;
// A cut that parts fewer of those rows from the rest would only peel off outliers.
constexpr double least_side = 4;
// Joining leaves may give each this many times its own neighbours.
constexpr double most_growth = 1.2;

const double* row_of(DenseView data, Index i) { return data.values + size_t(i) * data.columns; }

// At the middle of the column whose two halves lie furthest apart, as those of an indicator do.
// Reorders the rows, and returns how many fall on the first side.
size_t cut(DenseView data, std::span<Index> rows) {
  const size_t step = rows.size() / rows_to_choose_a_cut + 1, width = data.columns;
  const Box box = box_around(data, rows, step);
  std::vector<double> middle(width), above(width), sum_above(width), sum(width);
  for (size_t k = 0; k < width; ++k) middle[k] = box.low[k] / 2 + box.high[k] / 2;
  double sampled = 0;
  for (size_t at = 0; at < rows.size(); at += step, ++sampled) {
    const double* x = row_of(data, rows[at]);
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
  const auto is_below = [&](Index i) { return row_of(data, i)[column] <= middle[column]; };
  return size_t(std::stable_partition(rows.begin(), rows.end(), is_below) - rows.begin());
}

double squared_distance(const Box& first, const Box& second) {
  double sum = 0;
  for (size_t k = 0; k < first.low.size(); ++k) {
    const double gap = larger(first.low[k] - second.high[k], second.low[k] - first.high[k]);
    sum += gap > 0 ? gap * gap : 0;
  }
  return sum;
}

// Returns the number of each leaf's cell.
std::vector<size_t> join_alike(Workers& workers, const CellTable& leaves, int near_bits) {
  struct Cell {
    size_t first_leaf;
    std::vector<Index> near;  // each leaf's rows, if it is near any member
    Index least_rows;         // near one member
  };
  std::vector<Cell> cells;
  std::vector<size_t> numbers;
  for (size_t leaf = 0; leaf < leaves.size(); ++leaf) {
    workers.checkpoint();
    Cell own{leaf, std::vector<Index>(leaves.size()), 0};
    for (size_t other = 0; other < leaves.size(); ++other) {
      own.near[other] = leaves.bits(leaf, other) < near_bits ? Index(leaves.counts[other]) : 0;
      own.least_rows += own.near[other];
    }
    const auto host = std::ranges::find_if(cells, [&](const Cell& cell) {
      if (leaves.bits(leaf, cell.first_leaf) >= near_bits) return false;
      Index rows = 0;
      for (size_t k = 0; k < own.near.size(); ++k) rows += std::max(own.near[k], cell.near[k]);
      return rows <= most_growth * std::min(own.least_rows, cell.least_rows);
    });
    numbers.push_back(size_t(host - cells.begin()));
    if (host == cells.end()) {
      cells.push_back(std::move(own));
      continue;
    }
    for (size_t k = 0; k < own.near.size(); ++k)
      host->near[k] = std::max(own.near[k], host->near[k]);
    host->least_rows = std::min(own.least_rows, host->least_rows);
  }
  return numbers;
}

}  // namespace

bool is_mostly_negligible(DenseView data, Indices rows, double gamma, int bits) {
  constexpr size_t pairs = 256;
  size_t kept = 0;
  for (size_t pair = 0; pair < pairs; ++pair) {
    const auto row = [&](size_t place) {
      return data.values + size_t(rows[place % pairs * rows.size() / pairs]) * data.columns;
    };
    const double *x = row(pair), *z = row(pair * 101 + 37);
    double square = 0;
    for (size_t k = 0; k < data.columns; ++k) square += (x[k] - z[k]) * (x[k] - z[k]);
    kept += gamma * std::numbers::log2e * square < bits;
  }
  return double(kept) < most_kept_share * pairs;
}

Box box_around(DenseView data, Indices rows, size_t step) {
  const std::vector first(row_of(data, rows[0]), row_of(data, rows[0]) + data.columns);
  Box box{first, first};
  for (size_t at = 0; at < rows.size(); at += step) {
    const double* x = row_of(data, rows[at]);
    for (size_t k = 0; k < first.size(); ++k) {
      box.low[k] = smaller(x[k], box.low[k]);
      box.high[k] = larger(x[k], box.high[k]);
    }
  }
  return box;
}

std::vector<std::span<Index>> leaves_of(Workers& workers, DenseView data, std::span<Index> rows,
                                        size_t most_rows) {
  std::vector<std::span<Index>> open{rows}, leaves;
  while (!open.empty()) {
    if (open.size() + leaves.size() > most_leaves) return {};
    std::vector<size_t> cuts(open.size());
    workers.for_each(open.size(), [&](size_t at, Workers&) {
      cuts[at] = open[at].size() > most_rows ? cut(data, open[at]) : 0;
    });
    for (size_t at = 0; const auto node : std::exchange(open, {})) {
      const size_t first_side = cuts[at++];
      if (first_side == 0 || first_side == node.size()) {
        leaves.push_back(node);
      } else {
        open.insert(open.end(), {node.first(first_side), node.subspan(first_side)});
      }
    }
  }
  return leaves;
}

CellTable cut_into_cells(Workers& workers, DenseView data, Indices rows, double gamma,
                         int near_bits) {
  std::vector<Index> order(rows.begin(), rows.end());
  const size_t most_rows = std::max(least_leaf_rows, rows.size() / usual_most_leaves);
  const auto leaves = leaves_of(workers, data, order, most_rows);
  const size_t count = leaves.size();
  if (count == 0) return {};
  std::vector<Box> boxes(count);
  workers.for_each(count,
                   [&](size_t leaf, Workers&) { boxes[leaf] = box_around(data, leaves[leaf]); });
  CellTable fine{{}, std::vector<size_t>(count), std::vector<std::uint8_t>(count * count)};
  workers.for_each(count, [&](size_t a, Workers&) {
    fine.counts[a] = leaves[a].size();
    for (size_t b = 0; b <= a; ++b) {
      const double bits = gamma * std::numbers::log2e * squared_distance(boxes[a], boxes[b]);
      fine.all_bits[a * count + b] = fine.all_bits[b * count + a] =
          std::uint8_t(smaller(bits * (1 - 1e-9), 255.0));
    }
  });

  const std::vector<size_t> numbers = join_alike(workers, fine, near_bits);
  const size_t size = std::ranges::max(numbers) + 1;
  CellTable cells{std::vector<std::uint32_t>(data.rows), std::vector<size_t>(size),
                  std::vector<std::uint8_t>(size * size, 255)};
  for (size_t a = 0; a < count; ++a) {
    for (const Index row : leaves[a]) cells.cell_of[size_t(row)] = std::uint32_t(numbers[a]);
    cells.counts[numbers[a]] += leaves[a].size();
    for (size_t b = 0; b < count; ++b) {
      std::uint8_t& bits = cells.all_bits[numbers[a] * size + numbers[b]];
      bits = std::min(bits, fine.bits(a, b));
    }
  }
  return cells;
}

}  // namespace wm
