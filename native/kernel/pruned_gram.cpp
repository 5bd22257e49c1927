// Sums of a narrow Gaussian, without the terms that lie too far from a row to matter.
//
// The boxes of two cells bound every entry between them. What is left out is added to the error.
#include <numeric>
#include <optional>

#include "kernel/cells.hpp"

namespace wm {
namespace {

constexpr size_t rows_of_a_task = 1024;

// A list of rows, sorted by cell and otherwise in order.
struct Sorted {
  Partition cells;
  Aligned<Index> places;  // where each has gone

  Sorted(const CellTable& table, size_t count, auto row_at)
      : cells{std::vector<Index>(count), std::vector<size_t>(table.size() + 1)}, places(count) {
    for (size_t at = 0; at < count; ++at) ++cells.starts[table.of(row_at(at))];
    std::partial_sum(cells.starts.begin(), cells.starts.end(), cells.starts.begin());
    for (size_t at = count; at-- > 0;) {
      const size_t place = --cells.starts[table.of(row_at(at))];
      cells.rows[place] = row_at(at);
      places[at] = Index(place);
    }
  }
};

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

  void times(Workers& workers, Precision precision, Indices rows, std::span<const Term> terms,
             double* value, double* error) const override {
    summation(rows)(workers, precision, terms, value, error);
  }

  Summation summation(Indices rows) const override {
    return [this, rows, sorted = std::optional<Sorted>()](Workers& workers, Precision precision,
                                                          std::span<const Term> terms,
                                                          double* value, double* error) mutable {
      // So few rows would not fill the cells' panels.
      if (rows.size() < 16 * cells_.size() && rows.size() * terms.size() < 1'000'000) {
        return inner_.times(workers, precision, rows, terms, value, error);
      }
      if (!sorted) sorted.emplace(cells_, rows.size(), [&](size_t at) { return rows[at]; });
      Aligned<double> sums(rows.size()), errors(rows.size());
      sum_by_cell(workers, precision, sorted->cells, terms, sums.data(), errors.data());
      add_by_place(workers, sorted->places, sums.data(), errors.data(), value, error);
    };
  }

 private:
  struct Task {
    size_t cell, first, count, entries;
  };

  // Sets the sums and errors, which are in the order of `targets`.
  void sum_by_cell(Workers& workers, Precision precision, const Partition& targets,
                   std::span<const Term> terms, double* sums, double* errors) const {
    const Sorted sources(cells_, terms.size(), [&](size_t at) { return terms[at].row; });
    std::vector<Term> ordered(terms.size());
    double travel = 0;
    for (size_t at = 0; at < terms.size(); ++at) {
      ordered[size_t(sources.places[at])] = terms[at];
      travel += std::abs(terms[at].weight);
    }
    const double left_out = travel * std::exp2(-negligible_bits(precision));
    std::vector<size_t> occupied;
    for (size_t cell = 0; cell < cells_.size(); ++cell) {
      if (!sources.cells[cell].empty()) occupied.push_back(cell);
    }

    const auto tasks = plan(precision, targets, sources.cells, occupied);
    workers.for_each(tasks.size(), [&](size_t task, Workers& own) {
      const auto [cell, first, count, entries] = tasks[task];
      std::fill_n(sums + first, count, 0.0);
      if (entries == 0) return void(std::fill_n(errors + first, count, left_out));
      std::vector<Term> near;
      near.reserve(entries / count);
      for (const size_t other : occupied) {
        if (!is_near(precision, cell, other)) continue;
        const Term* start = ordered.data() + sources.cells.starts[other];
        near.insert(near.end(), start, start + sources.cells[other].size());
      }
      const Indices rows = Indices(targets.rows).subspan(first, count);
      inner_.times(own, precision, rows, near, sums + first, errors + first);
      for (double& error : std::span(errors + first, count)) error += left_out;
    });
  }

  bool is_near(Precision precision, size_t a, size_t b) const {
    return cells_.bits(a, b) < negligible_bits(precision);
  }

  // The largest first, so that threads finish together.
  std::vector<Task> plan(Precision precision, const Partition& targets, const Partition& sources,
                         const std::vector<size_t>& occupied) const {
    std::vector<Task> tasks;
    for (size_t cell = 0; cell < cells_.size(); ++cell) {
      size_t near = 0;
      for (const size_t other : occupied) {
        near += is_near(precision, cell, other) ? sources[other].size() : 0;
      }
      const size_t end = targets.starts[cell + 1];
      for (size_t first = targets.starts[cell]; first < end; first += rows_of_a_task) {
        const size_t count = std::min(end - first, rows_of_a_task);
        tasks.push_back({cell, first, count, count * near});
      }
    }
    std::ranges::sort(tasks, std::greater(), &Task::entries);
    return tasks;
  }

  CellTable cells_;
};

}  // namespace

std::unique_ptr<Gram> pruned_gram(Workers& workers, const Gram& inner, DenseView data, Indices rows,
                                  double gamma) {
  constexpr int bits = negligible_bits(Precision::float32);
  if (!is_mostly_negligible(data, rows, gamma, bits)) return nullptr;
  CellTable cells = cut_into_cells(workers, data, rows, gamma, bits);
  if (cells.size() == 0) return nullptr;
  auto pruned = std::make_unique<PrunedGram>(inner, std::move(cells));
  if (pruned->kept_share() > most_kept_share) return nullptr;
  return pruned;
}

}  // namespace wm
