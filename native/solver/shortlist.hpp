// The highest few of many scores, at about one comparison each.
#pragma once

#include <limits>

#include "support/pieces.hpp"

namespace wm {

struct Candidate {
  double score;
  Index place;

  // Every score starts out tied. Scrambling the ties samples sorted data evenly.
  bool beats(const Candidate& other) const {
    const auto scrambled = [](Index at) { return std::uint32_t(at) * 0x85EBCA6Bu; };
    return score != other.score ? score > other.score : scrambled(place) < scrambled(other.place);
  }
};

// Keeps the best `wanted`, in no order but that the worst is last.
inline void trim(std::vector<Candidate>& candidates, size_t wanted) {
  wanted = std::min(wanted, candidates.size());
  if (wanted > 0) {
    std::ranges::nth_element(candidates, candidates.begin() + std::ptrdiff_t(wanted - 1),
                             [](const Candidate& a, const Candidate& b) { return a.beats(b); });
  }
  candidates.resize(wanted);
}

// The `wanted` places under `count` whose scores are highest and above `floor`, trimmed. A sample
// sets the bar, so now and then they are fewer, but they are always the best.
template <class Score>
std::vector<Candidate> shortlist(Workers& workers, size_t count, size_t wanted, double floor,
                                 Score score) {
  // This many of the sample stand for twice as many as are wanted.
  constexpr size_t sampled_above_bar = 24;
  Candidate bar{std::nextafter(floor, std::numeric_limits<double>::infinity()), -1};
  bool has_bar = false;
  std::vector<Candidate> found;
  if (wanted > 2 * sampled_above_bar && count > 4 * wanted) {
    for (size_t draw = 0; draw < count * sampled_above_bar / (2 * wanted); ++draw) {
      const size_t at = scattered(draw, count);
      if (const double each = score(at); each > floor) found.push_back({each, Index(at)});
    }
    trim(found, sampled_above_bar);
    if ((has_bar = found.size() == sampled_above_bar)) bar = found.back();
    found.clear();
  }
  const auto read = [&](size_t first, size_t last) {
    std::vector<Candidate> passed;
    const double least = bar.score;
    for (size_t at = first; at < last; ++at) {
      const Candidate each{score(at), Index(at)};
      if (each.score >= least && !(has_bar && bar.beats(each))) [[unlikely]]
        passed.push_back(each);
    }
    return passed;
  };
  for (const auto& passed : read_pieces(workers, count, 5, read)) {
    found.insert(found.end(), passed.begin(), passed.end());
  }
  trim(found, wanted);
  return found;
}

}  // namespace wm
