// A large run has more under way than the CPU's cache holds, and would mostly wait for memory.
#pragma once

#include <cstddef>
#include <cstdint>

namespace seawall::rehearsal::simulator {

/// Begins to load what will be needed soon. It is only a hint, so `size` may overshoot.
inline void prefetch(const void* start, std::size_t size) {
  constexpr std::size_t cache_line = 64;
  const auto address = reinterpret_cast<std::uintptr_t>(start);
  for (auto line = address - address % cache_line; line < address + size; line += cache_line) {
    __builtin_prefetch(reinterpret_cast<const void*>(line));  // NOLINT(performance-no-int-to-ptr)
  }
}

}  // namespace seawall::rehearsal::simulator
