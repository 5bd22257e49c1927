#include "solver/small_path.hpp"

#include <algorithm>

namespace wm {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
// Up to this size a solution is polished in float64, so that equal models score equally.
constexpr size_t polished_size = 128;
// Of the sum of |beta|. If those at a bound hold less, scaling with C overshoots the solution.
constexpr double bounded_share = 0.8;

}  // namespace

SmallPath::SmallPath(const Gram& gram, Indices rows, const double* linear, const double* low,
                     const double* high, const double* start, double start_C, Memory& memory)
    : gram_(gram),
      linear_(linear),
      unit_low_(low),
      unit_high_(high),
      size_(rows.size()),
      stride_(block_stride(round_up(size_, block_padding))),
      C_(start_C),
      memory_(memory),
      rows_(round_up(size_, block_padding), rows[0]),
      beta_(rows_.size()),
      low_(rows_.size()),
      high_(rows_.size()),
      neg_gradient_(rows_.size()) {
  std::ranges::copy(rows, rows_.begin());
  std::copy_n(start, size_, beta_.begin());
}

void SmallPath::rescale(double C) {
  const auto is_at = [&](size_t v, const double* unit) { return beta_[v] == C_ * unit[v]; };
  double all = 0, bounded = 0;
  for (size_t v = 0; v < size_; ++v) {
    all += std::abs(beta_[v]);
    bounded += std::abs(beta_[v]) * (is_at(v, unit_low_) | is_at(v, unit_high_));
  }
  const bool follows = C < C_ || bounded > bounded_share * all;
  for (size_t v = 0; v < size_; ++v) {
    low_[v] = C * unit_low_[v];
    high_[v] = C * unit_high_[v];
    if (!follows) continue;
    const double scaled = std::clamp(beta_[v] * (C / C_), low_[v], high_[v]);
    neg_gradient_[v] = C / C_ * (neg_gradient_[v] + linear_[v]) - linear_[v];
    beta_[v] = is_at(v, unit_low_) ? low_[v] : is_at(v, unit_high_) ? high_[v] : scaled;
  }
  C_ = C;
}

SmallPath::Stop SmallPath::advance(Workers& workers, double C, double tol, std::int64_t most_steps,
                                   double* beta, double* neg_gradient) {
  rescale(C);
  std::int64_t steps = 0;
  const double reach = gram_.reach(rows_[0]);
  const bool tries_single = !has_exact_ && size_ > polished_size && tol >= 1e-5 && 1e-6 < reach &&
                            reach < 1e6 && float32_error() <= tol / 4;
  // Float32 has no Newton steps, so it gives up early on a problem that zigzags.
  const auto size = std::int64_t(size_);
  bool reached = tries_single &&
                 solve(workers, memory_.single, tol, std::min(most_steps, 30 * size), steps) &&
                 float32_error() <= tol / 4;
  reached =
      reached || solve(workers, memory_.exact, tol, std::min(most_steps, 1000 + 130 * size), steps);
  std::copy_n(beta_.begin(), size_, beta);
  std::copy_n(neg_gradient_.begin(), size_, neg_gradient);
  return {reached ? offset() : std::nan(""), steps};
}

template <class T>
bool SmallPath::solve(Workers& workers, Aligned<T>& kernel, double tol, std::int64_t most_steps,
                      std::int64_t& steps) {
  const size_t padded = rows_.size();
  const bool is_new = !std::exchange(is_single<T> ? has_single_ : has_exact_, true);
  if (is_new) {
    if (kernel.size() < padded * stride_) kernel = Aligned<T>(padded * stride_ * 5 / 4);
    gram_.block(workers, rows_, kernel.data(), stride_);
  }
  // The block solver's own gradient drifts, so it is done only when a fresh one agrees.
  for (int attempt = 0;; ++attempt) {
    if (is_new || attempt > 0) recompute_neg_gradients(kernel.data());
    const auto [top, bottom] = extremes();
    const bool polishes = size_ <= polished_size && attempt == 0;
    if (top - bottom <= tol && !polishes) return true;
    if (attempt == 4 || steps >= most_steps) return false;
    Block<T> block{kernel.data(), stride_, {0, padded, padded},  beta_,
                   low_,          high_,   Aligned<T>(padded, 0)};
    const double middle = std::isfinite(top + bottom) ? (top + bottom) / 2 : 0;
    for (size_t v = 0; v < size_; ++v) block.neg_gradient[v] = T(neg_gradient_[v] - middle);
    steps += solve_block(workers, block, 0.8 * tol, most_steps - steps, polishes).steps;
    beta_ = std::move(block.beta);
  }
}

template <class T>
void SmallPath::recompute_neg_gradients(const T* kernel) {
  double* __restrict neg_gradient = neg_gradient_.data();
  for (size_t v = 0; v < size_; ++v) neg_gradient[v] = -linear_[v];
  for (size_t j = 0; j < size_; ++j) {
    const double weight = beta_[j];
    if (weight == 0) continue;
    const T* line = kernel + j * stride_;
    for (size_t v = 0; v < size_; ++v) neg_gradient[v] -= weight * double(line[v]);
  }
}

double SmallPath::float32_error() const {
  double travel = 0, error = 0;
  for (size_t v = 0; v < size_; ++v) {
    if (beta_[v] != 0) travel += std::abs(beta_[v]) * gram_.reach(rows_[v]);
  }
  // A few rows stand for all, since this is an estimate. Overflow must not pass for zero.
  for (size_t v = 0; v < size_; v += 16) {
    const double own = gram_.error(Precision::float32, rows_[v], travel, travel);
    if (!(own <= error)) error = std::isnan(own) ? infinity : own;
  }
  return typical_share * error;
}

std::pair<double, double> SmallPath::extremes() const {
  double top = -infinity, bottom = infinity;
  for (size_t v = 0; v < size_; ++v) {
    if (!std::isfinite(neg_gradient_[v])) return {infinity, -infinity};
    top = std::max(top, beta_[v] < high_[v] ? neg_gradient_[v] : -infinity);
    bottom = std::min(bottom, beta_[v] > low_[v] ? neg_gradient_[v] : infinity);
  }
  return {top, bottom};
}

// See Balance in _engines/problem.py.
double SmallPath::offset() const {
  const auto [top, bottom] = extremes();
  const double middle = ((top > -infinity ? top : bottom) + (bottom < infinity ? bottom : top)) / 2;
  double excess = 0, free = 0;
  for (size_t v = 0; v < size_; ++v) {
    if (!(low_[v] < beta_[v] && beta_[v] < high_[v])) continue;
    excess += neg_gradient_[v] - middle;
    ++free;
  }
  return middle + excess / std::max(free, 1.0);
}

}  // namespace wm
