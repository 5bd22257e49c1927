// Rows as packed whole numbers of a lattice's step. It needs AVX-512.
#pragma once

#include "kernel/exp2.hpp"
#include "kernel/lattice.hpp"

namespace wm {

class LatticeStore {
 public:
  Lattice lattice;
  Formula formula;
  std::vector<RowSize> sizes;

  LatticeStore(Workers& workers, AnyView data, size_t columns, Lattice given, Formula kernel,
               bool* is_stray)
      : lattice(given),
        formula(kernel),
        sizes(std::visit([](auto view) { return view.rows; }, data)),
        columns_(columns),
        stride_(round_up(columns * cell_bits(), has_bits() ? 64 : 8 * vector_bytes) / 8),
        cells_(sizes.size() * stride_),
        sums_(sizes.size()) {
    const auto encode = [&](size_t first, size_t last, Workers&) {
      const size_t room = stride_ * 8 / cell_bits();
      Aligned<std::int32_t> whole(room, 0), non_zeros(room);
      for (size_t i = first; i < last; ++i) {
        const auto* dense = std::get_if<DenseView>(&data);
        const Totals totals = dense ? round_off(dense->values + i * columns, columns, whole.data())
                                    : spread(std::get<CsrView>(data), i, non_zeros.data(), whole);
        is_stray[i] = !is_on_lattice(totals);
        keep(i, is_stray[i] ? Totals{} : totals, is_stray[i], whole);
      }
    };
    workers.for_ranges(sizes.size(), 50 + double(columns), encode);
  }

  size_t width() const { return columns_; }
  size_t cell_bits() const {
    return has_bits() ? 1 : lattice.cells == Lattice::Cells::bytes ? 8 : 16;
  }
  // Rows are padded with zeros, to whole vectors, or for bits to 64 of them.
  size_t row_bytes() const { return stride_; }
  const std::uint8_t* row(Index i) const { return cells_.data() + size_t(i) * stride_; }
  std::int32_t sum(Index i) const { return sums_[size_t(i)]; }

 private:
  // The products are exact. These cover the tolerance, and the conversion to floating point.
  static constexpr double roundings = 3;

  struct Totals {
    double sum = 0, square = 0, missed_square = 0;  // in steps
  };

  bool has_bits() const { return lattice.cells == Lattice::Cells::bits; }

  bool is_on_lattice(Totals totals) const {
    // The distance between two rows of bits must fit a byte, and any other product 32 bits.
    const double most = has_bits() ? 127 : std::numeric_limits<std::int32_t>::max();
    return totals.square <= most &&
           totals.missed_square <= lattice.tolerance * lattice.tolerance * totals.square;
  }

  // Writes whole vectors.
  Totals round_off(const double* values, size_t count, std::int32_t* out) const {
    const bool is_signed = lattice.cells == Lattice::Cells::shorts;
    const Vec<double> most = splat(is_signed ? 32767.0 : has_bits() ? 1.0 : 255.0);
    const Vec<double> least = is_signed ? -most : Vec<double>{}, origin = splat(lattice.origin);
    const double step = lattice.step, per_step = 1 / step;
    Vec<double> sum{}, square{}, missed{};
    for (size_t k = 0; k < count; k += lanes<double>) {
      const auto present = __mmask8((1u << std::min(count - k, lanes<double>)) - 1);
      const Vec<double> x = _mm512_mask_loadu_pd(origin, present, values + k) - origin;
      const Vec<double> nearest = (x * per_step + rounder<double>)-rounder<double>;
      const Vec<double> steps = smaller(larger(nearest, least), most);
      const Vec<double> miss = (x - steps * step) * per_step;
      sum += steps;
      square += steps * steps;
      missed += miss * miss;
      const __m256i numbers = _mm512_maskz_cvtpd_epi32(0xFF, steps);
      std::memcpy(out + k, &numbers, sizeof numbers);
    }
    const auto total = [](Vec<double> each) { return fold_lanes(each, std::plus()); };
    return {total(sum), total(square), total(missed)};
  }

  Totals spread(CsrView data, size_t i, std::int32_t* non_zeros,
                Aligned<std::int32_t>& whole) const {
    const auto start = size_t(data.starts[i]), count = size_t(data.starts[i + 1]) - start;
    if (count > columns_) throw std::invalid_argument("a row repeats a column");
    const Totals totals = round_off(data.values + start, count, non_zeros);
    std::ranges::fill(whole, 0);
    for (size_t e = 0; e < count; ++e) whole[size_t(data.columns[start + e])] = non_zeros[e];
    return totals;
  }

  void keep(size_t i, Totals totals, bool is_void, const Aligned<std::int32_t>& whole) {
    sizes[i] = {totals.square * lattice.step * lattice.step, roundings};
    sums_[i] = std::int32_t(totals.sum);
    std::uint8_t* out = cells_.data() + i * stride_;
    const auto pack = [&](auto narrow) {
      const std::int32_t *from = whole.data(), *end = from + whole.size();
      for (; from != end; from += lanes<std::int32_t>) {
        const auto packed = narrow((__m512i)load(from));
        std::memcpy(out, &packed, sizeof packed);
        out += sizeof packed;
      }
    };
    if (is_void) {
      std::fill_n(out, stride_, 0);
    } else if (has_bits()) {
      pack([](__m512i x) { return _mm512_test_epi32_mask(x, x); });
    } else if (lattice.cells == Lattice::Cells::bytes) {
      pack([](__m512i x) { return _mm512_maskz_cvtepi32_epi8(0xFFFF, x); });
    } else {
      pack([](__m512i x) { return _mm512_maskz_cvtepi32_epi16(0xFFFF, x); });
    }
  }

  size_t columns_, stride_;
  Aligned<std::uint8_t> cells_;
  Aligned<std::int32_t> sums_;
};

}  // namespace wm
