// Sequential minimal optimisation with the second-order choice of Fan, Chen and Lin (2005).
#include <algorithm>
#include <limits>

#include "solver/block.hpp"
#include "solver/cholesky.hpp"
#include "solver/conjugate.hpp"
#include "support/simd.hpp"

namespace wm {
namespace {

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
        conjugate_(is_single<T> ? block.size() : 0) {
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
    while (violation() > target) {
      if (outcome.steps >= last_step) return false;
      if (!(should_mix() ? take_step<is_single<T>>() : take_step<false>())) return false;
      if (++outcome.steps % 64 != 0) continue;
      workers_.checkpoint();
      if (work() > most_round_work) return false;
      if constexpr (!is_single<T>) {
        if (newton_is_due()) newton();
      }
    }
    return true;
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
    update_and_scan<false>(0, 0, 0, 0);
  }

  // Adds length * (K_i - K_j + mix * K last_direction) to the gradient, and finds the group that
  // then violates most.
  template <bool Mixes>
  void update_and_scan(size_t i, size_t j, T length, T mix) {
    const T *line_i = block_.line(i), *line_j = block_.line(j);
    const T *rise_penalty = rise_penalty_.data(), *fall_penalty = fall_penalty_.data();
    T *neg_gradients = block_.neg_gradient.data(), *k_directions = conjugate_.k_direction.data();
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
        Vec<T> k_direction = load(line_i + k) - load(line_j + k);
        if constexpr (Mixes) store(k_directions + k, k_direction += mix * load(k_directions + k));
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
  template <bool Mixes>
  std::pair<T, size_t> best_partner() const {
    const T *line = block_.line(leader_.riser), *neg_gradients = block_.neg_gradient.data();
    const T own = diagonal_[leader_.riser], top = leader_.top;
    const size_t first = block_.edges[leader_.group], last = block_.edges[leader_.group + 1];
    const Vec<T> least = splat(least_curvature_);
    const T* k_directions = conjugate_.k_direction.data();
    const T own_k_direction = Mixes ? k_directions[leader_.riser] : 0;
    // Mixing flattens a direction. Not all of that is counted on, since some of it is rounding.
    const T discount = Mixes ? T(0.95 * conjugate_.inverse_curvature()) : 0;
    prefetch_start(line + first);
    Best<T> best;
    auto at = splat(SameWidthInt<T>(first));
    for (size_t k = first; k < last; k += step, at += SameWidthInt<T>(step)) {
      const Vec<T> slope = top - load(neg_gradients + k) - load(fall_penalty_.data() + k);
      __builtin_prefetch(line + k + ahead);
      Vec<T> curvature = own + load(diagonal_.data() + k) - T(2) * load(line + k);
      if constexpr (Mixes) {
        const Vec<T> shared = own_k_direction - load(k_directions + k);
        curvature -= discount * shared * shared;
      }
      // Keeps the slope's sign, so that a variable which cannot help never wins.
      best.offer(slope * magnitude<T>(slope) / larger(curvature, least), at);
    }
    return best.winner();
  }

  template <bool Mixes>
  bool take_step() {
    const size_t i = leader_.riser;
    const auto [score, j] = best_partner<Mixes>();
    if (!(score > 0)) return false;
    const double slope = double(block_.neg_gradient[i]) - double(block_.neg_gradient[j]);
    const double curvature = std::max<double>(
        double(diagonal_[i]) + double(diagonal_[j]) - 2.0 * double(block_.line(i)[j]),
        least_curvature_);
    if (const auto mixed =
            Mixes ? conjugate_.advance(block_, i, j, slope, curvature) : std::nullopt) {
      outcome.decrease += mixed->length * slope / 2;
      set_penalties(i);
      set_penalties(j);
      update_and_scan<Mixes>(i, j, T(mixed->length), T(mixed->mix));
      return true;
    }
    const double length = std::min({slope / curvature, block_.room(i, 1), block_.room(j, -1)});
    const double old_i = block_.beta[i], old_j = block_.beta[j];
    block_.move(i, length);
    block_.move(j, -length);
    if (block_.beta[i] == old_i && block_.beta[j] == old_j) return false;
    outcome.decrease += length * (slope - curvature * length / 2);
    set_penalties(i);
    set_penalties(j);
    if (Mixes) conjugate_.restart(i, j, curvature, block_.is_free(i) && block_.is_free(j));
    update_and_scan<Mixes>(i, j, T(length), 0);
    return true;
  }

  // Conjugate steps cost a quarter more. An easy block needs none, a very hard one gets nothing
  // from them, and float64 has Newton steps instead.
  bool should_mix() const {
    const auto steps = size_t(outcome.steps);
    return is_single<T> && block_.size() < 2 * steps && steps < 6 * block_.size();
  }

  double count_free() const {
    size_t free = 0;
    for (size_t i = 0; i < block_.size(); ++i) free += rise_penalty_[i] + fall_penalty_[i] == 0;
    return double(free);
  }

  // Only once SMO is slow, and never for more than about half of the time.
  bool newton_is_due() const {
    if (size_t(outcome.steps) < 2 * block_.size()) return false;
    return smo_work() - newton_spent_ > factor_work(count_free());
  }

  double smo_work() const {
    return (double(block_.size() * sizeof(T)) / 2 + 200) * double(outcome.steps);
  }

  void newton() {
    const NewtonOutcome taken = newton_step(workers_, block_);
    outcome.decrease += taken.decrease;
    newton_spent_ += taken.work;
    refresh();
  }

  Workers& workers_;
  Block<T>& block_;
  Aligned<T> diagonal_, rise_penalty_, fall_penalty_;
  Conjugate<T> conjugate_;
  T least_curvature_;
  Extremes leader_;
  double newton_spent_ = 0;
};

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
  smo.outcome.work = smo.work();
  return smo.outcome;
}

template BlockOutcome solve_block(Workers&, Block<float>&, double, std::int64_t, bool);
template BlockOutcome solve_block(Workers&, Block<double>&, double, std::int64_t, bool);

}  // namespace wm
