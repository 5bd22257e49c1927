// Solving a small problem in one call, with none of the state that a Descent keeps between rounds.
#pragma once

#include <numeric>

#include "solver/descent.hpp"

namespace wm {

struct SmallOutcome {
  BlockOutcome block;
  double first_violation;
  KktViolation last;
};

// Takes the one round that nearly every small problem needs, from the problem's beta, and sets its
// gradient and the `errors` of that. With `polish`, it goes on toward the exact solution.
inline SmallOutcome solve_small(Workers& workers, const Gram& gram, const Problem& problem,
                                double tol, std::int64_t most_steps, bool polish,
                                BlockMemory& memory, double* errors) {
  std::vector<Index> all(problem.size);
  std::iota(all.begin(), all.end(), 0);
  Gradient gradient(gram, problem);
  Subproblem<double> whole(problem, Extremes(), all);
  whole.fill(workers, gram, memory);
  const auto recompute = [&] {
    gradient.recompute_from_block(whole.members, whole.block);
    return Extremes(workers, problem, all);
  };
  const bool is_cold = std::all_of(problem.beta, problem.beta + problem.size, std::logical_not());
  const Extremes first = is_cold ? Extremes(workers, problem, all) : recompute();

  SmallOutcome outcome{{}, first.violation(), {}};
  if (first.violation() > tol) {
    whole.take_gradient(problem, first);
    outcome.block = solve_block(workers, whole.block, 0.8 * tol, most_steps, polish);
    for (size_t k = 0; k < whole.members.size(); ++k) {
      if (whole.members[k] >= 0) problem.beta[whole.members[k]] = whole.block.beta[k];
    }
  }
  problem.merge_alphas();
  const Extremes last = recompute();
  outcome.last.violation = last.violation();
  for (const Index v : all) {
    errors[v] = gradient.error(v);
    if (!last.might_violate(problem, v, errors[v])) continue;
    outcome.last.rounding = std::max(outcome.last.rounding, errors[v]);
  }
  return outcome;
}

}  // namespace wm
