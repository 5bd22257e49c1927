// Proximal Newton steps, each a lasso on a growing working set of columns, close the duality gap.
#include "linear/l1.hpp"

#include <numeric>

#include "linear/l1_step.hpp"
#include "linear/line_search.hpp"
#include "linear/stopping.hpp"

namespace wm::linear::l1 {
namespace {

constexpr size_t first_columns = 64;
// As a multiple of the C at which the first feature enters.
constexpr double first_stage = 1000;
constexpr size_t most_steps_in_stage = 15;

double sign_of(double x) { return (x > 0) - (x < 0); }

// Shrinks the heavier class's duals until their sum is at most `most` in size.
void balance(Vector& duals, double most) {
  double ups = 0, downs = 0;
  for (const double dual : duals) (dual > 0 ? ups : downs) += std::abs(dual);
  const double heavier = std::max(ups, downs), allowed = std::min(ups, downs) + most;
  if (!(heavier > allowed)) return;
  for (double& dual : duals) dual *= (dual > 0) == (ups > downs) ? allowed / heavier : 1;
}

// The free columns, then those that most want to join them; and the worst breach of optimality.
struct WorkingSet {
  std::vector<Index> chosen;
  size_t free;
  double breach = 0;

  WorkingSet(const Columns& columns, const Vector& weights, const Vector& pull) {
    std::vector<std::pair<double, Index>> others;  // the keenest sort first
    for (size_t j = 0; j < columns.penalties.size(); ++j) {
      const double penalty = columns.penalties[j], excess = std::abs(pull[j]) - penalty;
      if (weights[j] != 0 || penalty == 0) {
        chosen.push_back(Index(j));
        breach = std::max(breach, std::abs(pull[j] - penalty * sign_of(weights[j])));
      } else if (excess > -0.1 * penalty) {
        others.emplace_back(-excess / columns.norms[j], Index(j));
        breach = std::max(breach, excess);
      }
    }
    free = chosen.size();
    const size_t room = std::min(std::max(free / 2, first_columns), others.size());
    std::ranges::nth_element(others, others.begin() + std::ptrdiff_t(room));
    for (size_t k = 0; k < room; ++k) chosen.push_back(others[k].second);
    std::sort(chosen.begin() + std::ptrdiff_t(free), chosen.end());
  }
};

class Descent {
 public:
  Descent(Workers& workers, const Columns& columns, const Loss& loss, size_t most_pivoted)
      : workers_(workers),
        columns_(columns),
        costs_(loss.costs),
        size_(columns.design.size()),
        stepper_(columns, most_pivoted),
        weights_(columns.design.width()),
        signs_(size_),
        slack_(size_, 1),
        caution_(size_) {
    for (size_t i = 0; i < size_; ++i) signs_[i] = loss.lower[i] > -infinity ? 1 : -1;
    // Aimed straight at a large C, steps overshoot and fill the working set, so C rises in stages.
    share_ = first_stage / std::max(steepest(correlations(slopes())), first_stage);
  }

  Result run(Stopping stopping) {
    Vector best_duals(size_);
    double best_dual = 0;
    for (bool was_whole = true;;) {
      Vector duals = slopes(), pull = correlations(duals);
      make_feasible(duals, pull);
      if (const double dual = dual_objective(duals, 1); dual > best_dual) {
        best_dual = dual;
        best_duals = duals;
      }
      // Only a whole step sets weights to exactly zero.
      if (stopping.is_over(penalty() + losses(), best_dual, was_whole, share_ < 1)) break;
      workers_.checkpoint();
      if (stopping.idle_steps() > 1) stepper_.be_careful();
      if (share_ < 1) raise_share(duals, pull);
      const WorkingSet set(columns_, weights_, pull);
      if (set.chosen.empty()) break;
      was_whole = step(set, pull, 0.1 * std::max(set.breach, stopping.aim())) == 1;
    }
    Solution best = solution(std::move(best_duals), best_dual);
    const Status status = stopping.status(best.primal, best.gap);
    return {std::move(best), stopping.steps(), status};
  }

