// The time that the copies of a manual clock share.
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <vector>

#include <seawall/clock.hpp>

#include "base/random.hpp"
#include "base/waker.hpp"

namespace seawall::detail {

/// Thread-safe.
class ManualTime {
 public:
  /// Has a waker woken whenever the time moves, for as long as it exists.
  class Watch {
   public:
    Watch(ManualTime& time, engine::Waker& waker);
    Watch(const Watch&) = delete;
    Watch& operator=(const Watch&) = delete;
    ~Watch();

   private:
    ManualTime& time_;
    engine::Waker& waker_;
  };

  explicit ManualTime(std::uint64_t seed) noexcept : seeds_(engine::Random{seed}.next()) {}

  /// For one call's random choices.
  [[nodiscard]] std::uint64_t next_seed() noexcept { return engine::Random{seeds_++}.next(); }

  [[nodiscard]] TimePoint now() const noexcept { return now_.load(); }

  /// Whether anything is waiting for the time to move.
  [[nodiscard]] bool watched() {
    const std::lock_guard lock{mutex_};
    return !watchers_.empty();
  }

  /// Moves the time by `step`, or to `at_least` if that is later.
  void advance(Duration step, TimePoint at_least = {});

 private:
  std::atomic<TimePoint> now_{};
  std::atomic<std::uint64_t> seeds_;
  std::mutex mutex_;
  std::vector<engine::Waker*> watchers_;
};

}  // namespace seawall::detail
