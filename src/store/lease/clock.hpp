// The clock that the holder of a lease goes by.
#pragma once

#include <ctime>

#include <seawall/clock.hpp>

#include "store/deadline.hpp"
#include "store/lease/schedule.hpp"

namespace seawall::store {

/// The steady clock stops while the machine is suspended, and the store's does not.
[[nodiscard]] inline Uptime uptime() noexcept {
  timespec now{};
  clock_gettime(CLOCK_BOOTTIME, &now);
  return std::chrono::seconds{now.tv_sec} + std::chrono::nanoseconds{now.tv_nsec};
}

/// A manual clock is never suspended, and stands in for that one.
[[nodiscard]] inline Uptime uptime(const Clock& clock) noexcept {
  return is_manual(clock) ? clock.now().time_since_epoch() : uptime();
}

/// Timed waits use the steady clock, so after this long they look at `uptime` again.
inline constexpr Duration longest_sleep = std::chrono::milliseconds{200};

}  // namespace seawall::store
