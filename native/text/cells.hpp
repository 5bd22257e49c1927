// The cells of a text table that can be read without a look at the others.
#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <limits>
#include <span>
#include <stdexcept>
#include <string>

#include "decimal.hpp"
#include "text/bytes.hpp"

namespace wm {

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

// Returns the number that the first `count` bytes spell, which are at most eight digits.
[[gnu::always_inline]] inline std::uint32_t joined(Bytes bytes, std::int64_t count) {
  bytes = (bytes & 0x0f * kEach) << (32 - 4 * count) << (32 - 4 * count);
  // Neighbours are joined: into numbers of two digits, then of four, then of eight.
  bytes = (bytes * (10 << 8 | 1) >> 8) & 0x00ff00ff00ff00ff;
  bytes = (bytes * (100 << 16 | 1) >> 16) & 0x0000ffff0000ffff;
  return std::uint32_t(bytes * (Bytes(10000) << 32 | 1) >> 32);
}

inline Bytes non_digits(Bytes bytes) { return between(bytes, '0', '9') ^ kFlags; }

// Appends the digits at `at` to `significand`, which wraps past 19 of them.
[[gnu::always_inline]] inline void read_digits(const char*& at, const char* last,
                                               std::uint64_t& significand) {
  static constexpr std::uint32_t kTens[] = {1,      10,      100,      1000,     10000,
                                            100000, 1000000, 10000000, 100000000};
  for (std::int64_t count = 8; count == 8; at += count) {
    const Bytes bytes = bytes_at(at);
    count = std::min(before_first(non_digits(bytes)), std::int64_t(last - at));
    significand = significand * kTens[count] + joined(bytes, count);
  }
}

// Divides in x86's 64 bits. To round that again is right, unless it lies midway between doubles.
inline bool divide_widely(std::uint64_t significand, double power, double& quotient) {
  if constexpr (std::numeric_limits<long double>::digits != 64) return false;
  const long double wide = static_cast<long double>(significand) / power;
  std::uint64_t bits;
  std::memcpy(&bits, &wide, 8);
  quotient = double(wide);
  return (bits & 0x7ff) != 0x400;
}

// For any other number without its sign, such as one with an exponent. NaN if it is no number.
inline double read_long(const char* first, const char* last, std::string& copy) {
  copy.assign(first, last);  // which ends the text, as `read_decimal` needs
  if (const size_t comma = copy.find(','); comma != copy.npos) copy[comma] = '.';
  const char* at = copy.data();
  double size = 0;
  read_decimal(at, size);
  return at == copy.data() + copy.size() ? size : kNan;
}

// `first` is after the sign, and `mark` is 0 for a whole number.
[[gnu::always_inline]] inline int form_of(const char* first, bool has_sign, std::int64_t digits,
                                          char mark, std::int64_t places) {
  const bool is_padded = (*first == '0') & (digits > 1);
  // A code such as 007 would lose digits as a number.
  if (!mark) return kNumeral | (((is_padded | (digits > 15)) & !has_sign) * kOther);
  const bool is_group = (places == 3) & (digits > 3) & (digits <= 6) & !is_padded;
  return kNumeral | (mark == '.' ? kPoint : kComma) | (is_group * kGrouped);
}

// Most numbers have at most eight bytes after their sign, which are converted in one go.
[[gnu::always_inline]] inline Cell read_short(const char* first, std::int64_t size, bool has_sign) {
  const Bytes bytes = bytes_at(first), others = non_digits(bytes) & ~Bytes(0) >> (64 - 8 * size);
  if (!others) return {double(joined(bytes, size)), form_of(first, has_sign, size, 0, 0)};
  const std::int64_t whole = before_first(others), places = size - 1 - whole;
  const char mark = first[whole];
  if ((others & (others - 1)) || (mark != '.' && mark != ',') || size == 1) return {};
  const Bytes before = (others >> 7) - 1, digits = (bytes & before) | (bytes >> 8 & ~before);
  return {joined(digits, size - 1) / kPowers[places],
          form_of(first, has_sign, size - 1, mark, places)};
}

inline Cell read_unsigned(const char* first, const char* last, bool has_sign, std::string& copy) {
  const char* at = first;
  std::uint64_t significand = 0;
  read_digits(at, last, significand);
  const std::int64_t whole = at - first;
  const char mark = at != last && (*at == '.' || *at == ',') ? *at : 0;
  if (mark) read_digits(++at, last, significand);
  const std::int64_t digits = at - first - bool(mark), places = digits - whole;
  if (digits == 0 || (at != last && *at != 'e' && *at != 'E')) return {};
  double size;
  if (at == last && digits <= 15) {
    // Both are exact, so the one rounding is the right one.
    size = double(std::int64_t(significand)) / kPowers[places];
  } else if (at != last || digits > 19 || !divide_widely(significand, kPowers[places], size)) {
    size = read_long(first, last, copy);
    if (std::isnan(size)) return {};
  }
  // With an exponent, it is neither a code nor grouped.
  return {size, form_of(first, has_sign, at == last ? digits : 0, mark, places)};
}

[[gnu::always_inline]] inline Cell read_number(const char* first, const char* last,
                                               std::string& copy) {
  const bool has_sign = (*first == '-') | (*first == '+');
  const double sign = 0.5 - (*first == '-');
  first += has_sign;
  if (first == last) return {};
  Cell cell = last - first <= 8 ? read_short(first, last - first, has_sign) : Cell{};
  if (cell.form == kOther) cell = read_unsigned(first, last, has_sign, copy);
  return {std::copysign(cell.value, sign), cell.form};
}

[[gnu::always_inline]] inline bool append_two_digits(const char*& at, const char* last,
                                                     std::uint64_t& number) {
  if (last - at < 2 || !is_digit(at[0]) || !is_digit(at[1])) return false;
  number = 100 * number + unsigned(10 * (at[0] - '0') + at[1] - '0');
  at += 2;
  return true;
}

// Reads 2024-01-31, perhaps with a time such as T10:30:15.25+01:00, as seconds since 1970.
[[gnu::always_inline]] inline Cell read_date(const char* at, const char* last) {
  const auto skips = [&](char mark) { return at != last && *at == mark && ++at; };
  const auto reads = [&](std::uint64_t& number) { return append_two_digits(at, last, number); };
  std::uint64_t year = 0, month = 0, day = 0, hour = 0, minute = 0, second = 0;
  if (!(reads(year) && reads(year) && skips('-'))) return {};
  if (!(reads(month) && skips('-') && reads(day))) return {};
  const auto date = std::chrono::year(int(year)) / int(month) / int(day);
  if (year < 1000 || !date.ok()) return {};
  const double midnight = 86400.0 * double(std::chrono::sys_days(date).time_since_epoch().count());
  if (at == last) return {midnight, kDate};
  if (!((skips(' ') || skips('T')) && reads(hour) && skips(':') && reads(minute))) return {};
  const bool has_seconds = skips(':');
  if ((has_seconds && !reads(second)) || hour > 23 || minute > 59 || second > 59) return {};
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
    if (!(reads(zone_hours) && skips(':') && reads(zone_minutes))) return {};
    minutes -= sign * double(60 * zone_hours + zone_minutes);
  } else {
    skips('Z');
  }
  if (at != last) return {};
  return {midnight + (60 * minutes + double(second) / kPowers[places]), kDate};
}

