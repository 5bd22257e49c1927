#include "solver/selection.hpp"

#include <cmath>

#include "solver/neighbourhood.hpp"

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

// After a search for neighbours has come to nothing.
constexpr size_t rounds_without_neighbours = 8;
// Fewer free variables are better solved all together.
constexpr size_t least_free_to_part = 1536;
constexpr size_t most_thinning = 1023;

}  // namespace

void Selector::select(Crew& crew, Precision precision, Indices active, const Extremes& extremes,
                      size_t size) {
  ++round_;
  is_local_ = false;
  if (active.size() <= size) return working_.assign(active.begin(), active.end());
  // Among many free variables, few moves only mean that few violators are left.
  if (extremes.free > size / 3) thinning_ = 1;
  const std::vector<Index> kept = free_to_keep(crew, precision, active, extremes, size);
  working_ = worst_violators(active, extremes, kept, size - kept.size());
  working_.insert(working_.end(), kept.begin(), kept.end());
}

bool Selector::expects_neighbours(size_t free) const {
  return free > least_free_to_part && round_ + 1 >= next_local_round_;
}

void Selector::note(size_t moved) {
  const double share = double(moved) / double(working_.size());
  if (share < 0.3) thinning_ = std::min(2 * thinning_ + 1, most_thinning);
  if (share > 0.6) thinning_ = std::max<size_t>(thinning_ / 2, 1);
}

std::vector<Index> Selector::free_to_keep(Crew& crew, Precision precision, Indices active,
                                          const Extremes& extremes, size_t size) {
  const bool all_fit = extremes.free <= size * 3 / 4;
  if (!all_fit && round_ >= next_local_round_) {
    auto near = neighbourhood(crew, gram_, precision, problem_, active,
                              size - std::max<size_t>(size / 16, 8));
    is_local_ = !near.empty();
    if (is_local_) return near;
    next_local_round_ = round_ + rounds_without_neighbours;
  }
  std::vector<Index> kept;
  for (const Index v : all_fit ? active : Indices(working_)) {
    if (problem_.is_free(v)) kept.push_back(v);
  }
  if (!all_fit) kept.resize(std::min(kept.size(), size * 2 / 3));
  return kept;
}

std::vector<Index> Selector::worst_violators(Indices active, const Extremes& extremes, Indices kept,
                                             size_t vacant) {
  std::vector<std::uint8_t> taken(problem_.size);
  for (const Index v : kept) taken[size_t(v)] = true;

  // Rising then falling, for each group. A group that is already optimal offers nothing.
  const std::array open = {extremes.top[0] > extremes.bottom[0],
                           extremes.top[1] > extremes.bottom[1]};
  const Shortlist empty(vacant / (open[0] && open[1] ? 4 : 2));
  std::array lists = {empty, empty, empty, empty};
  const auto offer = [&](Index v) {
    constexpr double toll[2] = {Extremes::infinity, 0};
    const size_t group = problem_.group[v];
    const bool eligible = open[group] & !taken[size_t(v)];
    lists[2 * group].offer(problem_.gain[v] - toll[eligible & problem_.can_rise(v)], v);
    lists[2 * group + 1].offer(-problem_.gain[v] - toll[eligible & problem_.can_fall(v)], v);
  };
  // An odd step meets both of a row's twins in turn.
  while (thinning_ > 1 && 2 * thinning_ * vacant > active.size()) thinning_ /= 2;
  for (size_t at = round_ % thinning_; at < active.size(); at += thinning_) offer(active[at]);
  for (size_t group = 0; group < 2 && thinning_ > 1; ++group) {
    if (!open[group]) continue;
    offer(extremes.riser[group]);
    offer(extremes.faller[group]);
  }

  std::vector<Index> chosen;
  chosen.reserve(vacant + kept.size());
  const std::array ranked = {&lists[0].ranked(), &lists[1].ranked(), &lists[2].ranked(),
                             &lists[3].ranked()};
  for (size_t rank = 0; rank < vacant / 2; ++rank) {
    for (const auto* list : ranked) {
      if (rank >= list->size()) continue;
      const Index v = (*list)[rank].variable;
      if (!std::exchange(taken[size_t(v)], true)) chosen.push_back(v);
    }
  }
  return chosen;
}

}  // namespace wm
