// The base of strategies that compute another matrix's sums with less work.
#pragma once

#include "kernel/gram.hpp"

namespace wm {

// It borrows the inner matrix, and passes on whatever is not overridden.
class Wrapper : public Gram {
 public:
  explicit Wrapper(const Gram& inner) : inner_(inner) {}

  size_t size() const override { return inner_.size(); }
  double entries_per_fetch() const override { return inner_.entries_per_fetch(); }
  double entry_cycles() const override { return inner_.entry_cycles(); }
  void block(Workers& workers, Indices rows, float* out, size_t stride) const override {
    inner_.block(workers, rows, out, stride);
  }
  void block(Workers& workers, Indices rows, double* out, size_t stride) const override {
    inner_.block(workers, rows, out, stride);
  }
  void times(Workers& workers, Precision precision, Indices rows, std::span<const Term> terms,
             double* value, double* error) const override {
    inner_.times(workers, precision, rows, terms, value, error);
  }
  double reach(Index row) const override { return inner_.reach(row); }
  double error(Precision precision, Index row, double mass, double travel) const override {
    return inner_.error(precision, row, mass, travel);
  }
  void errors_of(Precision precision, Indices rows, double* mass, double travel) const override {
    inner_.errors_of(precision, rows, mass, travel);
  }

 protected:
  const Gram& inner_;
};

// Gives times() its results from sums that were formed in another order.
inline void add_by_place(Workers& workers, Indices places, const double* sums, const double* errors,
                         double* value, double* error) {
  workers.for_ranges(places.size(), 5, [&](size_t first, size_t last, Workers&) {
    for (size_t i = first; i < last; ++i) {
      value[i] += sums[places[i]];
      error[i] = errors[places[i]];
    }
  });
}

// Some rows of the data, in parts that follow one another.
struct Partition {
  std::vector<Index> rows;
  std::vector<size_t> starts;

  size_t size() const { return starts.size() - 1; }
  Indices operator[](size_t part) const {
    return Indices(rows).subspan(starts[part], starts[part + 1] - starts[part]);
  }
};

// Each returns null where the data would not repay it. Problems may use only the rows given.

// For a Gaussian kernel with this gamma on `data`: skips entries that are provably negligible.
std::unique_ptr<Gram> pruned_gram(Workers&, const Gram&, DenseView data, Indices rows,
                                  double gamma);
// Computes each entry once for all the copies of its rows. `firsts` has the first copy of each.
std::unique_ptr<Gram> distinct_gram(const Gram&, Indices rows, Indices firsts);
// Computes all entries once, in float64, as soon as that promises to be the cheaper. They must fit.
std::unique_ptr<Gram> stored_gram(const Gram&, Indices rows, size_t bytes);
// Keeps lines of costly entries from round to round, and from one pair of classes to the next.
std::unique_ptr<Gram> cached_gram(const RowGram&, Partition classes, size_t bytes);
// Keeps each class's own block, for pairs of classes that are solved as one float64 block.
std::unique_ptr<Gram> class_block_gram(const RowGram&, Partition classes, size_t bytes);

}  // namespace wm
