// Variables at whose rows kernel sums are wanted, perhaps many times.
#pragma once

#include "kernel/gram.hpp"
#include "solver/problem.hpp"
#include "support/pieces.hpp"

namespace wm {

class Targets {
 public:
  // It borrows the variables, which must be in order.
  Targets(const Gram& gram, const Problem& problem, Indices variables)
      : variables_(variables), rows_(variables.size()), places_(variables.size()) {
    Index place = -1;
    for (size_t at = 0; at < variables.size(); ++at) {
      const Index row = problem.rows[variables[at]];
      place += at == 0 || row != problem.rows[variables[at - 1]];
      rows_[size_t(place)] = row;
      places_[at] = place;
    }
    rows_.resize(size_t(place + 1));
    summation_ = gram.summation(rows_);
  }
  Targets(const Targets&) = delete;

  Indices variables() const { return variables_; }

  // Calls take(place in the variables, sum of the terms, its error) for each, on any thread.
  template <class Take>
  void sum(Crew& crew, Precision precision, std::span<const Term> terms, Take take) {
    if (rows_.empty()) return;
    Aligned<double> sums = zeros(crew, rows_.size()), errors(rows_.size());
    summation_(crew, precision, terms, sums.data(), errors.data());
    crew.for_ranges(variables_.size(), 6, [&](size_t first, size_t last, Crew&) {
      for (size_t at = first; at < last; ++at) {
        take(at, sums[size_t(places_[at])], errors[size_t(places_[at])]);
      }
    });
  }

 private:
  Indices variables_;
  Aligned<Index> rows_, places_;  // twins share a row
  Gram::Summation summation_;
};

}  // namespace wm
