// Parses lines of LIBSVM's text: a few plain numbers, then index:value items.
//
// It has no vector code, so it is built once, as a module of its own. Python cuts a file into
// blocks of whole lines, shares them among threads, and words the errors.
#include <nanobind/nanobind.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <string>
#include <utility>
#include <vector>

#include "bindings/gil.hpp"
#include "decimal.hpp"

namespace nb = nanobind;

namespace wm {
namespace {

bool is_blank(char c) { return c == ' ' || c == '\t' || c == '\v' || c == '\f'; }
bool ends_line(char c) { return c == '\n' || c == '\r'; }
bool ends_content(char c) { return ends_line(c) || c == '#'; }
bool ends_word(char c) { return is_blank(c) || ends_content(c); }

constexpr std::int64_t kMostIndex = 999'999'999'999'999;

struct Fault {
  const char* kind;
  std::string word;
};

// The text must end with a line end, which stops every scan.
class Parser {
 public:
  Parser(const char* text, size_t size, size_t leading_count)
      : at_(text), end_(text + size), leading_count_(leading_count) {}

  void run() {
    const auto items = size_t(std::count(at_, end_, ':'));
    indices.reserve(items);
    values.reserve(items);
    for (; at_ != end_; ++lines) {
      skip_blanks();
      if (!ends_content(*at_)) read_row();
      while (!ends_line(*at_)) ++at_;
      at_ += at_[0] == '\r' && at_ + 1 != end_ && at_[1] == '\n' ? 2 : 1;
    }
  }

  std::int64_t lines = 0, highest_index = 0;
  std::vector<double> leading, values;  // NaN where a line has too few leading numbers
  std::vector<std::int64_t> indices;
  std::vector<std::int32_t> sizes;
  std::vector<std::int64_t> row_lines, queries;  // -1 for no query
  std::string spellings;                         // each row's first number, and a line end

 private:
  void skip_blanks() {
    while (is_blank(*at_)) ++at_;
  }

  [[noreturn]] static void fail(const char* kind, const char* word) {
    const char* last = word;
    while (!ends_word(*last)) ++last;
    throw Fault{kind, {word, last}};
  }

  void read_row() {
    read_leading();
    queries.push_back(read_query());
    const size_t first = indices.size();
    bool is_sorted = true;
    for (std::int64_t previous = -1; !ends_content(*at_); skip_blanks()) {
      read_item();
      is_sorted &= indices.back() > previous;
      previous = indices.back();
    }
    if (!is_sorted) sort_from(first);
    sizes.push_back(std::int32_t(indices.size() - first));
    row_lines.push_back(lines);
  }

  void read_leading() {
    for (size_t place = 0; place < leading_count_; ++place) {
      const char* word = at_;
      double number;
      if (read_decimal(at_, number) && ends_word(*at_)) {
        if (place == 0) spellings.append(word, at_);
        skip_blanks();
      } else {
        while (!ends_word(*at_)) ++at_;
        // Only a label may be left out.
        if (leading_count_ > 1 || std::find(word, at_, ':') == at_) fail("leading", word);
        at_ = word;
        number = std::nan("");
      }
      leading.push_back(number);
    }
    spellings += '\n';
  }

  std::int64_t read_query() {
    if (at_[0] != 'q' || at_[1] != 'i' || at_[2] != 'd' || at_[3] != ':') return -1;
    const char* word = std::exchange(at_, at_ + 4);
    const std::int64_t query = read_whole(at_);
    if (at_ == word + 4 || query == kHugeWhole || !ends_word(*at_)) fail("query", word);
    skip_blanks();
    return query;
  }

  void read_item() {
    const char* word = at_;
    const std::int64_t index = read_whole(at_);
    if (at_ == word || *at_ != ':') fail("item", word);
    if (index > kMostIndex) fail("index", word);
    double value;
    if (!read_decimal(++at_, value) || !ends_word(*at_)) fail("value", word);
    highest_index = std::max(highest_index, index);
    indices.push_back(index);
    values.push_back(value);
  }

  void sort_from(size_t first) {
    items_.clear();
    for (size_t i = first; i < indices.size(); ++i) items_.emplace_back(indices[i], values[i]);
    std::sort(items_.begin(), items_.end());
    for (size_t i = 0; i < items_.size(); ++i) {
      const auto [index, value] = items_[i];
      if (i && index == items_[i - 1].first) throw Fault{"repeat", std::to_string(index)};
      indices[first + i] = index;
      values[first + i] = value;
    }
  }

  const char *at_, *end_;
  size_t leading_count_;
  std::vector<std::pair<std::int64_t, double>> items_;
};

template <class Items>
nb::bytearray bytes_of(const Items& items) {
  return nb::bytearray(items.data(), items.size() * sizeof(typename Items::value_type));
}

// "lines" counts those before the fault, if there is one. Indices have 32 bits unless "is_wide".
nb::dict parse(const nb::bytes& text, size_t leading_count) {
  if (text.size() && !ends_line(text.c_str()[text.size() - 1])) {
    throw nb::value_error("the text must end with a line end");
  }
  Parser parser(text.c_str(), text.size(), leading_count);
  nb::dict found;
  try {
    ReleasedGil unlocked;
    parser.run();
  } catch (const Fault& fault) {
    found["fault"] = fault.kind;
    found["word"] = bytes_of(fault.word);
  }
  found["lines"] = parser.lines;
  found["leading"] = bytes_of(parser.leading);
  found["sizes"] = bytes_of(parser.sizes);
  const auto& indices = parser.indices;
  const bool is_wide = parser.highest_index > std::numeric_limits<std::int32_t>::max();
  found["is_wide"] = is_wide;
  found["indices"] = is_wide ? bytes_of(indices)
                             : bytes_of(std::vector<std::int32_t>(indices.begin(), indices.end()));
  found["values"] = bytes_of(parser.values);
  found["row_lines"] = bytes_of(parser.row_lines);
  found["queries"] = bytes_of(parser.queries);
  found["spellings"] = bytes_of(parser.spellings);
  return found;
}

}  // namespace
}  // namespace wm

NB_MODULE(libsvm_text, module) {
  nb::set_leak_warnings(false);  // as in bindings/module.cpp
  module.def("parse", &wm::parse);
}
