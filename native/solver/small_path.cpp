#include "solver/small_path.hpp"

#include <algorithm>
#include <numeric>

#include "solver/follow_c.hpp"

namespace wm {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
// Up to this size a solution is polished in float64, so that equal models score equally.
constexpr size_t polished_size = 128;
// Rounds on a part of the variables, and in all.
constexpr int most_partial_rounds = 4, most_rounds = 8;
// A working set that would have more of the variables takes them all.
constexpr double most_partial_share = 0.7;
// Of the violation. The first round at each C only finds out which variables will be free.
constexpr double left_by_first_round = 0.01;

// Some variables' lines of a kept matrix.
template <class T>
class LinesOfPart final : public Gram::Lines {
 public:
  LinesOfPart(const T* whole, size_t stride, Indices part)
      : whole_(whole), stride_(stride), part_(part) {}

  double diagonal(size_t i) const override { return whole_[size_t(part_[i]) * (stride_ + 1)]; }
  void copy(size_t j, float* out) const override { gather(j, out); }
  void copy(size_t j, double* out) const override { gather(j, out); }

 private:
  template <class Out>
  void gather(size_t j, Out* __restrict out) const {
    const T* line = whole_ + size_t(part_[j]) * stride_;
    for (size_t i = 0; i < part_.size(); ++i) out[i] = Out(line[part_[i]]);
  }

  const T* whole_;
  size_t stride_;
  Indices part_;
};

size_t count_within(std::span<const float> values, float bar) {
  std::uint32_t count = 0;
  for (const float value : values) count += value <= bar;
  return count;
}

// Nearly the highest bar, from zero up, that no more than `count` of the values are within.
float bar_for(std::span<const float> values, size_t count) {
  // Positive floats are in the order of their bits, so this is bisection on a log scale.
  std::uint32_t bits = 0;
  for (std::uint32_t bit = 1u << 30; bit >= 1u << 17; bit /= 2) {
    const auto bar = std::bit_cast<float>(bits | bit);
    if (std::isfinite(bar) && count_within(values, bar) <= count) bits |= bit;
  }
  return std::bit_cast<float>(bits);
}

}  // namespace

SmallPath::SmallPath(const Gram& gram, Indices rows, const double* linear, const double* low,
                     const double* high, const double* start, double start_C, Memory& memory)
    : gram_(gram),
      linear_(linear),
      unit_low_(low),
      unit_high_(high),
      size_(rows.size()),
      stride_(block_stride(round_up(size_, block_padding))),
      memory_(memory),
      rows_(round_up(size_, block_padding), rows[0]),
      beta_(rows_.size()),
      neg_gradient_(rows_.size()),
      reaches_(rows_.size()) {
  std::ranges::copy(rows, rows_.begin());
  std::copy_n(start, size_, beta_.begin());
  for (size_t v = 0; v < size_; ++v) reaches_[v] = gram.reach(rows[v]);
  set_bounds(start_C);
  select_all();
}

void SmallPath::set_bounds(double C) {
  low_ = high_ = std::vector<double>(rows_.size());
  for (size_t v = 0; v < size_; ++v) low_[v] = C * unit_low_[v];
  for (size_t v = 0; v < size_; ++v) high_[v] = C * unit_high_[v];
  C_ = C;
}

void SmallPath::rescale(double C) {
  const std::vector<double> low = std::move(low_), high = std::move(high_);
  const double ratio = C / C_;
  set_bounds(C);
  const double factor =
      follow_C(size_, {low.data(), high.data()}, {low_.data(), high_.data()}, ratio, beta_.data());
  if (factor == 0) select_all();
  for (size_t v = 0; v < size_ && factor != 1; ++v) {
    neg_gradient_[v] = factor * (neg_gradient_[v] + linear_[v]) - linear_[v];
  }
}

