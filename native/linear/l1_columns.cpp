#include "linear/l1_columns.hpp"

#include <numeric>

namespace wm::linear::l1 {

Columns::Columns(Workers& workers, const Design& rows, const double* costs, double scaling)
    : design(rows), features(rows.width() - 1), penalties(features, 1) {
  if (scaling > 0) penalties.push_back(1 / scaling);
  const double total = std::accumulate(costs, costs + design.size(), 0.0);
  const Vector sums = design.transposed_times(workers, design.all(), costs);
  norms = design.sum_over(workers, design.all(), [&](size_t i, DesignRow row, double* squares) {
    const double share = costs[i] / total;
    row.for_each_with_one([=](size_t j, double x) { squares[j] += share * x * x; });
  });
  size_t offset_columns = 0;
  for (size_t j = 0; j < penalties.size(); ++j) {
    const double mean = sums[j] / total;
    offset_columns += norms[j] - mean * mean < 1e-5 * norms[j];
    norms[j] = norms[j] > 0 ? std::sqrt(norms[j]) : 1;
  }
  has_offsets = offset_columns > 1;
  if (design.is_dense()) return;
  std::vector<Index> every(design.width());
  std::iota(every.begin(), every.end(), 0);
  all_ = read(every);
}

SparseColumns Columns::take(Indices chosen) const {
  if (design.is_dense()) return read(chosen);
  SparseColumns part;
  for (const Index j : chosen) {
    part.starts.push_back(part.starts.back() + all_.starts[size_t(j) + 1] - all_.starts[size_t(j)]);
  }
  part.values.reserve(size_t(part.starts.back()));
  part.rows.reserve(size_t(part.starts.back()));
  for (const Index j : chosen) {
    const auto first = all_.starts[size_t(j)], last = all_.starts[size_t(j) + 1];
    part.values.insert(part.values.end(), all_.values.data() + first, all_.values.data() + last);
    part.rows.insert(part.rows.end(), all_.rows.data() + first, all_.rows.data() + last);
  }
  return part;
}

SparseColumns Columns::read(Indices chosen) const {
  const std::vector<Index> places = places_among(chosen, design.width());
  const auto for_each_entry = [&](auto visit) {
    for (size_t i = 0; i < design.size(); ++i) {
      design.row(i).for_each_with_one([&](size_t j, double x) {
        if (places[j] >= 0 && x != 0) visit(i, size_t(places[j]), x);
      });
    }
  };
  SparseColumns part;
  part.starts.resize(chosen.size() + 1);
  for_each_entry([&](size_t, size_t place, double) { ++part.starts[place + 1]; });
  std::partial_sum(part.starts.begin(), part.starts.end(), part.starts.begin());
  part.values.resize(size_t(part.starts.back()));
  part.rows.resize(part.values.size());
  std::vector<std::int64_t> next = part.starts;
  for_each_entry([&](size_t i, size_t place, double x) {
    const auto at = size_t(next[place]++);
    part.values[at] = x;
    part.rows[at] = std::int64_t(i);
  });
  return part;
}

}  // namespace wm::linear::l1
