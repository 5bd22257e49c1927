// Gram and Expansion for any way of holding rows that supplies tiles.
#pragma once

#include <numeric>

#include "kernel/slab.hpp"
#include "kernel/wide_tiles.hpp"
#include "support/pieces.hpp"

namespace wm {

template <class Rows>
class TiledGram final : public RowGram {
  template <class T>
  using Side = typename Rows::template Side<T>;

 public:
  explicit TiledGram(Rows rows) : rows_(std::move(rows)) {}

  size_t size() const override { return rows_.sizes.size(); }
  double entries_per_fetch() const override { return rows_.fetch_cycles() / rows_.entry_cycles(); }
  double entry_cycles() const override { return rows_.entry_cycles(); }
  double reach(Index row) const override { return rows_.formula.reach(rows_.sizes[size_t(row)]); }
  double error(Precision precision, Index row, double mass, double travel) const override {
    return rows_.formula.error(precision, rows_.sizes[size_t(row)], mass, travel);
  }
  __attribute__((noinline)) void errors_of(Precision precision, Indices rows, double* mass,
                                           double travel) const override {
    constexpr size_t step = lanes<double>;
    const Formula formula = rows_.formula;
    size_t at = 0;
    for (; at + step <= rows.size(); at += step) {
      Vec<double> squares{}, terms{};
      WM_UNROLL for (size_t lane = 0; lane < step; ++lane) {
        const RowSize size = rows_.sizes[size_t(rows[at + lane])];
        squares[lane] = size.square;
        terms[lane] = size.terms;
      }
      store(mass + at, formula.error(precision, squares, terms, load(mass + at), travel));
    }
    // By the same instructions, so that a row's bound cannot depend on where the stretch ends.
    if (at == rows.size()) return;
    Index rest[step];
    double masses[step];
    for (size_t lane = 0; lane < step; ++lane) {
      const size_t from = std::min(at + lane, rows.size() - 1);
      rest[lane] = rows[from];
      masses[lane] = mass[from];
    }
    errors_of(precision, rest, masses, travel);
    std::copy_n(masses, rows.size() - at, mass + at);
  }
  double square(Index row) const override { return rows_.sizes[size_t(row)].square; }

  void cross(Workers& workers, const RowGram& queries, Indices across, Indices down, float* out,
             size_t stride) const override {
    fill_cross(workers, rows_of(queries, rows_.width()), across, down, out, stride);
  }
  void cross(Workers& workers, const RowGram& queries, Indices across, Indices down, double* out,
             size_t stride) const override {
    fill_cross(workers, rows_of(queries, rows_.width()), across, down, out, stride);
  }

  Crossing crossing(Indices down) const override {
    Alone alone;
    return [this, side = std::make_shared<Side<double>>(alone.workers, rows_, down)](
               Workers& workers, Indices across, double* out, size_t stride) {
      fill_tile(workers, rows_, across, *side, out, stride);
    };
  }

  void block(Workers& workers, Indices rows, float* out, size_t stride) const override {
    fill_block(workers, rows, out, stride);
  }
  void block(Workers& workers, Indices rows, double* out, size_t stride) const override {
    fill_block(workers, rows, out, stride);
  }

  void times(Workers& workers, Precision precision, Indices rows, std::span<const Term> terms,
             double* value, double* error) const override {
    double* mass = error;
    clear(workers, {mass, rows.size()});
    for (const auto part : cut_into_slabs(terms)) {
      if (precision == Precision::float32) {
        Slab<Rows, float>(workers, rows_, part, true).add_to(workers, rows_, rows, value, mass);
      } else {
        Slab<Rows, double>(workers, rows_, part, true).add_to(workers, rows_, rows, value, mass);
      }
    }
    mass_to_error(workers, precision, rows, travels(terms, 1), mass);
  }

  std::unique_ptr<Expansion> expansion(Precision precision, std::vector<Term> terms,
                                       size_t outputs) const override {
    if (precision == Precision::float32) {
      return std::make_unique<Prepared<float>>(*this, terms, outputs);
    }
    return std::make_unique<Prepared<double>>(*this, terms, outputs);
  }

 private:
  template <class T>
  class Prepared final : public Expansion {
   public:
    Prepared(const TiledGram& vectors, std::span<const Term> terms, size_t outputs)
        : travels_(vectors.travels(terms, outputs)), width_(vectors.rows_.width()) {
      Alone alone;
      for (const auto part : vectors.cut_into_slabs(terms)) {
        slabs_.emplace_back(alone.workers, vectors.rows_, part, outputs == 1);
      }
    }

    size_t outputs() const override { return travels_.size(); }

