#include "solver/curvature.hpp"

#include "solver/block.hpp"
#include "solver/cholesky.hpp"

namespace wm {
namespace {

// One square holds K below its diagonal, and the factor on and above it.
class Dense final : public Curvature {
 public:
  Dense(Workers& workers, const Gram& gram, Indices rows)
      : entries_(dense_bytes(rows.size()) / sizeof(double)),
        square_{entries_.data(), rows.size(), block_stride(rows.size())},
        diagonal_(rows.size()) {
    gram.block(workers, rows, square_.entries, square_.stride);
    for (size_t i = 0; i < rows.size(); ++i) diagonal_[i] = square_.line(i)[i];
  }

  Values times(const Values& x) const override {
    Values product(x.size());
    for (size_t i = 0; i < x.size(); ++i) {
      const double *own = square_.line(i), weight = x[i];
      product[i] = dot(own, x.data(), i) + diagonal_[i] * weight;
      for (size_t j = 0; j < i; ++j) product[j] += weight * own[j];
    }
    return product;
  }

  bool factorise(Workers& workers, const Values& diagonal) override {
    constexpr size_t band = 16;
    const size_t size = square_.size;
    for (size_t top = 0; top < size; top += band) {
      for (size_t j = top; j < size; ++j) {
        for (size_t i = top; i < std::min(top + band, j); ++i) {
          square_.line(i)[j] = square_.line(j)[i];
        }
      }
    }
    for (size_t i = 0; i < size; ++i) square_.line(i)[i] = diagonal_[i] + diagonal[i];
    return square_.factorise(workers, Triangle::BadPivot::fail);
  }

  void solve(Values& x) const override { square_.solve(x); }
  double least_ridge() const override { return 0x1p-51 * std::sqrt(double(square_.size)); }
  double work() const override { return dense_work(square_.size); }

 private:
  Aligned<double> entries_;
  Triangle square_;
  Values diagonal_;
};

// The product form of Goldfarb and Scheinberg: each column of V updates LDL' by a unit triangle
// whose entry (i, l) is lead[i] * trail[l]. Woodbury's formula would cost as much, and lose every
// digit as the diagonal spreads.
class LowRank final : public Curvature {
 public:
  LowRank(size_t size, std::vector<Values> columns)
      : size_(size),
        rank_(columns.size()),
        columns_(std::move(columns)),
        leads_(size * rank_),
        trails_(size * rank_) {}

  Values times(const Values& x) const override {
    Values product(size_);
    for (const Values& column : columns_) {
      const double weight = dot(column.data(), x.data(), size_);
      for (size_t i = 0; i < size_; ++i) product[i] += weight * column[i];
    }
    return product;
  }

  bool factorise(Workers& workers, const Values& diagonal) override {
    pivots_ = diagonal;
    Values sums(rank_ * rank_), shares(rank_, 1.0);
    for (size_t i = 0; i < size_; ++i) {
      if (i % 64 == 0) workers.checkpoint();
      double* __restrict lead = leads_.data() + i * rank_;
      for (size_t j = 0; j < rank_; ++j) lead[j] = columns_[j][i];
      double pivot = pivots_[i];
      for (size_t j = 0; j < rank_; ++j) {
        const double own = lead[j], next = pivot + shares[j] * own * own, inverse = 1 / next;
        const double trail = trails_[i * rank_ + j] = shares[j] * own * inverse;
        shares[j] *= pivot * inverse;
        pivot = next;
        double* __restrict sum = sums.data() + j * rank_;
        for (size_t k = j + 1; k < rank_; ++k) {
          lead[k] -= own * sum[k];
          sum[k] += trail * lead[k];
        }
      }
      pivots_[i] = pivot;
    }
    return true;
  }

  void solve(Values& x) const override {
    Values sums(rank_);
    for (size_t i = 0; i < size_; ++i) {
      double value = x[i];
      for (size_t j = 0; j < rank_; ++j) {
        value -= leads_[i * rank_ + j] * sums[j];
        sums[j] += trails_[i * rank_ + j] * value;
      }
      x[i] = value / pivots_[i];
    }
    sums.assign(rank_, 0);
    for (size_t i = size_; i-- > 0;) {
      double value = x[i];
      for (size_t j = rank_; j-- > 0;) {
        value -= trails_[i * rank_ + j] * sums[j];
        sums[j] += leads_[i * rank_ + j] * value;
      }
      x[i] = value;
    }
  }

  double least_ridge() const override { return 0x1p-52; }
  double work() const override { return thin_work(size_, rank_); }

 private:
  size_t size_, rank_;
  std::vector<Values> columns_;
  Aligned<double> leads_, trails_;
  Values pivots_;
};

}  // namespace

Values kernel_diagonal(Workers& workers, const Gram& gram, Indices rows) {
  constexpr size_t chunk = 32;
  const size_t stride = block_stride(chunk);
  Aligned<double> block(chunk * stride);
  Values diagonal;
  for (size_t first = 0; first < rows.size(); first += chunk) {
    workers.checkpoint();
    const Indices part = rows.subspan(first, std::min(chunk, rows.size() - first));
    gram.block(workers, part, block.data(), stride);
    for (size_t i = 0; i < part.size(); ++i) diagonal.push_back(block[i * stride + i]);
  }
  return diagonal;
}

std::unique_ptr<Curvature> dense_curvature(Workers& workers, const Gram& gram, Indices rows) {
  return std::make_unique<Dense>(workers, gram, rows);
}

size_t dense_bytes(size_t rows) { return rows * block_stride(rows) * sizeof(double); }

double dense_work(size_t rows) {
  return factor_work(double(rows)) + double(rows) * (15 * double(rows) + 1000);
}

// Cholesky's method, pivoting on the row that has the greatest share of itself left.
std::unique_ptr<Curvature> thin_curvature(Workers& workers, const Gram& gram, Indices rows,
                                          const Values& diagonal, size_t most_rank) {
  constexpr double noise = 0x1p-47;
  const size_t size = rows.size();
  std::vector<Values> columns;
  Values left = diagonal, errors(size);
  while (true) {
    workers.checkpoint();
    size_t pivot = size;
    double greatest = noise;
    for (size_t i = 0; i < size; ++i) {
      if (left[i] < -0x1p12 * noise * diagonal[i]) return nullptr;  // K is indefinite
      if (!(left[i] > greatest * diagonal[i])) continue;
      greatest = left[i] / diagonal[i];
      pivot = i;
    }
    if (pivot == size) return std::make_unique<LowRank>(size, std::move(columns));
    if (columns.size() == most_rank) return nullptr;

    Values column(size);
    const Term term{rows[pivot], 0, 1};
    gram.times(workers, Precision::float64, rows, {&term, 1}, column.data(), errors.data());
    for (const Values& earlier : columns) {
      const double share = earlier[pivot];
      for (size_t i = 0; i < size; ++i) column[i] -= share * earlier[i];
    }
    const double inverse = 1 / std::sqrt(std::max(left[pivot], column[pivot]));
    for (size_t i = 0; i < size; ++i) {
      column[i] *= inverse;
      left[i] -= column[i] * column[i];
    }
    left[pivot] = 0;
    columns.push_back(std::move(column));
  }
}

size_t thin_bytes(size_t rows, size_t rank) { return (3 * rows + rank) * rank * sizeof(double); }

double thin_work(size_t rows, size_t rank) {
  return double(rows) * (double(rank) * (0.6 * double(rank) + 100) + 1000);
}

}  // namespace wm
