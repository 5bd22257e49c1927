// The most violating pair of each group, as in Fan, Chen and Lin (2005).
#pragma once

#include "solver/problem.hpp"
#include "support/pieces.hpp"

namespace wm {

// `top` is their m: the greatest negative gradient of the variables that can rise (I_up). `bottom`
// is M: the least of those that can fall (I_low). The KKT violation is m - M.
struct Extremes {
  static constexpr double infinity = std::numeric_limits<double>::infinity();
  std::array<double, 2> top{-infinity, -infinity}, bottom{infinity, infinity};
  std::array<Index, 2> riser{}, faller{};  // the first that have those values
  size_t free = 0;

  Extremes() = default;
  Extremes(Workers& workers, const Problem& problem, Indices variables) {
    const auto read = [&](size_t first, size_t last) {
      return among(problem, variables.subspan(first, last - first));
    };
    for (const Extremes& piece : read_pieces(workers, variables.size(), 8, read)) {
      for (size_t group = 0; group < 2; ++group) {
        offer(group, piece.top[group], piece.riser[group], piece.bottom[group],
              piece.faller[group]);
      }
      free += piece.free;
    }
  }

  double violation() const { return std::max({0.0, top[0] - bottom[0], top[1] - bottom[1]}); }

  // Whether a variable could be in a violating pair, if its gradient is off by up to `error`.
  bool might_violate(const Problem& problem, Index v, double error) const {
    const auto [least, most] = std::minmax(top[problem.group[v]], bottom[problem.group[v]]);
    // Negated, so that a gradient which has overflowed counts too.
    return (problem.can_rise(v) & !(problem.neg_gradient[v] + error < least)) |
           (problem.can_fall(v) & !(problem.neg_gradient[v] - error > most));
  }

 private:
  static Extremes among(const Problem& problem, Indices variables) {
    // Tolls in place of branches, which would be mispredicted half of the time.
    constexpr double penalty[2] = {infinity, 0};
    Extremes found;
    size_t free = 0;
    for (const Index v : variables) {
      const bool rises = problem.can_rise(v), falls = problem.can_fall(v);
      const double neg_gradient = problem.neg_gradient[v];
      found.offer(problem.group[v], neg_gradient - penalty[rises], v, neg_gradient + penalty[falls],
                  v);
      free += rises & falls;
    }
    found.free = free;
    return found;
  }

  void offer(size_t group, double rising, Index up, double falling, Index down) {
    if (rising > top[group]) [[unlikely]] {
      top[group] = rising;
      riser[group] = up;
    }
    if (falling < bottom[group]) [[unlikely]] {
      bottom[group] = falling;
      faller[group] = down;
    }
  }
};

}  // namespace wm
