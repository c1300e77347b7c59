// Memory for objects that last as long as one call, which a thread keeps for its next calls.
#pragma once

#include <cstddef>
#include <new>

namespace seawall::detail {

[[nodiscard]] void* allocate_recycled(std::size_t size);
/// Any thread may give a block back.
void recycle(void* block, std::size_t size) noexcept;

/// A base class whose objects are allocated so.
struct Recycled {
  static void* operator new(std::size_t size) { return allocate_recycled(size); }
  static void operator delete(void* block, std::size_t size) noexcept { recycle(block, size); }
  static void* operator new(std::size_t size, std::align_val_t alignment) {
    return ::operator new(size, alignment);
  }
  static void operator delete(void* block, std::align_val_t alignment) noexcept {
    ::operator delete(block, alignment);
  }
};

}  // namespace seawall::detail
