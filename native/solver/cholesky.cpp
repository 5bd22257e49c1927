// A panel of lines is factored, packed into strips, and subtracted from the rest tile by tile.
// Each entry has one owner and one order of summation, whatever the number of threads.
#include "solver/cholesky.hpp"

#include <algorithm>

#include "support/simd.hpp"

namespace wm {
namespace {

constexpr size_t tile_vectors = 3, strip_width = tile_vectors * lanes<double>;
constexpr size_t tile_lines = strip_width % 4 == 0 ? 4 : 3;
constexpr size_t panel_lines = 96, strip_entries = panel_lines * strip_width;

bool factorise_corner(const Triangle& matrix, size_t first, size_t last, Triangle::BadPivot rule) {
  for (size_t k = first; k < last; ++k) {
    double* own = matrix.line(k);
    if (!(own[k] > 0)) {
      if (rule == Triangle::BadPivot::fail) return false;
      std::fill(own + k, own + last, 0.0);
      continue;
    }
    const double inverse = 1 / std::sqrt(own[k]);
    for (size_t l = k; l < last; ++l) own[l] *= inverse;
    for (size_t j = k + 1; j < last; ++j) {
      double* __restrict later = matrix.line(j);
      const double share = own[j];
      for (size_t l = j; l < last; ++l) later[l] -= share * own[l];
    }
  }
  return true;
}

// Finishes the columns from `column` on of the panel that starts at line `first`, and packs them.
void finish_strip(const Triangle& matrix, size_t first, size_t column, double* strip) {
  const size_t width = std::min(strip_width, matrix.size - column);
  for (size_t k = 0; k < panel_lines; ++k) {
    double *own = matrix.line(first + k), *packed = strip + k * strip_width;
    std::fill(std::copy_n(own + column, width, packed), packed + strip_width, 0.0);
    Vec<double> sums[tile_vectors] = {};
    for (size_t j = 0; j < k; ++j) {
      const double share = matrix.line(first + j)[first + k];
      WM_UNROLL for (size_t c = 0; c < tile_vectors; ++c) {
        sums[c] += share * load(strip + j * strip_width + c * lanes<double>);
      }
    }
    const double inverse = own[first + k] > 0 ? 1 / own[first + k] : 0;
    WM_UNROLL for (size_t c = 0; c < tile_vectors; ++c) {
      double* part = packed + c * lanes<double>;
      store(part, (load(part) - sums[c]) * inverse);
    }
    std::copy_n(packed, width, own + column);
  }
}

void subtract_tile(const Triangle& matrix, size_t line, size_t column, const double* down,
                   const double* across) {
  const bool is_whole = line + tile_lines <= column + 1 && column + strip_width <= matrix.size;
  if (is_whole) {
    WM_UNROLL for (size_t r = 0; r < tile_lines; ++r) {
      __builtin_prefetch(matrix.line(line + r) + column);
      __builtin_prefetch(matrix.line(line + r) + column + strip_width - 1);
    }
  }
  Vec<double> sums[tile_lines][tile_vectors] = {};
  for (size_t at = 0; at < strip_entries; at += strip_width) {
    WM_UNROLL for (size_t r = 0; r < tile_lines; ++r) {
      WM_UNROLL for (size_t c = 0; c < tile_vectors; ++c) {
        sums[r][c] += down[at + r] * load(across + at + c * lanes<double>);
      }
    }
  }
  double edge[tile_lines][strip_width];
  WM_UNROLL for (size_t r = 0; r < tile_lines; ++r) {
    WM_UNROLL for (size_t c = 0; c < tile_vectors; ++c) {
      if (is_whole) {
        double* part = matrix.line(line + r) + column + c * lanes<double>;
        store(part, load(part) - sums[r][c]);
      } else {
        store(edge[r] + c * lanes<double>, sums[r][c]);
      }
    }
  }
  if (is_whole) return;
  for (size_t r = 0; r < tile_lines; ++r) {
    for (size_t l = std::max(column, line + r); l < std::min(column + strip_width, matrix.size);
         ++l) {
      matrix.line(line + r)[l] -= edge[r][l - column];
    }
  }
}

}  // namespace

bool Triangle::factorise(Workers& workers, BadPivot rule) {
  Aligned<double> packed(size > panel_lines ? size * panel_lines : 0);
  for (size_t first = 0; first < size; first += panel_lines) {
    const size_t rest = std::min(first + panel_lines, size);
    if (!factorise_corner(*this, first, rest, rule)) return false;
    const size_t strips = (size - rest + strip_width - 1) / strip_width;
    if (strips == 0) break;
    workers.for_ranges(
        strips, strip_entries * panel_lines / 4, [&](size_t from, size_t to, Workers&) {
          for (size_t s = from; s < to; ++s) {
            finish_strip(*this, first, rest + s * strip_width, &packed[s * strip_entries]);
          }
        });
    workers.for_each((size - rest + panel_lines - 1) / panel_lines, [&](size_t band, Workers& own) {
      own.checkpoint();
      const size_t top = band * panel_lines;
      for (size_t s = top / strip_width; s < strips; ++s) {
        const size_t bottom = std::min(top + panel_lines, (s + 1) * strip_width);
        for (size_t i = top; i < bottom; i += tile_lines) {
          const double* down = &packed[i / strip_width * strip_entries + i % strip_width];
          subtract_tile(*this, rest + i, rest + s * strip_width, down, &packed[s * strip_entries]);
        }
      }
    });
  }
  return true;
}

void Triangle::solve(std::vector<double>& x) const {
  for (size_t k = 0; k < size; ++k) {
    const double* own = line(k);
    const double value = x[k] = own[k] > 0 ? x[k] / own[k] : 0;
    if (value == 0) continue;
    for (size_t l = k + 1; l < size; ++l) x[l] -= value * own[l];
  }
  for (size_t k = size; k-- > 0;) {
    const double* own = line(k);
    if (own[k] > 0) x[k] = (x[k] - dot(own + k + 1, x.data() + k + 1, size - k - 1)) / own[k];
  }
}

// Rotates the variable's line into the later ones.
void Triangle::withdraw(size_t gone) {
  double* spare = line(gone);
  for (size_t k = gone + 1; k < size; ++k) {
    double* own = line(k);
    if (!(own[k] > 0)) continue;
    const double radius = std::hypot(own[k], spare[k]);
    const double cosine = own[k] / radius, sine = spare[k] / radius;
    for (size_t l = k; l < size; ++l) {
      const double kept = own[l];
      own[l] = cosine * kept + sine * spare[l];
      spare[l] = cosine * spare[l] - sine * kept;
    }
  }
  std::fill(spare + gone, spare + size, 0.0);
}

}  // namespace wm
