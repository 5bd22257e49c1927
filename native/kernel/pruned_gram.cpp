// Sums of a narrow Gaussian, without the terms that lie too far from a row to matter.
//
// The boxes of two cells bound every entry between them. What is left out is added to the error.
#include <numeric>

#include "kernel/cells.hpp"

namespace wm {
namespace {

constexpr size_t rows_of_a_task = 1024;
// Pruning must at least halve the work.
constexpr double most_kept_share = 0.5;

// An entry under 2^-bits is far below the rounding of any entry that matters.
constexpr int negligible_bits(Precision precision) {
  return precision == Precision::float32 ? 32 : 64;
}

// Positions in a list, sorted by cell and otherwise in order.
Partition by_cell(const CellTable& cells, size_t count, auto row_at) {
  Partition sorted{std::vector<Index>(count), std::vector<size_t>(cells.size() + 1)};
  for (size_t at = 0; at < count; ++at) ++sorted.starts[cells.of(row_at(at))];
  std::partial_sum(sorted.starts.begin(), sorted.starts.end(), sorted.starts.begin());
  for (size_t at = count; at-- > 0;) sorted.rows[--sorted.starts[cells.of(row_at(at))]] = Index(at);
  return sorted;
}

class PrunedGram final : public Wrapper {
 public:
  PrunedGram(const Gram& inner, CellTable cells) : Wrapper(inner), cells_(std::move(cells)) {}

  double kept_share() const {
    double kept = 0, all = 0;
    for (size_t a = 0; a < cells_.size(); ++a) {
      for (size_t b = 0; b < cells_.size(); ++b) {
        const double entries = double(cells_.counts[a]) * double(cells_.counts[b]);
        all += entries;
        kept += is_near(Precision::float32, a, b) ? entries : 0;
      }
    }
    return kept / all;
  }

  void times(Crew& crew, Precision precision, Indices rows, std::span<const Term> terms,
             double* value, double* error) const override {
    // So few rows would not fill the cells' panels.
    if (rows.size() < 16 * cells_.size() && rows.size() * terms.size() < 1'000'000) {
      return inner_.times(crew, precision, rows, terms, value, error);
    }
    const auto places = by_cell(cells_, rows.size(), [&](size_t at) { return rows[at]; });
    const auto sources = by_cell(cells_, terms.size(), [&](size_t at) { return terms[at].row; });
    std::vector<size_t> occupied;
    for (size_t cell = 0; cell < cells_.size(); ++cell) {
      if (!sources[cell].empty()) occupied.push_back(cell);
    }
    double travel = 0;
    for (const Term& term : terms) travel += std::abs(term.weight);
    std::fill_n(error, rows.size(), travel * std::exp2(-negligible_bits(precision)));

    const auto tasks = plan(precision, places, sources, occupied);
    crew.for_each(tasks.size(), [&](size_t task, Crew& own) {
      const auto& [cell, wanted, entries] = tasks[task];
      std::vector<Term> near;
      for (const size_t other : occupied) {
        if (!is_near(precision, cell, other)) continue;
        for (const Index at : sources[other]) near.push_back(terms[size_t(at)]);
      }
      Aligned<Index> own_rows(wanted.size());
      for (size_t i = 0; i < wanted.size(); ++i) own_rows[i] = rows[size_t(wanted[i])];
      Aligned<double> sums(wanted.size(), 0.0), errors(wanted.size());
      inner_.times(own, precision, own_rows, near, sums.data(), errors.data());
      for (size_t i = 0; i < wanted.size(); ++i) {
        value[wanted[i]] += sums[i];
        error[wanted[i]] += errors[i];
      }
    });
  }

 private:
  struct Task {
    size_t cell;
    Indices places;
    size_t entries;
  };

  bool is_near(Precision precision, size_t a, size_t b) const {
    return cells_.bits(a, b) < negligible_bits(precision);
  }

  // The largest first, so that threads finish together.
  std::vector<Task> plan(Precision precision, const Partition& places, const Partition& sources,
                         const std::vector<size_t>& occupied) const {
    std::vector<Task> tasks;
    for (size_t cell = 0; cell < cells_.size(); ++cell) {
      size_t near = 0;
      for (const size_t other : occupied) {
        near += is_near(precision, cell, other) ? sources[other].size() : 0;
      }
      for (Indices rest = places[cell]; near > 0 && !rest.empty();) {
        const size_t count = std::min(rest.size(), rows_of_a_task);
        tasks.push_back({cell, rest.first(count), count * near});
        rest = rest.subspan(count);
      }
    }
    std::ranges::sort(tasks, std::greater(), &Task::entries);
    return tasks;
  }

  CellTable cells_;
};

// From a sample. Boxes can prove no more than is so.
bool is_mostly_negligible(DenseView data, Indices rows, double gamma) {
  constexpr size_t pairs = 256;
  size_t kept = 0;
  for (size_t pair = 0; pair < pairs; ++pair) {
    const auto row = [&](size_t place) {
      return data.values + size_t(rows[place % pairs * rows.size() / pairs]) * data.columns;
    };
    const double *x = row(pair), *z = row(pair * 101 + 37);
    double square = 0;
    for (size_t k = 0; k < data.columns; ++k) square += (x[k] - z[k]) * (x[k] - z[k]);
    kept += gamma * std::numbers::log2e * square < negligible_bits(Precision::float32);
  }
  return double(kept) < most_kept_share * pairs;
}

}  // namespace

std::unique_ptr<Gram> pruned_gram(Crew& crew, const Gram& inner, DenseView data, Indices rows,
                                  double gamma) {
  if (!is_mostly_negligible(data, rows, gamma)) return nullptr;
  CellTable cells = cut_into_cells(crew, data, rows, gamma, negligible_bits(Precision::float32));
  if (cells.size() == 0) return nullptr;
  auto pruned = std::make_unique<PrunedGram>(inner, std::move(cells));
  if (pruned->kept_share() > most_kept_share) return nullptr;
  return pruned;
}

}  // namespace wm
