// The linear kernel, whose sums go through the model's weights: one pass, however many terms.
#pragma once

#include "kernel/gram.hpp"
#include "linear/design.hpp"

namespace wm {

class FeatureGram final : public Gram {
 public:
  // Both are borrowed, and hold the same rows. `tiles` supplies the blocks and the error bounds.
  FeatureGram(const Gram& tiles, const Design& design) : tiles_(tiles), design_(design) {}

  size_t size() const override { return tiles_.size(); }
  double entries_per_fetch() const override { return tiles_.entries_per_fetch(); }
  double reach(Index row) const override { return tiles_.reach(row); }
  double error(Precision precision, Index row, double mass, double travel) const override {
    return tiles_.error(precision, row, mass, travel);
  }
  void block(Workers& workers, Indices rows, float* out, size_t stride) const override {
    tiles_.block(workers, rows, out, stride);
  }
  void block(Workers& workers, Indices rows, double* out, size_t stride) const override {
    tiles_.block(workers, rows, out, stride);
  }

  void times(Workers& workers, Precision, Indices rows, std::span<const Term> terms, double* value,
             double* errors) const override {
    // Whole classes cancel in these sums, so what each addition loses is kept.
    std::vector<double> weights(design_.width()), lost(design_.width());
    for (const Term& term : terms) {
      design_.row(size_t(term.row)).for_each([&](size_t column, double x) {
        const double before = weights[column], added = term.weight * x, sum = before + added;
        const double taken = sum - before;
        lost[column] += (before - (sum - taken)) + (added - taken);
        weights[column] = sum;
      });
    }
    for (size_t column = 0; column < weights.size(); ++column) weights[column] += lost[column];
    const double travel = travels(terms, 1)[0];
    const double cycles = 60 + 2 * double(design_.entries()) / double(design_.size());
    workers.for_ranges(rows.size(), cycles, [&](size_t first, size_t last, Workers&) {
      for (size_t i = first; i < last; ++i) {
        value[i] += design_.row(size_t(rows[i])).weighted_sum(weights.data());
        errors[i] = error(Precision::float64, rows[i], 0, travel);
      }
    });
  }

 private:
  const Gram& tiles_;
  const Design& design_;
};

}  // namespace wm
