// Text tables, in the buffers of Arrow arrays.
#include "text/cells.hpp"

#include "bindings/arrays.hpp"
#include "text/lines.hpp"

namespace wm {
namespace {

template <class T>
using Grid = nb::ndarray<T, nb::ndim<2>, nb::device::cpu>;

// The cells of an Arrow array, in order. Eight bytes can be read past the end of each.
class Texts {
 public:
  Texts(const Counts& offsets, const Array<const std::uint8_t>& bytes)
      : offset_(offsets.data()),
        text_(reinterpret_cast<const char*>(bytes.data())),
        size_(bytes.size()) {}

  [[gnu::always_inline]] std::string_view next(std::string& padded) {
    const auto start = size_t(*offset_), end = size_t(*++offset_);
    require(start <= end && end <= size_, "a cell is outside the text");
    const char* first = text_ + start;
    if (end + 8 > size_) first = padded.assign(first, text_ + end).append(8, '\0').data();
    return {first, end - start};
  }

 private:
  const std::int64_t* offset_;
  const char* text_;
  size_t size_;
};

// The cells fill the grids, one row after another.
void read_cells(const Counts& offsets, const Array<const std::uint8_t>& bytes, const Counts& gaps,
                const Grid<double>& values, const Grid<std::uint8_t>& forms) {
  require_length(offsets.size() - 1, values, forms);
  require(values.shape(0) == forms.shape(0), "the grids differ in shape");
  const auto value = values.view();
  const auto form = forms.view();
  const ShortWords known({gaps.data(), gaps.size()});
  Texts texts(offsets, bytes);
  std::string copy, padded;
  for (size_t row = 0; row < value.shape(0); ++row) {
    for (size_t at = 0; at < value.shape(1); ++at) {
      const std::string_view text = texts.next(padded);
      const Cell cell = read_cell(text.data(), text.data() + text.size(), known, copy);
      value(row, at) = cell.value;
      form(row, at) = std::uint8_t(cell.form);
    }
  }
}

void find_words(const Counts& offsets, const Array<const std::uint8_t>& bytes, const Counts& keys,
                const Array<std::uint8_t>& found) {
  require_length(offsets.size() - 1, found);
  const ShortWords words({keys.data(), keys.size()});
  Texts texts(offsets, bytes);
  std::string padded;
  for (std::uint8_t& is_found : std::span(found.data(), found.size())) {
    const std::string_view text = texts.next(padded);
    is_found = words.has(text.data(), std::int64_t(text.size()));
  }
}

// Fills `lines` with what each one is, and an Arrow array's buffers with the rows, by columns.
void split_lines(const Array<const std::uint8_t>& block, int separator, size_t width,
                 const Array<std::uint8_t>& lines, const Array<std::int64_t>& offsets,
                 const Array<std::uint8_t>& cells) {
  const std::string_view text(reinterpret_cast<const char*>(block.data()), block.size());
  require_length(text.size(), cells);
  require(text.size() >> 32 == 0 && (text.empty() || text.back() == '\n'), "not a block of lines");
  require(width > 0 && offsets.size() > 0 && separator != '"' && separator != '\n', "no such rows");
  Splitter splitter(text, char(separator), width, offsets.size() - 1);
  splitter.find_rows({lines.data(), lines.size()});
  splitter.copy_columns(offsets.data(), reinterpret_cast<char*>(cells.data()));
}

}  // namespace

void bind_cells(nb::module_& module) {
  module.def("read_cells", &read_cells, "offsets"_a, "text"_a, "gaps"_a, "values"_a.noconvert(),
             "forms"_a.noconvert(), Unlocked());
  module.def("find_words", &find_words, "offsets"_a, "text"_a, "keys"_a, "found"_a.noconvert(),
             Unlocked());
  module.def("split_lines", &split_lines, "block"_a, "separator"_a, "width"_a,
             "lines"_a.noconvert(), "offsets"_a.noconvert(), "cells"_a.noconvert(), Unlocked());
}

}  // namespace wm
