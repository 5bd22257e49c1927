#include "bindings/arrays.hpp"
#include "kernel/wrapper.hpp"

namespace wm {
namespace {

using RowNumbers = Array<const Index>;

Indices checked(const Gram& gram, const RowNumbers& rows) {
  require(rows.size() > 0, "there are no rows");
  require_below(gram.size(), rows);
  return {rows.data(), rows.size()};
}

template <class View>
View checked_data(const Gram& gram, View data) {
  require(data.rows == gram.size(), "the data does not belong to the matrix");
  return data;
}

template <auto Make>
std::unique_ptr<Gram> by_class(const RowGram& gram, const RowNumbers& rows, const Counts& starts,
                               size_t bytes) {
  const Indices members = checked(gram, rows);
  require_partition(starts, rows.size());
  const std::int64_t *first = starts.data(), *last = first + starts.size();
  require(std::adjacent_find(first, last) == last, "a class is empty");
  return Make(gram, {{members.begin(), members.end()}, {first, last}}, bytes);
}

}  // namespace

// Each result borrows the matrix that it wraps, and none borrows the data.
void bind_shortcuts(nb::module_& module) {
  module.def(
      "pruned_gram",
      [](ThreadPool& pool, const Gram& gram, const Matrix& data, const RowNumbers& rows,
         double gamma) {
        Workers workers = pool.workers();
        return pruned_gram(workers, gram, checked_data(gram, view(data)), checked(gram, rows),
                           gamma);
      },
      nb::keep_alive<0, 2>(), Unlocked());
  module.def(
      "distinct_gram_of_dense",
      [](ThreadPool& pool, const Gram& gram, const Matrix& data, const RowNumbers& rows) {
        Workers workers = pool.workers();
        return distinct_gram(workers, gram, checked_data(gram, view(data)), checked(gram, rows));
      },
      nb::keep_alive<0, 2>(), Unlocked());
  module.def(
      "distinct_gram",
      [](ThreadPool& pool, const Gram& gram, const Numbers& values, const Counts& columns,
         const Counts& starts, const RowNumbers& rows) {
        const CsrView data = view(values, columns, starts, std::numeric_limits<Index>::max());
        Workers workers = pool.workers();
        return distinct_gram(workers, gram, checked_data(gram, data), checked(gram, rows));
      },
      nb::keep_alive<0, 2>(), Unlocked());
  module.def("cached_gram", &by_class<cached_gram>, nb::keep_alive<0, 1>());
  module.def("class_block_gram", &by_class<class_block_gram>, nb::keep_alive<0, 1>());
}

}  // namespace wm
