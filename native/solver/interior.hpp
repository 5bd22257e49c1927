// Mehrotra's primal-dual interior-point method, with Gondzio's correctors.
//
// Its number of iterations hardly depends on C or on how the kernel matrix is conditioned.
#pragma once

#include "solver/curvature.hpp"
#include "solver/problem.hpp"

namespace wm {

class Interior {
 public:
  // Solves the problem within the finite box [low, high], from the middle of that. `diagonal` is
  // K's, with an entry for each distinct row, as the curvature has.
  Interior(const Problem&, Values low, Values high, const Values& diagonal);

  enum class State { running, finished, failed };
  State iterate(Workers&, Curvature&, double tol);

  // The point, with each variable that is heading for a bound put on it.
  Values rounded() const;
  const Values& low() const { return low_; }
  const Values& high() const { return high_; }

 private:
  // Each variable has two sides: 2v faces its lower bound, and 2v + 1 its upper.
  struct Step {
    Values beta, merged, multipliers;
    std::array<double, 2> offsets{};

    double of_slack(size_t side) const { return side % 2 ? -beta[side / 2] : beta[side / 2]; }
  };

  void start(const Curvature&);
  double neg_gradient(size_t v) const { return -problem_.linear[v] - image_[place_[v]]; }
  double position(size_t v) const;
  double residual(size_t v) const;
  bool shares_row_with_next(size_t v) const { return v + 1 < size_ && place_[v + 1] == place_[v]; }
  // How far putting this side on its bound could move the gradient.
  double disturbance(size_t side) const { return slacks_[side] * leverage_[side / 2]; }
  double mass(const Values& merged) const;
  bool is_settled(double tol);

  bool factorise(Workers&, Curvature&);
  Step solve(const Curvature&, const Values& rhs) const;
  Step aim(const Curvature&, const Values& changes) const;
  double longest(const Step&) const;
  double product_after(const Step&, double length, size_t side) const;
  double mean_product_after(const Step&, double length) const;
  void take(const Curvature&, const Step&, double length);

  Problem problem_;
  bool sums_to_zero_;
  size_t size_, groups_ = 1;
  Values low_, high_, diagonal_, leverage_;
  std::vector<size_t> place_;  // of each variable's row among the distinct rows
  std::array<double, 2> totals_{}, offsets_{};

  Values slacks_, multipliers_;  // of each side: the distance to the bound, and its multiplier
  Values merged_, image_;        // of each row: the sum of its variables, and K times that
  double travel_ = 0;            // the mass of the steps since the image was computed afresh
  double drift_ = 0;             // of a sum that should be zero

  Values barrier_;                  // what the barrier adds to each variable's curvature
  std::array<Step, 2> unit_steps_;  // the solutions for ones on each group
  double ridge_ = 0;
  int iterations_ = 0, settled_ = 0, short_steps_ = 0;
};

}  // namespace wm
