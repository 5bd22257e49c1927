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
        require(data.shape(0) == gram.size(), "the data does not belong to the matrix");
        return pruned_gram(workers, gram, view(data), checked(gram, rows), gamma);
      },
      nb::keep_alive<0, 2>(), Unlocked());
  module.def(
      "distinct_gram",
      [](const Gram& gram, const RowNumbers& rows, const RowNumbers& firsts) {
        require_length(rows.size(), firsts);
        return distinct_gram(gram, checked(gram, rows), checked(gram, firsts));
      },
      nb::keep_alive<0, 1>(), Unlocked());
  module.def(
      "stored_gram",
      [](const Gram& gram, const RowNumbers& rows, size_t bytes) {
        return stored_gram(gram, checked(gram, rows), bytes);
      },
      nb::keep_alive<0, 1>());
  module.def("cached_gram", &by_class<cached_gram>, nb::keep_alive<0, 1>());
  module.def("class_block_gram", &by_class<class_block_gram>, nb::keep_alive<0, 1>());
}

}  // namespace wm
