// Cache-line aligned storage, and the index types of the core.
#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <cstdint>
#include <new>
#include <span>
#include <utility>
#include <vector>

namespace wm {

using std::size_t;
using Index = std::int32_t;
using Indices = std::span<const Index>;

constexpr size_t round_up(size_t count, size_t multiple) {
  return (count + multiple - 1) / multiple * multiple;
}

// A page fault costs as much as computing a page of kernel values, so large arrays ask for large
// pages, as NumPy's do. It is only advice, and may be refused.
inline void prefer_huge_pages([[maybe_unused]] void* memory, [[maybe_unused]] size_t bytes) {
#ifdef MADV_HUGEPAGE
  constexpr size_t huge = size_t{1} << 21;
  if (bytes < 2 * huge) return;
  const auto start = reinterpret_cast<std::uintptr_t>(memory), first = round_up(start, huge);
  madvise(reinterpret_cast<void*>(first), (start + bytes - first) / huge * huge, MADV_HUGEPAGE);
#endif
}

// Leaves new elements uninitialised unless a value is given, because most are overwritten at once.
template <class T>
struct AlignedAllocator {
  using value_type = T;
  static constexpr size_t cache_line = 64;

  AlignedAllocator() = default;
  template <class U>
  AlignedAllocator(const AlignedAllocator<U>&) {}

  // Aligned by hand, with the step kept in the byte before, because an aligned new misses the
  // allocator's per-thread caches and would be a fifth of a tiny solve.
  T* allocate(size_t count) {
    auto* memory = static_cast<unsigned char*>(operator new(count * sizeof(T) + cache_line));
    const size_t step = cache_line - reinterpret_cast<std::uintptr_t>(memory) % cache_line;
    memory[step - 1] = static_cast<unsigned char>(step);
    prefer_huge_pages(memory, count * sizeof(T));
    return reinterpret_cast<T*>(memory + step);
  }
  void deallocate(T* aligned, size_t) {
    auto* memory = reinterpret_cast<unsigned char*>(aligned);
    operator delete(memory - memory[-1]);
  }
  static size_t max_size() { return (PTRDIFF_MAX - cache_line) / sizeof(T); }
  void construct(T*) {}
  void construct(T* place, const T& value) { *place = value; }
  bool operator==(const AlignedAllocator&) const { return true; }
};

template <class T>
using Aligned = std::vector<T, AlignedAllocator<T>>;

}  // namespace wm
