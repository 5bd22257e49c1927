// The free variables come first and keep their signs; the others hold their weights at zero.
// Rotations keep R triangular as variables change sides, so H, whose condition number is the
// square of R's, is never formed.
#include <algorithm>
#include <cmath>

#include "linear/l1_lasso.hpp"
#include "support/simd.hpp"

namespace wm::linear::l1 {
namespace {

// A breach below this share of the penalty is taken for rounding.
constexpr double least_breach = 1e-12;

struct Variable {
  size_t index;
  double sign, step;
  bool barred;  // it was freed and could not move, so its breach is rounding
};

class Pivoting {
 public:
  Pivoting(const Lasso& lasso, double* root, size_t free)
      : lasso_(lasso), size_(lasso.size), root_(root), free_(free), slope_(size_), target_(size_) {
    for (size_t j = 0; j < size_; ++j)
      variables_.push_back({j, j < free ? std::copysign(1.0, lasso.weights[j]) : 0, 0, false});
  }

  // Returns false at the optimum.
  bool pivot() {
    aim();
    if (const size_t blocked = advance(); blocked < free_) {
      hold(blocked);
      return true;
    }
    const size_t worst = worst_breach();
    if (worst < size_) release(worst);
    return worst < size_;
  }

  void write_step() const {
    for (const Variable& variable : variables_) lasso_.step[variable.index] = variable.step;
  }

 private:
  double* row(size_t i) { return root_ + i * size_; }

  // Finds the best step for the present signs, and the slopes of the held variables there.
  void aim() {
    std::vector<double> image(size_);
    for (size_t j = 0; j < size_; ++j) {
      const Variable& variable = variables_[j];
      slope_[j] =
          lasso_.gradient[variable.index] + variable.sign * lasso_.penalties[variable.index];
      target_[j] = variable.step;
    }
    for (size_t i = 0; i < size_; ++i) {
      const double* line = row(i);
      const double entry =
          i < free_ ? -slope_[i] / line[i] : dot(line + i, target_.data() + i, size_ - i);
      image[i] = entry;
      if (entry == 0) continue;
      for (size_t j = i; j < size_; ++j) slope_[j] += entry * line[j];
    }
    for (size_t i = free_; i-- > 0;) {
      const double* line = row(i);
      target_[i] = (image[i] - dot(line + i + 1, target_.data() + i + 1, size_ - i - 1)) / line[i];
    }
  }

  // Moves toward the target until a weight reaches zero, and returns which, or else `free_`.
  size_t advance() {
    double share = 1;
    size_t blocked = free_;
    for (size_t j = 0; j < free_; ++j) {
      const Variable& variable = variables_[j];
      const double weight = lasso_.weights[variable.index];
      const double now = std::max(variable.sign * (weight + variable.step), 0.0);
      const double then = variable.sign * (weight + target_[j]);
      if (lasso_.penalties[variable.index] > 0 && then < 0 && now / (now - then) <= share) {
        share = now / (now - then);
        blocked = j;
      }
    }
    for (size_t j = 0; j < free_; ++j)
      variables_[j].step += share * (target_[j] - variables_[j].step);
    if (share == 0) variables_[blocked].barred = true;
    return blocked;
  }

  size_t worst_breach() const {
    size_t worst = size_;
    double most = least_breach;
    for (size_t j = free_; j < size_; ++j) {
      const double breach = std::abs(slope_[j]) / lasso_.penalties[variables_[j].index] - 1;
      if (breach > most && !variables_[j].barred) {
        most = breach;
        worst = j;
      }
    }
    return worst;
  }

  void hold(size_t j) {
    variables_[j].sign = 0;
    variables_[j].step = -lasso_.weights[variables_[j].index];
    cycle(j, j + 1, free_--);
    for (size_t i = j; i < free_; ++i) rotate(i, i, i + 1);
  }

  void release(size_t j) {
    variables_[j].sign = -std::copysign(1.0, slope_[j]);
    cycle(free_, j, j + 1);
    for (size_t i = j; i-- > free_;) rotate(i, free_, i + 1);
    ++free_;
  }

  // Reorders the variables, and R's columns with them, as std::rotate does.
  void cycle(size_t first, size_t middle, size_t last) {
    const auto apply = [&](auto* line) { std::rotate(line + first, line + middle, line + last); };
    apply(variables_.data());
    for (size_t i = 0; i < last; ++i) apply(row(i));
  }

  // Mixes rows i and i + 1 to clear the lower one's `column`. Both are otherwise zero before
  // `rest`.
  void rotate(size_t i, size_t column, size_t rest) {
    double *upper = row(i), *lower = row(i + 1);
    if (lower[column] == 0) return;
    const double length = std::hypot(upper[column], lower[column]);
    const double cosine = upper[column] / length, sine = lower[column] / length;
    upper[column] = length;
    lower[column] = 0;
    for (size_t j = rest; j < size_; ++j) {
      const double above = upper[j], below = lower[j];
      upper[j] = cosine * above + sine * below;
      lower[j] = cosine * below - sine * above;
    }
  }

  const Lasso& lasso_;
  size_t size_;
  double* root_;
  size_t free_;
  std::vector<Variable> variables_;
  std::vector<double> slope_, target_;
};

}  // namespace

void pivot_lasso(Workers& workers, const Lasso& lasso, double* root, size_t free,
                 size_t most_pivots) {
  Pivoting pivoting(lasso, root, free);
  for (size_t count = 0; count < most_pivots && pivoting.pivot(); ++count) workers.checkpoint();
  pivoting.write_step();
}

}  // namespace wm::linear::l1
