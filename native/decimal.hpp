// Numbers in text, correctly rounded and whatever the locale. Each reader advances `at`, and needs
// the text to end in a character that no number has.
#pragma once

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <string>

namespace wm {

inline bool is_digit(char c) { return c >= '0' && c <= '9'; }

constexpr std::int64_t kHugeWhole = 1'000'000'000'000'000'000;
constexpr double kPowers[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                              1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                              1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};

// Returns zero for no digits, and never more than kHugeWhole.
inline std::int64_t read_whole(const char*& at) {
  std::uint64_t whole = 0;
  for (; is_digit(*at); ++at) {
    whole = std::min<std::uint64_t>(10 * whole + unsigned(*at - '0'), kHugeWhole);
  }
  return std::int64_t(whole);
}

// For a number without a sign, whose digits end at `digits_end` and count in units of 10^power.
inline double convert_slowly(const char* first, const char* digits_end,
                             [[maybe_unused]] const char* last, std::int64_t power) {
#ifdef __cpp_lib_to_chars
  double number = 0;
  if (std::from_chars(first, last, number).ec == std::errc()) return number;
#endif
  // The decimal point is all that the locale could change.
  std::string digits(first, digits_end);
  std::erase(digits, '.');
  return std::strtod((digits + 'e' + std::to_string(power)).c_str(), nullptr);
}

// Returns whether there was a finite number. One too small for float64 is zero.
inline bool read_decimal(const char*& at, double& number) {
  const char* next = at;
  const bool is_negative = *next == '-';
  next += is_negative | (*next == '+');
  const char* first = next;
  std::uint64_t significand = 0;  // wraps past 19 digits, and is then not used
  for (; is_digit(*next); ++next) significand = 10 * significand + unsigned(*next - '0');
  std::int64_t digits = next - first, power = 0;
  if (*next == '.') {
    const char* fraction = ++next;
    for (; is_digit(*next); ++next) significand = 10 * significand + unsigned(*next - '0');
    power = fraction - next;
    digits -= power;
  }
  if (digits == 0) return false;
  const char* digits_end = next;
  if (*next == 'e' || *next == 'E') {
    const bool shrinks = *++next == '-';
    next += shrinks | (*next == '+');
    if (!is_digit(*next)) return false;
    power += shrinks ? -read_whole(next) : read_whole(next);
  }
  double size;
  if (digits <= 19 && significand <= std::uint64_t(1) << 53 && std::abs(power) <= 22) {
    // Both operands are exact, so the one rounding is the right one.
    size = double(std::int64_t(significand));
    size = power < 0 ? size / kPowers[-power] : size * kPowers[power];
  } else {
    size = convert_slowly(first, digits_end, next, power);
  }
  number = std::copysign(size, 0.5 - is_negative);
  at = next;
  return std::isfinite(size);
}

}  // namespace wm
