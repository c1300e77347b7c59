// Memory for objects that last as long as one call, which a thread keeps for its next calls.
#pragma once

#include <cstddef>
#include <memory>
#include <new>
#include <type_traits>
#include <utility>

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

template <class T>
struct RecycledAllocator {
  using value_type = T;

  RecycledAllocator() = default;
  template <class Other>
  RecycledAllocator(const RecycledAllocator<Other>& /*other*/) noexcept {}

  T* allocate(std::size_t count) { return static_cast<T*>(allocate_recycled(count * sizeof(T))); }
  void deallocate(T* block, std::size_t count) noexcept { recycle(block, count * sizeof(T)); }
  bool operator==(const RecycledAllocator&) const = default;
};

/// `std::make_shared`, from that memory.
template <class T, class... Arguments>
[[nodiscard]] std::shared_ptr<T> make_recycled(Arguments&&... arguments) {
  using Allocator = std::conditional_t<alignof(T) <= __STDCPP_DEFAULT_NEW_ALIGNMENT__,
                                       RecycledAllocator<T>, std::allocator<T>>;
  return std::allocate_shared<T>(Allocator{}, std::forward<Arguments>(arguments)...);
}

}  // namespace seawall::detail
