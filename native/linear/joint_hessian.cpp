#include "linear/joint_hessian.hpp"

#include "linear/conjugate_gradients.hpp"
#include "linear/products.hpp"
#include "solver/cholesky.hpp"

namespace wm::linear::joint {
namespace {

constexpr size_t most_gradient_steps = 200;

// Only the upper triangle is read. The diagonal is raised as far as rounding makes necessary.
Vector solve_definite(Workers& workers, const Vector& matrix, Vector given) {
  const size_t size = given.size();
  for (const double share : {1e-15, 1e-13, 1e-10, 1e-6, 1.0}) {
    Vector entries = matrix;
    Triangle factor{entries.data(), size, size};
    for (size_t k = 0; k < size; ++k) factor.line(k)[k] *= 1 + share;
    if (!factor.factorise(workers, Triangle::BadPivot::fail)) continue;
    factor.solve(given);
    return given;
  }
  return Vector(size);
}

class Hessian : Equations {
 public:
  Hessian(Workers& workers, const Equations& equations) : Equations(equations), workers_(workers) {}

  size_t unknowns() const { return classes * used_; }
  size_t rank() const { return ties.classes.size() - ties.rows.size(); }

  Vector over_ridge(Vector given) const {
    for (size_t c = 1; c <= classes; ++c) given[c * width_ - 1] /= last_ridge;
    return given;
  }

  // Going by way of the rows subtracts numbers that are this much larger than the answer.
  double cancellation() const {
    Vector squares = design.sum_over(workers_, ties.rows, [&](size_t k, DesignRow row, double* to) {
      row.for_each_with_one([to, rate = rate(k)](size_t j, double x) { to[j] += rate * x * x; });
    });
    squares.back() /= last_ridge;
    return std::ranges::max(squares);
  }

  Vector by_columns(const Vector& given) const {
    Vector right, solution(given.size());
    for (size_t k = 0; k < unknowns(); ++k) right.push_back(given[k / used_ * width_ + k % used_]);
    const Vector found = solve_definite(workers_, column_products(), std::move(right));
    for (size_t k = 0; k < unknowns(); ++k) solution[k / used_ * width_ + k % used_] = found[k];
    return solution;
  }

  // Woodbury's identity.
  Vector by_rows(const Vector& given) const {
    const size_t size = rank();
    const auto [owners, basis] = basis_of_ties();
    const Symmetric products = row_products(workers_, design, ties.rows);
    const Vector scaled = over_ridge(given);
    Vector matrix(size * size), images(size), rest = given;
    for (size_t k = 0; k < size; ++k) {
      if (k % 64 == 63) workers_.checkpoint();
      const double* along = products.line(owners[k]);
      double* line = &matrix[k * size];
      for (const size_t c : ties.of(owners[k])) {
        const double* shares = &basis[c * size];
        if (shares[k] == 0) continue;
        images[k] += shares[k] * row(owners[k]).times(&scaled[c * width_]);
        for (size_t l = k; l < size; ++l) line[l] += shares[k] * shares[l];
      }
      for (size_t l = k; l < size; ++l) line[l] *= along[owners[l]] + 1 / last_ridge;
      line[k] += 1;
    }
    const Vector amounts = solve_definite(workers_, matrix, std::move(images));
    for (size_t k = 0; k < size; ++k) {
      for (const size_t c : ties.of(owners[k])) {
        const double share = basis[c * size + k];
        if (share != 0) row(owners[k]).add_to(&rest[c * width_], -share * amounts[k]);
      }
    }
    return over_ridge(std::move(rest));
  }

  Vector by_gradients(const Vector& given) const {
    Vector diagonal(given.size(), 1);
    for (size_t c = 1; c <= classes; ++c) diagonal[c * width_ - 1] = last_ridge;
    for (size_t k = 0; k < ties.rows.size(); ++k) {
      const double share = rate(k) * (1 - 1 / double(ties.of(k).size()));
      for (const size_t c : ties.of(k)) {
        double* line = &diagonal[c * width_];
        row(k).for_each_with_one([=](size_t j, double x) { line[j] += share * x * x; });
      }
    }
    const auto precondition = [&](Vector residual) {
      for (size_t k = 0; k < residual.size(); ++k) residual[k] /= diagonal[k];
      return residual;
    };
    const auto multiply = [this](const Vector& direction) { return times(direction); };
    return conjugate_gradients(given, most_gradient_steps, 2e-3, 0, multiply, precondition);
  }

