#include "solver/neighbourhood.hpp"

#include "solver/shortlist.hpp"
#include "solver/targets.hpp"

namespace wm {
namespace {

// A seed's cluster may be too small to fill the set.
constexpr size_t most_seeds = 6;
constexpr double least_similarity = 0x1p-24;
// The kernel must fall to this share of its mean within the neighbourhood.
constexpr double most_similarity_outside = 0.1;
// Of the worst violator's. A calmer place can wait.
constexpr double least_violation_share = 0.1;

// The mean negative gradient of each group's free variables, or NaN.
std::array<double, 2> free_offsets(Workers& workers, const Problem& problem, Indices active) {
  struct Sums {
    double all = 0, second = 0;
    size_t count = 0, seconds = 0;
  } total;
  const auto read = [&](size_t first, size_t last) {
    Sums sums;
    for (const Index v : active.subspan(first, last - first)) {
      const bool is_free = problem.is_free(v), is_second = is_free & problem.group[v];
      sums.all += problem.neg_gradient[v] * is_free;
      sums.second += problem.neg_gradient[v] * is_second;
      sums.count += is_free;
      sums.seconds += is_second;
    }
    return sums;
  };
  for (const Sums& sums : read_pieces(workers, active.size(), 6, read)) {
    total = {total.all + sums.all, total.second + sums.second, total.count + sums.count,
             total.seconds + sums.seconds};
  }
  return {(total.all - total.second) / double(total.count - total.seconds),
          total.second / double(total.seconds)};
}

// Neighbourhoods are taken from these: the variables that violate at their group's offset.
class Violators {
 public:
  Violators(Workers& workers, const Gram& gram, Precision precision, const Problem& problem,
            Indices active)
      : workers_(workers),
        precision_(precision),
        problem_(problem),
        offsets_(free_offsets(workers, problem, active)),
        variables_(gather_where(
            workers, active.size(), [&](size_t at) { return would_move(active[at]); },
            [&](size_t at) { return active[at]; })),
        targets_(workers, gram, problem, variables_),
        violations_(size()),
        similarity_(size()) {
    workers.for_ranges(size(), 4, [&](size_t first, size_t last, Workers&) {
      for (size_t at = first; at < last; ++at) violations_[at] = std::abs(excess(variables_[at]));
    });
  }

  size_t size() const { return variables_.size(); }

  // Its violation, and its place.
  Candidate worst() const {
    const auto read = [&](size_t first, size_t last) {
      const double* found = std::max_element(violations_.data() + first, violations_.data() + last);
      return Candidate{*found, Index(found - violations_.data())};
    };
    return std::ranges::max(read_pieces(workers_, size(), 3, read), {}, &Candidate::score);
  }

  // Adds up to `wanted` that are most like the seed to `set`, and says whether they stand out.
  bool take_near(size_t seed, size_t wanted, std::vector<Index>& set) {
    const Term term{problem_.rows[variables_[seed]], 0, 1};
    targets_.sum(
        workers_, precision_, {&term, 1},
        [similarity = similarity_.data()](size_t at, double sum, double) { similarity[at] = sum; });
    const auto nearest = shortlist(workers_, size(), wanted, least_similarity, [&](size_t at) {
      return violations_[at] == taken ? 0 : similarity_[at];
    });
    const double own = similarity_[seed];
    double near = 0, greatest = 0;
    for (const auto [similarity, at] : nearest) {
      set.push_back(variables_[size_t(at)]);
      violations_[size_t(at)] = taken;
      near += similarity;
      greatest = std::max(greatest, similarity);
    }
    // Under a Gaussian, this is twice as far from the seed as the last that was taken.
    const double edge = nearest.size() < wanted ? 0 : nearest.back().score / own;
    const double far = set_apart(std::max(own * std::pow(edge, 4), least_similarity));
    violations_[seed] = std::min(violations_[seed], 0.0);
    // Under a kernel of products, a large value says more about norms than about similarity.
    return greatest <= 1.01 * own &&
           far / double(size() - wanted) < most_similarity_outside * near / double(wanted);
  }

  // Adds a few free variables from anywhere. A block keeps its sum, so it needs those to trade
  // with.
  void take_distant(size_t draws, std::vector<Index>& set) {
    for (; draws > 0; --draws) {
      const size_t at = scattered(++drawn_, size());
      if (!problem_.is_free(variables_[at]) || std::exchange(violations_[at], taken) == taken)
        continue;
      set.push_back(variables_[at]);
    }
  }

 private:
  static constexpr double taken = -1;

  double excess(Index v) const { return problem_.neg_gradient[v] - offsets_[problem_.group[v]]; }
  bool would_move(Index v) const {
    return (problem_.can_rise(v) & (excess(v) >= 0)) | (problem_.can_fall(v) & (excess(v) <= 0));
  }

  // Bars those whose similarity is above `most` from being seeds. Returns that of all not yet
  // taken.
  double set_apart(double most) {
    const auto read = [&, most](size_t first, size_t last) {
      double sum = 0;
      for (size_t at = first; at < last; ++at) {
        sum += std::abs(similarity_[at]) * (violations_[at] != taken);
        violations_[at] = smaller(similarity_[at] > most ? 0 : violations_[at], violations_[at]);
      }
      return sum;
    };
    double total = 0;
    for (const double sum : read_pieces(workers_, size(), 4, read)) total += sum;
    return total;
  }

  Workers& workers_;
  Precision precision_;
  const Problem& problem_;
  std::array<double, 2> offsets_;
  Aligned<Index> variables_;
  Targets targets_;
  Aligned<double> violations_, similarity_;
  size_t drawn_ = size();
};

}  // namespace

Sets neighbourhoods(Workers& workers, const Gram& gram, Precision precision, const Problem& problem,
                    Indices active, size_t size, size_t most) {
  Violators violators(workers, gram, precision, problem, active);
  if (violators.size() <= size) return {};
  Sets sets;
  Candidate seed = violators.worst();
  const double least_violation = least_violation_share * seed.score;
  do {
    std::vector<Index> set;
    if (!sets.empty()) violators.take_distant(size / 20, set);
    for (size_t seeds = 0; seeds < most_seeds && set.size() < size * 3 / 4; ++seeds) {
      const bool stands_out = violators.take_near(size_t(seed.place), size - set.size(), set);
      if (seeds == 0 && !stands_out) return sets;
      seed = violators.worst();
      if (!(seed.score > 0)) break;
    }
    sets.push_back(std::move(set));
  } while (sets.size() < most && seed.score > least_violation);
  return sets;
}

}  // namespace wm
