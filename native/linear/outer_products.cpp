// The curvature of a linear model's loss: a weighted sum of its rows' outer products.
#include <algorithm>

#include "linear/design.hpp"

namespace wm {
namespace {

constexpr size_t panel_vectors = 8, panel_width = panel_vectors * lanes<double>;
// With this many rows, one panel stays in the first-level cache.
constexpr size_t chunk_rows = 96;

// A share of the matrix's lines. Each entry is summed in the order of the rows, whoever owns it.
struct Lines {
  size_t owner, owners;
  bool has(size_t line) const { return owners == 1 || line / 4 % owners == owner; }
};

void scatter(Workers& workers, const Design& design, Indices rows, const double* factors,
             Lines lines, double* matrix) {
  const size_t stride = product_stride(design.width());
  for (size_t k = 0; k < rows.size(); ++k) {
    if (k % 256 == 0) workers.checkpoint();
    const DesignRow row = design.row(size_t(rows[k]));
    for (size_t a = 0; a < row.size; ++a) {
      const size_t line = row.columns ? size_t(row.columns[a]) : a;
      if (!lines.has(line)) continue;
      const DesignRow rest{row.values + a, row.columns ? row.columns + a : nullptr, row.size - a};
      rest.add_to(matrix + line * stride + (row.columns ? 0 : a), factors[k] * row.values[a]);
    }
  }
}

// Expands a chunk of rows into panels, and runs each column's non-zeros down them.
void by_panels(Workers& workers, const Design& design, Indices rows, const double* factors,
               Lines lines, double* matrix) {
  struct NonZero {
    double value;
    size_t place;  // of its row, within a panel
  };
  const size_t width = design.width(), stride = product_stride(width);
  Aligned<double> panels(stride * chunk_rows);
  // One spare entry keeps the columns' lists from crowding a cache set.
  Aligned<NonZero> entries(width * (chunk_rows + 1));
  std::vector<size_t> counts(width);
  for (size_t first = 0; first < rows.size(); first += chunk_rows) {
    workers.checkpoint();
    std::fill(panels.begin(), panels.end(), 0.0);
    std::fill(counts.begin(), counts.end(), 0);
    for (size_t k = first; k < std::min(first + chunk_rows, rows.size()); ++k) {
      const size_t place = (k - first) * panel_width;
      design.row(size_t(rows[k])).for_each([&](size_t column, double value) {
        const size_t within = column % panel_width;
        panels[(column - within) * chunk_rows + place + within] = value;
        entries[column * (chunk_rows + 1) + counts[column]] = {factors[k] * value, place};
        counts[column] += value != 0;
      });
    }
    for (size_t left = 0; left < width; left += panel_width) {
      const double* panel = panels.data() + left * chunk_rows;
      for (size_t line = 0; line < std::min(left + panel_width, width); ++line) {
        if (counts[line] == 0 || !lines.has(line)) continue;
        Vec<double> sums[panel_vectors] = {};
        for (const NonZero& entry : std::span(&entries[line * (chunk_rows + 1)], counts[line])) {
          WM_UNROLL for (size_t v = 0; v < panel_vectors; ++v) {
            sums[v] += entry.value * load(panel + entry.place + v * lanes<double>);
          }
        }
        WM_UNROLL for (size_t v = 0; v < panel_vectors; ++v) {
          double* out = matrix + line * stride + left + v * lanes<double>;
          store(out, load(out) + sums[v]);
        }
      }
    }
  }
}

}  // namespace

void add_outer_products(Workers& workers, const Design& design, Indices rows, const double* factors,
                        double* matrix) {
  const double terms = double(design.entries()) / double(design.size() + 1);
  const double by_entry = terms * (terms + 8);
  const double by_panel = (terms + 2) * (16 + double(design.width()) / double(3 * lanes<double>));
  const double cycles = double(rows.size()) * std::min(by_entry, by_panel);
  const size_t owners = cycles > 1e6 ? std::min(workers.threads(), design.width() / 32 + 1) : 1;
  const auto add = by_entry < by_panel ? scatter : by_panels;
  workers.for_each(owners, [&](size_t owner, Workers& own) {
    add(own, design, rows, factors, {owner, owners}, matrix);
  });
}

}  // namespace wm
