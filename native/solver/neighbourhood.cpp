#include "solver/neighbourhood.hpp"

namespace wm {
namespace {

// The mean gain of each group's free variables, or NaN.
std::array<double, 2> free_levels(const Problem& problem, Indices active) {
  double all = 0, second = 0;
  size_t count = 0, seconds = 0;
  for (const Index v : active) {
    const bool is_free = problem.is_free(v), is_second = is_free & problem.group[v];
    all += problem.gain[v] * is_free;
    second += problem.gain[v] * is_second;
    count += is_free;
    seconds += is_second;
  }
  return {(all - second) / double(count - seconds), second / double(seconds)};
}

// A seed's cluster may be too small to fill the set.
constexpr size_t most_seeds = 6;
constexpr double least_likeness = 0x1p-24;
// The kernel must fall to this share of its mean within the neighbourhood.
constexpr double most_likeness_outside = 0.1;

// Variables that would move toward their group's level, and how much they would gain by it.
struct Unsettled {
  Aligned<Index> variables, rows;
  Aligned<double> urges;

  Unsettled(const Problem& problem, Indices active)
      : variables(active.size()), rows(active.size()), urges(active.size()) {
    const auto levels = free_levels(problem, active);
    size_t found = 0;
    for (const Index v : active) {
      const double excess = problem.gain[v] - levels[problem.group[v]];
      variables[found] = v;
      rows[found] = problem.rows[v];
      urges[found] = std::abs(excess);
      found += (problem.can_rise(v) & (excess >= 0)) | (problem.can_fall(v) & (excess <= 0));
    }
    variables.resize(found);
    rows.resize(found);
    urges.resize(found);
  }
};

// What no more than `count` of the values are above.
double cutoff_for(const Aligned<double>& likeness, size_t count) {
  Aligned<double> related(likeness.size());
  size_t found = 0;
  for (const double each : likeness) {
    related[found] = each;
    found += each > least_likeness;
  }
  if (found <= count) return least_likeness;
  std::nth_element(related.data(), related.data() + count, related.data() + found, std::greater());
  return related[count];
}

}  // namespace

std::vector<Index> neighbourhood(Crew& crew, const Gram& gram, Precision precision,
                                 const Problem& problem, Indices active, size_t count) {
  Unsettled unsettled(problem, active);
  const size_t size = unsettled.rows.size();
  if (size <= count) return {};
  std::vector<Index> nearest;
  Aligned<double> likeness, errors(size);
  Aligned<double>& urges = unsettled.urges;  // negative once a variable is taken
  for (size_t seeds = 0; seeds < most_seeds && nearest.size() < count * 3 / 4; ++seeds) {
    const auto worst = size_t(std::ranges::max_element(urges) - urges.begin());
    const Term seed{unsettled.rows[worst], 0, 1};
    likeness.assign(size, 0);
    gram.times(crew, precision, unsettled.rows, {&seed, 1}, likeness.data(), errors.data());
    // Under a kernel of products, a large value says more about norms than about likeness.
    const auto outdoes_seed = [&](double each) { return !(each <= 1.01 * likeness[worst]); };
    if (seeds == 0 && std::ranges::any_of(likeness, outdoes_seed)) return {};
    const size_t wanted = count - nearest.size();
    const double cutoff = cutoff_for(likeness, wanted);
    double near = 0, far = 0;
    for (size_t at = 0; at < size; ++at) {
      if (!(likeness[at] > cutoff)) {
        far += std::abs(likeness[at]);
      } else if (std::exchange(urges[at], -1) >= 0) {
        nearest.push_back(unsettled.variables[at]);
        near += likeness[at];
      }
    }
    const bool is_local =
        far / double(size - wanted) < most_likeness_outside * near / double(wanted);
    if (seeds == 0 && !is_local) return {};
  }
  return nearest;
}

}  // namespace wm
