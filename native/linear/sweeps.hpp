// Coordinate ascent on the dual of a linear model: see _solver/linear/l2.py.
#pragma once

#include <algorithm>
#include <numeric>
#include <random>

#include "linear/design.hpp"

namespace wm {

// With S the sum of the duals, a row's value is
//
//     a'pulled + S (leans[i] + lift) + the sum of leans[j] duals[j] + offset,
//
// which is how the shifts of the columns and the intercept enter.
struct Sweeper {
  const Design& design;
  const double *lower, *upper, *costs;
  bool squared;
  const double *squares, *leans;  // of each row a: a'a, and its product with the shifts
  double lift;
  double* duals;
  double* pulled;  // A' duals, whose last entry is S

  struct Outcome {
    double offset, violation, visits;
  };

  // Sweeps until no active row violates by over `target`, or `most_visits` rows have been visited.
  // With `frees_offset`, the offset takes over the intercept after each sweep, which drives S to 0.
  Outcome run(Workers& workers, double offset, bool frees_offset, double target, double most_visits,
              unsigned seed) const {
    std::vector<Index> order(design.size());
    std::iota(order.begin(), order.end(), 0);
    std::minstd_rand random(seed + 1);
    const double& total = pulled[design.width() - 1];
    double leaning = dot(leans, duals, design.size());
    Outcome outcome{offset, std::numeric_limits<double>::infinity(), 0};
    while (outcome.violation > target && outcome.visits < most_visits) {
      // Not std::shuffle, whose order differs between standard libraries.
      for (size_t k = order.size(); k > 1; --k) std::swap(order[k - 1], order[random() % k]);
      const double safe = std::exchange(outcome.violation, 0);
      size_t kept = 0;
      for (size_t k = 0; k < order.size(); ++k) {
        if (k % 1024 == 0) workers.checkpoint();
        if (k + 2 < order.size()) prefetch(design.row(size_t(order[k + 2])));
        const auto i = size_t(order[k]);
        const DesignRow row = design.row(i);
        const double slack = squared ? 0.5 / costs[i] : 0, old = duals[i];
        const double cap = squared ? std::numeric_limits<double>::infinity() : costs[i];
        const double value =
            row.times(pulled) + total * (leans[i] + lift) + leaning + outcome.offset + slack * old;
        const double below = lower[i] - value, above = value - upper[i];
        const bool rests = old == 0 ? std::max(below, above) < -safe
                                    : std::abs(old) == cap && (old > 0 ? below : above) > safe;
        if (rests) continue;
        order[kept++] = Index(i);
        const double curvature = std::max(squares[i] + 2 * leans[i] + lift + slack, 1e-100);
        duals[i] = std::clamp(old + below / curvature, 0.0, cap) +
                   std::clamp(old - above / curvature, -cap, 0.0);
        const double change = duals[i] - old;
        if (change == 0) continue;
        row.add_to(pulled, change);
        leaning += change * leans[i];
        outcome.violation = std::max(outcome.violation, std::abs(change) * curvature);
      }
      outcome.visits += double(order.size());
      order.resize(kept);
      if (frees_offset) outcome.offset += (lift + 1) * total;
    }
    return outcome;
  }

 private:
  static void prefetch(DesignRow row) {
    for (size_t k = 0; k < std::min<size_t>(row.size, 64); k += 8) {
      __builtin_prefetch(row.values + k);
      if (row.columns) __builtin_prefetch(row.columns + k);
    }
  }
};

}  // namespace wm
