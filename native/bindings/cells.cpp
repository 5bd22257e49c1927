// A table's cells that are written like -1234.5 or -1234,5, read under both decimal marks at once.
// Arrow's cast needs several passes to tell the notations apart, and is slow on cells that it
// fails.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <string>

#include "bindings/arrays.hpp"
#include "decimal.hpp"

namespace wm {
namespace {

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

struct Readings {
  double point = kNan, comma = kNan;
  bool may_be_code = false;  // it is only digits, and as a number would lose some of them
};

// Appends the digits at `at` to `significand`, which wraps past 19 of them.
void read_digits(const char*& at, const char* last, std::uint64_t& significand) {
  for (; at != last && is_digit(*at); ++at) significand = 10 * significand + unsigned(*at - '0');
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

Readings read_cell(const char* first, const char* last, std::string& copy) {
  while (first != last && *first == ' ') ++first;
  while (first != last && last[-1] == ' ') --last;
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
  const auto whole = double(std::int64_t(significand));
  double size;
  if (at == last && digits <= 15) {
    size = whole / kPowers[places];  // both are exact, so the one rounding is the right one
  } else if (at != last || digits > 19 || !divide_widely(significand, kPowers[places], size)) {
    size = read_long(first, last, copy);
  }
  const double value = std::copysign(size, sign);
  const bool is_digits = at == last, is_padded = (*first == '0') & (digits > 1);
  if (!has_mark) return {value, value, bool(is_digits & !has_sign & (is_padded | (digits > 15)))};
  // The mark of 1.234 may also part the thousands.
  const bool is_group = is_digits & (places == 3) & (digits > 3) & (digits <= 6) & !is_padded;
  const double other[] = {kNan, std::copysign(whole, sign)};
  return *mark == '.' ? Readings{value, other[is_group]} : Readings{other[is_group], value};
}

// Takes an Arrow array's buffers. Returns whether any cell may be a code, such as 007.
bool read_plain_numbers(const Counts& offsets, const Array<const std::uint8_t>& bytes,
                        const Array<double>& point, const Array<double>& comma) {
  require_length(offsets.size() - 1, point, comma);
  const auto* text = reinterpret_cast<const char*>(bytes.data());
  std::string copy;
  bool may_hold_codes = false;
  const size_t count = point.size(), size = bytes.size();
  for (size_t at = 0; at < count; ++at) {
    const auto first = size_t(offsets(at)), last = size_t(offsets(at + 1));
    require(first <= last && last <= size, "a cell is outside the text");
    const Readings cell = read_cell(text + first, text + last, copy);
    point(at) = cell.point;
    comma(at) = cell.comma;
    may_hold_codes |= cell.may_be_code;
  }
  return may_hold_codes;
}

}  // namespace

void bind_cells(nb::module_& module) {
  module.def("read_plain_numbers", &read_plain_numbers, "offsets"_a, "text"_a,
             "point"_a.noconvert(), "comma"_a.noconvert(), Unlocked());
}

}  // namespace wm
