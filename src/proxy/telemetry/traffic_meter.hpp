// Counts the requests. Each worker counts on cache lines of its own, and readers add up.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <mutex>
#include <string_view>
#include <vector>

#include "base/relaxed_atomic.hpp"
#include "base/sharded.hpp"
#include "proxy/telemetry/traffic.hpp"

namespace seawall::proxy {

/// Who asked for what, and what came back.
struct RequestFacts {
  TimePoint ended{};
  engine::CallerId caller = engine::anonymous_caller;
  engine::OperationId operation = 0;
  /// Of the upstream's last answer, or 0.
  int status = 0;
  /// A fault is being injected, and it kept every attempt from being sent.
  bool withheld = false;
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
  std::array<engine::RelaxedAtomic<TimePoint>, failure_causes + detail::reason_capacity> due_{};
  mutable std::mutex mutex_;
  std::array<ErrorSample, capacity> ring_{};
  std::size_t taken_ = 0;
};

/// Thread-safe. `shard` is the worker's number.
class TrafficMeter {
 public:
  void add_success(unsigned shard, Duration latency,
                   engine::CallerId caller = engine::anonymous_caller) noexcept;
  /// `answered` if the driver reported the end of the call's last attempt.
  void add_error(unsigned shard, const Error& error, bool answered, Duration latency,
                 const RequestFacts& facts = {}) noexcept;
  void add_fallback(unsigned shard) noexcept;

  /// Adds the counts so far to `total`.
  void read_into(Traffic& total) const;

 private:
  using Counter = std::atomic<std::uint64_t>;

  struct Counts {
    Counter successes;
    engine::RelaxedAtomic<engine::CallerId> last_served;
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

  engine::Sharded<Counts> shards_;
  ErrorSampler sampler_;
};

/// Counts the errors that the proxy answers before a request reaches a guard. Thread-safe.
class Rejections {
 public:
  /// As in a `Problem`. The last stands for any that is not listed.
  static constexpr auto reasons = std::to_array<std::string_view>(
      {"bad_request", "no_route", "loop", "body_too_large", "bulkhead_full", "store_unavailable",
       "idempotency_key_missing", "idempotency_key_invalid", "idempotency_key_in_flight",
       "idempotency_key_reused", "idempotency_key_of_other_caller", "idempotency_outcome_unknown",
       "connection_ceiling", "memory_ceiling", "other"});
  using Totals = std::array<std::uint64_t, reasons.size()>;

  void add(unsigned shard, std::string_view reason) noexcept;
  [[nodiscard]] Totals read() const noexcept;

 private:
  engine::Sharded<std::array<std::atomic<std::uint64_t>, reasons.size()>> shards_;
};

}  // namespace seawall::proxy
