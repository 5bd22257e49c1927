#include "kernel/lattice.hpp"

#if WM_VECTOR_BYTES == 64
#include "kernel/bit_rows.hpp"
#include "kernel/integer_rows.hpp"
#include "kernel/tiled_gram.hpp"
#endif

namespace wm {
namespace {

class TwoPrecisionGram final : public RowGram {
 public:
  TwoPrecisionGram(const RowGram& single, const RowGram& exact) : single_(single), exact_(exact) {}

  size_t size() const override { return exact_.size(); }
  double entries_per_fetch() const override { return single_.entries_per_fetch(); }
  double entry_cycles() const override { return single_.entry_cycles(); }
  double reach(Index row) const override { return exact_.reach(row); }
  double error(Precision precision, Index row, double mass, double travel) const override {
    return in(precision).error(precision, row, mass, travel);
  }
  void errors_of(Precision precision, Indices rows, double* mass, double travel) const override {
    in(precision).errors_of(precision, rows, mass, travel);
  }

  void block(Workers& workers, Indices rows, float* out, size_t stride) const override {
    single_.block(workers, rows, out, stride);
  }
  void block(Workers& workers, Indices rows, double* out, size_t stride) const override {
    exact_.block(workers, rows, out, stride);
  }
  void cross(Workers& workers, const RowGram& queries, Indices across, Indices down, float* out,
             size_t stride) const override {
    single_.cross(workers, alike<TwoPrecisionGram>(queries).single_, across, down, out, stride);
  }
  void cross(Workers& workers, const RowGram& queries, Indices across, Indices down, double* out,
             size_t stride) const override {
    exact_.cross(workers, alike<TwoPrecisionGram>(queries).exact_, across, down, out, stride);
  }
  Crossing crossing(Indices down) const override { return exact_.crossing(down); }
  void times(Workers& workers, Precision precision, Indices rows, std::span<const Term> terms,
             double* value, double* errors) const override {
    in(precision).times(workers, precision, rows, terms, value, errors);
  }
  // Its queries are laid out like the one matrix that it uses.
  std::unique_ptr<Expansion> expansion(Precision precision, std::vector<Term> terms,
                                       size_t outputs) const override {
    return in(precision).expansion(precision, std::move(terms), outputs);
  }

 private:
  const RowGram& in(Precision precision) const {
    return precision == Precision::float32 ? single_ : exact_;
  }

  const RowGram &single_, &exact_;
};

}  // namespace

std::unique_ptr<RowGram> two_precision_gram(const RowGram& single, const RowGram& exact) {
  if (single.size() != exact.size()) throw std::invalid_argument("the matrices differ in size");
  return std::make_unique<TwoPrecisionGram>(single, exact);
}

#if WM_VECTOR_BYTES == 64

bool has_lattice_tiles() { return __builtin_cpu_supports("avx512vnni"); }

std::unique_ptr<RowGram> lattice_gram(Workers& workers, AnyView data, size_t columns,
                                      Lattice lattice, Formula formula, bool* is_stray) {
  LatticeStore cells(workers, data, columns, lattice, formula, is_stray);
  if (lattice.cells == Lattice::Cells::bits) {
    return std::make_unique<TiledGram<BitRows>>(BitRows(std::move(cells)));
  }
  return std::make_unique<TiledGram<IntegerRows>>(IntegerRows(std::move(cells)));
}

#else

bool has_lattice_tiles() { return false; }

std::unique_ptr<RowGram> lattice_gram(Workers&, AnyView, size_t, Lattice, Formula, bool*) {
  throw std::logic_error("this build has no integer tiles");
}

#endif

}  // namespace wm
