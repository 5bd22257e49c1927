// Text tables, in the buffers of Arrow arrays.
#include "text/cells.hpp"

#include <nanobind/stl/pair.h>

#include "bindings/arrays.hpp"
#include "text/lines.hpp"

namespace wm {
namespace {

template <class T>
using Grid = nb::ndarray<T, nb::ndim<2>, nb::device::cpu>;

// Takes an Arrow array's buffers. Its cells fill the grids, one row after another.
void read_cells(const Counts& offsets, const Array<const std::uint8_t>& bytes, const Counts& gaps,
                const Grid<double>& values, const Grid<std::uint8_t>& forms) {
  require_length(offsets.size() - 1, values, forms);
  require(values.shape(0) == forms.shape(0), "the grids differ in shape");
  const auto* text = reinterpret_cast<const char*>(bytes.data());
  const size_t size = bytes.size();
  const std::int64_t* offset = offsets.data();
  const auto value = values.view();
  const auto form = forms.view();
  std::string copy, padded;
  for (size_t row = 0; row < value.shape(0); ++row) {
    for (size_t at = 0; at < value.shape(1); ++at, ++offset) {
      const auto start = size_t(offset[0]), end = size_t(offset[1]);
      require(start <= end && end <= size, "a cell is outside the text");
      const char* first = text + start;
      if (end + 8 > size) first = padded.assign(first, text + end).append(8, '\0').data();
      const Cell cell = read_cell(first, first + (end - start), {gaps.data(), gaps.size()}, copy);
      value(row, at) = cell.value;
      form(row, at) = std::uint8_t(cell.form);
    }
  }
}

// Fills an Arrow array's buffers, one column after another. Returns `lines` and `is_lax`.
auto split_lines(const Array<const std::uint8_t>& block, int separator, size_t width,
                 const Array<std::int64_t>& offsets, const Array<std::uint8_t>& cells) {
  const auto* text = reinterpret_cast<const char*>(block.data());
  const size_t size = block.size();
  require_length(size, cells);
  require(size >> 32 == 0 && (size == 0 || text[size - 1] == '\n'), "not a block of lines");
  require(width > 0 && offsets.size() > 0 && separator != '"' && separator != '\n', "no such rows");
  PlainLines rows;
  unlocked([&] {
    rows = find_plain_lines(text, size, char(separator), width, offsets.size() - 1);
    char *const base = reinterpret_cast<char*>(cells.data()), *to = base;
    std::int64_t* offset = offsets.data();
    const std::uint32_t* starts = rows.starts.data();
    const size_t count = rows.lines.size() * (width + 1);
    *offset = 0;
    constexpr std::int64_t kShort = 24;  // to copy a fixed length is much the quickest
    for (size_t column = 0; column < width; ++column) {
      for (size_t at = column; at < count; at += width + 1) {
        const char *first = text + starts[at], *last = text + starts[at + 1] - 1;
        if (*first == '"') {
          to = copy_unquoted(first, last, to);
        } else if (last - first <= kShort &&
                   std::min(text + size - first, base + size - to) >= kShort) {
          std::memcpy(to, first, kShort);
          to += last - first;
        } else {
          to = std::copy(first, last, to);
        }
        *++offset = to - base;
      }
    }
  });
  return std::pair(owned(std::move(rows.lines)), owned(std::move(rows.is_lax)));
}

}  // namespace

void bind_cells(nb::module_& module) {
  module.def("read_cells", &read_cells, "offsets"_a, "text"_a, "gaps"_a, "values"_a.noconvert(),
             "forms"_a.noconvert(), Unlocked());
  module.def("split_lines", &split_lines, "block"_a, "separator"_a, "width"_a,
             "offsets"_a.noconvert(), "cells"_a.noconvert());
}

}  // namespace wm
