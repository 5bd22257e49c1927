// Sequential minimal optimisation with the second-order choice of Fan, Chen and Lin (2005).
#include <algorithm>
#include <limits>

#include "solver/block.hpp"
#include "solver/cholesky.hpp"
#include "solver/momentum.hpp"
#include "support/simd.hpp"

namespace wm {
namespace {

// A run of steps between two extrapolations must outweigh their cost.
constexpr std::int64_t least_run = 20, steps_of_an_extrapolation = 4;

// Each lane's greatest value so far, and where it was.
template <class T>
struct Best {
  Vec<T> value = splat(-std::numeric_limits<T>::infinity());
  Vec<SameWidthInt<T>> place{};

  WM_INLINE void offer(Vec<T> candidate, Vec<SameWidthInt<T>> at) {
    place = candidate > value ? at : place;
    value = larger(candidate, value);
  }
  WM_INLINE std::pair<T, size_t> winner() const {
    const T top = greatest_lane(value);
    Vec<SameWidthInt<T>> own{};
    WM_UNROLL for (size_t lane = 0; lane < lanes<T>; ++lane) own[lane] = SameWidthInt<T>(lane);
    const auto nowhere = splat(std::numeric_limits<SameWidthInt<T>>::max());
    return {top, size_t(least_lane(value == top ? place + own : nowhere))};
  }
};

template <class T>
class Smo {
  static constexpr T infinity = std::numeric_limits<T>::infinity();
  static constexpr size_t step = lanes<T>, cache_line = 64 / sizeof(T), ahead = 16 * cache_line;

 public:
  Smo(Workers& workers, Block<T>& block)
      : workers_(workers),
        block_(block),
        diagonal_(block.size()),
        rise_penalty_(block.size()),
        fall_penalty_(block.size()),
        momentum_(block),
        end_of_run_(least_run + std::int64_t(block.size() / 4)) {
    T largest = 0;
    for (size_t i = 0; i < block.size(); ++i) {
      diagonal_[i] = block.diagonal(i);
      largest = std::max(largest, std::abs(diagonal_[i]));
    }
    least_curvature_ = largest > 0 ? largest * std::numeric_limits<T>::epsilon() : T(1e-12);
    bound_the_unbounded(largest);
    refresh();
  }

  // Steps until the target is reached (true), or no step is left or possible (false).
  bool run(double target, std::int64_t last_step) {
    while (true) {
      const bool can_go_on = take_steps(target, std::min(last_step, end_of_run_));
      const double regained = momentum_.end_run();
      outcome.decrease += regained;
      if (regained > 0) refresh();
      if (violation() <= target) return true;
      const bool is_stuck = !can_go_on && regained == 0;
      if (is_stuck || outcome.steps >= last_step || work() > most_round_work) return false;
      newton_is_due() ? newton() : extrapolate();
    }
  }

  void polish(double target, std::int64_t last_step) {
    constexpr double most_free = 256;
    for (int attempt = 0; attempt < 8 && count_free() <= most_free; ++attempt) {
      newton();
      if (violation() <= target) return;
      const auto allowed = outcome.steps + std::int64_t(block_.size());
      run(std::max(target, 1e-3 * violation()), std::min(last_step, allowed));
    }
  }

  double violation() const { return double(leader_.top) - double(leader_.bottom); }

  double work() const { return smo_work() + newton_spent_; }

  BlockOutcome outcome;

 private:
  struct Extremes {
    T top = -infinity, bottom = infinity;
    size_t riser = 0, group = 0;
  };

  // Along an endless ray, stop while rounding is still far below the gradient, or noise steers.
  void bound_the_unbounded(double largest_entry) {
    const auto [least, most] = std::ranges::minmax(block_.neg_gradient);
    const double farthest = 0x1p36 * double(most - least) / (largest_entry > 0 ? largest_entry : 1);
    for (size_t i = 0; i < block_.size(); ++i) {
      if (std::isinf(block_.high[i])) block_.high[i] = block_.beta[i] + farthest;
      if (std::isinf(block_.low[i])) block_.low[i] = block_.beta[i] - farthest;
    }
  }

  // A large block's lines come from beyond the core's own caches.
  WM_INLINE static void prefetch_start(const T* line) {
    for (size_t k = 0; k < ahead; k += cache_line) __builtin_prefetch(line + k);
  }

  // A penalty is 0 where the variable has room to move that way, and infinite where it has none.
  void set_penalties(size_t i) {
    rise_penalty_[i] = block_.beta[i] < block_.high[i] ? 0 : infinity;
    fall_penalty_[i] = block_.beta[i] > block_.low[i] ? 0 : infinity;
  }

