#include "data/survey.hpp"

#include <nanobind/stl/tuple.h>

#include "bindings/arrays.hpp"
#include "data/differences.hpp"

namespace wm {
namespace {

// Each of these is bound for dense rows and for CSR. They release the GIL themselves, since their
// results need it.

template <class View>
auto column_summary(View data, const Counts& rows) {
  require(rows.size() > 0, "there are no rows");
  require_below(data.rows, rows);
  ColumnSummary found =
      unlocked([&] { return summarise_columns(data, {rows.data(), rows.size()}); });
  return std::tuple(owned(std::move(found.columns)), owned(std::move(found.non_zeros)),
                    owned(std::move(found.means)), owned(std::move(found.deviations)),
                    owned(std::move(found.ranges)));
}

template <class View>
auto first_copies_of(ThreadPool& pool, View data, const Array<const Index>& rows) {
  require_below(data.rows, rows);
  Workers workers = pool.workers();
  return owned(unlocked([&] { return first_copies(workers, data, {rows.data(), rows.size()}); }));
}

auto weighted_differences(const Matrix& x, const Matrix& z, const Matrix& weights) {
  require(
      x.shape(0) == z.shape(0) && x.shape(1) == weights.shape(0) && z.shape(1) == weights.shape(1),
      "the shapes do not agree");
  std::vector<double> sums(x.shape(0));
  unlocked([&] { sum_weighted_differences(view(x), view(z), view(weights), sums.data()); });
  return owned(std::move(sums));
}

}  // namespace

void bind_survey(nb::module_& module) {
  module.def("weighted_differences", &weighted_differences);
  module.def(
      "all_finite",
      [](ThreadPool& pool, const Matrix& data) {
        Workers workers = pool.workers();
        return all_finite(workers, {data.data(), data.size()});
      },
      Unlocked());
  module.def(
      "variance",
      [](ThreadPool& pool, const Matrix& data, const Numbers& shares) {
        require_length(data.shape(0), shares);
        Workers workers = pool.workers();
        return variance(workers, view(data), shares.data());
      },
      Unlocked());
  module.def(
      "asymmetry",
      [](ThreadPool& pool, const Matrix& matrix) {
        require(matrix.shape(0) == matrix.shape(1), "the kernel matrix is not square");
        Workers workers = pool.workers();
        return asymmetry(workers, view(matrix));
      },
      Unlocked());
  module.def("summarise_columns", [](const Counts& rows, const Matrix& data) {
    return column_summary(view(data), rows);
  });
  module.def("summarise_columns", [](const Counts& rows, const Numbers& values,
                                     const Counts& columns, const Counts& starts) {
    return column_summary(view(values, columns, starts), rows);
  });
  module.def("first_copies",
             [](ThreadPool& pool, const Array<const Index>& rows, const Matrix& data) {
               return first_copies_of(pool, view(data), rows);
             });
  module.def("first_copies",
             [](ThreadPool& pool, const Array<const Index>& rows, const Numbers& values,
                const Counts& columns, const Counts& starts) {
               return first_copies_of(pool, view(values, columns, starts), rows);
             });
}

}  // namespace wm
