#include "linear/l1_step.hpp"

#include <numeric>

#include "linear/factor_update.hpp"
#include "linear/products.hpp"

namespace wm::linear::l1 {
namespace {

// Multiplications below which the surest method costs nothing to speak of.
constexpr double cheap_work = 2e6;
// Shares of each column's norm that keep a root regular: what its method cannot resolve anyway.
constexpr double qr_ridge = 1e-13, cholesky_ridge = 1e-6;

// The curved rows' entries in the chosen columns. The columns keep their own order.
class Block {
 public:
  Block(Workers& workers, const Design& whole, Indices curved, Indices chosen)
      : features_(sorted_features(whole, chosen)), design_(workers, whole, curved, features_) {
    for (const Index j : chosen) {
      places_.push_back(size_t(std::ranges::lower_bound(features_, j) - features_.begin()));
    }
  }

  bool factor_products(Workers& workers, const Vector& rates, const Vector& norms,
                       Triangle root) const {
    Symmetric sums(design_.width());
    add_outer_products(workers, design_, design_.all(), rates.data(), sums);
    for (size_t k = 0; k < root.size; ++k) {
      for (size_t l = k; l < root.size; ++l) {
        const auto [first, second] = std::minmax(places_[k], places_[l]);
        root.line(k)[l] = sums.line(first)[second];
      }
      root.line(k)[k] += std::pow(cholesky_ridge * norms[k], 2);
    }
    return root.factorise(workers, Triangle::BadPivot::fail);
  }

  void factor_by_qr(Workers& workers, const Vector& rates, const Vector& norms,
                    Triangle root) const {
    std::fill_n(root.entries, root.size * root.stride, 0.0);
    for (size_t k = 0; k < root.size; ++k) root.line(k)[k] = qr_ridge * norms[k];
    Vector whole(design_.width());
    update_factor(workers, root, rates, [&](size_t i, double* vector) {
      std::ranges::fill(whole, 0.0);
      design_.row(i).add_to(whole.data(), 1);
      for (size_t k = 0; k < root.size; ++k) vector[k] = whole[places_[k]];
    });
  }

 private:
  // The intercept's column is left out, since every design ends with it.
  static std::vector<Index> sorted_features(const Design& whole, Indices chosen) {
    std::vector<Index> features(chosen.begin(), chosen.end());
    std::erase(features, Index(whole.width() - 1));
    std::ranges::sort(features);
    return features;
  }

  std::vector<Index> features_;
  Design design_;
  std::vector<size_t> places_;  // of the chosen columns, in the design
};

// About what an exact step would cost, in entries that a sweep reads.
double pivoting_work(const SparseColumns& part, size_t rows) {
  const auto entries = double(part.values.size()), size = double(part.starts.size() - 1);
  return 20 * entries + entries * entries / double(rows) + size * size * size / 10;
}

}  // namespace

Vector Stepper::solve(Workers& workers, const Lasso& lasso, Indices chosen, size_t free,
                      const Vector& curvatures, double tol) {
  const Design& design = columns_.design;
  const size_t size = chosen.size();
  const auto curved = rows_where(design.size(), [&](size_t i) { return curvatures[i] != 0; });
  const bool can_pivot = size <= most_pivoted_;
  const bool is_cheap = double(curved.size() + size) * double(size * size) < cheap_work;
  const bool is_by_columns = !design.is_dense() || !can_pivot;
  const SparseColumns part = is_by_columns ? columns_.take(chosen) : SparseColumns{};
  bool is_done = false;
  if (!can_pivot || (sweeps_pay_ && !is_cheap)) {
    const double work = std::min(pivoting_work(part, design.size()), 3e8);
    is_done = sweep_lasso(workers, lasso, part.view(), curvatures.data(), design.size(), tol, work);
    sweeps_pay_ = is_done && !design.is_dense();
  }
  if (can_pivot && !is_done) {
    Vector upper = root(workers, chosen, curved, curvatures, is_careful_ || is_cheap);
    const size_t most_pivots = std::min(10 * size + 50, 1'000'000'000 / (size * size));
    pivot_lasso(workers, lasso, upper.data(), free, most_pivots);
  }

  Vector changes(design.size());
  if (is_by_columns) {
    for (size_t k = 0; k < size; ++k) {
      for (auto at = size_t(part.starts[k]); at < size_t(part.starts[k + 1]); ++at) {
        changes[size_t(part.rows[at])] += lasso.step[k] * part.values[at];
      }
    }
  } else {
    Vector whole(design.width());
    for (size_t k = 0; k < size; ++k) whole[size_t(chosen[k])] = lasso.step[k];
    design.times(workers, design.all(), whole, changes);
  }
  return changes;
}

// Returns an upper triangular R whose R'R is the Hessian, but for a ridge.
Vector Stepper::root(Workers& workers, Indices chosen, Indices curved, const Vector& curvatures,
                     bool is_careful) const {
  Vector rates, norms, entries(chosen.size() * chosen.size());
  for (const Index i : curved) rates.push_back(curvatures[size_t(i)]);
  const double total = curved.empty() ? 1 : std::accumulate(rates.begin(), rates.end(), 0.0);
  for (const Index j : chosen) norms.push_back(columns_.norms[size_t(j)] * std::sqrt(total));
  const Block block(workers, columns_.design, curved, chosen);
  const Triangle upper{entries.data(), chosen.size(), chosen.size()};
  if (is_careful || !block.factor_products(workers, rates, norms, upper)) {
    block.factor_by_qr(workers, rates, norms, upper);
  }
  return entries;
}

}  // namespace wm::linear::l1
