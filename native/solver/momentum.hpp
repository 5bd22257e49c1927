// Nesterov's momentum, applied to a run of SMO steps as if they were one.
//
// Where SMO zigzags, its runs drift the same way for a long time. Going on along that drift costs
// no kernel line, because the gradient is linear in beta and drifts with it.
#pragma once

#include "solver/block.hpp"

namespace wm {

template <class T>
class Momentum {
 public:
  explicit Momentum(Block<T>& block) : block_(block) {}

  // Ends a run. If an extrapolation before it has done harm, both are taken back, so that the
  // objective never rises from one run's end to the next. Returns what that lowers it by.
  double end_run() {
    if (!std::exchange(has_extrapolated_, false)) return 0;
    double rise = 0;
    for (size_t i = 0; i < block_.size(); ++i) {
      const double mean = (double(block_.neg_gradient[i]) + double(neg_gradient_[i])) / 2;
      rise += (beta_[i] - block_.beta[i]) * mean;
    }
    if (rise <= 0) return 0;
    block_.beta = beta_;
    block_.neg_gradient = neg_gradient_;
    forget();
    return rise;
  }

  // Goes on along the move since the last call, and returns the decrease of the objective. The
  // sums are kept, but the caller must bring variables back within their bounds.
  double extrapolate() {
    if (runs_ > 0 && !is_drifting()) forget();
    if (runs_++ == 0) {
      beta_ = block_.beta;
      neg_gradient_ = block_.neg_gradient;
      return 0;
    }
    const double share = std::min(most_share, (runs_ - 1) / (runs_ + 2));
    double decrease = 0;
    for (size_t group = 0; group < 2; ++group) {
      double drift = 0, longest = 0;
      size_t leader = 0;
      for (size_t i = block_.edges[group]; i < block_.edges[group + 1]; ++i) {
        double& beta = block_.beta[i];
        T& neg_gradient = block_.neg_gradient[i];
        const double move = share * (beta - std::exchange(beta_[i], beta));
        const T change = T(share) * (neg_gradient - std::exchange(neg_gradient_[i], neg_gradient));
        decrease += move * double(neg_gradient + change / 2);
        beta += move;
        neg_gradient += change;
        drift += beta - beta_[i];
        if (std::abs(move) > longest) leader = i;
        longest = std::max(longest, std::abs(move));
      }
      // Momentum would build on the rounding of the sum as well.
      block_.beta[leader] -= drift;
    }
    has_extrapolated_ = true;
    return decrease;
  }

  void forget() { runs_ = 0; }

 private:
  static constexpr double most_share = 0.98;

  // Whether the objective would go on falling along the last move, for a quarter of its length. In
  // an easy problem it would not, and momentum would only undo what the steps have settled.
  bool is_drifting() const {
    double slope = 0, curvature = 0;
    for (size_t i = 0; i < block_.size(); ++i) {
      const double move = block_.beta[i] - beta_[i];
      slope += move * double(block_.neg_gradient[i]);
      curvature += move * double(neg_gradient_[i] - block_.neg_gradient[i]);
    }
    return 4 * slope > curvature;
  }

  Block<T>& block_;
  std::vector<double> beta_;  // these two at the end of the last run
  Aligned<T> neg_gradient_;
  double runs_ = 0;
  bool has_extrapolated_ = false;
};

}  // namespace wm