  void refresh() {
    for (size_t i = 0; i < block_.size(); ++i) set_penalties(i);
    update_and_scan(0, 0, 0);
  }

  // Adds length * (K_i - K_j) to the gradient, and finds the group that then violates most.
  void update_and_scan(size_t i, size_t j, T length) {
    const T *line_i = block_.line(i), *line_j = block_.line(j);
    const T *rise_penalty = rise_penalty_.data(), *fall_penalty = fall_penalty_.data();
    T* neg_gradients = block_.neg_gradient.data();
    Extremes leader;
    for (size_t group = 0; group < 2; ++group) {
      const size_t first = block_.edges[group], last = block_.edges[group + 1];
      if (first == last) continue;
      prefetch_start(line_j + first);
      Best<T> rising;
      Vec<T> falling = splat(infinity);
      auto at = splat(SameWidthInt<T>(first));
      for (size_t k = first; k < last; k += step, at += SameWidthInt<T>(step)) {
        __builtin_prefetch(line_j + k + ahead);
        const Vec<T> k_direction = load(line_i + k) - load(line_j + k);
        const Vec<T> neg_gradient = load(neg_gradients + k) - length * k_direction;
        store(neg_gradients + k, neg_gradient);
        rising.offer(neg_gradient - load(rise_penalty + k), at);
        falling = smaller(neg_gradient + load(fall_penalty + k), falling);
      }
      const auto [top, riser] = rising.winner();
      const T bottom = least_lane(falling);
      if (top - bottom > leader.top - leader.bottom) leader = {top, bottom, riser, group};
    }
    leader_ = leader;
  }

  // The variable that, falling as the riser rises, would lower the objective most.
  std::pair<T, size_t> best_partner() const {
    const T *line = block_.line(leader_.riser), *neg_gradients = block_.neg_gradient.data();
    const T own = diagonal_[leader_.riser], top = leader_.top;
    const size_t first = block_.edges[leader_.group], last = block_.edges[leader_.group + 1];
    const Vec<T> least = splat(least_curvature_);
    prefetch_start(line + first);
    Best<T> best;
    auto at = splat(SameWidthInt<T>(first));
    for (size_t k = first; k < last; k += step, at += SameWidthInt<T>(step)) {
      const Vec<T> slope = top - load(neg_gradients + k) - load(fall_penalty_.data() + k);
      __builtin_prefetch(line + k + ahead);
      const Vec<T> curvature = own + load(diagonal_.data() + k) - T(2) * load(line + k);
      // Keeps the slope's sign, so that a variable which cannot help never wins.
      best.offer(slope * magnitude<T>(slope) / larger(curvature, least), at);
    }
    return best.winner();
  }

  // False if no step is possible.
  bool take_steps(double target, std::int64_t last_step) {
    for (; violation() > target && outcome.steps < last_step; ++outcome.steps) {
      if (outcome.steps % 64 == 63) workers_.checkpoint();
      if (!take_step()) return false;
    }
    return !std::isnan(violation());
  }

  double curvature(size_t i, size_t j) const {
    return double(diagonal_[i]) + double(diagonal_[j]) - 2.0 * double(block_.line(i)[j]);
  }

  bool take_step() {
    const size_t i = leader_.riser;
    const auto [score, j] = best_partner();
    if (!(score > 0)) return false;
    const double slope = double(block_.neg_gradient[i]) - double(block_.neg_gradient[j]);
    const double bent = std::max<double>(curvature(i, j), least_curvature_);
    const double length = std::min({slope / bent, block_.room(i, 1), block_.room(j, -1)});
    const double old_i = block_.beta[i], old_j = block_.beta[j];
    block_.move(i, length);
    block_.move(j, -length);
    if (block_.beta[i] == old_i && block_.beta[j] == old_j) return false;
    outcome.decrease += length * (slope - bent * length / 2);
    set_penalties(i);
    set_penalties(j);
    update_and_scan(i, j, T(length));
    return true;
  }

  void extrapolate() {
    outcome.decrease += momentum_.extrapolate();
    for (size_t i = 0; i < block_.size(); ++i) set_penalties(i);
    for (size_t i = 0; i < block_.size(); ++i) {
      while (block_.beta[i] > block_.high[i]) hand_over(i, block_.high[i]);
      while (block_.beta[i] < block_.low[i]) hand_over(i, block_.low[i]);
    }
    update_and_scan(0, 0, 0);
    begin_run();
  }

