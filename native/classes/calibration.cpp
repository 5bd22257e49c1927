#include "classes/calibration.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

namespace wm {
namespace {

// With fewer rows in a class, holding one out says more about its absence than about the row.
constexpr size_t least_rows = 5;
// Rows beyond the margin that go into the folds, however few the support vectors are.
constexpr double reserve_rows = 10;
// A fold costs about the square of the share of variables that are free, and all may cost this.
constexpr double fold_budget = 0.7;
// In a pair of no more rows than this, every row of a fold costs as much as a free one.
constexpr size_t few_rows = 128;

// Where each of the two classes begins and ends.
using Edges = std::array<size_t, 3>;

Edges edges_of(const SolvedPair& pair) {
  return {0, size_t(std::count(pair.targets, pair.targets + pair.size, 1.0)), pair.size};
}

bool is_tiny(const Edges& edges) { return std::min(edges[1], edges[2] - edges[1]) < least_rows; }

}  // namespace

size_t SolvedPair::deal(const double* beta, const double* low, const double* high,
                        const double* keys, size_t classes, std::int8_t* folds) const {
  std::fill_n(folds, size, no_fold);
  const Edges edges = edges_of(*this);
  if (is_tiny(edges)) return 0;
  // Coupling averages over a class's sigmoids, so the more it has, the rougher each may be.
  const size_t fold_count = classes == 2 ? 5 : 3;
  const double least_held_out = double(std::max<size_t>(120 / classes, 10));
  // Rows beyond the margin for each support vector. Too few make the folds pessimistic.
  const double reserve = classes == 2 ? 1.5 : 0.4;

  // Only the support vectors are dealt, and the rows most likely to take over from them. Leaving
  // out any other row changes nothing, so its own score is a held-out one.
  size_t dealt = 0, free = 0;
  for (size_t side = 0; side < 2; ++side) {
    std::vector<std::pair<double, size_t>> order;
    double support = 0;
    for (size_t i = edges[side]; i < edges[side + 1]; ++i) {
      order.emplace_back(beta[i] != 0 ? -1 : std::fmax(targets[i] * values[i], 0), i);
      support += beta[i] != 0;
      free += low[i] < beta[i] && beta[i] < high[i];
    }
    if (const auto wanted = size_t(std::ceil((1 + reserve) * support + reserve_rows));
        wanted < order.size()) {
      std::nth_element(order.begin(), order.begin() + std::ptrdiff_t(wanted), order.end());
      order.resize(wanted);
    }
    for (auto& [key, i] : order) key = keys[i];
    std::ranges::sort(order);
    // The second class is dealt on from where the first ended, so folds are even in size.
    for (const auto& [key, i] : order) folds[i] = std::int8_t(dealt++ % fold_count);
  }

  // A fold moves all the free variables. Where they are most of the rows, it costs as much as the
  // fit did, and one fold's scores are enough for two parameters.
  const double share = std::max(double(size > few_rows ? free : dealt) / double(size), 0.1);
  const double needed = std::ceil(least_held_out * double(fold_count) / double(dealt));
  return std::min(size_t(std::max(fold_budget / (share * share), needed)), fold_count);
}

Sigmoid SolvedPair::sigmoid(const double* scores, const double* counts, double unit,
                            const std::int8_t* folds, size_t solved) const {
  const Edges edges = edges_of(*this);
  const std::array masses{std::reduce(counts, counts + edges[1]),
                          std::reduce(counts + edges[1], counts + size)};
  std::vector<double> kept_scores, probabilities, weights;
  for (size_t side = 0; side < 2; ++side) {
    // Platt's targets stop short of 0 and 1 by what so many rows leave open. For a tiny class
    // that is so much that it could not win even its own rows, so it borrows its rival's count.
    const double shortfall =
        1 / (2 + (is_tiny(edges) ? std::ranges::max(masses) : masses[side]) / unit);
    const auto add = [&](double score, double weight) {
      kept_scores.push_back(score);
      probabilities.push_back(side == 0 ? 1 - shortfall : shortfall);
      weights.push_back(weight);
    };
    const auto was_held_out = [&](size_t i) { return size_t(folds[i]) < solved; };
    double dealt = 0, held_out = 0, mean = 0;
    for (size_t i = edges[side]; i < edges[side + 1]; ++i) {
      dealt += folds[i] != no_fold ? counts[i] : 0;
      held_out += was_held_out(i) ? counts[i] : 0;
      mean += counts[i] / masses[side] * values[i];
    }
    for (size_t i = edges[side]; i < edges[side + 1]; ++i) {
      if (folds[i] == no_fold) add(scores[i], counts[i]);
      // The rows that were held out stand for those of their class that were not.
      if (was_held_out(i)) add(scores[i], counts[i] / held_out * dealt);
    }
    // Each class gets one more row, at its mean score under the whole model. Where the held-out
    // scores say nothing, these two keep the probabilities on the side of the decision values.
    add(mean, std::min(unit, masses[side] / double(edges[side + 1] - edges[side])));
  }
  return fit_sigmoid(std::move(kept_scores), probabilities.data(), weights.data());
}

}  // namespace wm
