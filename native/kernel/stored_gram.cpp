// Matrices that lie in memory in float64: the user's own, or one that is computed once for a fit.
#include "kernel/wrapper.hpp"

namespace wm {
namespace {

constexpr double read_cycles = 2;
// Half of the matrix in float64 costs as much as all of it in float32, and a solve asks for a few
// times the entries that a forecast sees.
constexpr double share_worth_storing = 0.25;

// Entries by their places, which need not be the numbers of the rows.
struct Square {
  const double* entries;
  size_t size, stride;

  const double* line(Index place) const { return entries + size_t(place) * stride; }

  template <class T>
  void copy(Index place, Indices places, T* __restrict out) const {
    const double* from = line(place);
    for (size_t i = 0; i < places.size(); ++i) out[i] = T(from[places[i]]);
  }

  template <class T>
  void block(Workers& workers, Indices places, T* out, size_t out_stride) const {
    const double cycles = read_cycles * double(places.size());
    workers.for_ranges(places.size(), cycles, [&](size_t first, size_t last, Workers&) {
      for (size_t j = first; j < last; ++j) copy(places[j], places, out + j * out_stride);
    });
  }

  // Adds the sum of the terms' lines to `value`, and sets `mass` to that of their magnitudes.
  void sum_lines(Workers& workers, Indices places, std::span<const Term> terms, double* value,
                 double* mass) const {
    // Where most cache lines are wanted anyway, it is quicker to sum whole lines.
    const bool is_whole = 4 * places.size() > size;
    const size_t count = is_whole ? size : places.size();
    Aligned<double> sums(count, 0.0), masses(count, 0.0);
    // Fixed groups of terms keep the order of each sum, whatever the stretches are.
    const auto sum = [&](size_t first, size_t last, Workers& own, auto place) {
      constexpr size_t group = 4;
      for (size_t t = 0; t < terms.size(); t += group) {
        if (t % 256 == 0) own.checkpoint();
        const double* from[group];
        double weights[group];
        for (size_t k = 0; k < group; ++k) {
          from[k] = line(terms[std::min(t + k, terms.size() - 1)].row);
          weights[k] = t + k < terms.size() ? terms[t + k].weight : 0;
        }
        double* __restrict totals = sums.data(), * __restrict sizes = masses.data();
        for (size_t i = first; i < last; ++i) {
          WM_UNROLL for (size_t k = 0; k < group; ++k) {
            // Used twice, so never fused: every lane rounds alike, whether vectorised or left over.
            const double product = weights[k] * from[k][place(i)];
            totals[i] += product;
            sizes[i] += std::abs(product);
          }
        }
      }
    };
    // One stretch for each thread, because short ones would be read from memory in bits.
    const double cycles = double(count * terms.size()) * (is_whole ? 1 : read_cycles);
    const size_t parts = std::clamp<size_t>(size_t(cycles / 2e5), 1, workers.threads());
    workers.for_each(parts, [&](size_t part, Workers& own) {
      const size_t first = count * part / parts, last = count * (part + 1) / parts;
      if (is_whole) return sum(first, last, own, std::identity());
      sum(first, last, own, [&](size_t i) { return places[i]; });
    });
    for (size_t i = 0; i < places.size(); ++i) {
      value[i] += sums[is_whole ? size_t(places[i]) : i];
      mass[i] = masses[is_whole ? size_t(places[i]) : i];
    }
  }

  // The same from the places' own lines.
  void sum_along_lines(Workers& workers, Indices places, std::span<const Term> terms, double* value,
                       double* mass) const {
    const double cycles = read_cycles * double(terms.size());
    workers.for_ranges(places.size(), cycles, [&](size_t first, size_t last, Workers& alone) {
      for (size_t i = first; i < last; ++i) {
        if (i % 64 == 0) alone.checkpoint();
        const double* from = line(places[i]);
        double sum = 0, magnitude = 0;
        for (const Term& term : terms) {
          const double product = term.weight * from[term.row];
          sum += product;
          magnitude += std::abs(product);
        }
        value[i] += sum;
        mass[i] = magnitude;
      }
    });
  }
};

class LinesOfBlock final : public Gram::Lines {
 public:
  LinesOfBlock(Square square, std::vector<Index> places)
      : square_(square), places_(std::move(places)) {}

  double diagonal(size_t i) const override { return square_.line(places_[i])[places_[i]]; }
  void copy(size_t j, float* out) const override { square_.copy(places_[j], places_, out); }
  void copy(size_t j, double* out) const override { square_.copy(places_[j], places_, out); }

 private:
  Square square_;
  std::vector<Index> places_;
};

// A model's value at row i takes line i, but the lines of the terms are far quicker to read. They
// serve if the matrix is symmetric but for rounding.
class PrecomputedGram final : public Gram {
 public:
  PrecomputedGram(DenseView matrix, double asymmetry)
      : square_{matrix.values, matrix.rows, matrix.rows} {
    double largest = 0;
    for (Index i = 0; i < Index(size()); ++i) largest = std::max(largest, square_.line(i)[i]);
    is_symmetric_ = asymmetry <= 0x1p-49 * largest;
    reach_ = largest > 0 ? std::sqrt(largest) : 1;
    asymmetry_ = is_symmetric_ ? asymmetry : 0;
  }