inline bool is_letter(char one) { return unsigned((one | 32) - 'a') < 26; }

// Whether it is a UUID, or an ID such as u17, user_17 or ORD-17.
inline bool is_id(const char* first, const char* last) {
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

// Flags digits, and the first bytes in UTF-8 of what may be other digits or spaces, such as ².
inline Bytes may_be_digits(Bytes bytes) {
  const Bytes digits = between(bytes, '0', '9');
  if (!(bytes & kFlags)) return digits;
  const Bytes high = bytes ^ kFlags;
  return digits | between(high, 0x42, 0x42) | between(high, 0x61, 0x63) | between(high, 0x6f, 0x7f);
}

// Whether it is surely no number, date or duration, such as PT1H, nor a gap with padding.
[[gnu::always_inline]] inline bool is_word(const char* first, const char* last) {
  if (std::uint8_t(*first) <= ' ' || std::uint8_t(last[-1]) <= ' ') return false;
  if (*first == 'P' && last - first > 2 && first[1] == 'T') return false;
  for (const char* at = first; at < last; at += 8) {
    if (before_first(may_be_digits(bytes_at(at))) < std::min<std::int64_t>(last - at, 8)) {
      return std::uint8_t(last[-1]) <= '~' && is_id(first, last);
    }
  }
  return true;
}

// Words to find in any case. Each key is up to 7 bytes in lower case, and then a 1.
class ShortWords {
 public:
  explicit ShortWords(std::span<const std::int64_t> keys) {
    // A few factors are enough to find one that gives each key a slot of its own.
    const auto is_placed = [&](std::int64_t key) {
      Bytes& own = slots_[slot(Bytes(key))];
      if (!own) own = Bytes(key);
      return own == Bytes(key);
    };
    for (int tries = 0; !std::ranges::all_of(keys, is_placed); factor_ *= kFactor) {
      if (++tries > 1000) throw std::invalid_argument("too many words");
      slots_ = {};
    }
  }

  [[gnu::always_inline]] bool has(const char* first, std::int64_t size) const {
    if (size >= 8) return false;
    const Bytes end = Bytes(1) << 8 * size, bytes = bytes_at(first) & (end - 1);
    const Bytes key = bytes | between(bytes, 'A', 'Z') >> 2 | end;
    return slots_[slot(key)] == key;
  }

 private:
  static constexpr Bytes kFactor = 0x9e3779b97f4a7c15;

  size_t slot(Bytes key) const { return key * factor_ >> 56; }

  Bytes factor_ = kFactor;
  std::array<Bytes, 256> slots_{};
};

[[gnu::always_inline]] inline Cell read_cell(const char* first, const char* last,
                                             const ShortWords& gaps, std::string& copy) {
  while (first != last && *first == ' ') ++first;
  while (first != last && last[-1] == ' ') --last;
  if (first == last) return {kNan, kGap};
  if (std::uint8_t(*first) <= '9') {
    const bool may_be_date = last - first >= 10 && first[4] == '-' && first[7] == '-';
    const Cell cell = may_be_date ? read_date(first, last) : read_number(first, last, copy);
    if (cell.form != kOther) return cell;
  }
  if (gaps.has(first, last - first)) return {kNan, kGap};
  return {kNan, is_word(first, last) ? kWord : kOther};
}

}  // namespace wm
