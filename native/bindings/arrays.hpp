// What the bindings share. Arrays are borrowed, never converted, and the GIL is released.
// They are taken by reference: one taken by value would need the GIL again to be freed.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/unique_ptr.h>

#include <algorithm>
#include <limits>
#include <stdexcept>

#include "bindings/gil.hpp"
#include "support/views.hpp"

namespace nb = nanobind;
using namespace nb::literals;

namespace wm {

template <class T, size_t Rank = 1>
using Array = nb::ndarray<T, nb::ndim<Rank>, nb::c_contig, nb::device::cpu>;
using Numbers = Array<const double>;
using Matrix = Array<const double, 2>;
using Counts = Array<const std::int64_t>;
using Groups = Array<const std::uint8_t>;
using Unlocked = nb::call_guard<ReleasedGil>;

inline void require(bool holds, const char* fault) {
  if (!holds) throw std::invalid_argument(fault);
}

template <class... Arrays>
void require_length(size_t length, const Arrays&... arrays) {
  require(((arrays.size() == length) && ...), "arrays differ in length");
}

template <class T>
void require_below(size_t limit, const Array<const T>& indices) {
  const auto inside = [&](T index) { return size_t(index) < limit; };
  require(std::all_of(indices.data(), indices.data() + indices.size(), inside),
          "an index is out of range");
}

inline void require_partition(const Counts& starts, size_t length) {
  const std::int64_t *first = starts.data(), *last = first + starts.size();
  require(first != last && *first == 0 && size_t(last[-1]) == length && std::is_sorted(first, last),
          "offsets do not partition their array");
}

template <class T>
std::vector<T> copy(const Array<const T>& array) {
  return {array.data(), array.data() + array.size()};
}

// For a result whose length the caller cannot know. It needs the GIL.
template <class T>
auto owned(std::vector<T> items) {
  auto* kept = new std::vector<T>(std::move(items));
  nb::capsule owner(kept, [](void* held) noexcept { delete static_cast<std::vector<T>*>(held); });
  return nb::ndarray<nb::numpy, T, nb::ndim<1>>(kept->data(), {kept->size()}, owner);
}

auto unlocked(auto call) {
  ReleasedGil released;
  return call();
}

inline DenseView view(const Matrix& matrix) {
  require(matrix.shape(0) <= size_t(std::numeric_limits<Index>::max()), "too many rows");
  return {matrix.data(), matrix.shape(0), matrix.shape(1)};
}

inline CsrView view(const Numbers& values, const Counts& columns, const Counts& starts,
                    size_t width = std::numeric_limits<Index>::max()) {
  require_length(values.size(), columns);
  require_partition(starts, values.size());
  require_below(width, columns);
  return {values.data(), columns.data(), starts.data(), starts.size() - 1};
}

}  // namespace wm
