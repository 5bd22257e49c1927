// The method follows the central path: for a product that falls toward zero,
//
//     -gradient - offset + lower multiplier - upper multiplier = 0
//
// and slack * multiplier = product at every bound.
#include "solver/interior.hpp"

#include <numeric>

namespace wm {
namespace {

constexpr int most_iterations = 100, most_correctors = 2;
// A matrix that needs more than this share of its diagonal added is indefinite, not just rounded.
constexpr double most_ridge = 1e-3;

template <class Value>
double spread(size_t size, Value value) {
  double least = value(0), most = least;
  for (size_t v = 1; v < size; ++v) {
    least = std::min(least, value(v));
    most = std::max(most, value(v));
  }
  return most - least;
}

}  // namespace

Interior::Interior(const Problem& problem, Values low, Values high, const Values& diagonal)
    : problem_(problem),
      sums_to_zero_(problem.sums_to_zero()),
      size_(problem.size),
      low_(std::move(low)),
      high_(std::move(high)),
      diagonal_(diagonal),
      leverage_(size_),
      place_(size_),
      slacks_(2 * size_),
      multipliers_(2 * size_),
      merged_(diagonal.size()),
      barrier_(size_) {
  const double squares = std::accumulate(diagonal.begin(), diagonal.end(), 0.0);
  std::array<double, 2> below{}, above{};
  for (size_t v = 0; v < size_; ++v) {
    place_[v] = v == 0 ? 0 : place_[v - 1] + (problem.rows[v] != problem.rows[v - 1]);
    // Even a row of zeros moves the gradient, through the others that make up its group's sum.
    const double square = std::max(diagonal[place_[v]], squares / double(diagonal.size()));
    leverage_[v] = std::sqrt(squares) * std::sqrt(square);
    const size_t group = problem.group[v];
    groups_ = std::max(groups_, group + 1);
    totals_[group] += problem.beta[v];
    below[group] -= low_[v];
    above[group] += high_[v];
  }
  if (sums_to_zero_) totals_ = {};
  // The same share of every variable's range keeps the group's sum. A group that has no freedom,
  // as at the greatest feasible nu, is lent a little.
  for (size_t v = 0; v < size_; ++v) {
    const size_t group = problem.group[v];
    const double whole = below[group] + above[group], width = high_[v] - low_[v];
    slacks_[2 * v] = width * std::max((below[group] + totals_[group]) / whole, 1e-14);
    slacks_[2 * v + 1] = width * std::max((above[group] - totals_[group]) / whole, 1e-14);
    merged_[place_[v]] += position(v);
  }
}

void Interior::start(const Curvature& curvature) {
  image_ = curvature.times(merged_);
  travel_ = mass(merged_);
  ridge_ = curvature.least_ridge();
  double room = 0;
  for (size_t v = 0; v < size_; ++v) room += std::min(slacks_[2 * v], slacks_[2 * v + 1]);
  const double all = spread(size_, [&](size_t v) { return neg_gradient(v); });
  // The gradient in the middle of a wide box is huge, but at the optimum it is like the linear
  // term. Prices of that size save a third of the iterations.
  const double linear = spread(size_, [&](size_t v) { return problem_.linear[v]; });
  const double multiplier = linear > 0 ? std::max(linear, 1e-16 * all) : 1e-6 * all;
  for (size_t side = 0; side < 2 * size_; ++side) {
    multipliers_[side] = multiplier * room / double(size_) / slacks_[side];
  }
}

double Interior::residual(size_t v) const {
  return neg_gradient(v) - offsets_[problem_.group[v]] + multipliers_[2 * v] -
         multipliers_[2 * v + 1];
}

double Interior::mass(const Values& merged) const {
  double sum = 0;
  for (size_t i = 0; i < merged.size(); ++i) sum += std::abs(merged[i]) * std::sqrt(diagonal_[i]);
  return sum;
}

// Whether every side is plainly on its bound or plainly off it, and the residuals are small.
bool Interior::is_settled(double tol) {
  // The tolerance may be tightened later, and further digits come cheaply at the end.
  const double range = spread(size_, [&](size_t v) { return neg_gradient(v); });
  const double target = std::max(std::min(0.02 * tol, 1e-6 * range), 1e-14 * range);
  double complementarity = 0, worst = 0;
  for (size_t side = 0; side < 2 * size_; ++side) {
    complementarity = std::max(complementarity, std::min(disturbance(side), multipliers_[side]));
    worst = std::max(worst, std::abs(residual(side / 2)));
  }
  return complementarity <= target && (worst <= target || ++settled_ > 3);
}

// The ridge shortens steps along flat directions, and leaves the problem as it is.
bool Interior::factorise(Workers& workers, Curvature& curvature) {
  Values diagonal(merged_.size());
  for (size_t v = 0; v < size_; ++v) {
    const size_t row = place_[v];
    const double own =
        multipliers_[2 * v] / slacks_[2 * v] + multipliers_[2 * v + 1] / slacks_[2 * v + 1];
    barrier_[v] = own + ridge_ * diagonal_[row];
    diagonal[row] += 1 / barrier_[v];
  }
  for (double& entry : diagonal) entry = 1 / entry;
  if (!curvature.factorise(workers, diagonal)) return false;
  for (size_t group = 0; group < groups_; ++group) {
    Values rhs(size_);
    for (size_t v = 0; v < size_; ++v) rhs[v] = problem_.group[v] == group;
    unit_steps_[group] = solve(curvature, rhs);
  }
  return true;
}

// Solves (K + barrier) beta = rhs. Two variables that share a row of K are reduced to their sum.
Interior::Step Interior::solve(const Curvature& curvature, const Values& rhs) const {
  Step step{Values(size_), Values(merged_.size()), {}};
  for (size_t v = 0; v < size_; ++v) {
    double& merged = step.merged[place_[v]] = rhs[v];
    if (!shares_row_with_next(v)) continue;
    const double own = barrier_[v], other = barrier_[v + 1];
    merged = (other * rhs[v] + own * rhs[v + 1]) / (own + other);
    ++v;
  }
  curvature.solve(step.merged);
  for (size_t v = 0; v < size_; ++v) {
    const double sum = step.beta[v] = step.merged[place_[v]];
    if (!shares_row_with_next(v)) continue;
    const double own = barrier_[v], other = barrier_[v + 1], lead = rhs[v] - rhs[v + 1];
    step.beta[v] = (other * sum + lead) / (own + other);
    step.beta[++v] = (own * sum - lead) / (own + other);
  }
  return step;
}

// Newton's step toward zero residuals, and toward these changes in each side's product.
Interior::Step Interior::aim(const Curvature& curvature, const Values& changes) const {
  Values rhs(size_);
  for (size_t v = 0; v < size_; ++v) {
    rhs[v] =
        residual(v) + changes[2 * v] / slacks_[2 * v] - changes[2 * v + 1] / slacks_[2 * v + 1];
  }
  Step step = solve(curvature, rhs);

  // The offsets move so that each group keeps its sum. A second pass removes the first's rounding.
  const auto sums = [&](const Step& of) {
    std::array<double, 2> found{};
    for (size_t v = 0; v < size_; ++v) found[problem_.group[v]] += of.beta[v];
    return found;
  };
  const auto [a, b] = sums(unit_steps_[0]);
  const auto [c, d] = groups_ == 2 ? sums(unit_steps_[1]) : std::array{0.0, 1.0};
  for (int pass = 0; pass < 2; ++pass) {
    auto [first, second] = sums(step);
    first += drift_;
    const double later = (second - b / a * first) / (d - b / a * c);
    const std::array shifts = {(first - c * later) / a, later};
    for (size_t group = 0; group < groups_; ++group) {
      const Step& unit = unit_steps_[group];
      step.offsets[group] += shifts[group];
      for (size_t v = 0; v < size_; ++v) step.beta[v] -= shifts[group] * unit.beta[v];
      for (size_t i = 0; i < merged_.size(); ++i) step.merged[i] -= shifts[group] * unit.merged[i];
    }
  }
  step.multipliers.resize(2 * size_);
  for (size_t side = 0; side < 2 * size_; ++side) {
    step.multipliers[side] =
        (changes[side] - multipliers_[side] * step.of_slack(side)) / slacks_[side];
  }
  return step;
}

double Interior::longest(const Step& step) const {
  double fastest = 1;
  for (size_t side = 0; side < 2 * size_; ++side) {
    fastest = std::max({fastest, -step.of_slack(side) / slacks_[side],
                        -step.multipliers[side] / multipliers_[side]});
  }
  return 1 / fastest;
}

double Interior::product_after(const Step& step, double length, size_t side) const {
  return (slacks_[side] + length * step.of_slack(side)) *
         (multipliers_[side] + length * step.multipliers[side]);
}

double Interior::mean_product_after(const Step& step, double length) const {
  double sum = 0;
  for (size_t side = 0; side < 2 * size_; ++side) sum += product_after(step, length, side);
  return sum / double(2 * size_);
}

void Interior::take(const Curvature& curvature, const Step& step, double length) {
  for (size_t side = 0; side < 2 * size_; ++side) {
    slacks_[side] += length * step.of_slack(side);
    multipliers_[side] += length * step.multipliers[side];
  }
  for (size_t group = 0; group < groups_; ++group) offsets_[group] += length * step.offsets[group];
  for (size_t i = 0; i < merged_.size(); ++i) merged_[i] += length * step.merged[i];

  // Fresh rounding at each iteration would keep the point from settling, so the image is only
  // updated, until the rounding of earlier and larger points outweighs that of this one.
  travel_ += length * mass(step.merged);
  drift_ *= 1 - length;
  if (travel_ > 8 * mass(merged_)) {
    // The rooms too have digits that the sums lost on the way.
    merged_.assign(merged_.size(), 0);
    for (size_t v = 0; v < size_; ++v) merged_[place_[v]] += position(v);
    if (sums_to_zero_) drift_ = std::accumulate(merged_.begin(), merged_.end(), 0.0);
    image_ = curvature.times(merged_);
    travel_ = mass(merged_);
    return;
  }
  const Values change = curvature.times(step.merged);
  for (size_t i = 0; i < merged_.size(); ++i) image_[i] += length * change[i];
}

Interior::State Interior::iterate(Workers& workers, Curvature& curvature, double tol) {
  if (iterations_++ == 0) start(curvature);
  if (!factorise(workers, curvature)) {
    ridge_ *= 16;
    return ridge_ > most_ridge ? State::failed : State::running;
  }
  Values changes(2 * size_);
  for (size_t side = 0; side < 2 * size_; ++side)
    changes[side] = -slacks_[side] * multipliers_[side];
  Step step = aim(curvature, changes);

  // How far that step could go says how much lower a product to ask for.
  const double product = mean_product_after(step, 0), reach = longest(step);
  const double wanted = product * std::pow(std::abs(mean_product_after(step, reach)) / product, 3);
  for (size_t side = 0; side < 2 * size_; ++side) {
    changes[side] += wanted - reach * step.of_slack(side) * step.multipliers[side];
  }
  step = aim(curvature, changes);
  double length = longest(step);

  // Each corrector pulls in the products that would block a longer step.
  for (int corrector = 0; corrector < most_correctors && length < 0.9; ++corrector) {
    workers.checkpoint();
    for (size_t side = 0; side < 2 * size_; ++side) {
      const double found = product_after(step, std::min(1.0, 1.2 * length + 0.2), side);
      changes[side] += std::max(std::clamp(found, 0.1 * wanted, 10 * wanted) - found, -10 * wanted);
    }
    Step corrected = aim(curvature, changes);
    if (!(longest(corrected) > 1.01 * length)) break;
    step = std::move(corrected);
    length = longest(step);
  }
  if (!(mean_product_after(step, 0.99 * length) > 0 && std::isfinite(wanted))) return State::failed;
  take(curvature, step, (length > 0.9 ? 0.999 : 0.99) * length);

  short_steps_ = length < 0.01 ? short_steps_ + 1 : 0;
  const bool is_over = is_settled(tol) || short_steps_ > 5 || iterations_ >= most_iterations;
  return is_over ? State::finished : State::running;
}

// From the nearer bound, which keeps more digits.
double Interior::position(size_t v) const {
  const double below = slacks_[2 * v], above = slacks_[2 * v + 1];
  return std::clamp(below < above ? low_[v] + below : high_[v] - above, low_[v], high_[v]);
}

Values Interior::rounded() const {
  Values beta(size_);
  for (size_t v = 0; v < size_; ++v) {
    const size_t side = 2 * v + (slacks_[2 * v + 1] < slacks_[2 * v]);
    const double bound = side % 2 ? high_[v] : low_[v];
    beta[v] = disturbance(side) <= multipliers_[side] ? bound : position(v);
  }
  const auto is_free = [&](size_t v) { return low_[v] < beta[v] && beta[v] < high_[v]; };
  for (size_t v = 0; v < size_; ++v) {
    // With nothing to part them, alpha and alpha* stay in the middle and cancel digits.
    if (!shares_row_with_next(v) || problem_.group[v] != problem_.group[v + 1]) continue;
    if (!is_free(v) || !is_free(v + 1)) continue;
    beta[v] = std::clamp(merged_[place_[v]], low_[v], high_[v]);
    beta[v + 1] = std::clamp(merged_[place_[v]] - beta[v], low_[v + 1], high_[v + 1]);
  }

  // What that did to the sums is made up by the variables with the least at stake.
  std::array<long double, 2> missing = {totals_[0], totals_[1]};
  for (size_t v = 0; v < size_; ++v) missing[problem_.group[v]] -= beta[v];
  std::vector<size_t> order(size_);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](size_t v) {
    return std::pair(!is_free(v),
                     is_free(v) ? leverage_[v] : multipliers_[2 * v] + multipliers_[2 * v + 1]);
  });
  const double crumb =
      0x1p-50 * std::abs(std::ranges::max(beta, {}, [](double x) { return std::abs(x); }));
  for (const size_t v : order) {
    long double& rest = missing[problem_.group[v]];
    if (std::abs(rest) <= crumb) continue;
    const double moved = std::clamp(double(beta[v] + rest), low_[v], high_[v]);
    rest -= moved - beta[v];
    beta[v] = moved;
  }
  return beta;
}

}  // namespace wm
