// Newton steps on a block's free variables, for where SMO zigzags: huge C, unscaled columns.
//
// In each group one free variable, the anchor, absorbs the moves of the others, which keeps the
// group's sum. A slight ridge makes the step long, not undefined, along flat directions, and the
// line search then runs it into a bound.
#include <limits>

#include "solver/block.hpp"
#include "solver/cholesky.hpp"

namespace wm {
namespace {

struct FreeVariable {
  size_t variable, anchor;
};

std::vector<FreeVariable> choose_free(const Block<double>& block) {
  std::vector<FreeVariable> free;
  for (size_t group = 0; group < 2; ++group) {
    const size_t first = block.edges[group], last = block.edges[group + 1];
    // The anchor is the variable least likely to meet a bound, which would end the step.
    const auto leeway = [&](size_t i) { return std::min(block.room(i, 1), block.room(i, -1)); };
    size_t anchor = first;
    for (size_t i = first; i < last; ++i) anchor = leeway(i) > leeway(anchor) ? i : anchor;
    for (size_t i = first; i < last; ++i) {
      if (i != anchor && block.is_free(i)) free.push_back({i, anchor});
    }
  }
  return free;
}

// For the moves since `start`. Returns the decrease of the objective.
double update_gradient(Block<double>& block, const std::vector<double>& start) {
  std::vector<double> change(block.size());
  for (size_t j = 0; j < block.size(); ++j) {
    const double move = block.beta[j] - start[j];
    if (move == 0) continue;
    const double* line = block.line(j);
    for (size_t i = 0; i < block.size(); ++i) change[i] += move * line[i];
  }
  double decrease = 0;
  for (size_t i = 0; i < block.size(); ++i) {
    decrease += (block.beta[i] - start[i]) * (block.neg_gradient[i] - change[i] / 2);
    block.neg_gradient[i] -= change[i];
  }
  return decrease;
}

}  // namespace

NewtonOutcome newton_step(Workers& workers, Block<double>& block) {
  const std::vector<FreeVariable> free = choose_free(block);
  const size_t count = free.size(), size = block.size();
  NewtonOutcome outcome{0, factor_work(double(count))};
  if (count == 0) return outcome;

  const auto magnitude = [&](size_t i) { return std::abs(block.line(i)[i]); };
  std::vector<double> ridges;
  for (const auto [variable, anchor] : free) {
    ridges.push_back(0x1p-52 * (4 + double(count)) * (magnitude(variable) + magnitude(anchor)));
  }
  Cholesky factor(workers, count, [&](size_t k, size_t l) {
    const double *own = block.line(free[k].variable), *anchor = block.line(free[k].anchor);
    const auto [i, a] = free[l];
    return (own[i] - own[a]) - (anchor[i] - anchor[a]) + (k == l ? ridges[k] : 0);
  });

  std::vector<double> slopes(count), direction(size);
  for (size_t k = 0; k < count; ++k) {
    slopes[k] = block.neg_gradient[free[k].variable] - block.neg_gradient[free[k].anchor];
  }
  const std::vector<double> start = block.beta;
  const double most_work = outcome.work + most_round_work / 2;
  for (size_t attempt = 0; attempt < count && outcome.work < most_work; ++attempt) {
    workers.checkpoint();
    outcome.work += double(count) * double(count + 50);
    std::vector<double> solution = slopes;
    factor.solve(solution);
    const double slope = dot(slopes.data(), solution.data(), count);

    std::fill(direction.begin(), direction.end(), 0.0);
    double ridge_curvature = 0;
    for (size_t k = 0; k < count; ++k) {
      direction[free[k].variable] = solution[k];
      direction[free[k].anchor] -= solution[k];
      ridge_curvature += ridges[k] * solution[k] * solution[k];
    }
    // The equations themselves say what K does to their solution, so no line of it is read.
    const double curvature = std::max(slope - ridge_curvature, 0x1p-6 * ridge_curvature);
    if (!(slope > 0 && curvature > 0 && curvature < 1e200)) break;

    double length = slope / curvature;
    size_t blocker = size;
    for (size_t i = 0; i < size; ++i) {
      if (direction[i] == 0) continue;
      const double allowed = block.room(i, direction[i]) / std::abs(direction[i]);
      if (allowed >= length) continue;
      length = allowed;
      blocker = i;
    }
    for (size_t i = 0; i < size; ++i) {
      if (length * direction[i] != 0) block.move(i, length * direction[i]);
    }
    for (size_t k = 0; k < count; ++k) slopes[k] -= length * (slopes[k] - ridges[k] * solution[k]);

    const auto blocked = std::ranges::find(free, blocker, &FreeVariable::variable);
    if (blocked == free.end()) break;
    factor.withdraw(size_t(blocked - free.begin()));
  }
  outcome.decrease = update_gradient(block, start);
  outcome.work += double(count * size);
  return outcome;
}

}  // namespace wm
