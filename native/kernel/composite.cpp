// Kernels that are made of other kernels.
#include "kernel/unfused_gram.hpp"

namespace wm {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

double unit(Precision precision) { return precision == Precision::float32 ? 0x1p-23 : 0x1p-53; }

// Products of factors outside this range could leave float32's.
bool is_moderate(double size) { return size == 0 || (1e-6 < size && size < 1e6); }

class ConstantGram final : public Unfused<ConstantGram> {
 public:
  ConstantGram(double value, size_t rows) : value_(value), rows_(rows) {}

  size_t size() const override { return rows_; }
  double reach(Index) const override { return std::sqrt(value_); }
  double error(Precision precision, Index row, double, double travel) const override {
    return unit(precision) * reach(row) * travel;
  }

  template <class T>
  void fill(Workers&, const ConstantGram&, Indices across, Indices down, T* out,
            size_t stride) const {
    for (size_t j = 0; j < down.size(); ++j)
      std::fill_n(out + j * stride, across.size(), T(value_));
  }

 private:
  double value_;
  size_t rows_;
};

class CombinedGram final : public Unfused<CombinedGram> {
 public:
  CombinedGram(const RowGram& first, const RowGram& second, bool multiplies)
      : first_(first), second_(second), multiplies_(multiplies), rows_(first.size()) {
    for (Index row = 0; row < Index(rows_.size()); ++row) {
      const double a = first.reach(row), b = second.reach(row);
      const auto share = [&](Precision precision) {
        const double shares[] = {entry_share(first, precision, row),
                                 entry_share(second, precision, row)};
        return unit(precision) + (multiplies ? shares[0] + shares[1] + shares[0] * shares[1]
                                             : std::max(shares[0], shares[1]));
      };
      rows_[size_t(row)] = {multiplies ? a * b : std::hypot(a, b),
                            is_moderate(a) && is_moderate(b) ? share(Precision::float32) : infinity,
                            share(Precision::float64)};
    }
  }

  size_t size() const override { return rows_.size(); }
  double reach(Index row) const override { return rows_[size_t(row)].reach; }
  double error(Precision precision, Index row, double mass, double travel) const override {
    const Bounds& own = rows_[size_t(row)];
    if (precision == Precision::float32) return own.share32 * own.reach * travel;
    return own.share64 * mass + unit(precision) * own.reach * travel;
  }

  template <class T>
  void fill(Workers& workers, const CombinedGram& queries, Indices across, Indices down, T* out,
            size_t stride) const {
    first_.cross(workers, queries.first_, across, down, out, stride);
    Aligned<T> tile(down.size() * tile_width);
    second_.cross(workers, queries.second_, across, down, tile.data(), tile_width);
    for (size_t j = 0; j < down.size(); ++j) {
      T* __restrict line = out + j * stride;
      const T* other = tile.data() + j * tile_width;
      for (size_t i = 0; i < across.size(); ++i) {
        line[i] = multiplies_ ? line[i] * other[i] : line[i] + other[i];
      }
    }
  }

 private:
  // An entry's error is at most its row's share of reach(x) reach(z).
  struct Bounds {
    double reach, share32, share64;
  };

  static double entry_share(const RowGram& part, Precision precision, Index row) {
    const double reach = part.reach(row);
    // A travel of e times the mass stands for the distance at which a decaying kernel errs most.
    const double travel = precision == Precision::float32 ? std::numbers::e : 1;
    const double error = part.error(precision, row, reach, travel);
    return reach > 0 ? error / reach : error;
  }

  const RowGram &first_, &second_;
  bool multiplies_;
  std::vector<Bounds> rows_;
};

class TanimotoGram final : public Unfused<TanimotoGram> {
 public:
  explicit TanimotoGram(const RowGram& products) : products_(products) {}

  size_t size() const override { return products_.size(); }
  double reach(Index) const override { return 1; }
  // The denominator is at least |x| |z|, so the quotient errs by twice the product's share at most.
  double error(Precision precision, Index row, double, double travel) const override {
    const double norm = products_.reach(row);
    if (precision == Precision::float32 && !is_moderate(norm)) return infinity;
    const double share = norm > 0 ? products_.error(precision, row, norm, 1) / norm : 0;
    return (2 * share + 8 * unit(precision)) * travel;
  }

  template <class T>
  void fill(Workers& workers, const TanimotoGram& queries, Indices across, Indices down, T* out,
            size_t stride) const {
    products_.cross(workers, queries.products_, across, down, out, stride);
    T squares[tile_width];
    for (size_t i = 0; i < across.size(); ++i) squares[i] = queries.square<T>(across[i]);
    for (size_t j = 0; j < down.size(); ++j) {
      const T own = square<T>(down[j]);
      T* line = out + j * stride;
      for (size_t i = 0; i < across.size(); ++i) {
        const T total = (squares[i] + own) - line[i];
        const T both_zero = total == 0 ? 1 : 0;
        line[i] = (line[i] + both_zero) / (total + both_zero);
      }
    }
  }

 private:
  // Never zero for a row that is not, which would pass for the case 0 / 0.
  template <class T>
  T square(Index row) const {
    const double exact = products_.square(row);
    return exact > 0 ? std::max(T(exact), std::numeric_limits<T>::min()) : 0;
  }

  const RowGram& products_;
};

}  // namespace

std::unique_ptr<RowGram> constant_gram(double value, size_t rows) {
  return std::make_unique<ConstantGram>(value, rows);
}

std::unique_ptr<RowGram> combined_gram(const RowGram& first, const RowGram& second,
                                       bool multiplies) {
  if (first.size() != second.size()) throw std::invalid_argument("the parts differ in size");
  return std::make_unique<CombinedGram>(first, second, multiplies);
}

std::unique_ptr<RowGram> tanimoto_gram(const RowGram& products) {
  return std::make_unique<TanimotoGram>(products);
}

}  // namespace wm