 private:
  double penalty() const {
    double sum = 0;
    for (size_t j = 0; j < columns_.penalties.size(); ++j) {
      sum += columns_.penalties[j] * std::abs(weights_[j]);
    }
    return sum;
  }

  double losses() const {
    long double sum = 0;
    for (size_t i = 0; i < size_; ++i) sum += costs_[i] * std::pow(std::max(slack_[i], 0.0), 2);
    return double(sum);
  }

  // With that share of the costs.
  double dual_objective(const Vector& duals, double share) const {
    long double sum = 0;
    for (size_t i = 0; i < size_; ++i) {
      const double size = std::abs(duals[i]);
      sum += size * (1 - size / (4 * share * costs_[i]));
    }
    return double(sum);
  }

  Vector slopes() const {
    Vector duals(size_);
    for (size_t i = 0; i < size_; ++i) {
      duals[i] = 2 * share_ * costs_[i] * signs_[i] * std::max(slack_[i], 0.0);
    }
    return duals;
  }

  Vector correlations(const Vector& duals) const {
    return columns_.design.transposed_times(workers_, columns_.design.all(), duals.data());
  }

  double steepest(const Vector& pull) const {
    double most = 0;
    for (size_t j = 0; j < columns_.features; ++j) most = std::max(most, std::abs(pull[j]));
    return most;
  }

  // Shrinks the duals to meet their constraints, given their correlations.
  void make_feasible(Vector& duals, const Vector& pull) const {
    const bool has_intercept = columns_.penalties.size() > columns_.features;
    const double allowed = has_intercept ? columns_.penalties.back() : infinity;
    double excess = 0;
    // Balancing the classes upsets large columns, so it is kept for when shrinking all will not do.
    if (allowed > 1e-6) {
      excess = std::max(steepest(pull), std::abs(pull.back()) / allowed);
    } else {
      balance(duals, allowed);
      excess = steepest(correlations(duals));
    }
    for (double& dual : duals) dual /= std::max(excess, 1.0);
  }

  void raise_share(const Vector& duals, Vector& pull) {
    const double own_losses = share_ * losses(), own_penalty = penalty();
    const bool is_near = dual_objective(duals, share_) > 0.5 * (own_penalty + own_losses);
    if (is_near || steps_in_stage_ >= most_steps_in_stage) {
      // While the losses outweigh the penalty, the classes overlap and C matters little.
      const double raised = std::min(1.0, 4 * share_ * std::max(1.0, own_losses / own_penalty));
      for (double& entry : pull) entry *= raised / share_;
      share_ = raised;
      steps_in_stage_ = 0;
    }
    ++steps_in_stage_;
  }

  // Returns the share of the step that was taken.
  double step(const WorkingSet& set, const Vector& pull, double tol) {
    Vector gradient, penalties, weights, steps(set.chosen.size()), curvatures(size_);
    for (const Index j : set.chosen) {
      gradient.push_back(-pull[size_t(j)]);
      penalties.push_back(columns_.penalties[size_t(j)]);
      weights.push_back(weights_[size_t(j)]);
    }
    for (size_t i = 0; i < size_; ++i) {
      curvatures[i] = 2 * share_ * costs_[i] * (slack_[i] > 0 ? 1 : caution_[i]);
    }
    const Lasso lasso{steps.size(), gradient.data(), penalties.data(), weights.data(),
                      steps.data()};
    Vector gains = stepper_.solve(workers_, lasso, set.chosen, set.free, curvatures, tol);
    for (size_t i = 0; i < size_; ++i) gains[i] *= signs_[i];
    const double length = keeps_promise(lasso, gains) ? 1 : search_along(lasso, gains);
    has_overshot_ |= length < 1;
    for (size_t i = 0; i < size_; ++i) {
      const bool is_touched = has_overshot_ && std::max(slack_[i], slack_[i] - gains[i]) > 0;
      caution_[i] = is_touched ? 0.1 : caution_[i] > 1e-4 ? 0.3 * caution_[i] : 0;
      slack_[i] -= length * gains[i];
    }
    for (size_t k = 0; k < steps.size(); ++k) weights_[size_t(set.chosen[k])] += length * steps[k];
    return length;
  }

