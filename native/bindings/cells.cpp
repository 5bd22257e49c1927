// Text tables: lines split into cells, and the cells that can be read without a look at the others.
// Arrow takes several passes for each, and gives up on a whole block at one odd line or cell.
#include <nanobind/stl/pair.h>

#include <algorithm>
#include <bit>
#include <chrono>
#include <cmath>
#include <cstring>
#include <limits>
#include <string>
#include <vector>

#include "bindings/arrays.hpp"
#include "decimal.hpp"

namespace wm {
namespace {

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

// As in `cells.py`. The mark of 1.234 may also part the thousands, so it is `kGrouped` too.
enum Form : std::uint8_t {
  kNumeral = 1,
  kPoint = 2,
  kComma = 4,
  kGrouped = 8,
  kGap = 16,
  kDate = 32,
  kWord = 64,
  kOther = 128
};

struct Cell {
  double value = kNan;
  int form = kOther;
};

// Text is taken eight bytes at a time, since a loop over a cell's bytes ends at a step that the
// processor cannot foresee. So eight bytes past the end of a cell must be readable.
using Bytes = std::uint64_t;
constexpr Bytes kEach = 0x0101010101010101, kFlags = 0x80 * kEach;
static_assert(std::endian::native == std::endian::little);

Bytes bytes_at(const char* at) {
  Bytes bytes;
  std::memcpy(&bytes, at, 8);
  return bytes;
}

// Sets the top bit of each byte that is in a range of ASCII.
Bytes between(Bytes bytes, char low, char high) {
  const Bytes seven = bytes & ~kFlags;
  return (seven + Bytes(128 - low) * kEach) & ~(seven + Bytes(127 - high) * kEach) & ~bytes &
         kFlags;
}

std::int64_t before_first(Bytes flags) { return std::countr_zero(flags) / 8; }

// Appends the digits at `at` to `significand`, which wraps past 19 of them.
[[gnu::always_inline]] inline void read_digits(const char*& at, const char* last,
                                               std::uint64_t& significand) {
  static constexpr std::uint32_t kTens[] = {1,      10,      100,      1000,     10000,
                                            100000, 1000000, 10000000, 100000000};
  for (std::int64_t count = 8; count == 8; at += count) {
    Bytes bytes = bytes_at(at);
    count = std::min(before_first(between(bytes, '0', '9') ^ kFlags), std::int64_t(last - at));
    bytes = (bytes & 0x0f * kEach) << (32 - 4 * count) << (32 - 4 * count);
    // Neighbours are joined: into numbers of two digits, then of four, then of eight.
    bytes = (bytes * 10 + (bytes >> 8)) & 0x00ff00ff00ff00ff;
    bytes = (bytes * 100 + (bytes >> 16)) & 0x0000ffff0000ffff;
    significand = significand * kTens[count] + std::uint32_t(bytes * 10000 + (bytes >> 32));
  }
}

// Divides in x86's 64 bits. To round that again is right, unless it lies midway between doubles.
bool divide_widely(std::uint64_t significand, double power, double& quotient) {
  if constexpr (std::numeric_limits<long double>::digits != 64) return false;
  const long double wide = static_cast<long double>(significand) / power;
  std::uint64_t bits;
  std::memcpy(&bits, &wide, 8);
  quotient = double(wide);
  return (bits & 0x7ff) != 0x400;
}

// For any other number without its sign, such as one with an exponent. NaN if it is no number.
double read_long(const char* first, const char* last, std::string& copy) {
  copy.assign(first, last);  // which ends the text, as `read_decimal` needs
  if (const size_t comma = copy.find(','); comma != copy.npos) copy[comma] = '.';
  const char* at = copy.data();
  double size = 0;
  read_decimal(at, size);
  return at == copy.data() + copy.size() ? size : kNan;
}

[[gnu::always_inline]] inline Cell read_number(const char* first, const char* last,
                                               std::string& copy) {
  if (first == last || *first > '9') return {};
  const bool has_sign = (*first == '-') | (*first == '+');
  const double sign = 0.5 - (*first == '-');
  const char* at = first += has_sign;
  std::uint64_t significand = 0;
  read_digits(at, last, significand);
  const char* mark = at;
  const bool has_mark = at != last && (*at == '.' || *at == ',');
  if (has_mark) read_digits(++at, last, significand);
  const std::int64_t digits = at - first - has_mark, places = at - mark - has_mark;
  if (digits == 0 || (at != last && *at != 'e' && *at != 'E')) return {};
  double size;
  if (at == last && digits <= 15) {
    // Both are exact, so the one rounding is the right one.
    size = double(std::int64_t(significand)) / kPowers[places];
  } else if (at != last || digits > 19 || !divide_widely(significand, kPowers[places], size)) {
    size = read_long(first, last, copy);
    if (std::isnan(size)) return {};
  }
  const double value = std::copysign(size, sign);
  const bool is_digits = at == last, is_padded = (*first == '0') & (digits > 1);
  // A code such as 007 would lose digits as a number.
  const bool is_code = is_digits & !has_sign & (is_padded | (digits > 15));
  if (!has_mark) return {value, kNumeral | (is_code * kOther)};
  const bool is_group = is_digits & (places == 3) & (digits > 3) & (digits <= 6) & !is_padded;
  return {value, kNumeral | (*mark == '.' ? kPoint : kComma) | (is_group * kGrouped)};
}

// Reads 2024-01-31, perhaps with a time such as T10:30:15.25+01:00, as seconds since 1970.
Cell read_date(const char* at, const char* last) {
  const auto skips = [&](char mark) { return at != last && *at == mark && ++at; };
  const auto reads = [&](int length, std::uint64_t& number) {
    const char* first = at;
    read_digits(at, last, number);
    return at - first == length;
  };
  std::uint64_t year = 0, month = 0, day = 0, hour = 0, minute = 0, second = 0;
  if (!(reads(4, year) && skips('-') && reads(2, month) && skips('-') && reads(2, day))) return {};
  const auto date = std::chrono::year(int(year)) / int(month) / int(day);
  if (year < 1000 || !date.ok()) return {};
  const double midnight = 86400.0 * double(std::chrono::sys_days(date).time_since_epoch().count());
  if (at == last) return {midnight, kDate};
  if (!((skips(' ') || skips('T')) && reads(2, hour) && skips(':') && reads(2, minute))) return {};
  const bool has_seconds = skips(':');
  if ((has_seconds && !reads(2, second)) || hour > 23 || minute > 59 || second > 59) return {};
  std::int64_t places = 0;
  if (has_seconds && skips('.')) {
    const char* first = at;
    read_digits(at, last, second);
    places = at - first;
    if (places < 1 || places > 9) return {};
  }
  double minutes = double(60 * hour + minute);
  if (const int sign = skips('+') ? 1 : -int(skips('-'))) {
    std::uint64_t zone_hours = 0, zone_minutes = 0;
    if (!(reads(2, zone_hours) && skips(':') && reads(2, zone_minutes))) return {};
    minutes -= sign * double(60 * zone_hours + zone_minutes);
  } else {
    skips('Z');
  }
  if (at != last) return {};
  return {midnight + (60 * minutes + double(second) / kPowers[places]), kDate};
}

bool is_letter(char one) { return unsigned((one | 32) - 'a') < 26; }

// Whether it is a UUID, or an ID such as u17, user_17 or ORD-17.
bool is_id(const char* first, const char* last) {
  if (last - first == 36 && first[8] == '-' && first[13] == '-' && first[18] == '-') {
    const auto is_hex = [](char one) { return is_digit(one) | (unsigned((one | 32) - 'a') < 6); };
    return std::count_if(first, last, is_hex) == 32 && first[23] == '-';
  }
  const char* at = std::find_if_not(first, last, is_letter);
  const std::int64_t letters = at - first;
  if (letters == 0 || at == last || (letters == 1 && std::strchr("PQqTt", *first))) return false;
  if (*at != '-') return is_digit(*at) || *at == '_' || *at == '@';
  return letters < 3 || std::find_if_not(at + 1, last, is_digit) - at != 5;  // or it is Mar-2024
}

// Whether it is surely no number, date or duration, such as PT1H, nor a gap with padding.
bool is_word(const char* first, const char* last) {
  if (!between(Bytes(std::uint8_t(*first)), '!', '~')) return false;
  if (!between(Bytes(std::uint8_t(last[-1])), '!', '~')) return false;
  if (last - first > 2 && first[0] == 'P' && first[1] == 'T') return false;
  // Beyond ASCII, there are other digits.
  for (const char* at = first; at < last; at += 8) {
    const std::int64_t others =
        before_first(between(bytes_at(at), '0', '9') | (bytes_at(at) & kFlags));
    if (others < std::min<std::int64_t>(last - at, 8)) return is_id(first, last);
  }
  return true;
}

// Each of `gaps` is a spelling of up to 7 bytes in lower case, and then a 1.
Cell read_cell(const char* first, const char* last, const Counts& gaps, std::string& copy) {
  while (first != last && *first == ' ') ++first;
  while (first != last && last[-1] == ' ') --last;
  if (const Cell cell = read_number(first, last, copy); cell.form != kOther) return cell;
  if (last - first < 8) {
    const Bytes end = Bytes(1) << 8 * (last - first), bytes = bytes_at(first) & (end - 1);
    const auto key = std::int64_t(bytes | between(bytes, 'A', 'Z') >> 2 | end);
    if (std::count(gaps.data(), gaps.data() + gaps.size(), key)) return {kNan, kGap};
  }
  if (first == last) return {};
  const Cell cell = is_digit(*first) ? read_date(first, last) : Cell{};
  return cell.form == kOther && is_word(first, last) ? Cell{kNan, kWord} : cell;
}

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
      const Cell cell = read_cell(first, first + (end - start), gaps, copy);
      value(row, at) = cell.value;
      form(row, at) = std::uint8_t(cell.form);
    }
  }
}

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
bool skip_cell(const char*& at, const char* end, char separator, bool& is_lax) {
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

PlainLines find_plain_lines(const char* text, size_t size, char separator, size_t width,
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
      require(rows.lines.size() * width <= most_cells, "too few offsets");
      starts[width] = std::uint32_t(at + 1 - text);
      starts += width + 1;
    }
    while (*at != '\n') ++at;
  }
  return rows;
}

char* copy_unquoted(const char* at, const char* last, char* to) {
  for (++at; *at != '"' || *++at == '"'; ++at) *to++ = *at;
  return std::copy(at, last, to);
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