  size_t size() const override { return square_.size; }
  double entries_per_fetch() const override { return 1; }
  double reach(Index) const override { return reach_; }

  // Sums are always float64. What is said of float32 is for its blocks, which a huge C would ruin.
  double error(Precision precision, Index, double mass, double travel) const override {
    if (precision == Precision::float32) return 0x1p-20 * (mass + reach_ * travel);
    return 0x1p-52 * mass + asymmetry_ * travel / reach_;
  }

  bool has_lines() const override { return is_symmetric_; }
  std::unique_ptr<Lines> lines(Indices rows) const override {
    return std::make_unique<LinesOfBlock>(square_, std::vector(rows.begin(), rows.end()));
  }

  void block(Workers& workers, Indices rows, float* out, size_t stride) const override {
    fill(workers, rows, out, stride);
  }
  void block(Workers& workers, Indices rows, double* out, size_t stride) const override {
    fill(workers, rows, out, stride);
  }

  void times(Workers& workers, Precision, Indices rows, std::span<const Term> terms, double* value,
             double* errors) const override {
    if (is_symmetric_ && terms.size() < rows.size()) {
      square_.sum_lines(workers, rows, terms, value, errors);
    } else {
      square_.sum_along_lines(workers, rows, terms, value, errors);
    }
    mass_to_error(workers, Precision::float64, rows, travels(terms, 1), errors);
  }

 private:
  template <class T>
  void fill(Workers& workers, Indices rows, T* out, size_t stride) const {
    square_.block(workers, rows, out, stride);
    for (size_t j = 0; j < rows.size() && !is_symmetric_; ++j) {
      for (size_t i = 0; i < j; ++i) std::swap(out[j * stride + i], out[i * stride + j]);
    }
  }

  Square square_;
  double reach_, asymmetry_;  // the latter as far as it enters the sums
  bool is_symmetric_;
};

// Once it is stored, its sums are float64 whatever is asked for.
class StoredGram final : public Wrapper {
 public:
  StoredGram(const Gram& inner, Indices rows)
      : Wrapper(inner),
        rows_(rows.begin(), rows.end()),
        places_(inner.size()),
        stride_(stride_for(rows.size())),
        allowance_(share_worth_storing * double(rows.size() * rows.size())) {
    for (Index place = 0; const Index row : rows) places_[size_t(row)] = place++;
  }

  static size_t stride_for(size_t rows) { return round_up(rows, widest_panel) + 8; }

  size_t kept_bytes() const override { return entries_.size() * sizeof(double); }
  void forget() const override {
    entries_ = Aligned<double>();
    allowance_ = 0;
  }
  bool wants_forecast() const override { return allowance_ > 0; }
  void forecast(Workers& workers, double asked, double likely) const override {
    if (!wants_forecast() || (allowance_ -= asked) > likely) return;
    allowance_ = 0;
    Aligned<double> entries(rows_.size() * stride_);
    inner_.block(workers, rows_, entries.data(), stride_);
    entries_ = std::move(entries);
  }

  double entries_per_fetch() const override { return has_lines() ? 1 : inner_.entries_per_fetch(); }
  double entry_cycles() const override { return has_lines() ? 1 : inner_.entry_cycles(); }
  bool has_lines() const override { return !entries_.empty(); }
  std::unique_ptr<Lines> lines(Indices rows) const override {
    return std::make_unique<LinesOfBlock>(square(), places_of(rows));
  }

  void block(Workers& workers, Indices rows, float* out, size_t stride) const override {
    if (entries_.empty()) return inner_.block(workers, rows, out, stride);
    square().block(workers, places_of(rows), out, stride);
  }
  void block(Workers& workers, Indices rows, double* out, size_t stride) const override {
    if (entries_.empty()) return inner_.block(workers, rows, out, stride);
    square().block(workers, places_of(rows), out, stride);
  }

  void times(Workers& workers, Precision precision, Indices rows, std::span<const Term> terms,
             double* value, double* errors) const override {
    if (entries_.empty()) return inner_.times(workers, precision, rows, terms, value, errors);
    std::vector<Term> placed(terms.begin(), terms.end());
    for (Term& term : placed) term.row = places_[size_t(term.row)];
    square().sum_lines(workers, places_of(rows), placed, value, errors);
    mass_to_error(workers, Precision::float64, rows, travels(terms, 1), errors);
  }

 private:
  Square square() const { return {entries_.data(), entries_.size() / stride_, stride_}; }

  std::vector<Index> places_of(Indices rows) const {
    std::vector<Index> places(rows.size());
    for (size_t i = 0; i < rows.size(); ++i) places[i] = places_[size_t(rows[i])];
    return places;
  }

  std::vector<Index> rows_, places_;
  size_t stride_;
  mutable double allowance_;  // of entries
  mutable Aligned<double> entries_;
};

}  // namespace

std::unique_ptr<Gram> precomputed_gram(DenseView matrix, double asymmetry) {
  return std::make_unique<PrecomputedGram>(matrix, asymmetry);
}

std::unique_ptr<Gram> stored_gram(const Gram& inner, Indices rows, size_t bytes) {
  if (rows.size() * StoredGram::stride_for(rows.size()) * sizeof(double) > bytes) return nullptr;
  return std::make_unique<StoredGram>(inner, rows);
}

}  // namespace wm
