#include "solver/active_set.hpp"

#include <numeric>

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

Targets& ActiveSet::targets() {
  if (!targets_) targets_.emplace(gram_, problem_, active_);
  return *targets_;
}

void ActiveSet::shrink(const Extremes& extremes) {
  const size_t count = active_.size();
  // A variable is safe if no other would gain by trading with it.
  const auto is_unsafe = [&](size_t at) -> bool {
    const Index v = active_[at];
    const double gain = problem_.gain[v];
    return (problem_.can_rise(v) & (gain >= extremes.bottom[problem_.group[v]])) |
           (problem_.can_fall(v) & (gain <= extremes.top[problem_.group[v]])) | problem_.is_free(v);
  };
  // A twin costs nothing to keep, and a whole kernel row to restore.
  const auto follows_twin = [&](size_t at) {
    return 0 < at && at < count && problem_.rows[active_[at]] == problem_.rows[active_[at - 1]];
  };
  const auto must_stay = [&](size_t at) -> bool {
    return is_unsafe(at) | (follows_twin(at) && is_unsafe(at - 1)) |
           (follows_twin(at + 1) && is_unsafe(at + 1));
  };
  // Most rounds have too little to set aside, which a sample shows.
  if (count > 4 * sampled_before_shrinking) {
    double staying = 0;
    for (size_t draw = 0; draw < sampled_before_shrinking; ++draw) {
      staying += must_stay(scattered(draw, count));
    }
    if (staying > most_staying_share * sampled_before_shrinking) return;
  }
  std::vector<std::uint8_t> stays(count);
  for (size_t at = 0; at < count; ++at) stays[at] = must_stay(at);
  const auto staying = size_t(std::count(stays.begin(), stays.end(), 1));
  if (double(staying) > most_staying_share * double(count)) return;

  targets_.reset();
  Shelf& shelf = shelves_.emplace_back();
  shelf.variables.reserve(count - staying);
  for (size_t at = 0, kept = 0; at < count; ++at) {
    const Index v = active_[at];
    if (!stays[at]) {
      shelf.variables.push_back(v);
      continue;
    }
    active_[kept++] = v;
    if (problem_.beta[v] != 0) shelf.snapshot.push_back({v, problem_.beta[v]});
  }
  active_.resize(staying);
}

void ActiveSet::restore(Crew& crew, Precision precision, Gradient& gradient) {
  if (shelves_.empty()) return;
  targets_.reset();
  const size_t support = gradient.support().size();
  // From the latest shelf back, so that the active variables are all that have moved since.
  for (; !shelves_.empty(); shelves_.pop_back()) {
    const auto& [variables, snapshot] = shelves_.back();
    std::vector<Amount> changes;
    for (auto then = snapshot.begin(); const Index v : active_) {
      const double before = then != snapshot.end() && then->variable == v ? (then++)->value : 0;
      if (problem_.beta[v] != before) changes.push_back({v, problem_.beta[v] - before});
    }
    if (changes.size() < support) {
      gradient.apply(crew, precision, variables, changes);
    } else {
      gradient.recompute(crew, precision, variables);
    }
    const auto added = active_.insert(active_.end(), variables.begin(), variables.end());
    std::inplace_merge(active_.begin(), added, active_.end());
  }
}

}  // namespace wm
