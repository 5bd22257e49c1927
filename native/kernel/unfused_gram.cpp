#include "kernel/unfused_gram.hpp"

namespace wm {
namespace {

constexpr size_t width = UnfusedGram::tile_width, lines = UnfusedGram::tile_lines;
constexpr double unfused_cycles = 4;

Indices stretch(Indices rows, size_t first, size_t most) {
  return rows.subspan(first, std::min(most, rows.size() - first));
}

template <class T>
void fill_block(Workers& workers, const UnfusedGram& gram, Indices rows, T* out, size_t stride) {
  workers.for_each(round_up(rows.size(), width) / width, [&](size_t band, Workers& own) {
    Workers alone = own.at_most(1);
    for (size_t top = 0; top < rows.size(); top += lines) {
      gram.cross(alone, gram, stretch(rows, band * width, width), stretch(rows, top, lines),
                 out + top * stride + band * width, stride);
    }
  });
}

// Adds the terms' sums at one band of rows to `value`, and their magnitudes to `mass`.
template <class T>
void sum_band(Workers& workers, const UnfusedGram& gram, const RowGram& queries, Indices across,
              std::span<const Term> terms, double* value, double* mass, size_t stride) {
  Aligned<T> tile(lines * width);
  std::vector<Index> down;
  for (size_t first = 0, last = 0; first < terms.size(); first = last) {
    workers.checkpoint();
    for (down.clear(); last < terms.size(); ++last) {
      if (!down.empty() && down.back() == terms[last].row) continue;
      if (down.size() == lines) break;
      down.push_back(terms[last].row);
    }
    gram.cross(workers, queries, across, down, tile.data(), width);
    for (size_t line = 0; const Term& term : terms.subspan(first, last - first)) {
      line += down[line] != term.row;
      const T* entries = tile.data() + line * width;
      double* __restrict sums = value + size_t(term.output) * stride;
      double* __restrict sizes = mass + size_t(term.output) * stride;
      for (size_t i = 0; i < across.size(); ++i) {
        // Used twice, so never fused: every lane rounds alike, whether vectorised or left over.
        const double product = term.weight * double(entries[i]);
        sums[i] += product;
        sizes[i] += std::abs(product);
      }
    }
  }
}

class BorrowingExpansion final : public Expansion {
 public:
  BorrowingExpansion(const UnfusedGram& vectors, Precision precision, std::vector<Term> terms,
                     size_t outputs)
      : vectors_(vectors), precision_(precision), terms_(std::move(terms)), outputs_(outputs) {}

  size_t outputs() const override { return outputs_; }

  void evaluate(Workers& workers, const RowGram& queries, Indices rows, double* value,
                double* error) const override {
    std::fill_n(value, outputs_ * rows.size(), 0.0);
    vectors_.sum_terms(workers, precision_, queries, rows, terms_, outputs_, value, error);
  }

 private:
  const UnfusedGram& vectors_;
  Precision precision_;
  std::vector<Term> terms_;
  size_t outputs_;
};

}  // namespace

void UnfusedGram::block(Workers& workers, Indices rows, float* out, size_t stride) const {
  fill_block(workers, *this, rows, out, stride);
}

void UnfusedGram::block(Workers& workers, Indices rows, double* out, size_t stride) const {
  fill_block(workers, *this, rows, out, stride);
}

void UnfusedGram::times(Workers& workers, Precision precision, Indices rows,
                        std::span<const Term> terms, double* value, double* error) const {
  sum_terms(workers, precision, *this, rows, terms, 1, value, error);
}

std::unique_ptr<Expansion> UnfusedGram::expansion(Precision precision, std::vector<Term> terms,
                                                  size_t outputs) const {
  return std::make_unique<BorrowingExpansion>(*this, precision, std::move(terms), outputs);
}

void UnfusedGram::sum_terms(Workers& workers, Precision precision, const RowGram& queries,
                            Indices rows, std::span<const Term> terms, size_t outputs,
                            double* value, double* error) const {
  std::fill_n(error, outputs * rows.size(), 0.0);
  const auto sum = precision == Precision::float32 ? sum_band<float> : sum_band<double>;
  workers.for_ranges(round_up(rows.size(), width) / width,
                     unfused_cycles * double(width * terms.size()),
                     [&](size_t first, size_t last, Workers& own) {
                       Workers alone = own.at_most(1);
                       for (size_t at = first * width; at < last * width; at += width) {
                         sum(alone, *this, queries, stretch(rows, at, width), terms, value + at,
                             error + at, rows.size());
                       }
                     });
  queries.mass_to_error(workers, precision, rows, travels(terms, outputs), error);
}

}  // namespace wm
