// A working set, laid out as a block and solved with the rest of its problem held still.
#pragma once

#include "solver/block.hpp"
#include "solver/extremes.hpp"
#include "support/sorting.hpp"

namespace wm {

// Memory for one block's kernel matrix, reused from round to round.
using BlockMemory = Aligned<std::byte>;

inline size_t bytes_of_block(size_t variables, size_t entry_bytes) {
  const size_t padded = variables + 2 * block_padding;
  return padded * block_stride(padded) * entry_bytes;
}

// The block, and the factor of a Newton step.
inline size_t bytes_of_round(size_t variables) {
  return bytes_of_block(variables, sizeof(double)) + variables * variables * sizeof(double);
}

template <class T>
struct Subproblem {
  std::vector<Index> members;  // in order within each group, and -1 for padding
  std::vector<Index> rows;
  Block<T> block{};

  Subproblem(const Problem& problem, const Extremes& extremes, std::vector<Index> set) {
    sort_distinct(set, problem.size);
    members.reserve(set.size() + 2 * block_padding);
    for (size_t group = 0; group < 2; ++group) {
      std::ranges::copy_if(set, std::back_inserter(members),
                           [&](Index v) { return problem.group[v] == group; });
      members.resize(round_up(members.size(), block_padding), -1);
      block.edges[group + 1] = members.size();
    }
    const size_t size = members.size();
    rows.assign(size, problem.rows[set[0]]);
    block.beta = block.low = block.high = std::vector<double>(size);
    block.neg_gradient.assign(size, 0);
    block.stride = block_stride(size);
    for (size_t k = 0; k < size; ++k) {
      const Index v = members[k];
      if (v < 0) continue;
      block.beta[k] = problem.beta[v];
      block.low[k] = problem.low[v];
      block.high[k] = problem.high[v];
      rows[k] = problem.rows[v];
    }
    take_gradient(problem, extremes);
  }

  void take_gradient(const Problem& problem, const Extremes& extremes) {
    for (size_t group = 0; group < 2; ++group) {
      // Only differences within a group count, and centring spends float32's digits on them.
      const double middle = (extremes.top[group] + extremes.bottom[group]) / 2;
      const double centre = std::isfinite(middle) ? middle : 0;
      for (size_t k = block.edges[group]; k < block.edges[group + 1] && members[k] >= 0; ++k) {
        block.neg_gradient[k] = T(problem.neg_gradient[members[k]] - centre);
      }
    }
  }

  void fill(Workers& workers, const Gram& gram, BlockMemory& memory) {
    const size_t bytes = members.size() * block.stride * sizeof(T);
    if (memory.size() < bytes) {
      memory = BlockMemory();
      // Fresh pages are slow, and those that are never touched cost nothing.
      memory.resize(std::min(4 * bytes, bytes + (size_t{16} << 20)));
    }
    block.kernel = reinterpret_cast<T*>(memory.data());
    if (!gram.has_lines()) return gram.block(workers, rows, block.kernel, block.stride);
    block.source = gram.lines(rows);
    block.has_line.assign(rows.size(), false);
  }
};

}  // namespace wm