  // Gives what a variable has beyond its bound, or as much of it as fits, to the one that takes it
  // at the least cost. That is mostly a near neighbour, so the gradient hardly changes.
  void hand_over(size_t i, double bound) {
    const double excess = block_.beta[i] - bound;
    const size_t group = i >= block_.edges[1];
    const T *line = block_.line(i), *neg_gradients = block_.neg_gradient.data();
    const T* penalty = (excess > 0 ? rise_penalty_ : fall_penalty_).data();
    const T sign = excess > 0 ? 1 : -1, size = T(std::abs(excess));
    Best<T> best;
    auto at = splat(SameWidthInt<T>(block_.edges[group]));
    for (size_t k = block_.edges[group]; k < block_.edges[group + 1]; k += step) {
      const Vec<T> closeness = load(line + k) - load(diagonal_.data() + k) / T(2);
      best.offer(sign * load(neg_gradients + k) + size * closeness - load(penalty + k), at);
      at += SameWidthInt<T>(step);
    }
    const auto [score, j] = best.winner();
    block_.beta[i] = bound;
    if (!(score > -infinity)) return;  // the excess is only rounding
    const double length = double(sign) * std::min(block_.room(j, excess), std::abs(excess));
    const double slope = double(neg_gradients[j]) - double(neg_gradients[i]);
    outcome.decrease += length * (slope - curvature(i, j) * length / 2);
    block_.beta[i] += excess - length;
    block_.move(j, length);
    set_penalties(j);
    update_and_scan(j, i, T(length));
    ++other_steps_;
  }

  void begin_run() {
    end_of_run_ = outcome.steps + least_run + std::int64_t(count_free() / 8);
    other_steps_ += steps_of_an_extrapolation;
  }

  double count_free() const {
    size_t free = 0;
    for (size_t i = 0; i < block_.size(); ++i) free += rise_penalty_[i] + fall_penalty_[i] == 0;
    return double(free);
  }

  // Only once SMO is slow, and never for more than about half of the time.
  bool newton_is_due() const {
    if (is_single<T> || size_t(outcome.steps) < 2 * block_.size()) return false;
    return smo_work() - newton_spent_ > factor_work(count_free());
  }

  double smo_work() const {
    return (double(block_.size() * sizeof(T)) / 2 + 200) * double(outcome.steps + other_steps_);
  }

  void newton() {
    if constexpr (!is_single<T>) {
      const NewtonOutcome taken = newton_step(workers_, block_);
      outcome.decrease += taken.decrease;
      newton_spent_ += taken.work;
      refresh();
      momentum_.forget();
      begin_run();
    }
  }

  Workers& workers_;
  Block<T>& block_;
  Aligned<T> diagonal_, rise_penalty_, fall_penalty_;
  Momentum<T> momentum_;
  std::int64_t end_of_run_, other_steps_ = 0;  // the latter are passes that count only as work
  T least_curvature_;
  Extremes leader_;
  double newton_spent_ = 0;
};

// Rounding lets a group's sum drift. Where the optimum has no free variable, that leaves one just
// off its bound, and it would put the intercept at an end of its range instead of in the middle.
template <class T>
void snap_unless_any_is_free(Block<T>& block, size_t first, size_t last) {
  double largest = 0, farthest = 0;
  for (size_t i = first; i < last; ++i) {
    const double room = std::min(block.room(i, 1), block.room(i, -1));
    if (room > 1e-9 * (block.high[i] - block.low[i])) return;
    largest = std::max(largest, std::abs(block.beta[i]));
    farthest = std::max(farthest, room);
  }
  if (farthest == 0 || farthest > 1e-12 * largest) return;
  for (size_t i = first; i < last; ++i) {
    block.beta[i] = block.room(i, 1) < block.room(i, -1) ? block.high[i] : block.low[i];
  }
}

}  // namespace

template <class T>
BlockOutcome solve_block(Workers& workers, Block<T>& block, double target, std::int64_t most_steps,
                         bool polish) {
  Smo<T> smo(workers, block);
  smo.outcome.reached = smo.run(target, most_steps);
  if constexpr (!is_single<T>) {
    if (polish && smo.outcome.reached) {
      smo.polish(std::min(target, std::max(1e-8 * target, 1e-13)), most_steps);
      smo.outcome.reached = smo.run(target, most_steps);
    }
  }
  for (size_t group = 0; group < 2; ++group) {
    snap_unless_any_is_free(block, block.edges[group], block.edges[group + 1]);
  }
  smo.outcome.work = smo.work();
  return smo.outcome;
}

template BlockOutcome solve_block(Workers&, Block<float>&, double, std::int64_t, bool);
template BlockOutcome solve_block(Workers&, Block<double>&, double, std::int64_t, bool);

}  // namespace wm
