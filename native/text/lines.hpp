// Splitting lines into cells. Arrow's parser gives up on a whole block at one odd line.
#pragma once

#include <algorithm>
#include <memory>
#include <span>
#include <stdexcept>
#include <string_view>
#include <vector>

#include "text/bytes.hpp"

namespace wm {

// As in `csv_pieces.py`. A lax row has a quote that does not enclose a whole cell.
enum Line : std::uint8_t { kOdd, kRow, kLaxRow, kRestOfRow };

// The quotes, separators and line feeds of a text, in order. Its end is not to be passed.
class Marks {
 public:
  Marks(const char* first, const char* end, char separator)
      : at_(first), end_(end), separator_(separator), bits_(look()) {}

  [[gnu::always_inline]] const char* next() {
    while (!bits_) {
      at_ += kStep;
      bits_ = look();
    }
    const char* mark = at_ + std::countr_zero(bits_);
    bits_ &= bits_ - 1;
    return mark;
  }

 private:
  static constexpr int kStep = 64;

  [[gnu::always_inline]] std::uint64_t look() const {
    char padded[kStep], is_mark[kStep];
    const char* text = at_;
    if (end_ - at_ < kStep) {
      std::fill(std::copy(at_, end_, padded), padded + kStep, '\n');
      text = padded;
    }
    for (int at = 0; at < kStep; ++at) {
      is_mark[at] = (text[at] == '"') | (text[at] == '\n') | (text[at] == separator_);
    }
    std::uint64_t bits = 0;
    // The product gathers the lowest bits of eight bytes in its top byte.
    for (int at = 0; at < kStep; at += 8) {
      bits |= bytes_at(is_mark + at) * 0x0102040810204080 >> 56 << at;
    }
    return bits;
  }

  const char *at_, *end_;
  char separator_;
  std::uint64_t bits_;
};

// Finds the rows of a text that ends with a line feed, and copies their cells by columns.
class Splitter {
 public:
  Splitter(std::string_view text, char separator, size_t width, size_t most_cells)
      : text_(text.data()),
        end_(text_ + text.size()),
        separator_(separator),
        width_(width),
        most_cells_(most_cells),
        cells_(new Extent[most_cells + width]),
        sizes_(width) {}

  void find_rows(std::span<std::uint8_t> lines) {
    Marks marks(text_, end_, separator_);
    size_t line = 0;
    for (const char* at = text_; at != end_;) {
      Extent* const cells = cells_.get() + n_cells_;
      Row row = read_row(at, marks, cells);
      if (row.kind == kOdd) {
        row = {std::find(at, end_, '\n') + 1, kOdd};
        marks = Marks(row.end, end_, separator_);
      } else {
        n_cells_ += width_;
        for (size_t column = 0; column < width_; ++column) sizes_[column] += cells[column].size;
      }
      if (n_cells_ > most_cells_ || line + row.n_lines > lines.size()) {
        throw std::invalid_argument("too little room for the rows");
      }
      lines[line++] = row.kind;
      while (--row.n_lines) lines[line++] = kRestOfRow;
      at = row.end;
    }
  }

  // Fills the buffers of an Arrow array.
  void copy_columns(std::int64_t* offsets, char* bytes) const {
    constexpr size_t kRows = 64;  // so few stay in the cache while their columns are copied
    const size_t width = width_, n_rows = n_cells_ / width;
    offsets[0] = 0;
    for (size_t column = 0; column < width; ++column) {
      offsets[(column + 1) * n_rows] = offsets[column * n_rows] + sizes_[column];
    }
    for (size_t top = 0; top < n_rows; top += kRows) {
      const size_t bottom = std::min(top + kRows, n_rows);
      for (size_t column = 0; column < width; ++column) {
        std::int64_t* const own = offsets + column * n_rows;
        char *to = bytes + own[top], *const limit = bytes + own[n_rows];
        const Extent* cell = cells_.get() + top * width + column;
        for (size_t row = top; row < bottom; ++row) {
          to = copy_cell(cell[(row - top) * width], to, limit);
          own[row + 1] = to - bytes;
        }
      }
    }
  }

 private:
  // `size` is without the quoting. `start` is at the first quote only if others must be dropped.
  struct Extent {
    std::uint32_t start, size;
  };

  struct Row {
    const char* end = nullptr;
    Line kind = kRow;
    size_t n_lines = 1;
  };

  [[gnu::always_inline]] Row read_row(const char* const first, Marks& marks, Extent* cell) const {
    Row row;
    const char* at = first;
    for (size_t left = width_; left--; ++cell) {
      const char* mark = marks.next();
      *cell = {std::uint32_t(at - text_), std::uint32_t(mark - at)};
      if (*mark == '"') mark = skip_quotes(at, mark, marks, *cell, row);
      if (!mark || (*mark == '\n') != (left == 0)) return {.kind = kOdd};
      at = mark + 1;
    }
    row.end = at;
    const bool is_doubtful = row.n_lines > 1 && (row.kind == kLaxRow || are_rows(first, at));
    return is_doubtful || *first == '\n' ? Row{.kind = kOdd} : row;
  }

  // Returns the end of a cell, or null if its quote stays open or has spaces before it.
  [[gnu::always_inline]] const char* skip_quotes(const char* first, const char* mark, Marks& marks,
                                                 Extent& cell, Row& row) const {
    std::int64_t n_dropped = 0;
    if (mark == first) {
      do {
        while (*(mark = marks.next()) != '"') {
          if (*mark != '\n') continue;
          if (mark + 1 == end_ || row.kind == kLaxRow) return nullptr;
          ++row.n_lines;
        }
        ++n_dropped;
      } while (mark[1] == '"' && marks.next());
      const char* const last = mark;
      mark = marks.next();
      if (mark != last + 1) row.kind = kLaxRow;
      cell.start += mark == last + 1 && n_dropped == 1;
      ++n_dropped;
    } else if (std::all_of(first, mark, [](char one) { return one == ' '; })) {
      return nullptr;
    }
    for (; *mark == '"'; mark = marks.next()) row.kind = kLaxRow;
    cell.size = std::uint32_t(mark - first - n_dropped);
    return mark;
  }

  // Whether each line would be a row by itself, if the quotes were stray ones.
  bool are_rows(const char* at, const char* last) const {
    for (const char* end; at != last; at = end + 1) {
      end = std::find(at, last, '\n');
      if (at != end && size_t(std::count(at, end, separator_)) + 1 != width_) return false;
    }
    return width_ > 1;
  }

  [[gnu::always_inline]] char* copy_cell(Extent cell, char* to, const char* limit) const {
    constexpr std::int64_t kShort = 32;  // to copy a fixed length is much the quickest
    const char* at = text_ + cell.start;
    char* const last = to + cell.size;
    if (*at == '"') {
      for (++at; to != last && (*at != '"' || *++at == '"'); ++at) *to++ = *at;
    }
    if (last - to <= kShort && end_ - at >= kShort && limit - to >= kShort) {
      std::memcpy(to, at, kShort);
    } else {
      std::copy_n(at, last - to, to);
    }
    return last;
  }

  const char *text_, *end_;
  char separator_;
  size_t width_, most_cells_, n_cells_ = 0;
  std::unique_ptr<Extent[]> cells_;  // by rows
  std::vector<std::int64_t> sizes_;  // of the columns
};

}  // namespace wm
