// A guard's numbers at one moment.
#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <seawall/options.hpp>
#include <seawall/outcome.hpp>

namespace seawall {

namespace detail {
/// Leaves room for the reasons that later releases add.
inline constexpr std::size_t reason_capacity = 24;
}  // namespace detail

/// A count for each `Reason`.
class ReasonCounts {
 public:
  [[nodiscard]] std::uint64_t operator[](Reason reason) const {
    return counts_[static_cast<std::size_t>(reason)];
  }
  [[nodiscard]] std::uint64_t& operator[](Reason reason) {
    return counts_[static_cast<std::size_t>(reason)];
  }
  [[nodiscard]] std::uint64_t total() const {
    std::uint64_t sum = 0;
    for (const auto count : counts_) {
      sum += count;
    }
    return sum;
  }

 private:
  std::array<std::uint64_t, detail::reason_capacity> counts_{};
};

/// Latencies in steps of about 40%, from 100 µs to 70 s.
struct Latencies {
  static constexpr auto bounds = [] {
    std::array<Duration, 42> all{};
    auto* next = all.begin();
    for (Duration unit = std::chrono::microseconds{10}; next != all.end(); unit *= 10) {
      for (const int step : {10, 15, 20, 25, 35, 50, 70}) {
        *next++ = unit * step;
      }
    }
    return all;
  }();

  /// Of those up to each bound and above the one before. The last has no bound.
  std::array<std::uint64_t, bounds.size() + 1> counts{};
  /// Their sum. Under a heavy load, nanoseconds would overflow in a few weeks.
  std::uint64_t microseconds = 0;

  /// The latency that `rank` (0.99) of them were within, by interpolation. Unset if there are none.
  [[nodiscard]] std::optional<Duration> quantile(double rank) const;
};

struct EndpointStats {
  std::string address{};
  std::string zone{};
  int in_flight = 0;
  /// False while it is ejected or suspected.
  bool available = true;
  /// The health detector's suspicion; 0 without health checks.
  double phi = 0;
  /// Its attempts fail or are slow. It stays `available` if too many others are ejected already.
  bool outlier = false;
};

/// One kind of call: an `Operation` in the library, and a method and path template in the proxy.
struct OperationStats {
  std::string name{};
  /// Calls that have ended, and those of them that succeeded, and that were refused unsent.
  std::uint64_t calls = 0;
  std::uint64_t successes = 0;
  std::uint64_t refusals = 0;

  int in_flight = 0;
  /// How many are in flight, on average, while the dependency copes.
  double usual_in_flight = 0;
  /// Of the last few answers.
  std::optional<Duration> latency{};
  /// The baseline: its latency without a queue.
  std::optional<Duration> unloaded_latency{};
  /// The adaptive limit that holds it back, which other operations may share.
  std::optional<int> limit{};
  /// Why that limit last changed.
  std::string limit_cause{};
  /// Its own breaker and throttle, which act beside the dependency's.
  BreakerState breaker = BreakerState::closed;
  bool throttled = false;
  /// The evidence on which its breaker or throttle acts; empty while neither does.
  std::string refusal_cause{};

  /// The other ways in which its calls ended. A client error is an answer that finds fault with the
  /// request. The proxy counts these and `latencies` for each route instead.
  std::uint64_t client_errors = 0;
  std::uint64_t failures = 0;
  std::uint64_t timeouts = 0;
  std::uint64_t cancellations = 0;
  /// Of every call that was not refused, with its queueing and retries.
  Latencies latencies{};
};

/// Counts run from the guard's creation and cover all of its operations. Each is exact, but they
/// are not read at one instant.
struct Stats {
  /// Calls that have been sent, or have ended without that.
  std::uint64_t calls = 0;
  std::uint64_t successes = 0;
  /// Calls that ended without success, refusals included.
  ReasonCounts errors{};
  /// Refusals that `observe` mode waived.
  ReasonCounts would_refuse{};
  std::uint64_t attempts = 0;
  std::uint64_t retries = 0;
  std::uint64_t hedges = 0;
  /// Retries and hedges that the budget did not allow.
  std::uint64_t over_budget = 0;

  int in_flight = 0;
  int queued = 0;
  /// The concurrency limit in force, if there is one. Several adaptive ones are added up.
  std::optional<int> limit{};
  /// What the adaptive limiter takes to be the busiest operation's latency without a queue.
  std::optional<Duration> unloaded_latency{};
  bool under_pressure = false;
  BreakerState breaker = BreakerState::closed;
  std::vector<EndpointStats> endpoints{};
  std::vector<OperationStats> operations{};
};

}  // namespace seawall
