// Lets a request have the DNS names looked up ahead of their time, and see when that is done.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <stop_token>

#include <seawall/units.hpp>

namespace seawall::proxy {

/// Counts the rounds in which all names are looked up. Thread-safe.
class LookupRounds {
 public:
  using Round = std::uint64_t;

  /// Returns the round that will bring answers from after this call.
  [[nodiscard]] Round request() {
    const std::lock_guard lock{mutex_};
    requested_ = begun_ + 1;
    changed_.notify_one();
    return requested_;
  }

  [[nodiscard]] bool has_ended(Round round) const noexcept { return ended_ >= round; }

  /// For the thread that looks up. Ends a round, waits for `least`, and then begins the next once
  /// it is requested, or once `most` has passed in all.
  void pause(Duration least, Duration most, const std::stop_token& stop) {
    std::unique_lock lock{mutex_};
    ended_ = begun_;
    changed_.wait_for(lock, stop, least, [] { return false; });
    changed_.wait_for(lock, stop, most - least, [this] { return requested_ > begun_; });
    ++begun_;
  }

 private:
  std::mutex mutex_;
  std::condition_variable_any changed_;
  Round begun_ = 1;
  Round requested_ = 0;
  std::atomic<Round> ended_ = 0;
};

}  // namespace seawall::proxy
