#include "linear/rounded_rows.hpp"

namespace wm {
namespace {

constexpr size_t group = 4;  // rows that share each load of the direction and of the sums

WM_INLINE Vec<double> widened(const float* from) {
  Vec<double> wide;
  WM_UNROLL for (size_t lane = 0; lane < lanes<double>; ++lane) wide[lane] = from[lane];
  return wide;
}

}  // namespace

RoundedRows::RoundedRows(const Design& design)
    : design_(design), stride_(round_up(design.width(), lanes<float>)) {}

void RoundedRows::fill(Workers& workers) {
  const std::lock_guard lock(filling_);
  if (is_filled_) return;
  const Design& design = design_;
  norms_.resize(design.size());
  values_.resize(design.size() * stride_);
  workers.for_ranges(design.size(), design.row_cycles(), [&](size_t first, size_t last, Workers&) {
    for (size_t i = first; i < last; ++i) {
      norms_[i] = std::sqrt(design.square(i) + 1);
      const double scale = 1 / norms_[i];
      float* line = &values_[i * stride_];
      std::fill_n(line, stride_, 0.0f);
      design.row(i).for_each_with_one([=](size_t k, double x) { line[k] = float(scale * x); });
    }
  });
  is_filled_ = true;
}

// One group's products are formed while the group before it, still in cache, is added to the sums.
Vector RoundedRows::gram_times(Workers& workers, Indices rows, const Vector& rates,
                               const Vector& direction) {
  fill(workers);
  Aligned<double> padded(stride_, 0.0);
  std::ranges::copy(direction, padded.begin());
  const auto add = [&](size_t first, size_t last, double* __restrict sums) {
    if (first == last) return;
    const double* along = padded.data();
    const size_t stride = stride_;
    const float *next[group], *held[group], *later[group];
    double factors[group] = {};
    std::fill_n(held, group, &values_[size_t(rows[first]) * stride]);
    for (size_t k = first; k < last + group; k += group) {
      for (size_t r = 0; r < group; ++r) {
        next[r] = &values_[size_t(rows[std::min(k + r, last - 1)]) * stride];
        later[r] = &values_[size_t(rows[std::min(k + group + r, last - 1)]) * stride];
      }
      Vec<double> products[group] = {};
      for (size_t at = 0; at < stride; at += lanes<double>) {
        Vec<double> sum = load(sums + at);
        WM_UNROLL for (size_t r = 0; r < group; ++r) {
          __builtin_prefetch(later[r] + at, 0, 2);
          products[r] += widened(next[r] + at) * load(along + at);
          sum += factors[r] * widened(held[r] + at);
        }
        store(sums + at, sum);
      }
      WM_UNROLL for (size_t r = 0; r < group; ++r) {
        const double norm = k + r < last ? norms_[size_t(rows[k + r])] : 0;
        const double rate = k + r < last ? rates[k + r] : 0;
        factors[r] = rate * norm * norm * fold_lanes(products[r], std::plus{});
        held[r] = next[r];
      }
    }
  };
  return sum_in_parts(workers, rows.size(), design_.row_cycles() / 4, design_.width(), add);
}

}  // namespace wm
