#include "solver/round.hpp"

namespace wm {
namespace {

// Of the decrease that the sets would each have had alone.
constexpr double least_share_in_harmony = 0.5;

void merge_into(std::vector<Amount>& all, const std::vector<Amount>& more) {
  const auto added = all.insert(all.end(), more.begin(), more.end());
  std::ranges::inplace_merge(all, added, {}, &Amount::variable);
}

}  // namespace

template <class T>
Round Round::solve(Workers& workers, const Gram& gram, const Problem& problem, Gradient& gradient,
                   const Extremes& extremes, const Sets& sets, std::span<BlockMemory> memories,
                   Aim aim) {
  struct Solved {
    BlockOutcome outcome;
    std::vector<Amount> starts;
  };
  std::vector<Solved> solved(sets.size());
  const auto solve_one = [&](size_t at, Workers& own) {
    Subproblem<T> part(problem, extremes, sets[at]);
    part.fill(own, gram, memories[own.thread_id() - workers.thread_id()]);
    const auto count = std::int64_t(sets.size());
    const auto steps = std::min((aim.most_steps + count - 1 - std::int64_t(at)) / count,
                                1000 + 100 * std::int64_t(sets[at].size()));
    auto& [outcome, starts] = solved[at];
    outcome = solve_block(own, part.block, aim.violation, steps, aim.polish);
    for (size_t k = 0; k < part.members.size(); ++k) {
      const Index v = part.members[k];
      if (v < 0 || part.block.beta[k] == problem.beta[v]) continue;
      starts.push_back({v, std::exchange(problem.beta[v], part.block.beta[k])});
    }
    std::ranges::sort(starts, {}, &Amount::variable);
    if constexpr (!is_single<T>) {
      if (sets[at].size() < problem.size) return;
      gradient.recompute_from_block(part.members, part.block);
      starts.clear();
    }
  };
  if (sets.size() == 1) {
    solve_one(0, workers);
  } else {
    workers.at_most(memories.size()).for_each(sets.size(), solve_one);
  }

  Round round;
  round.first_decrease_ = solved[0].outcome.decrease;
  for (const auto& [outcome, starts] : solved) {
    round.outcome_.steps += outcome.steps;
    round.outcome_.decrease += outcome.decrease;
    round.outcome_.work += outcome.work;
    round.outcome_.reached &= outcome.reached;
    if (&starts != &solved[0].starts) merge_into(round.later_starts_, starts);
  }
  round.moves_ = std::move(solved[0].starts);
  merge_into(round.moves_, round.later_starts_);
  for (auto& [v, value] : round.moves_) value = problem.beta[v] - value;
  return round;
}

template Round Round::solve<float>(Workers&, const Gram&, const Problem&, Gradient&,
                                   const Extremes&, const Sets&, std::span<BlockMemory>, Aim);
template Round Round::solve<double>(Workers&, const Gram&, const Problem&, Gradient&,
                                    const Extremes&, const Sets&, std::span<BlockMemory>, Aim);

bool Round::apply(Workers& workers, Precision precision, const Problem& problem, Gradient& gradient,
                  Targets& targets) const {
  const auto slope = [&] {
    double sum = 0;
    for (const auto [v, change] : moves_) sum += problem.neg_gradient[v] * change;
    return sum;
  };
  const double first_slope = slope();
  gradient.apply(workers, precision, targets, moves_);
  if (later_starts_.empty()) return true;
  // The objective is quadratic, so the mean of the slopes at both ends gives its fall.
  const double decrease = (first_slope + slope()) / 2;
  if (decrease >= first_decrease_) return decrease >= least_share_in_harmony * outcome_.decrease;
  std::vector<Amount> changes;
  for (const auto [v, start] : later_starts_) {
    changes.push_back({v, start - std::exchange(problem.beta[v], start)});
  }
  gradient.apply(workers, precision, targets, changes);
  return false;
}

}  // namespace wm
