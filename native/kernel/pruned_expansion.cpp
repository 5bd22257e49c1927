#include "kernel/pruned_expansion.hpp"

#include <numeric>

#include "kernel/cells.hpp"

namespace wm {

// Clamping brings no two points further apart, and keeps float32's rounding of a distance far under
// the one bit that is spared for it.
float PrunedExpansion::coordinate(double value, size_t column) const {
  return float(smaller(larger((value - centre_[column]) * scale_, -1e3), 1e3));
}

void PrunedExpansion::box_in(DenseView data, const Leaves& cells) {
  constexpr size_t step = lanes<float>;
  cell_count_ = cells.size();
  lows_.assign(round_up(cell_count_, step) * columns(), 0);
  highs_ = lows_;
  for (size_t cell = 0; cell < cell_count_; ++cell) {
    const Box box = box_around(data, cells[cell]);
    for (size_t k = 0; k < columns(); ++k) {
      const size_t at = (cell / step * columns() + k) * step + cell % step;
      lows_[at] = coordinate(box.low[k], k);
      highs_[at] = coordinate(box.high[k], k);
    }
  }
}

std::vector<std::vector<Index>> PrunedExpansion::near_rows(DenseView data, Indices rows) const {
  constexpr size_t step = lanes<float>, together = 4;  // rows, which share the loads of a box
  const size_t count = columns();
  std::vector<std::vector<Index>> near(cell_count_);
  const size_t padded = round_up(rows.size(), together);
  Aligned<float> points(padded * count), squares(padded * step);
  for (size_t i = 0; i < padded; ++i) {
    const double* x = data.values + size_t(rows[std::min(i, rows.size() - 1)]) * count;
    for (size_t k = 0; k < count; ++k) points[i * count + k] = coordinate(x[k], k);
  }
  Aligned<Index> found(rows.size());
  for (size_t first = 0; first < cell_count_; first += step) {
    for (size_t top = 0; top < rows.size(); top += together) {
      Vec<float> sums[together] = {};
      for (size_t k = 0; k < count; ++k) {
        const Vec<float> low = load(&lows_[first * count + k * step]);
        const Vec<float> high = load(&highs_[first * count + k * step]);
        WM_UNROLL for (size_t i = 0; i < together; ++i) {
          const Vec<float> x = splat(points[(top + i) * count + k]);
          const Vec<float> gap = x - smaller(larger(x, low), high);
          sums[i] += gap * gap;
        }
      }
      WM_UNROLL for (size_t i = 0; i < together; ++i) store(&squares[(top + i) * step], sums[i]);
    }
    for (size_t cell = first; cell < std::min(first + step, cell_count_); ++cell) {
      Index* end = found.data();
      for (size_t i = 0; i < rows.size(); ++i) {
        *end = rows[i];
        end += squares[i * step + cell - first] < far_square_;
      }
      near[cell].assign(found.data(), end);
    }
  }
  return near;
}

std::unique_ptr<PrunedExpansion> PrunedExpansion::make(Workers& workers, const RowGram& vectors,
                                                       DenseView data, double gamma,
                                                       Precision precision,
                                                       std::span<const Term> terms,
                                                       size_t outputs) {
  // Smaller cells would not repay loading a row for each, and more would not repay their boxes.
  constexpr size_t usual_cell_rows = 600, usual_most_cells = 64, sampled = 256;
  const int bits = negligible_bits(precision);
  std::vector<Index> order(data.rows), sample(sampled);
  std::iota(order.begin(), order.end(), 0);
  if (!is_mostly_negligible(data, order, gamma, bits)) return nullptr;
  const Leaves cells =
      leaves_of(workers, data, order, std::max(usual_cell_rows, data.rows / usual_most_cells));
  if (cells.empty()) return nullptr;

  auto pruned = std::make_unique<PrunedExpansion>();
  const double* middle = data.values + size_t(order[data.rows / 2]) * data.columns;
  pruned->centre_.assign(middle, middle + data.columns);
  pruned->scale_ = std::sqrt(gamma * std::numbers::log2e);
  pruned->far_square_ = float(bits + 1);
  pruned->box_in(data, cells);

  // In entries, for rows that are like the vectors.
  for (size_t at = 0; at < sampled; ++at) sample[at] = Index(at * data.rows / sampled);
  const auto near = pruned->near_rows(data, sample);
  const double each_visit =
      vectors.entries_per_fetch() + 60 * double(outputs) / vectors.entry_cycles();
  double cost = double(cells.size() * data.columns) / 4 / vectors.entry_cycles();
  for (size_t cell = 0; cell < cells.size(); ++cell) {
    cost += double(near[cell].size()) / sampled * (double(cells[cell].size()) + each_visit);
  }
  if (cost > most_kept_share * double(data.rows)) return nullptr;

  std::vector<size_t> cell_of(data.rows);
  for (size_t cell = 0; cell < cells.size(); ++cell) {
    for (const Index row : cells[cell]) cell_of[size_t(row)] = cell;
  }
  std::vector<std::vector<Term>> parts(cells.size());
  for (const Term& term : terms) parts[cell_of[size_t(term.row)]].push_back(term);
  for (auto& part : parts) {
    pruned->cells_.push_back(vectors.expansion(precision, std::move(part), outputs));
  }
  pruned->left_out_ = vectors.travels(terms, outputs);
  for (double& travel : pruned->left_out_) travel *= std::exp2(-bits);
  return pruned;
}

void PrunedExpansion::evaluate(Workers& workers, const RowGram& queries, DenseView data,
                               double* value, double* error) const {
  // A part's rows must fill the panels of each cell, and should stay in cache.
  constexpr size_t least_rows = 256, most_rows = 8192;
  const size_t count = data.rows;
  const size_t threads = std::clamp<size_t>(count / least_rows, 1, workers.threads());
  const size_t parts = round_up(count / most_rows + 1, threads);
  for (size_t output = 0; output < outputs(); ++output) {
    std::fill_n(value + output * count, count, 0.0);
    std::fill_n(error + output * count, count, left_out_[output]);
  }
  workers.for_each(parts, [&](size_t part, Workers& own) {
    std::vector<Index> rows(count * (part + 1) / parts - count * part / parts);
    std::iota(rows.begin(), rows.end(), Index(count * part / parts));
    Aligned<double> sums(outputs() * rows.size()), errors(sums.size());
    for (size_t cell = 0; const auto& near : near_rows(data, rows)) {
      const Expansion& expansion = *cells_[cell++];
      if (near.empty()) continue;
      expansion.evaluate(own, queries, near, sums.data(), errors.data());
      for (size_t output = 0, at = 0; output < outputs(); ++output) {
        for (const Index row : near) {
          value[output * count + size_t(row)] += sums[at];
          error[output * count + size_t(row)] += errors[at++];
        }
      }
    }
  });
}

}  // namespace wm
