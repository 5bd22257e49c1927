// The objective under the L2 penalty, and the duality gap that bounds its excess.
#include "linear/l2.hpp"
#include "support/pieces.hpp"

namespace wm::linear::l2 {

namespace {

bool is_zero(const Vector& weights) {
  return std::ranges::all_of(weights, [](double weight) { return weight == 0; });
}

Vector parameters_of(const Design& design, const Vector& weights, double intercept) {
  Vector parameters(design.width());
  std::ranges::copy(weights, parameters.begin());
  // Large shifts cancel in this sum, and its rounding would move every row's value alike.
  long double centred = intercept;
  for (size_t k = 0; k < weights.size(); ++k) {
    centred += static_cast<long double>(weights[k]) * design.shifts()[k];
  }
  parameters.back() = double(centred);
  return parameters;
}

}  // namespace

Vector evaluate(Workers& workers, const Design& design, const Vector& weights, double intercept,
                Vector& values) {
  Vector parameters = parameters_of(design, weights, intercept);
  if (is_zero(weights)) {
    values.assign(design.size(), intercept);
  } else {
    design.times(workers, design.all(), parameters, values);
  }
  return parameters;
}

void balance(const Loss& loss, Vector& duals, double total) {
  long double sum = 0;
  for (const double dual : duals) sum += dual;
  const double excess = double(sum - total), sign = excess > 0 ? 1 : -1;
  double inside = 0, all = 0;
  for (size_t i = 0; i < duals.size(); ++i) {
    const double size = std::max(sign * duals[i], 0.0);
    all += size;
    inside += size < loss.cap(i) ? size : 0;
  }
  // Those at their cap stay there if possible.
  const bool takes_from_all = inside < std::abs(excess);
  if (excess == 0 || all == 0) return;
  const double share = std::min(std::abs(excess) / (takes_from_all ? all : inside), 1.0);
  for (size_t i = 0; i < duals.size(); ++i) {
    const double size = std::max(sign * duals[i], 0.0);
    duals[i] -= takes_from_all || size < loss.cap(i) ? sign * share * size : 0;
  }
}

Solution judged(Workers& workers, const Problem& problem, Vector weights, double intercept,
                Vector duals) {
  const auto& [design, loss, scaling] = problem;
  for (size_t i = 0; i < duals.size(); ++i) {
    const double most = loss.lower[i] > -infinity ? loss.cap(i) : 0;
    const double least = loss.upper[i] < infinity ? -loss.cap(i) : 0;
    duals[i] = std::min(std::max(duals[i], least), most);
  }
  if (problem.has_free_intercept()) balance(loss, duals, 0);

  const Vector parameters = parameters_of(design, weights, intercept);
  const bool has_weights = !is_zero(weights);
  Vector values(design.size(), intercept);
  const auto read_row = [&](size_t i, DesignRow row, double* sums) {
    if (has_weights) values[i] = row.times(parameters.data());
    if (duals[i] != 0) row.add_to(sums, duals[i]);
  };
  Vector excess = problem.design.sum_over(workers, design.all(), read_row);
  const double total = problem.has_free_intercept() ? 0 : excess.back();
  excess.pop_back();
  for (size_t k = 0; k < excess.size(); ++k) {
    excess[k] = weights[k] - (excess[k] + total * design.shifts()[k]);
  }
  // The gap is summed from terms that are never negative, so that nothing cancels.
  double primal = dot(weights, weights) / 2, gap = dot(excess, excess) / 2;
  const auto add_up = [&](size_t first, size_t last) {
    Loss::Terms sums{};
    for (size_t i = first; i < last; ++i) {
      const Loss::Terms terms = problem.loss.at(i, values[i], duals[i]);
      sums.loss += terms.loss;
      sums.gap += terms.gap;
    }
    return sums;
  };
  for (const Loss::Terms& sums : read_pieces(workers, design.size(), 8, add_up)) {
    primal += sums.loss;
    gap += sums.gap;
  }
  if (problem.penalises_intercept()) {
    const double weight = intercept / scaling, miss = weight - scaling * total;
    primal += weight * weight / 2;
    gap += miss * miss / 2;
  }
  return {std::move(weights), intercept, std::move(duals), primal, gap};
}

Solution blank_solution(Workers& workers, const Problem& problem) {
  const size_t size = problem.design.size();
  double intercept = 0;
  if (problem.has_free_intercept()) {
    Vector middles(size);
    for (size_t i = 0; i < size; ++i)
      middles[i] = (problem.loss.lower[i] + problem.loss.upper[i]) / 2;
    if (std::ranges::all_of(middles, [](double middle) { return std::isfinite(middle); })) {
      std::ranges::nth_element(middles, middles.begin() + std::ptrdiff_t(size / 2));
      intercept = middles[size / 2];
    }
  }
  return judged(workers, problem, Vector(problem.design.width() - 1), intercept, Vector(size));
}

void keep_better(Solution& best, Solution found) {
  if (!std::isfinite(found.primal) || !std::isfinite(found.gap)) return;
  // Near the optimum, gaps are known far better than differences of objectives.
  const double rounding = 1e-12 * best.primal, fall = best.primal - found.primal;
  if (fall > rounding || (found.gap < best.gap && fall >= -rounding)) {
    if (found.dual() < best.dual() - rounding) {
      found.duals = std::move(best.duals);
      found.gap = std::max(best.gap - fall, 0.0);
    }
    best = std::move(found);
  } else if (found.gap + fall < best.gap - rounding) {
    best.duals = std::move(found.duals);
    best.gap = std::max(found.gap + fall, 0.0);
  }
}

}  // namespace wm::linear::l2
