// One kind of call to a dependency.
#pragma once

#include <algorithm>
#include <memory>
#include <mutex>
#include <string>

#include "base/relaxed_atomic.hpp"
#include "guard/dependency.hpp"
#include "guard/step.hpp"
#include "policy/identify/path_templates.hpp"
#include "policy/latency_profile.hpp"

namespace seawall::engine {

/// Its options merged with the dependency's, its own limits, and its operations. Thread-safe. It
/// must outlive its calls.
class Route {
 public:
  /// What every call reads.
  struct Settings {
    RelaxedAtomic<Duration> deadline;
    /// The least time that must be left for an attempt to be sent.
    RelaxedAtomic<Duration> least_remaining;
    RelaxedAtomic<Duration> deadline_margin;
    RelaxedAtomic<Duration> attempt_timeout;
    RelaxedAtomic<TimePoint> fault_until;
    RelaxedAtomic<Criticality> usual_criticality;
    RelaxedAtomic<Criticality> highest_criticality;
    /// The percentile of its latency after which an operation is hedged; 0 if there is none.
    RelaxedAtomic<double> hedge_rank;
    RelaxedAtomic<bool> hedges;
    RelaxedAtomic<bool> observe;
  };

  /// What a call reads only once something has gone wrong.
  struct RecoveryOptions {
    RetryOptions retry{};
    HedgeOptions hedge{};
    FaultOptions fault{};
  };

  enum class Operations : std::uint8_t {
    one,      ///< All of its calls are one operation, which has the route's name.
    learned,  ///< The driver calls `recognize` for each request.
  };

  Route(std::shared_ptr<Dependency> dependency, const OperationOptions& options, TimePoint now,
        Operations operations = Operations::one);
  Route(const Route&) = delete;
  Route& operator=(const Route&) = delete;
  ~Route();

  /// Calls may be under way. The name stays as it was.
  void configure(const OperationOptions& options, TimePoint now);

  [[nodiscard]] Dependency& dependency() const noexcept { return *dependency_; }
  [[nodiscard]] const std::shared_ptr<Dependency>& shared_dependency() const noexcept {
    return dependency_;
  }
  [[nodiscard]] std::string_view name() const noexcept { return name_; }
  [[nodiscard]] const Settings& settings() const noexcept { return settings_; }
  [[nodiscard]] RecoveryOptions recovery_options() const;

  [[nodiscard]] KeyLimit& key_limit() noexcept { return key_limit_; }
  [[nodiscard]] ConcurrencyLimit& bulkhead() noexcept { return bulkhead_; }

  /// The operation of a call that names none.
  [[nodiscard]] OperationId operation() const noexcept { return operation_; }
  /// Counts the calls of that operation. Null if the route learns its operations.
  [[nodiscard]] TrafficMeter* meter() const noexcept { return meter_; }
  /// Fills in the operation and the resource of `request`, if the route learns its operations.
  void recognize(const RequestLine& line, Request& request, TimePoint now) {
    if (templates_) {
      const Recognized found = templates_->recognize(line, now, request.shard);
      request.operation = found.operation;
      request.resource = found.resource;
    }
  }

  [[nodiscard]] bool under_pressure(TimePoint now) const noexcept {
    return bulkhead_.under_pressure() || dependency_->under_pressure(now);
  }

  /// A timeout counts as the dependency's failure only if the attempt had at least this long.
  [[nodiscard]] Duration least_counted_timeout(const LatencyProfile& latency) const noexcept;
  /// For a driver that knows nothing of the time allowed: every timeout that it reports counts.
  void trust_timeouts() noexcept { trusts_timeouts_.update(true); }
  [[nodiscard]] bool trusts_timeouts() const noexcept { return trusts_timeouts_; }
  /// How long an attempt may go unanswered before it is hedged; `forever` if that is not known.
  [[nodiscard]] Duration hedge_delay(const LatencyProfile& latency) const noexcept;

  [[nodiscard]] bool rate_limited() const noexcept {
    return !rate_limits_.empty() || !dependency_->rate_limits().empty();
  }
  /// Takes from the route's rules and the dependency's, or from neither.
  [[nodiscard]] RateDecision take_rate(const Request& request, Duration max_delay, TimePoint now) {
    return rate_limits_.empty() ? dependency_->rate_limits().take(
                                      request.weight, dependency_keys(request), max_delay, now)
                                : take_from_both(request, max_delay, now);
  }
  /// For a call that left before `due`, the end of the wait that it was granted.
  void give_back_rate(const Request& request, TimePoint due, TimePoint now);
  /// The tightest rate rule that applies to `request`, of the route's and the dependency's.
  [[nodiscard]] std::optional<Quota> quota(const Request& request, TimePoint now);

 private:
  friend class Dependency;

  void inherit(const GuardOptions& guard);
  [[nodiscard]] RateDecision take_from_both(const Request& request, Duration max_delay,
                                            TimePoint now);
  [[nodiscard]] RateKeys own_keys(const Request& request) const noexcept;
  [[nodiscard]] RateKeys dependency_keys(const Request& request) const noexcept;

  std::shared_ptr<Dependency> dependency_;
  Settings settings_;
  /// Zero for a percentile.
  RelaxedAtomic<Duration> fixed_hedge_delay_;
  RelaxedAtomic<bool> trusts_timeouts_;
  std::string name_;
  KeyLimit key_limit_;
  RateLimits rate_limits_;
  ConcurrencyLimit bulkhead_;
  OperationId operation_ = overflow_operation;
  TrafficMeter* meter_ = nullptr;
  /// Null if the route is one operation.
  std::unique_ptr<PathTemplates> templates_;

  /// These two are guarded by the dependency's `configuring_`.
  OperationOptions options_;
  FaultTimer fault_timer_;
  mutable std::mutex recovery_mutex_;
  RecoveryOptions recovery_;
};

inline RateKeys Route::own_keys(const Request& request) const noexcept {
  const std::size_t own = std::min(rate_limits_.size(), request.rate_keys.size());
  return {.common = request.key, .by_rule = request.rate_keys.first(own)};
}

inline RateKeys Route::dependency_keys(const Request& request) const noexcept {
  if (request.rate_keys.empty()) {
    return {.common = request.key};
  }
  return {.common = request.key,
          .by_rule = request.rate_keys.subspan(own_keys(request).by_rule.size())};
}

}  // namespace seawall::engine