  // Whether the whole step, which gains so much in each margin, earns a fair part of its promise.
  bool keeps_promise(const Lasso& lasso, const Vector& gains) const {
    double growth = 0, promise = 0, change = 0;
    for (size_t k = 0; k < lasso.size; ++k) {
      const double weight = lasso.weights[k], moved = weight + lasso.step[k];
      const bool stays = sign_of(moved) == sign_of(weight);
      growth += lasso.penalties[k] *
                (stays ? sign_of(weight) * lasso.step[k] : std::abs(moved) - std::abs(weight));
    }
    for (size_t i = 0; i < size_; ++i) {
      const double before = std::max(slack_[i], 0.0), after = std::max(slack_[i] - gains[i], 0.0);
      promise -= 2 * share_ * costs_[i] * before * gains[i];
      change += share_ * costs_[i] * (after - before) * (after + before);
    }
    const double rounding = 1e-15 * (share_ * losses() + penalty());
    return growth + change <= 0.1 * (growth + promise) + rounding;
  }

  double search_along(const Lasso& lasso, const Vector& gains) const {
    const auto slope = [&](double t) {
      double sum = 0;
      for (size_t k = 0; k < lasso.size; ++k) {
        const double weight = lasso.weights[k], moved = weight + t * lasso.step[k];
        const double side = moved != 0 ? moved : weight != 0 ? weight : lasso.step[k];
        sum += lasso.penalties[k] * sign_of(side) * lasso.step[k];
      }
      for (size_t i = 0; i < size_; ++i) {
        sum -= 2 * share_ * costs_[i] * gains[i] * std::max(slack_[i] - t * gains[i], 0.0);
      }
      return sum;
    };
    const double first = slope(0), last = slope(1);
    if (!(first < 0)) return 0;
    return last <= 0 ? 1 : shortened_step(slope, first, last);
  }

  // The objective is computed from scratch.
  Solution solution(Vector duals, double dual) {
    const Design& design = columns_.design;
    design.times(workers_, design.all(), weights_, slack_);
    for (size_t i = 0; i < size_; ++i) slack_[i] = 1 - signs_[i] * slack_[i];
    const double primal = penalty() + losses();
    Vector normal(weights_.begin(), weights_.end() - 1);
    const double intercept = weights_.back() - dot(normal, design.shifts());
    return {std::move(normal), intercept, std::move(duals), primal, std::max(primal - dual, 0.0)};
  }

  Workers& workers_;
  const Columns& columns_;
  const double* costs_;
  size_t size_;
  Stepper stepper_;
  Vector weights_, signs_;
  // The slack follows the steps and is never recomputed. It thereby keeps corrections that are too
  // small for the weights to hold, which the duals need when columns are large.
  Vector slack_;
  // Rows that a step has run into keep some curvature for a while, or the next would do so again.
  Vector caution_;
  bool has_overshot_ = false;
  double share_ = 1;  // of C, in this stage
  size_t steps_in_stage_ = 0;
};

}  // namespace

std::vector<Result> solve(Workers& workers, const Design& design, std::span<const Loss> losses,
                          double scaling, const Limits& limits, size_t most_pivoted) {
  const double end = clock_seconds() + limits.seconds;
  const Columns columns(workers, design, losses[0].costs, scaling);
  std::vector<Result> results(losses.size());
  share_out(workers, losses.size(), limits, end, [&](size_t number, Workers& own, Limits share) {
    const Stopping stopping(share, design.size() * columns.features);
    results[number] = Descent(own, columns, losses[number], most_pivoted).run(stopping);
  });
  return results;
}

}  // namespace wm::linear::l1
