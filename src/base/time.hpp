// Arithmetic on time that saturates, so that "never" and "off" survive it.
#pragma once

#include <cstdint>

#include <seawall/units.hpp>

namespace seawall::engine {

using namespace std::chrono_literals;

inline constexpr TimePoint never = TimePoint::max();
inline constexpr Duration forever = Duration::max();

[[nodiscard]] constexpr TimePoint after(TimePoint start, Duration span) noexcept {
  std::int64_t sum = 0;
  if (span == forever || start == never) {
    return never;
  }
  if (__builtin_add_overflow(start.time_since_epoch().count(), span.count(), &sum)) {
    return span > Duration::zero() ? never : TimePoint::min();
  }
  return TimePoint{Duration{sum}};
}

/// The time from `from` to `to`, and zero if that is in the past.
[[nodiscard]] constexpr Duration between(TimePoint from, TimePoint to) noexcept {
  std::int64_t span = 0;
  if (to <= from) {
    return Duration::zero();
  }
  if (to == never || __builtin_sub_overflow(to.time_since_epoch().count(),
                                            from.time_since_epoch().count(), &span)) {
    return forever;
  }
  return Duration{span};
}

[[nodiscard]] constexpr double in_seconds(Duration span) noexcept {
  return static_cast<double>(span.count()) * 1e-9;
}

/// Anything negative, and a NaN, is zero.
[[nodiscard]] constexpr Duration from_seconds(double seconds) noexcept {
  if (seconds >= 9.2e9) {
    return forever;
  }
  return seconds > 0 ? Duration{static_cast<std::int64_t>(seconds * 1e9)} : Duration::zero();
}

[[nodiscard]] constexpr Duration scaled(Duration span, double factor) noexcept {
  const double product = static_cast<double>(span.count()) * factor;
  if (product >= 9.2e18) {
    return forever;
  }
  return product > 0 ? Duration{static_cast<std::int64_t>(product)} : Duration::zero();
}

[[nodiscard]] constexpr double seconds_between(TimePoint from, TimePoint to) noexcept {
  return in_seconds(between(from, to));
}

}  // namespace seawall::engine
