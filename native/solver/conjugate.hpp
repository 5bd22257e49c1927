// Steps that do not undo the one before (Torres-Barrán, Alaíz and Dorronsoro's conjugate SMO).
//
// A pair's direction is mixed with the last direction, so that the two are conjugate under K. Such
// a step lowers the objective at least as much as the pair's own, and far more where SMO zigzags.
#pragma once

#include <optional>

#include "solver/block.hpp"

namespace wm {

template <class T>
class Conjugate {
 public:
  struct Step {
    double length, mix;
  };

  explicit Conjugate(size_t size) : k_direction(size, 0), places_(size) {}

  // K times the last direction. Whoever updates the gradient keeps it.
  Aligned<T> k_direction;

  // Of the last direction, or zero if there is none.
  double inverse_curvature() const { return parts_.empty() ? 0 : 1 / curvature_; }

  // Takes the mixed step for i rising and j falling, if all its variables stay strictly within
  // their bounds. Otherwise nothing moves, and restart() must follow.
  std::optional<Step> advance(Block<T>& block, size_t i, size_t j, double slope, double own) {
    if (parts_.empty()) return {};
    const double shared = double(k_direction[i]) - double(k_direction[j]),
                 mix = -shared / curvature_;
    const double curvature = own + mix * shared, length = slope / curvature;
    if (!(curvature > least_share_of_curvature * own)) return {};
    for (Part& part : parts_) part.amount *= mix;
    add(i, 1);
    add(j, -1);
    bool fits = true;
    for (const auto [v, amount] : parts_) {
      const double moved = block.beta[v] + length * amount;
      fits &= (block.low[v] < moved) & (moved < block.high[v]);
    }
    if (!fits) return {};
    for (const auto [v, amount] : parts_) block.beta[v] += length * amount;
    curvature_ = curvature;
    if (parts_.size() > most_parts) parts_.clear();
    return Step{length, mix};
  }

  // After a plain step. Only one that has gone all the way to its minimum can be built on.
  void restart(size_t i, size_t j, double curvature, bool is_whole) {
    parts_.clear();
    if (!is_whole) return;
    add(i, 1);
    add(j, -1);
    curvature_ = curvature;
  }

 private:
  struct Part {
    size_t variable;
    double amount;
  };
  // Below this, what is left of the curvature is mostly rounding.
  static constexpr double least_share_of_curvature = 1e-2;
  static constexpr size_t most_parts = 64;

  void add(size_t v, double amount) {
    size_t& place = places_[v];
    if (place >= parts_.size() || parts_[place].variable != v) {
      place = parts_.size();
      parts_.push_back({v, 0});
    }
    parts_[place].amount += amount;
  }

  std::vector<Part> parts_;
  std::vector<size_t> places_;  // in parts_, where that agrees
  double curvature_ = 0;
};

}  // namespace wm
