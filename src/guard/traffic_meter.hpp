// Counts the calls of a route. Each thread counts on cache lines of its own, and readers add up.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <mutex>
#include <vector>

#include "base/relaxed_atomic.hpp"
#include "base/sharded.hpp"
#include "guard/traffic.hpp"

namespace seawall::engine {

/// Who asked for what, and what came back.
struct RequestFacts {
  TimePoint ended{};
  CallerId caller = anonymous_caller;
  OperationId operation = 0;
  /// Of the upstream's last answer, or 0.
  int status = 0;
  /// A fault is being injected, and it kept every attempt from being sent.
  bool withheld = false;
  /// Whether the lack of a status shows that no answer came. A library's calls need not be HTTP.
  bool has_statuses = true;
};

/// The latest errors, evenly spread over time and over their kinds. Thread-safe, and never waits.
class ErrorSampler {
 public:
  void offer(const ErrorSample& sample) noexcept;
  void read_into(std::vector<ErrorSample>& samples) const;

 private:
  /// With these two, a flood of one kind leaves a rare error in view for over a second.
  static constexpr Duration spacing = std::chrono::milliseconds{40};
  static constexpr std::size_t capacity = 32;

  /// For each cause of a failure, and then for each reason for a refusal.
  std::array<RelaxedAtomic<TimePoint>, failure_causes + detail::reason_capacity> due_{};
  mutable std::mutex mutex_;
  std::array<ErrorSample, capacity> ring_{};
  std::size_t taken_ = 0;
};

/// Thread-safe. `shard` is the thread's number.
class TrafficMeter {
 public:
  void add_success(unsigned shard, Duration latency, CallerId caller = anonymous_caller) noexcept;
  /// `answered` if the driver reported the end of the call's last attempt.
  void add_error(unsigned shard, const Error& error, bool answered, Duration latency,
                 const RequestFacts& facts = {}) noexcept;
  /// A cancellation whose time is not known.
  void add_dropped(unsigned shard) noexcept;
  void add_fallback(unsigned shard) noexcept;

  /// Adds the counts so far to `total`.
  void read_into(Traffic& total) const;

 private:
  using Counter = std::atomic<std::uint64_t>;

  struct Counts {
    Counter successes;
    RelaxedAtomic<CallerId> last_served;
    Counter microseconds;
    std::array<Counter, Latencies::bounds.size() + 1> latencies;
    Counter client_errors;
    Counter failures;
    Counter timeouts;
    Counter cancellations;
    Counter cancelled_microseconds;
    Counter fallbacks;
    std::array<Counter, failure_causes> causes;
    std::array<Counter, detail::reason_capacity> refusals;

    void add_latency(Duration latency) noexcept;
  };

  Sharded<Counts> shards_;
  ErrorSampler sampler_;
};

}  // namespace seawall::engine
