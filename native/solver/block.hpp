// The problem restricted to a working set, with its kernel matrix in memory:
//
//     minimise 1/2 d'Kd + g'd  subject to  low <= beta + d <= high,  sum(d) = 0 in each group.
//
// The gradient g is held negated, as `neg_gradient`.
#pragma once

#include <array>
#include <cmath>
#include <vector>

#include "kernel/gram.hpp"

namespace wm {

// Groups are padded to a multiple of this, with variables that have low = high.
inline constexpr size_t block_padding = 16;

// An odd number of cache lines, so that a column of the block does not crowd one cache set.
inline size_t block_stride(size_t size) {
  return round_up(size, std::max<size_t>(widest_panel, 32)) + 16;
}

// Work is counted in multiply-adds. A round ends at about this much, to let the loop check limits.
inline constexpr double most_round_work = 2e9;

template <class T>
struct Block {
  T* kernel;
  size_t stride;
  std::array<size_t, 3> edges;  // group g is [edges[g], edges[g + 1])
  std::vector<double> beta, low, high;
  Aligned<T> neg_gradient;
  // If set, a line is copied from here when it is first used.
  std::unique_ptr<Gram::Lines> source{};
  mutable std::vector<std::uint8_t> has_line{};

  size_t size() const { return beta.size(); }
  const T* line(size_t i) const {
    if (source && !std::exchange(has_line[i], true)) source->copy(i, kernel + i * stride);
    return kernel + i * stride;
  }
  T diagonal(size_t i) const { return source ? T(source->diagonal(i)) : kernel[i * stride + i]; }
  bool is_free(size_t i) const { return low[i] < beta[i] && beta[i] < high[i]; }
  double room(size_t i, double direction) const {
    return direction > 0 ? high[i] - beta[i] : beta[i] - low[i];
  }

  // A variable that comes within rounding of a bound is put on it, or it would pass for free.
  void move(size_t i, double change) {
    const bool arrives = room(i, change) <= std::abs(change) * (1 + 0x1p-49);
    beta[i] = !arrives ? beta[i] + change : change > 0 ? high[i] : low[i];
  }
};

struct BlockOutcome {
  std::int64_t steps = 0;
  double decrease = 0;  // of the objective
  double work = 0;
  bool reached = false;  // the target
};

// Second-order SMO with momentum, until the violation is at most `target`. In float64 it takes a
// Newton step whenever SMO has spent as much as one costs. With `polish`, it then goes on toward
// the exact solution for as long as that is cheap.
template <class T>
BlockOutcome solve_block(Workers&, Block<T>&, double target, std::int64_t most_steps, bool polish);

// Moves the free variables to their joint optimum, fixing each that meets a bound on the way.
struct NewtonOutcome {
  double decrease = 0;
  double work = 0;
};
NewtonOutcome newton_step(Workers&, Block<double>&);

}  // namespace wm
