// Text is taken eight bytes at a time, since a loop over a cell's bytes ends at a step that the
// processor cannot foresee. So eight bytes past the end of a cell must be readable.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>

namespace wm {

using Bytes = std::uint64_t;
constexpr Bytes kEach = 0x0101010101010101, kFlags = 0x80 * kEach;
static_assert(std::endian::native == std::endian::little);

inline Bytes bytes_at(const char* at) {
  Bytes bytes;
  std::memcpy(&bytes, at, 8);
  return bytes;
}

// Sets the top bit of each byte that is in a range of ASCII.
inline Bytes between(Bytes bytes, char low, char high) {
  const Bytes seven = bytes & ~kFlags;
  return (seven + Bytes(128 - low) * kEach) & ~(seven + Bytes(127 - high) * kEach) & ~bytes &
         kFlags;
}

inline std::int64_t before_first(Bytes flags) { return std::countr_zero(flags) / 8; }

}  // namespace wm
