// The cells of a text table that can be read without a look at the others.
#pragma once

#include <algorithm>
#include <chrono>
#include <cmath>
#include <limits>
#include <span>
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
inline Cell read_date(const char* at, const char* last) {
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

// Whether it is surely no number, date or duration, such as PT1H, nor a gap with padding.
inline bool is_word(const char* first, const char* last) {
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
inline Cell read_cell(const char* first, const char* last, std::span<const std::int64_t> gaps,
                      std::string& copy) {
  while (first != last && *first == ' ') ++first;
  while (first != last && last[-1] == ' ') --last;
  if (const Cell cell = read_number(first, last, copy); cell.form != kOther) return cell;
  if (last - first < 8) {
    const Bytes end = Bytes(1) << 8 * (last - first), bytes = bytes_at(first) & (end - 1);
    const auto key = std::int64_t(bytes | between(bytes, 'A', 'Z') >> 2 | end);
    if (std::ranges::count(gaps, key)) return {kNan, kGap};
  }
  if (first == last) return {};
  const Cell cell = is_digit(*first) ? read_date(first, last) : Cell{};
  return cell.form == kOther && is_word(first, last) ? Cell{kNan, kWord} : cell;
}

}  // namespace wm
