// The source of time, and a stand-in for tests.
#pragma once

#include <cstdint>
#include <memory>

#include <seawall/units.hpp>

namespace seawall {

namespace detail {
class ManualTime;
struct Access;
}  // namespace detail

/// The steady clock, unless it was copied from a `ManualClock`. Thread-safe and cheap to copy.
class Clock {
 public:
  [[nodiscard]] TimePoint now() const noexcept {
    return manual_ ? manual_now() : TimePoint{std::chrono::steady_clock::now()};
  }

 private:
  friend class ManualClock;
  friend struct detail::Access;

  [[nodiscard]] TimePoint manual_now() const noexcept;

  std::shared_ptr<detail::ManualTime> manual_;
};

/// A clock that stands still until it is moved. Pass it wherever a `Clock` is asked for; all copies
/// tell one time. A blocking call that only needs time to pass (a backoff, pacing, an injected
/// delay) moves the clock itself and goes on at once. One that waits for another call's slot stays
/// blocked until it gets the slot or `advance` uses up its patience. Thread-safe.
class ManualClock : public Clock {
 public:
  /// `seed` decides the jitter and every other random choice of the calls that use this clock, so
  /// the same calls in the same order end alike in every run.
  explicit ManualClock(std::uint64_t seed);
  ManualClock();

  /// Moves time forward. A negative `step` is ignored: time never runs back.
  void advance(Duration step);
};

}  // namespace seawall