SmallPath::Stop SmallPath::advance(Workers& workers, double C, double tol, std::int64_t most_steps,
                                   double* beta, double* neg_gradient) {
  // Scaling throws the gradient far out, so the last solution is the better guide to what will
  // move.
  if (has_single_ || has_exact_) select(2 * balance_.free + balance_.bounded / 2 + 24);
  rescale(C);
  steps_ = 0;
  const bool tries_single = !has_exact_ && size_ > polished_size && tol >= 1e-5 &&
                            1e-6 < reaches_[0] && reaches_[0] < 1e6 && float32_error() <= tol / 4;
  // Float32 has no Newton steps, so it gives up early on a problem that zigzags.
  const auto size = std::int64_t(size_);
  bool reached = tries_single &&
                 solve(workers, memory_.single, tol, std::min(most_steps, 30 * size)) &&
                 float32_error() <= tol / 4;
  reached = reached || solve(workers, memory_.exact, tol, std::min(most_steps, 1000 + 130 * size));
  std::copy_n(beta_.begin(), size_, beta);
  std::copy_n(neg_gradient_.begin(), size_, neg_gradient);
  return {reached ? balance_.offset : std::nan(""), steps_};
}

template <class T>
bool SmallPath::solve(Workers& workers, Matrices<T>& matrices, double tol,
                      std::int64_t most_steps) {
  if (!std::exchange(is_single<T> ? has_single_ : has_exact_, true)) {
    const size_t entries = rows_.size() * stride_;
    if (matrices.whole.size() < entries) {
      for (auto* each : {&matrices.whole, &matrices.block}) *each = Aligned<T>(entries * 5 / 4);
    }
    gram_.block(workers, rows_, matrices.whole.data(), stride_);
    std::ranges::fill(neg_gradient_, 0);
    for (size_t v = 0; v < size_; ++v) neg_gradient_[v] = -linear_[v];
    for (size_t v = 0; v < size_; ++v) add_to_gradient(&matrices.whole[v * stride_], beta_[v]);
  }
  for (int round = 0;; ++round) {
    measure();
    const bool polishes = size_ <= polished_size && round == 0;
    const double violation = balance_.top - balance_.bottom;
    if (violation <= tol && !polishes) return true;
    if (round == most_rounds || steps_ >= most_steps) return false;
    if (round > 0) select(round < most_partial_rounds ? balance_.free * 3 / 2 + 16 : size_);
    const bool is_rough = round == 0 && !polishes && std::isfinite(violation);
    const double target = std::max(0.8 * tol, is_rough ? left_by_first_round * violation : 0);
    take_round(workers, matrices, target, most_steps, polishes);
  }
}

template <class T>
void SmallPath::take_round(Workers& workers, Matrices<T>& matrices, double target,
                           std::int64_t most_steps, bool polishes) {
  const size_t count = working_.size();
  Block<T> block{matrices.whole.data(), stride_, {0, count, count}, {}, {}, {}, Aligned<T>(count)};
  if (count < rows_.size()) {
    block.kernel = matrices.block.data();
    block.stride = count;
    block.source = std::make_unique<LinesOfPart<T>>(matrices.whole.data(), stride_, working_);
    block.has_line.assign(count, false);
  }
  block.beta = block.low = block.high = std::vector<double>(count);
  // Only differences count, and centring spends float32's digits on them.
  const double middle = (balance_.top + balance_.bottom) / 2;
  const double centre = std::isfinite(middle) ? middle : 0;
  for (size_t k = 0; k < count; ++k) {
    const auto v = size_t(working_[k]);
    block.beta[k] = beta_[v];
    block.low[k] = low_[v];
    block.high[k] = high_[v];
    block.neg_gradient[k] = v < size_ ? T(neg_gradient_[v] - centre) : 0;
  }
  steps_ += solve_block(workers, block, target, most_steps - steps_, polishes).steps;
  // The block solver's own gradient drifts, so only its moves are kept.
  for (size_t k = 0; k < count; ++k) {
    const auto v = size_t(working_[k]);
    add_to_gradient(&matrices.whole[v * stride_], block.beta[k] - beta_[v]);
    beta_[v] = block.beta[k];
  }
}

template <class T>
void SmallPath::add_to_gradient(const T* line, double change) {
  if (change == 0) return;
  double* __restrict neg_gradient = neg_gradient_.data();
  for (size_t v = 0, end = rows_.size(); v < end; ++v) neg_gradient[v] -= change * double(line[v]);
}

