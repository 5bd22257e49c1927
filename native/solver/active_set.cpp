#include "solver/active_set.hpp"

#include <numeric>

#include "support/sorting.hpp"

namespace wm {
namespace {

// Waiting for a fair share keeps the snapshots, together, within a few copies of beta.
constexpr double most_staying_share = 0.85;
constexpr size_t sampled_before_shrinking = 512;

}  // namespace

ActiveSet::ActiveSet(const Gram& gram, const Problem& problem)
    : gram_(gram), problem_(problem), active_(problem.size) {
  std::iota(active_.begin(), active_.end(), 0);
}

Targets& ActiveSet::targets(Workers& workers) {
  if (!targets_) targets_.emplace(workers, gram_, problem_, active_);
  return *targets_;
}

void ActiveSet::shrink(Workers& workers, const Extremes& extremes) {
  const size_t count = active_.size();
  // A variable is safe if it is in no violating pair.
  const auto is_unsafe = [&](size_t at) -> bool {
    const Index v = active_[at];
    const double neg_gradient = problem_.neg_gradient[v];
    return (problem_.can_rise(v) & (neg_gradient >= extremes.bottom[problem_.group[v]])) |
           (problem_.can_fall(v) & (neg_gradient <= extremes.top[problem_.group[v]])) |
           problem_.is_free(v);
  };
  // A row's other variable costs nothing to keep, and a whole kernel row to restore.
  const auto shares_row_with_previous = [&](size_t at) {
    return 0 < at && at < count && problem_.rows[active_[at]] == problem_.rows[active_[at - 1]];
  };
  const auto must_stay = [&](size_t at) -> bool {
    return is_unsafe(at) | (shares_row_with_previous(at) && is_unsafe(at - 1)) |
           (shares_row_with_previous(at + 1) && is_unsafe(at + 1));
  };
  // Most rounds have too little to set aside, which a sample shows.
  if (count > 4 * sampled_before_shrinking) {
    double staying = 0;
    for (size_t draw = 0; draw < sampled_before_shrinking; ++draw) {
      staying += must_stay(scattered(draw, count));
    }
    if (staying > most_staying_share * sampled_before_shrinking) return;
  }
  Aligned<std::uint8_t> stays(count);
  workers.for_ranges(count, 15, [&](size_t first, size_t last, Workers&) {
    for (size_t at = first; at < last; ++at) stays[at] = must_stay(at);
  });
  const auto staying = size_t(std::count(stays.begin(), stays.end(), 1));
  if (double(staying) > most_staying_share * double(count)) return;

  targets_.reset();
  const auto variable = [&](size_t at) { return active_[at]; };
  Shrunk& shrunk = history_.emplace_back();
  shrunk.variables = gather_where(workers, count, [&](size_t at) { return !stays[at]; }, variable);
  active_ = gather_where(workers, count, [&](size_t at) { return stays[at]; }, variable);
  shrunk.snapshot = gather_where(
      workers, staying, [&](size_t at) { return problem_.beta[active_[at]] != 0; },
      [&](size_t at) { return Amount{active_[at], problem_.beta[active_[at]]}; });
  shrunk.variables.shrink_to_fit();
  shrunk.snapshot.shrink_to_fit();
}

void ActiveSet::restore(Workers& workers, Precision precision, Gradient& gradient) {
  if (history_.empty()) return;
  targets_.reset();
  const size_t support = gradient.support(workers).size();
  Aligned<double> before = zeros(workers, problem_.size);
  // From the latest shrinking back, so that the active variables are all that have moved since.
  for (; !history_.empty(); history_.pop_back()) {
    const auto& [variables, snapshot] = history_.back();
    for (const auto [v, value] : snapshot) before[size_t(v)] = value;
    const auto change = [&](size_t at) {
      return Amount{active_[at], problem_.beta[active_[at]] - before[size_t(active_[at])]};
    };
    const auto changes = gather_where(
        workers, active_.size(), [&](size_t at) { return change(at).value != 0; }, change);
    for (const Amount& each : snapshot) before[size_t(each.variable)] = 0;
    if (changes.size() < support) {
      gradient.apply(workers, precision, variables, changes);
    } else {
      gradient.recompute(workers, precision, variables);
    }
    active_.insert(active_.end(), variables.begin(), variables.end());
    sort_distinct(active_, problem_.size);
  }
}

}  // namespace wm
