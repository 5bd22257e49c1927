// A kernel matrix that is never stored: all that the solver sees of the data.
#pragma once

#include <memory>
#include <stdexcept>

#include "kernel/formula.hpp"
#include "support/thread_pool.hpp"
#include "support/views.hpp"

namespace wm {

// `weight` times the kernel of `row`, as a part of sum number `output`.
struct Term {
  Index row, output;
  double weight;
};

// A block's stride must leave room for its size rounded up to this.
inline constexpr size_t widest_panel = 8 * lanes<float>;

// Sums that are about to be asked for: those of terms on `sources`, at some of `rows`.
struct Demand {
  Indices rows;
  std::vector<Index> sources;
};

// Every entry depends on its two rows alone, so no result depends on how work is shared out.
class Gram {
 public:
  virtual ~Gram() = default;

  virtual size_t size() const = 0;
  // Roughly how many entries of a row cost as much as fetching that row.
  virtual double entries_per_fetch() const = 0;
  // Roughly what a float32 entry costs.
  virtual double entry_cycles() const { return 1; }

  // For a matrix that keeps entries, in up to kept_bytes(), until it must forget them for good.
  // No other call may run beside these.
  virtual size_t kept_bytes() const { return 0; }
  virtual void forget() const {}
  virtual void begin_batch() const {}
  virtual void prepare(Workers&, std::span<const Demand>) const {}
  // For one that would compute all its entries at once, if that were cheaper than going on: so many
  // more have been asked for, and so many are likely to be.
  virtual bool wants_forecast() const { return false; }
  virtual void forecast(Workers&, double /*asked*/, double /*likely*/) const {}

  // out[j * stride + i] = K(rows[i], rows[j]). It may overwrite the padding of a line.
  virtual void block(Workers&, Indices rows, float* out, size_t stride) const = 0;
  virtual void block(Workers&, Indices rows, double* out, size_t stride) const = 0;

  // A block's lines one at a time, of which SMO may need only a few.
  struct Lines {
    virtual ~Lines() = default;
    virtual double diagonal(size_t i) const = 0;
    virtual void copy(size_t j, float* out) const = 0;
    virtual void copy(size_t j, double* out) const = 0;
  };
  // Only a matrix that lies in memory has them.
  virtual bool has_lines() const { return false; }
  virtual std::unique_ptr<Lines> lines(Indices) const { return nullptr; }

  // Adds the terms' sum at rows[i] to value[i], and sets error[i] to its rounding error.
  virtual void times(Workers&, Precision, Indices rows, std::span<const Term> terms, double* value,
                     double* error) const = 0;

  // times() at the same rows again and again, with whatever work on them can be done once. The
  // result borrows them, and takes one call at a time.
  using Summation =
      std::function<void(Workers&, Precision, std::span<const Term>, double* value, double* error)>;
  virtual Summation summation(Indices rows) const {
    return [this, rows](Workers& workers, Precision precision, std::span<const Term> terms,
                        double* value,
                        double* error) { times(workers, precision, rows, terms, value, error); };
  }

  // See Formula.
  virtual double reach(Index row) const = 0;
  virtual double error(Precision, Index row, double mass, double travel) const = 0;
  // In place, on a mass for each row.
  virtual void errors_of(Precision precision, Indices rows, double* mass, double travel) const {
    for (size_t i = 0; i < rows.size(); ++i) mass[i] = error(precision, rows[i], mass[i], travel);
  }

  std::vector<double> travels(std::span<const Term> terms, size_t outputs) const {
    std::vector<double> sums(outputs);
    for (const Term& term : terms) {
      sums[size_t(term.output)] += std::abs(term.weight) * reach(term.row);
    }
    return sums;
  }

  // In place, on a line of rows.size() masses for each travel.
  void mass_to_error(Workers& workers, Precision precision, Indices rows,
                     const std::vector<double>& travels, double* mass) const {
    const double cycles = 30.0 * double(travels.size());
    workers.for_ranges(rows.size(), cycles, [&](size_t first, size_t last, Workers&) {
      for (size_t output = 0; output < travels.size(); ++output) {
        double* line = mass + output * rows.size() + first;
        errors_of(precision, rows.subspan(first, last - first), line, travels[output]);
      }
    });
  }
};

class RowGram;

// A fitted model's sums over its vectors, prepared once and evaluated on new rows.
class Expansion {
 public:
  virtual ~Expansion() = default;
  virtual size_t outputs() const = 0;
  // Fills value and error, outputs() x rows.size(). The queries must be laid out like the vectors.
  virtual void evaluate(Workers&, const RowGram& queries, Indices rows, double* value,
                        double* error) const = 0;
};

// Rows under a formula, as opposed to a precomputed matrix.
class RowGram : public Gram {
 public:
  // A row's squared norm after shifting, where the kernel has one view of the rows.
  virtual double square(Index) const { return 0; }

  // out[j * stride + i] = K(row across[i] of the queries, row down[j]), with room as in a block.
  virtual void cross(Workers&, const RowGram& queries, Indices across, Indices down, float* out,
                     size_t stride) const = 0;
  virtual void cross(Workers&, const RowGram& queries, Indices across, Indices down, double* out,
                     size_t stride) const = 0;

  // cross() of this matrix with itself in float64, with whatever work on `down` can be done once.
  // The result borrows both.
  using Crossing = std::function<void(Workers&, Indices across, double* out, size_t stride)>;
  virtual Crossing crossing(Indices down) const {
    return [this, down](Workers& workers, Indices across, double* out, size_t stride) {
      cross(workers, *this, across, down, out, stride);
    };
  }

  // `terms` must be sorted by row.
  virtual std::unique_ptr<Expansion> expansion(Precision, std::vector<Term> terms,
                                               size_t outputs) const = 0;
};

template <class Kind>
const Kind& alike(const RowGram& queries) {
  if (const auto* same = dynamic_cast<const Kind*>(&queries)) return *same;
  throw std::invalid_argument("the rows are not laid out like the model's vectors");
}

// Where sparse tiles keep each column. The head is held densely in a panel, and its first
// shifts.size() columns are shifted. All other columns are the tail, matched through an index.
struct ColumnPlan {
  std::vector<std::int64_t> head;
  std::vector<double> shifts;
};

// These borrow their arrays and parts, except that sparse_gram copies.
std::unique_ptr<RowGram> dense_gram(Workers&, DenseView, std::vector<double> shifts, Formula);
std::unique_ptr<RowGram> sparse_gram(Workers&, DenseView, const ColumnPlan&, Formula);
std::unique_ptr<RowGram> sparse_gram(Workers&, CsrView, const ColumnPlan&, Formula);
// `asymmetry` bounds |K(i, j) - K(j, i)|.
std::unique_ptr<Gram> precomputed_gram(DenseView, double asymmetry);
std::unique_ptr<RowGram> constant_gram(double value, size_t rows);
std::unique_ptr<RowGram> combined_gram(const RowGram& first, const RowGram& second,
                                       bool multiplies);
std::unique_ptr<RowGram> tanimoto_gram(const RowGram& products);

}  // namespace wm
