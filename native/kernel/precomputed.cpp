// A symmetric kernel matrix that the user supplies.
#include "kernel/gram.hpp"

namespace wm {
namespace {

constexpr double read_cycles = 3;

class PrecomputedGram final : public GivenGram {
 public:
  explicit PrecomputedGram(DenseView matrix) : GivenGram(0x1p-52), matrix_(matrix) {}

  using GivenGram::block;
  size_t size() const override { return matrix_.rows; }

  // Transposed, as Gram asks, so that a block agrees with `times` if symmetry is only approximate.
  void block(Workers& workers, Indices rows, double* out, size_t stride) const override {
    const double cycles = read_cycles * double(rows.size());
    workers.for_ranges(rows.size(), cycles, [&](size_t first, size_t last, Workers&) {
      constexpr size_t band = 8;
      for (size_t left = first; left < last; left += band) {
        for (size_t j = 0; j < rows.size(); ++j) {
          for (size_t i = left; i < std::min(left + band, last); ++i) {
            out[j * stride + i] = line(rows[i])[rows[j]];
          }
        }
      }
    });
  }

  void times(Workers& workers, Precision, Indices rows, std::span<const Term> terms, double* value,
             double* errors) const override {
    const double cycles = read_cycles * double(terms.size());
    workers.for_ranges(rows.size(), cycles, [&](size_t first, size_t last, Workers& alone) {
      for (size_t i = first; i < last; ++i) {
        if (i % 64 == 0) alone.checkpoint();
        const double* entries = line(rows[i]);
        double sum = 0, mass = 0;
        for (const Term& term : terms) {
          const double product = term.weight * entries[term.row];
          sum += product;
          mass += std::abs(product);
        }
        value[i] += sum;
        errors[i] = error(Precision::float64, rows[i], mass, 0);
      }
    });
  }

 private:
  const double* line(Index row) const { return matrix_.values + size_t(row) * matrix_.columns; }

  DenseView matrix_;
};

}  // namespace

std::unique_ptr<Gram> precomputed_gram(DenseView matrix) {
  return std::make_unique<PrecomputedGram>(matrix);
}

}  // namespace wm
