// Splitting lines into cells. Arrow's parser gives up on a whole block at one odd line.
#pragma once

#include <algorithm>
#include <stdexcept>
#include <vector>

#include "text/bytes.hpp"

namespace wm {

// The lines of a block that are each one row, with the position of each cell and of the line's end.
struct PlainLines {
  std::vector<std::int64_t> lines;
  std::vector<std::uint8_t> is_lax;  // whether it has a quote that does not enclose a whole cell
  std::vector<std::uint32_t> starts;
};

// Returns the first of a quote, a line feed and a third mark. The text ends with a line feed.
[[gnu::always_inline]] inline const char* next_mark(const char* at, const char* end, char mark) {
  // The lowest flag is right, though its borrow may set others.
  const auto zeros = [](Bytes bytes) { return (bytes - kEach) & ~bytes; };
  for (; end - at >= 8; at += 8) {
    const Bytes bytes = bytes_at(at);
    const Bytes flags = kFlags & (zeros(bytes ^ '"' * kEach) | zeros(bytes ^ '\n' * kEach) |
                                  zeros(bytes ^ std::uint8_t(mark) * kEach));
    if (flags) return at + before_first(flags);
  }
  while (*at != mark && *at != '\n' && *at != '"') ++at;
  return at;
}

// Moves to the end of a cell. False if it leaves a quote open, or has spaces before its first.
inline bool skip_cell(const char*& at, const char* end, char separator, bool& is_lax) {
  const char* first = at;
  if (*at == '"') {
    do {
      at = next_mark(at + 1, end, '"');
      if (*at == '\n') return false;
    } while (*++at == '"');
    is_lax |= *at != separator && *at != '\n';
  }
  for (; *(at = next_mark(at, end, separator)) == '"'; first = at++) {
    if (*first == ' ' && std::all_of(first, at, [](char one) { return one == ' '; })) return false;
    is_lax = true;
  }
  return true;
}

inline PlainLines find_plain_lines(const char* text, size_t size, char separator, size_t width,
                                   size_t most_cells) {
  PlainLines rows;
  rows.starts.resize(most_cells + most_cells / width + width + 1);
  std::uint32_t* starts = rows.starts.data();
  std::int64_t line = 0;
  for (const char *at = text, *end = text + size; at != end; ++at, ++line) {
    bool is_row = *at != '\n', is_lax = false;
    for (size_t column = 0; is_row && column < width; ++column) {
      at += column > 0;
      starts[column] = std::uint32_t(at - text);
      is_row = skip_cell(at, end, separator, is_lax) && (*at == '\n') == (column + 1 == width);
    }
    if (is_row) {
      rows.lines.push_back(line);
      rows.is_lax.push_back(is_lax);
      if (rows.lines.size() * width > most_cells) throw std::invalid_argument("too few offsets");
      starts[width] = std::uint32_t(at + 1 - text);
      starts += width + 1;
    }
    while (*at != '\n') ++at;
  }
  return rows;
}

inline char* copy_unquoted(const char* at, const char* last, char* to) {
  for (++at; *at != '"' || *++at == '"'; ++at) *to++ = *at;
  return std::copy(at, last, to);
}

}  // namespace wm
