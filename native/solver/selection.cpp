#include "solver/selection.hpp"

#include <cmath>

namespace wm {
namespace {

// The best `wanted` of a stream, at about one comparison an item.
class Shortlist {
 public:
  struct Candidate {
    double score;
    Index variable;
  };

  explicit Shortlist(size_t wanted) : wanted_(wanted) {}

  void offer(double score, Index variable) {
    if (score < cutoff_.score) [[likely]]
      return;
    const Candidate candidate{score, variable};
    if (!better(candidate, cutoff_)) return;
    held_.push_back(candidate);
    if (held_.size() >= 2 * wanted_) trim();
  }

  // Best first.
  const std::vector<Candidate>& ranked() {
    trim();
    std::sort(held_.begin(), held_.end(), better);
    return held_;
  }

 private:
  // Every gain starts out tied. Scrambling the ties samples sorted data evenly.
  static constexpr auto better = [](const Candidate& a, const Candidate& b) {
    const auto scrambled = [](Index v) { return std::uint32_t(v) * 0x9E3779B1u; };
    return a.score != b.score ? a.score > b.score : scrambled(a.variable) < scrambled(b.variable);
  };

  void trim() {
    if (held_.size() <= wanted_) return;
    const auto last = held_.begin() + std::ptrdiff_t(wanted_ - 1);
    std::nth_element(held_.begin(), last, held_.end(), better);
    cutoff_ = *last;
    held_.resize(wanted_);
  }

  size_t wanted_;
  Candidate cutoff_{std::numeric_limits<double>::lowest(), 0};
  std::vector<Candidate> held_;
};

std::vector<Index> free_to_keep(const Problem& problem, Indices active, const Extremes& extremes,
                                Indices previous, size_t size) {
  const bool all_fit = extremes.free <= size * 3 / 4;
  std::vector<Index> kept;
  for (const Index v : all_fit ? active : previous) {
    if (problem.is_free(v)) kept.push_back(v);
  }
  if (!all_fit) kept.resize(std::min(kept.size(), size * 2 / 3));
  return kept;
}

}  // namespace

std::vector<Index> select_working_set(const Problem& problem, Indices active,
                                      const Extremes& extremes, Indices previous, size_t size) {
  if (active.size() <= size) return {active.begin(), active.end()};

  const std::vector<Index> kept = free_to_keep(problem, active, extremes, previous, size);
  std::vector<std::uint8_t> taken(problem.size);
  for (const Index v : kept) taken[size_t(v)] = true;

  // Rising then falling, for each group. A group that is already optimal offers nothing.
  const size_t vacant = size - kept.size();
  const std::array open = {extremes.top[0] > extremes.bottom[0],
                           extremes.top[1] > extremes.bottom[1]};
  const Shortlist empty(vacant / (open[0] && open[1] ? 4 : 2));
  std::array lists = {empty, empty, empty, empty};
  constexpr double toll[2] = {Extremes::infinity, 0};
  for (const Index v : active) {
    const size_t group = problem.group[v];
    const bool eligible = open[group] & !taken[size_t(v)];
    lists[2 * group].offer(problem.gain[v] - toll[eligible & problem.can_rise(v)], v);
    lists[2 * group + 1].offer(-problem.gain[v] - toll[eligible & problem.can_fall(v)], v);
  }

  std::vector<Index> chosen;
  chosen.reserve(size);
  const std::array ranked = {&lists[0].ranked(), &lists[1].ranked(), &lists[2].ranked(),
                             &lists[3].ranked()};
  for (size_t rank = 0; rank < vacant / 2; ++rank) {
    for (const auto* list : ranked) {
      if (rank >= list->size()) continue;
      const Index v = (*list)[rank].variable;
      if (!std::exchange(taken[size_t(v)], true)) chosen.push_back(v);
    }
  }
  chosen.insert(chosen.end(), kept.begin(), kept.end());
  return chosen;
}

}  // namespace wm