void SmallPath::measure() {
  using Doubles = Vec<double>;
  Doubles top = splat(-infinity), bottom = splat(infinity), sum{}, free{}, bounded{};
  const Doubles zero{}, one = splat(1.0);
  for (size_t v = 0; v < rows_.size(); v += lanes<double>) {
    const Doubles beta = load(&beta_[v]), low = load(&low_[v]), high = load(&high_[v]);
    const Doubles neg_gradient = load(&neg_gradient_[v]);
    top = beta < high ? larger(neg_gradient, top) : top;
    bottom = beta > low ? smaller(neg_gradient, bottom) : bottom;
    const Doubles is_free = smaller(high - beta, beta - low) > zero ? one : zero;
    sum += is_free * neg_gradient;  // which is NaN if any gradient has overflowed
    free += is_free;
    bounded += (beta != zero ? one : zero) - is_free;
  }
  const auto total = [](Doubles each) { return fold_lanes(each, std::plus()); };
  if (!std::isfinite(total(sum))) {
    balance_ = {infinity, -infinity, 0, 0, 0};
    return;
  }
  const double most = greatest_lane(top), least = least_lane(bottom);
  const double middle = ((most > -infinity ? most : least) + (least < infinity ? least : most)) / 2;
  const double offset = total(free) > 0 ? total(sum) / total(free) : middle;
  balance_ = {most, least, offset, size_t(total(free)), size_t(total(bounded))};
}

void SmallPath::select_all() {
  working_.resize(rows_.size());
  std::iota(working_.begin(), working_.end(), 0);
}

// How far each variable is from violating the optimality conditions. A free one has none to spare.
Aligned<float> SmallPath::slacks() const {
  Aligned<float> slacks(rows_.size());
  const Vec<double> endless = splat(infinity);
  for (size_t v = 0; v < rows_.size(); v += lanes<double>) {
    const Vec<double> beta = load(&beta_[v]), excess = load(&neg_gradient_[v]) - balance_.offset;
    const Vec<double> to_rise = beta < load(&high_[v]) ? -excess : endless;
    const Vec<double> slack = smaller(to_rise, beta > load(&low_[v]) ? excess : endless);
    for (size_t lane = 0; lane < lanes<double>; ++lane) slacks[v + lane] = float(slack[lane]);
  }
  return slacks;
}

// Takes the free variables and the violators, and then those with the least slack up to `count`.
void SmallPath::select(size_t count) {
  if (size_ <= polished_size || !std::isfinite(balance_.top - balance_.bottom)) return select_all();
  const Aligned<float> slack = slacks();
  count = round_up(std::max(count, count_within(slack, 0) + 8), block_padding);
  if (double(count) > most_partial_share * double(size_)) return select_all();
  const float bar = bar_for(slack, count);
  working_.resize(slack.size());
  size_t taken = 0;
  for (size_t v = 0; v < slack.size(); ++v) {
    working_[taken] = Index(v);
    taken += slack[v] <= bar;
  }
  // Any others do for padding.
  for (size_t v = 0; taken < count; ++v) {
    if (!(slack[v] <= bar)) working_[taken++] = Index(v);
  }
  working_.resize(count);
}

double SmallPath::float32_error() const {
  Vec<double> travels{};
  for (size_t v = 0; v < rows_.size(); v += lanes<double>) {
    travels += magnitude<double>(load(&beta_[v])) * load(&reaches_[v]);
  }
  const double travel = fold_lanes(travels, std::plus());
  // A few rows stand for all, since this is an estimate. Overflow must not pass for zero.
  std::vector<Index> sample;
  for (size_t v = 0; v < size_; v += 16) sample.push_back(rows_[v]);
  std::vector<double> errors(sample.size(), travel);
  gram_.errors_of(Precision::float32, sample, errors.data(), travel);
  double error = 0;
  for (const double own : errors) error = std::isnan(own) ? infinity : std::max(error, own);
  return typical_share * error;
}

}  // namespace wm
