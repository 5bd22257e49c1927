// Variables at whose rows kernel sums are wanted, perhaps many times.
#pragma once

#include "kernel/gram.hpp"
#include "solver/problem.hpp"
#include "support/pieces.hpp"

namespace wm {

class Targets {
 public:
  // It borrows the variables, which must be in order.
  Targets(Workers& workers, const Gram& gram, const Problem& problem, Indices variables)
      : variables_(variables) {
    const auto row = [&](size_t at) { return problem.rows[variables[at]]; };
    const auto opens_row = [&](size_t at) { return at == 0 || row(at) != row(at - 1); };
    rows_ = gather_where(workers, variables.size(), opens_row, row);
    summation_ = gram.summation(rows_);
    if (rows_.size() == variables.size()) return;
    places_.resize(variables.size());
    Index place = -1;
    for (size_t at = 0; at < variables.size(); ++at) places_[at] = place += opens_row(at);
  }
  Targets(const Targets&) = delete;

  Indices variables() const { return variables_; }

  // Calls take(place in the variables, sum of the terms, its error) for each, on any thread.
  template <class Take>
  void sum(Workers& workers, Precision precision, std::span<const Term> terms, Take take) {
    if (rows_.empty()) return;
    Aligned<double> sums = zeros(workers, rows_.size()), errors(rows_.size());
    summation_(workers, precision, terms, sums.data(), errors.data());
    workers.for_ranges(variables_.size(), 6, [&](size_t first, size_t last, Workers&) {
      for (size_t at = first; at < last; ++at) {
        const size_t place = places_.empty() ? at : size_t(places_[at]);
        take(at, sums[place], errors[place]);
      }
    });
  }

 private:
  Indices variables_;
  Aligned<Index> rows_, places_;  // the latter only if some variables share a row
  Gram::Summation summation_;
};

}  // namespace wm