 private:
  DesignRow row(size_t k) const { return design.row(size_t(ties.rows[k])); }
  double rate(size_t k) const { return stiffness[size_t(ties.rows[k])]; }

  Vector times(const Vector& direction) const {
    workers_.checkpoint();
    Vector image = direction, values(classes);
    for (size_t c = 1; c <= classes; ++c) image[c * width_ - 1] *= used_ < width_ ? 0 : last_ridge;
    for (size_t k = 0; k < ties.rows.size(); ++k) {
      double sum = 0;
      for (const size_t c : ties.of(k)) sum += values[c] = row(k).times(&direction[c * width_]);
      const double mean = sum / double(ties.of(k).size());
      for (const size_t c : ties.of(k)) {
        row(k).add_to(&image[c * width_], rate(k) * (values[c] - mean));
      }
    }
    return image;
  }

  // J is a sum over the pairs of tied classes.
  Vector column_products() const {
    const size_t side = unknowns();
    Vector entries(side * side);
    for (size_t k = 0; k < side; ++k) {
      entries[k * side + k] = k % used_ + 1 < width_ ? 1 : last_ridge;
    }
    Symmetric block(width_);
    const auto add_block = [&](size_t down, size_t across, double sign) {
      double* corner = &entries[(down * side + across) * used_];
      for (size_t k = 0; k < used_; ++k) {
        for (size_t l = k; l < used_; ++l) corner[k * side + l] += sign * block.line(k)[l];
        if (down == across) continue;
        for (size_t l = 0; l < k; ++l) corner[k * side + l] += sign * block.line(l)[k];
      }
    };
    for (size_t first = 0; first < classes; ++first) {
      const std::vector<Pair> pairs = pairs_with(first);
      for (size_t second = first + 1; second < classes; ++second) {
        const auto& [rows, rates] = pairs[second];
        if (rows.empty()) continue;
        block.clear();
        add_outer_products(workers_, design, rows, rates.data(), block);
        add_block(first, first, 1);
        add_block(second, second, 1);
        add_block(first, second, -1);
      }
    }
    return entries;
  }

  struct Pair {
    std::vector<Index> rows;
    Vector rates;
  };
  // Returns the rows in which this class ties with each later one.
  std::vector<Pair> pairs_with(size_t first) const {
    std::vector<Pair> pairs(classes);
    for (size_t k = 0; k < ties.rows.size(); ++k) {
      const auto tied = ties.of(k);
      if (!std::ranges::binary_search(tied, first)) continue;
      for (const size_t second : tied) {
        if (second <= first) continue;
        pairs[second].rows.push_back(ties.rows[k]);
        pairs[second].rates.push_back(rate(k) / double(tied.size()));
      }
    }
    return pairs;
  }

  // An orthogonal basis of each row's stiffness times J: the row of each vector, and the vectors'
  // entries for each class.
  std::pair<std::vector<size_t>, Vector> basis_of_ties() const {
    std::vector<size_t> owners;
    Vector basis(classes * rank());
    for (size_t k = 0; k < ties.rows.size(); ++k) {
      const auto tied = ties.of(k);
      for (size_t earlier = 1; earlier < tied.size(); ++earlier) {
        const double unit = std::sqrt(rate(k) / double(earlier * (earlier + 1)));
        for (const size_t c : tied.first(earlier)) basis[c * rank() + owners.size()] = unit;
        basis[tied[earlier] * rank() + owners.size()] = -unit * double(earlier);
        owners.push_back(k);
      }
    }
    return {std::move(owners), std::move(basis)};
  }

  Workers& workers_;
  size_t width_ = design.width(), used_ = width_ - std::isinf(last_ridge);
};

}  // namespace

Vector solve(Workers& workers, const Equations& equations, const Vector& given,
             size_t most_factored) {
  const Hessian hessian(workers, equations);
  if (hessian.rank() == 0) return hessian.over_ridge(given);
  const bool columns_fit = hessian.unknowns() <= most_factored;
  const bool rows_are_fewer = hessian.rank() < std::min(hessian.unknowns(), most_factored);
  if (rows_are_fewer && (!columns_fit || hessian.cancellation() < 1e11)) {
    return hessian.by_rows(given);
  }
  return columns_fit ? hessian.by_columns(given) : hessian.by_gradients(given);
}

}  // namespace wm::linear::joint
