// The rows that a round of Newton's method follows: those near where their loss is curved.
//
// Late rounds move the model little, so most rows keep their slopes, and need not be read in
// each step. Their values are brought up to date before the round may end.
#pragma once

#include "linear/design.hpp"
#include "linear/smooth_loss.hpp"

namespace wm::linear::l2 {

class NearRows {
 public:
  explicit NearRows(const Design& design) : design_(design) {}

  bool are_all() const { return far_.empty(); }

  // At the start of a round, expects the values to move about as far as they did in the last.
  // Rows whose duals were within their bounds, as is_free(i) tells, are near wherever they are.
  template <class Is>
  void choose(const SmoothLoss& loss, const Vector& values, Is is_free) {
    far_.clear();
    if (double(design_.size()) * design_.row_cycles() < least_cycles) return;
    if (!start_.empty()) {
      near_ = rows_where(values.size(), is_free);
      far_ = rows_where(values.size(), std::not_fn(is_free));
      widen(loss, values);
    }
    start_ = values;
  }

  // Takes in the rows that another move like this round's could bring to their curves.
  void widen(const SmoothLoss& loss, const Vector& values) {
    Vector moves = values;
    add_scaled(moves, -1, start_);
    const double radius = std::sqrt(dot(moves, moves) / double(moves.size()));
    std::vector<Index> far;
    for (const Index i : far_) {
      const double distance = loss.distance_from_curve(size_t(i), values[size_t(i)]);
      // This takes in a row that has leapt over its curve, too.
      (distance > std::max(radius, std::abs(moves[size_t(i)])) ? far : near_).push_back(i);
    }
    far_ = std::move(far);
    if (far_.size() < near_.size()) far_.clear();
  }

  // Sets the changes that a step makes in the values, and zero for the far rows.
  void find_changes(Workers& workers, const Vector& step, Vector& changes) const {
    if (are_all()) return design_.times(workers, design_.all(), step, changes);
    std::ranges::fill(changes, 0.0);
    evaluate(workers, near_, step, changes);
  }

  void update_far(Workers& workers, const Vector& parameters, Vector& values) const {
    evaluate(workers, far_, parameters, values);
  }

 private:
  static constexpr double least_cycles = 1e6;  // of a pass that is worth shortening

  void evaluate(Workers& workers, Indices rows, const Vector& parameters, Vector& out) const {
    Vector found;
    design_.times(workers, rows, parameters, found);
    for (size_t k = 0; k < rows.size(); ++k) out[size_t(rows[k])] = found[k];
  }

  const Design& design_;
  std::vector<Index> near_, far_;
  Vector start_;  // the values when the round began
};

}  // namespace wm::linear::l2