    void evaluate(Workers& workers, const RowGram& queries, Indices rows, double* value,
                  double* error) const override {
      const Rows& source = rows_of(queries, width_);
      std::fill_n(value, outputs() * rows.size(), 0.0);
      std::fill_n(error, outputs() * rows.size(), 0.0);
      for (const auto& slab : slabs_) slab.add_to(workers, source, rows, value, error);
      const auto precision = is_single<T> ? Precision::float32 : Precision::float64;
      queries.mass_to_error(workers, precision, rows, travels_, error);
    }

   private:
    std::vector<Slab<Rows, T>> slabs_;
    std::vector<double> travels_;
    size_t width_;
  };

  // Enough rows to repay loading each panel, few enough to stay in cache.
  size_t slab_rows() const {
    const auto fitting = size_t(250e3 / (rows_.mean_terms() + 1));
    return std::clamp<size_t>(fitting, 8 * run_length, 40 * run_length);
  }

  std::vector<std::span<const Term>> cut_into_slabs(std::span<const Term> terms) const {
    const auto opens_row = [&](size_t t) { return t == 0 || terms[t].row != terms[t - 1].row; };
    size_t distinct = 0;
    for (size_t t = 0; t < terms.size(); ++t) distinct += opens_row(t);
    if (distinct == 0) return {};
    const size_t slabs = round_up(distinct, slab_rows()) / slab_rows();
    const size_t each = round_up(distinct, slabs) / slabs;
    std::vector<std::span<const Term>> parts;
    size_t first = 0;
    for (size_t t = 0, taken = 0; t < terms.size(); ++t) {
      if (!opens_row(t) || taken++ < each) continue;
      parts.push_back(terms.subspan(first, t - first));
      first = t;
      taken = 1;
    }
    parts.push_back(terms.subspan(first));
    return parts;
  }

  static const Rows& rows_of(const RowGram& queries, size_t width) {
    const Rows& rows = alike<TiledGram>(queries).rows_;
    if (rows.width() != width) throw std::invalid_argument("the rows differ in width");
    return rows;
  }

  static constexpr bool may_be_wide = requires(Rows rows) { rows.is_wide(); };

  template <class T>
  void fill_cross(Workers& workers, const Rows& queries, Indices across, Indices down, T* out,
                  size_t stride) const {
    if constexpr (may_be_wide) {
      if (rows_.is_wide()) {
        return WideTiles<Rows, T>::fill(workers, queries, across, rows_, down, false, out, stride);
      }
    }
    fill_tile(workers, queries, across, Side<T>(workers, rows_, down), out, stride);
  }

  template <class T>
  void fill_tile(Workers& workers, const Rows& queries, Indices across, const Side<T>& side, T* out,
                 size_t stride) const {
    using Panel = typename Rows::template Panel<T>;
    rows_.template with_outer<T>([&](auto outer) {
      for_each_panel<Panel>(workers, queries, across, side, [&] {
        return [&](const Panel& panel, size_t at, size_t) {
          Slab<Rows, T>::store_tile(panel, outer, 0, side.size(), out + at, stride);
        };
      });
    });
  }

  template <class T>
  void fill_block(Workers& workers, Indices rows, T* out, size_t stride) const {
    if constexpr (may_be_wide) {
      if (rows_.is_wide()) {
        return WideTiles<Rows, T>::fill(workers, rows_, rows, rows_, rows, true, out, stride);
      }
    }
    using Panel = typename Rows::template Panel<T>;
    // Copying an entry across the diagonal is itself worth a few cycles.
    const bool mirrored = rows_.entry_cycles() > 3;
    const size_t lines = round_up(slab_rows(), Panel::width);
    for (size_t start = 0; start < rows.size(); start += lines) {
      const size_t count = std::min(lines, rows.size() - start);
      const Side<T> side(workers, rows_, rows.subspan(start, count));
      const Indices across = mirrored ? rows.first(start + count) : rows;
      rows_.template with_outer<T>([&](auto outer) {
        for_each_panel<Panel>(workers, rows_, across, side, [&] {
          return [&](const Panel& panel, size_t at, size_t held) {
            const size_t first = mirrored && at > start ? at - start : 0;
            Slab<Rows, T>::store_tile(panel, outer, first, count, out + start * stride + at,
                                      stride);
            if (!mirrored) return;
            // While the tile is in cache. No other panel writes above the diagonal on these lines.
            const size_t below = std::max(start, at + Panel::width);
            for (size_t left = below; left < start + count; left += 16) {
              const size_t right = std::min(left + 16, start + count);
              for (size_t i = at; i < at + held; ++i) {
                for (size_t j = left; j < right; ++j) out[i * stride + j] = out[j * stride + i];
              }
            }
          };
        });
      });
    }
  }

  Rows rows_;
};

}  // namespace wm
