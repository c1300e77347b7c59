// How busy one worker is, and how late its loop runs.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <ctime>
#include <optional>
#include <span>
#include <utility>

#include <seawall/units.hpp>

#include "proxy/resources/connection_token.hpp"

namespace seawall::proxy {

struct WorkerReading {
  /// These two are from the end of the last period.
  double busy_share = 0;
  std::size_t connections_then = 0;
  std::size_t connections = 0;
};

/// The index of the worker that should get a new connection: the least busy, and of those that are
/// about as busy, the one with the fewest connections. Of equals it is the next from `turn` on.
[[nodiscard]] std::size_t least_busy(std::span<const WorkerReading> workers, std::size_t turn);

/// The worker writes, and any thread may read what it found in the last period.
class WorkerLoad {
 public:
  void add_lag(Duration lag) noexcept { longest_lag_ = std::max(longest_lag_, lag); }

  /// Ends a period and begins the next.
  void conclude(TimePoint now) noexcept {
    timespec clock{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &clock);
    const Duration used = std::chrono::seconds{clock.tv_sec} + Duration{clock.tv_nsec};
    if (const auto start = std::exchange(start_, {{now, used}})) {
      busy_share_ = std::chrono::duration<double>{used - start->used} / (now - start->at);
    }
    lag_ = std::exchange(longest_lag_, {});
    connections_then_ = holders(token_);
  }

  /// Of its time, how much it spent on a processor.
  [[nodiscard]] double busy_share() const noexcept { return busy_share_; }
  [[nodiscard]] Duration lag() const noexcept { return lag_; }

  /// Each of the worker's connections holds a copy.
  [[nodiscard]] const ConnectionToken& token() const noexcept { return token_; }
  [[nodiscard]] WorkerReading read() const noexcept {
    return {busy_share_, connections_then_, holders(token_)};
  }

 private:
  struct Mark {
    TimePoint at;
    Duration used;
  };

  std::optional<Mark> start_;
  Duration longest_lag_{};
  std::atomic<double> busy_share_ = 0;
  std::atomic<Duration> lag_{};
  const ConnectionToken token_ = make_token();
  std::atomic<std::size_t> connections_then_ = 0;
};

}  // namespace seawall::proxy
