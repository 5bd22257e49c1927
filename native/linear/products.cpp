// Three ways to sum outer products, for vectors that are very sparse, sparse and dense.
// Each entry of the sum has one order of summation, whatever the number of threads.
#include "linear/products.hpp"

namespace wm {
namespace {

constexpr size_t panel_vectors = 8, panel_width = panel_vectors * lanes<double>;
// With this many rows, one panel stays in the first-level cache.
constexpr size_t chunk_rows = 96;

// A tile's sums nearly fill the registers, of which AVX-512 has twice as many.
constexpr size_t tile_vectors = 3, strip_width = tile_vectors * lanes<double>;
constexpr size_t tile_lines = lanes<double> == 8 ? 8 : lanes<double> == 4 ? 4 : 3;
constexpr size_t strip_depth = 192;

// The cycles of each way, for one vector with so many non-zeros.
struct Ways {
  double by_entry, by_panel, by_tile;

  Ways(double terms, double width)
      : by_entry(0.8 * terms * (terms + 8)),
        by_panel((terms + 2) * (16 + width / (2.5 * lanes<double>)) + width / 4),
        by_tile((width + strip_width) * (2 + width / (3.2 * lanes<double>))) {}
  double least() const { return std::min({by_entry, by_panel, by_tile}); }
};

// A share of the matrix's lines.
struct Lines {
  size_t owner, owners;
  bool has(size_t line) const { return owners == 1 || line / 4 % owners == owner; }
};

void scatter(Workers& workers, const Design& design, Indices rows, const double* factors,
             Lines lines, Symmetric& matrix) {
  Aligned<double> values(design.width());
  Aligned<size_t> columns(design.width());
  for (size_t k = 0; k < rows.size(); ++k) {
    if (k % 256 == 0) workers.checkpoint();
    size_t count = 0;
    design.row(size_t(rows[k])).for_each_with_one([&](size_t column, double value) {
      values[count] = value;
      columns[count++] = column;
    });
    for (size_t a = 0; a < count; ++a) {
      if (!lines.has(columns[a])) continue;
      double* line = matrix.line(columns[a]);
      const double factor = factors[k] * values[a];
      for (size_t b = a; b < count; ++b) line[columns[b]] += factor * values[b];
    }
  }
}

// Expands a chunk of rows into panels, and runs each column's non-zeros down them.
void by_panels(Workers& workers, const Design& design, Indices rows, const double* factors,
               Lines lines, Symmetric& matrix) {
  struct NonZero {
    double value;
    size_t place;  // of its row, within a panel
  };
  const size_t width = design.width();
  Aligned<double> panels(round_up(width, panel_width) * chunk_rows);
  // One spare entry keeps the columns' lists from crowding a cache set.
  Aligned<NonZero> entries(width * (chunk_rows + 1));
  std::vector<size_t> counts(width);
  for (size_t first = 0; first < rows.size(); first += chunk_rows) {
    workers.checkpoint();
    std::fill(panels.begin(), panels.end(), 0.0);
    std::fill(counts.begin(), counts.end(), 0);
    for (size_t k = first; k < std::min(first + chunk_rows, rows.size()); ++k) {
      const size_t place = (k - first) * panel_width;
      design.row(size_t(rows[k])).for_each_with_one([&](size_t column, double value) {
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
          double* out = matrix.line(line) + left + v * lanes<double>;
          store(out, load(out) + sums[v]);
        }
      }
    }
  }
}

void add_tile(Symmetric& matrix, size_t line, size_t column, const double* down,
              const double* across, size_t depth) {
  Vec<double> sums[tile_lines][tile_vectors] = {};
  WM_UNROLL for (size_t r = 0; r < tile_lines; ++r) {
    WM_UNROLL for (size_t c = 0; c < tile_vectors; ++c) {
      __builtin_prefetch(matrix.line(line + r) + column + c * lanes<double>);
    }
  }
  for (size_t at = 0; at < depth * strip_width; at += strip_width) {
    WM_UNROLL for (size_t r = 0; r < tile_lines; ++r) {
      WM_UNROLL for (size_t c = 0; c < tile_vectors; ++c) {
        sums[r][c] += down[at + r] * load(across + at + c * lanes<double>);
      }
    }
  }
  WM_UNROLL for (size_t r = 0; r < tile_lines; ++r) {
    WM_UNROLL for (size_t c = 0; c < tile_vectors; ++c) {
      double* out = matrix.line(line + r) + column + c * lanes<double>;
      store(out, load(out) + sums[r][c]);
    }
  }
}

// Adds the outer products of vectors [first, last), each times its factor if there are any.
// pack(k, depth, from, to, strip) sets strip[j * strip_width + i] to entry from + i of vector k +
// j. The first `skipped` strips of columns are left alone.
template <class Pack>
void add_tiles(Workers& workers, size_t first, size_t last, const double* factors, Pack pack,
               size_t skipped, Symmetric& matrix) {
  const size_t size = matrix.size(), strips = (size + strip_width - 1) / strip_width;
  const size_t entries = std::min(strip_depth, last - first) * strip_width;
  const size_t band = std::clamp<size_t>(strips / 8, 1, 96 / strip_width);  // strips to a task
  Aligned<double> plain(strips * entries), scaled(factors ? strips * entries : 0);
  const double* left = factors ? scaled.data() : plain.data();
  for (size_t k = first; k < last; k += strip_depth) {
    const size_t depth = std::min(strip_depth, last - k);
    workers.for_ranges(strips, 2.0 * double(entries), [&](size_t from, size_t to, Workers&) {
      for (size_t s = from; s < to; ++s) {
        double* strip = &plain[s * entries];
        std::fill_n(strip, depth * strip_width, 0.0);
        pack(k, depth, s * strip_width, std::min((s + 1) * strip_width, size), strip);
        for (size_t j = 0; factors && j < depth; ++j) {
          for (size_t at = j * strip_width; at < (j + 1) * strip_width; at += lanes<double>) {
            store(&scaled[s * entries + at], factors[k + j] * load(strip + at));
          }
        }
      }
    });
    workers.for_each((strips + band - 1) / band, [&](size_t task, Workers&) {
      for (size_t s = std::max(task * band, skipped); s < strips; ++s) {
        const size_t end = std::min(std::min((task + 1) * band, s + 1) * strip_width, size);
        for (size_t line = task * band * strip_width; line < end; line += tile_lines) {
          const double* down = left + line / strip_width * entries + line % strip_width;
          add_tile(matrix, line, s * strip_width, down, &plain[s * entries], depth);
        }
      }
    });
  }
}

// A small matrix is too little to share out, so the vectors are, and the parts' sums are added.
// add(workers, first, last, sum) adds the products of those vectors, at so many cycles each.
template <class Add>
void in_parts(Workers& workers, size_t count, double cycles, Symmetric& matrix, Add add) {
  const size_t size = matrix.size();
  if (size > 320) return add(workers, 0, count, matrix);
  const double worthwhile = double(count) * cycles / (1e6 + 100 * double(size * size));
  const size_t parts = std::bit_floor(size_t(std::clamp(worthwhile, 1.0, 16.0)));
  std::vector<Symmetric> sums(parts - 1, Symmetric(parts > 1 ? size : 0));
  workers.for_each(parts, [&](size_t part, Workers& own) {
    Workers alone = own.at_most(1);
    add(alone, count * part / parts, count * (part + 1) / parts,
        part == 0 ? matrix : sums[part - 1]);
  });
  for (const Symmetric& sum : sums) {
    for (size_t k = 0; k < size; ++k) {
      for (size_t l = k; l < size; ++l) matrix.line(k)[l] += sum.line(k)[l];
    }
  }
}

template <class Pack>
void by_tiles(Workers& workers, size_t count, const double* factors, Pack pack, size_t skipped,
              Symmetric& matrix) {
  const double cycles = Ways(0, double(matrix.size())).by_tile;
  in_parts(workers, count, cycles, matrix,
           [&](Workers& team, size_t first, size_t last, Symmetric& sum) {
             add_tiles(team, first, last, factors, pack, skipped, sum);
           });
}

// The cycles of a design's row products, by tiles and through its transpose.
std::pair<double, double> row_product_ways(const Design& design, size_t rows) {
  const auto count = double(rows), width = double(design.width());
  const double entries = count * design.mean_terms();
  // Columns are seldom filled evenly, and the fullest cost the most.
  const double sparse = std::min(width * Ways(entries / width, count).least() * 4,
                                 entries * (16 + count / (2.5 * lanes<double>)));
  return {width * Ways(count, count).by_tile, sparse + 30 * entries + 4 * width};
}

bool prefers_tiles(const Design& design, size_t rows) {
  const auto [dense, sparse] = row_product_ways(design, rows);
  return dense <= sparse;
}

void add_row_tiles(Workers& workers, const Design& design, Indices rows, size_t skipped,
                   Symmetric& matrix) {
  const auto pack = [&](size_t k, size_t depth, size_t from, size_t to, double* strip) {
    for (size_t i = from; i < to; ++i, ++strip) {
      const auto put = [strip](size_t j, double value) { strip[j * strip_width] = value; };
      design.row(size_t(rows[i])).for_each_between(k, k + depth, put);
    }
  };
  by_tiles(workers, design.width() - 1, nullptr, pack, skipped, matrix);
}

}  // namespace

Symmetric::Symmetric(size_t size, size_t capacity)
    : size_(size),
      capacity_(std::max(size, capacity)),
      stride_(std::max(round_up(capacity_, panel_width), round_up(capacity_, strip_width)) +
              lanes<double>),
      entries_(round_up(capacity_, tile_lines) * stride_, 0.0) {}

void Symmetric::grow(size_t size, size_t kept) {
  for (size_t k = 0; k < size_; ++k) std::fill(line(k) + kept, line(k) + size_, 0.0);
  size_ = size;
}

void add_outer_products(Workers& workers, const Design& design, Indices rows, const double* factors,
                        Symmetric& matrix) {
  const Ways ways(design.mean_terms(), double(design.width()));
  if (ways.least() == ways.by_tile) {
    const auto pack = [&](size_t k, size_t depth, size_t from, size_t to, double* strip) {
      for (size_t j = 0; j < depth; ++j, strip += strip_width) {
        const DesignRow row = design.row(size_t(rows[k + j]));
        row.for_each_between(from, to, [strip](size_t i, double value) { strip[i] = value; });
      }
    };
    return by_tiles(workers, rows.size(), factors, pack, 0, matrix);
  }
  const auto add = ways.by_entry < ways.by_panel ? scatter : by_panels;
  in_parts(workers, rows.size(), ways.least(), matrix,
           [&](Workers& team, size_t first, size_t last, Symmetric& sum) {
             const Indices part = rows.subspan(first, last - first);
             const bool is_long = double(part.size()) * ways.least() > 1e6;
             const size_t owners = is_long ? std::min(team.threads(), design.width() / 32 + 1) : 1;
             team.for_each(owners, [&](size_t owner, Workers& own) {
               add(own, design, part, factors + first, {owner, owners}, sum);
             });
           });
}

Symmetric row_products(Workers& workers, const Design& design, Indices rows) {
  if (!prefers_tiles(design, rows.size())) {
    const Design columns = design.transposed(workers, rows);
    Symmetric matrix(columns.width());
    add_outer_products(workers, columns, columns.all(), Vector(columns.size(), 1).data(), matrix);
    return matrix;
  }
  Symmetric matrix(rows.size());
  add_row_tiles(workers, design, rows, 0, matrix);
  return matrix;
}

void extend_row_products(Workers& workers, const Design& design, Indices rows, Symmetric& matrix) {
  const size_t skipped = matrix.size() / strip_width;
  matrix.grow(rows.size(), skipped * strip_width);
  add_row_tiles(workers, design, rows, skipped, matrix);
}

double outer_product_cycles(const Design& design, size_t rows) {
  return double(rows) * Ways(design.mean_terms(), double(design.width())).least();
}

double row_product_cycles(const Design& design, size_t rows) {
  const auto [dense, sparse] = row_product_ways(design, rows);
  return std::min(dense, sparse);
}

double cholesky_cycles(size_t size) {
  const auto side = double(size);
  return side * side * (8 + side / (8 * lanes<double>));
}

}  // namespace wm
