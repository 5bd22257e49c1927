// A Householder reflection for each line of the factor clears that column of a group of vectors.
// Each entry has one owner and one order of summation, whatever the number of threads.
#include "linear/factor_update.hpp"

#include <algorithm>

#include "support/simd.hpp"

namespace wm {
namespace {

// A strip of a group's columns stays in the first-level cache while a panel of lines passes it.
constexpr size_t vectors_across = 4, strip_columns = vectors_across * lanes<double>;
constexpr size_t most_grouped = 48;
constexpr double least_kept_pivot = 1e-6;  // as a share of its square before

struct Reflection {
  double cosine, inverse_pivot, inverse_sum;  // of the new pivot, and of its sum with the old
  double column[most_grouped], weighted[most_grouped];
};

// `part` is a strip's columns of the factor's line.
WM_INLINE void reflect(const Reflection& by, size_t count, double* part, double* __restrict strip) {
  Vec<double> sums[vectors_across] = {};
  for (size_t k = 0; k < count; ++k) {
    WM_UNROLL for (size_t c = 0; c < vectors_across; ++c) {
      sums[c] += by.weighted[k] * load(strip + k * strip_columns + c * lanes<double>);
    }
  }
  WM_UNROLL for (size_t c = 0; c < vectors_across; ++c) {
    const Vec<double> before = load(part + c * lanes<double>);
    const Vec<double> after = by.cosine * before + by.inverse_pivot * sums[c];
    store(part + c * lanes<double>, after);
    sums[c] = by.inverse_sum * (before + after);
  }
  for (size_t k = 0; k < count; ++k) {
    const double entry = by.column[k];
    WM_UNROLL for (size_t c = 0; c < vectors_across; ++c) {
      double* at = strip + k * strip_columns + c * lanes<double>;
      store(at, load(at) - entry * sums[c]);
    }
  }
}

class GroupUpdate {
 public:
  GroupUpdate(const Triangle& factor, std::span<const double> weights)
      : factor_(factor),
        weights_(weights),
        strips_((factor.size + strip_columns - 1) / strip_columns),
        entries_(strips_ * weights.size() * strip_columns),
        panel_(strip_columns) {}

  void pack(size_t first, const VectorSource& source) {
    Aligned<double> whole(strips_ * strip_columns);
    for (size_t k = 0; k < weights_.size(); ++k) {
      std::ranges::fill(whole, 0.0);
      source(first + k, whole.data());
      for (size_t s = 0; s < strips_; ++s) {
        std::copy_n(&whole[s * strip_columns], strip_columns, strip(s) + k * strip_columns);
      }
    }
  }

  bool apply(Workers& workers) {
    const auto cycles = double(strip_columns * vectors_across * (2 * weights_.size() + 10));
    for (size_t corner = 0; corner < strips_; ++corner) {
      const size_t top = corner * strip_columns, end = std::min(top + strip_columns, factor_.size);
      for (size_t line = top; line < end; ++line) {
        if (!find_reflection(line, panel_[line - top])) return false;
        reflect_strip(line, corner);
      }
      workers.for_ranges(strips_ - corner - 1, cycles, [&](size_t first, size_t last, Workers&) {
        for (size_t s = corner + 1 + first; s < corner + 1 + last; ++s) {
          for (size_t line = top; line < end; ++line) reflect_strip(line, s);
        }
      });
    }
    return true;
  }

 private:
  double* strip(size_t s) { return &entries_[s * weights_.size() * strip_columns]; }

  bool find_reflection(size_t line, Reflection& found) {
    const double* column = strip(line / strip_columns) + line % strip_columns;
    double square = 0;
    for (size_t k = 0; k < weights_.size(); ++k) {
      found.column[k] = column[k * strip_columns];
      found.weighted[k] = weights_[k] * found.column[k];
      square += found.weighted[k] * found.column[k];
    }
    const double pivot = factor_.line(line)[line], growth = 1 + square / pivot / pivot;
    if (!(pivot > 0 && growth > least_kept_pivot)) return false;
    const double grown = pivot * std::sqrt(growth);
    found.cosine = pivot / grown;
    found.inverse_pivot = 1 / grown;
    found.inverse_sum = 1 / (pivot + grown);
    return true;
  }

  void reflect_strip(size_t line, size_t s) {
    const Reflection& by = panel_[line % strip_columns];
    const size_t left = s * strip_columns, right = left + strip_columns;
    double* own = factor_.line(line);
    if (line <= left && right <= factor_.size) {
      for (size_t l = right; l < std::min(right + strip_columns, factor_.size); l += 8) {
        __builtin_prefetch(own + l);
      }
      return reflect(by, weights_.size(), own + left, strip(s));
    }
    const size_t first = std::max(left, line), last = std::min(right, factor_.size);
    double padded[strip_columns] = {};
    std::copy(own + first, own + last, padded + (first - left));
    reflect(by, weights_.size(), padded, strip(s));
    std::copy_n(padded + (first - left), last - first, own + first);
  }

  const Triangle& factor_;
  std::span<const double> weights_;
  size_t strips_;
  Aligned<double> entries_;
  Aligned<Reflection> panel_;
};

}  // namespace

bool update_factor(Workers& workers, const Triangle& factor, std::span<const double> weights,
                   const VectorSource& source) {
  const size_t count = weights.size(), groups = (count + most_grouped - 1) / most_grouped;
  for (size_t number = 0; number < groups; ++number) {
    workers.checkpoint();
    const size_t first = count * number / groups, last = count * (number + 1) / groups;
    GroupUpdate update(factor, weights.subspan(first, last - first));
    update.pack(first, source);
    if (!update.apply(workers)) return false;
  }
  return true;
}

double factor_update_cycles(size_t size, size_t vectors) {
  const auto side = double(size + strip_columns);
  return side * side * (1 + double(vectors) / lanes<double>);
}

}  // namespace wm
