#include "solver/selection.hpp"

#include <cmath>

#include "solver/shortlist.hpp"

namespace wm {
namespace {

// After a search for neighbours has come to nothing.
constexpr size_t rounds_without_neighbours = 8;
// Fewer free variables are better solved all together.
constexpr size_t least_free_to_part = 1536;
constexpr size_t most_thinning = 1023;
constexpr size_t most_sets = 4, rounds_after_conflict = 8;

}  // namespace

void Selector::select(Workers& workers, Precision precision, Indices active,
                      const Extremes& extremes, size_t size) {
  ++round_;
  is_local_ = false;
  if (active.size() <= size) {
    working_.assign(active.begin(), active.end());
    sets_ = {working_};
    return;
  }
  // Among many free variables, few moves only mean that few violators are left.
  if (extremes.free > size / 3) thinning_ = 1;
  sets_ = free_to_keep(workers, precision, active, extremes, size);
  join_sets();
  const auto fresh = worst_violators(workers, active, extremes, size - sets_[0].size());
  sets_[0].insert(sets_[0].begin(), fresh.begin(), fresh.end());
  join_sets();
}

void Selector::join_sets() {
  working_.clear();
  for (const auto& set : sets_) working_.insert(working_.end(), set.begin(), set.end());
}

bool Selector::expects_neighbours(size_t free) const {
  return free > least_free_to_part && round_ + 1 >= next_local_round_;
}

void Selector::note(size_t moved) {
  const double share = double(moved) / double(working_.size());
  if (share < 0.3) thinning_ = std::min(2 * thinning_ + 1, most_thinning);
  if (share > 0.6) thinning_ = std::max<size_t>(thinning_ / 2, 1);
}

void Selector::note_conflict() { next_parallel_round_ = round_ + rounds_after_conflict; }

Sets Selector::free_to_keep(Workers& workers, Precision precision, Indices active,
                            const Extremes& extremes, size_t size) {
  const bool all_fit = extremes.free <= size * 3 / 4;
  if (!all_fit && round_ >= next_local_round_) {
    // An even number keeps two threads busy.
    const size_t fitting = 2 * (2 * extremes.free / (3 * size));
    const size_t most =
        std::clamp<size_t>(fitting, 1, round_ < next_parallel_round_ ? 1 : most_sets);
    Sets near = neighbourhoods(workers, gram_, precision, problem_, active,
                               size - std::max<size_t>(size / 16, 8), most);
    is_local_ = !near.empty();
    if (is_local_) return near;
    next_local_round_ = round_ + rounds_without_neighbours;
  }
  const Indices pool = all_fit ? active : Indices(working_);
  auto kept = gather_where(
      workers, extremes.free > 0 ? pool.size() : 0,
      [&](size_t at) { return problem_.is_free(pool[at]); }, [&](size_t at) { return pool[at]; });
  if (!all_fit) kept.resize(std::min(kept.size(), size * 2 / 3));
  return {{kept.begin(), kept.end()}};
}

// Of those that are not yet working.
std::vector<Index> Selector::worst_violators(Workers& workers, Indices active,
                                             const Extremes& extremes, size_t vacant) {
  std::vector<std::uint8_t> taken(problem_.size);
  for (const Index v : working_) taken[size_t(v)] = true;

  // A group that is already optimal offers nothing.
  std::vector<std::uint8_t> open;
  for (std::uint8_t group = 0; group < 2; ++group) {
    if (extremes.top[group] > extremes.bottom[group]) open.push_back(group);
  }
  // An odd step meets both variables of a regression row in turn.
  while (thinning_ > 1 && 2 * thinning_ * vacant > active.size()) thinning_ /= 2;
  const size_t step = thinning_, count = (active.size() - round_ % step + step - 1) / step;
  const Index* offered = active.data() + round_ % step;

  // Rising then falling, for each open group.
  Sets lists(2 * open.size());
  const auto rank = [&](size_t list, Workers& own) {
    const std::uint8_t group = open[list / 2];
    const bool rises = list % 2 == 0;
    const double sign = rises ? 1 : -1, *bound = rises ? problem_.high : problem_.low;
    auto best = shortlist(own, count, vacant / lists.size(), -Extremes::infinity, [&](size_t at) {
      constexpr double penalty[2] = {Extremes::infinity, 0};
      const Index v = offered[at * step];
      const bool is_eligible =
          (problem_.group[v] == group) & !taken[size_t(v)] & (problem_.beta[v] != bound[v]);
      return sign * problem_.neg_gradient[v] - penalty[is_eligible];
    });
    std::ranges::sort(best, [](const Candidate& a, const Candidate& b) { return a.beats(b); });
    // Thinning may have passed over the very worst.
    lists[list] = {rises ? extremes.riser[group] : extremes.faller[group]};
    for (const Candidate& each : best) lists[list].push_back(offered[size_t(each.place) * step]);
  };
  if (workers.threads() > lists.size() && count > 64 * piece_length) {
    for (size_t list = 0; list < lists.size(); ++list) rank(list, workers);
  } else {
    workers.for_ranges(lists.size(), double(5 * count + 100 * vacant),
                       [&](size_t first, size_t last, Workers& own) {
                         for (size_t list = first; list < last; ++list) rank(list, own);
                       });
  }

  std::vector<Index> chosen;
  for (size_t place = 0; place <= vacant / 2; ++place) {
    for (const auto& list : lists) {
      if (place >= list.size() || chosen.size() == vacant) continue;
      if (!std::exchange(taken[size_t(list[place])], true)) chosen.push_back(list[place]);
    }
  }
  return chosen;
}

}  // namespace wm
