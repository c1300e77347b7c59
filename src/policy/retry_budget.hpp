// Keeps retries and hedges to a share of recent calls.
#pragma once

#include <cstdint>

#include <seawall/options.hpp>

#include "base/sliding_counts.hpp"

namespace seawall::engine {

/// Calls deposit and retries withdraw. Both expire, so a long healthy period cannot pay for a retry
/// storm, and neither depends on how many calls are in flight. Not thread-safe.
class RetryBudget {
 public:
  static constexpr Duration window = 10s;

  explicit RetryBudget(const RetryOptions& options) noexcept { configure(options); }

  void configure(const RetryOptions& options) noexcept;
  void deposit(std::int64_t calls, TimePoint now) noexcept;
  [[nodiscard]] bool try_withdraw(TimePoint now) noexcept;

  /// Whether the calls have paid for one more retry, without the floor.
  [[nodiscard]] bool earned(TimePoint now) noexcept;
  /// Whether `try_withdraw` would succeed.
  [[nodiscard]] bool allows(TimePoint now) noexcept;
  /// Counts a retry, allowed or not.
  void withdraw(TimePoint now) noexcept { counts_.add(retries_made, 1, now); }
  void reset() noexcept { counts_.clear(); }

 private:
  enum : std::size_t { calls_made, retries_made };

  SlidingCounts<2> counts_{window};
  double ratio_ = 0;
  int floor_ = 0;
};

}  // namespace seawall::engine
