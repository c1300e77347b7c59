// One attempt, and all that it holds.
#pragma once

#include <algorithm>
#include <optional>

#include "base/check.hpp"
#include "guard/route.hpp"
#include "guard/step.hpp"

namespace seawall::engine {

/// Destroying an attempt frees its permits, and records no failure.
struct AttemptState {
  /// In the order that they are passed. An attempt that queues resumes where it stopped.
  enum class Stage : std::uint8_t {
    gate,
    bulkhead,
    limit,
    spillover_limit,
    admitted,
    delayed,  ///< Held back by an injected fault, and unknown to the driver.
    sent,
    ended,
  };

  /// How an attempt came to its end.
  enum class End : std::uint8_t {
    reported,    ///< By its driver, or by an injected fault.
    overran,     ///< Reported, after its time was up.
    excused,     ///< Reported, but the call is resent elsewhere, so the breaker ignores it.
    superseded,  ///< Reported, but a retry or a hedge will decide how the call ends.
    hung_up,     ///< Its caller left.
    dropped,     ///< It lost to a hedge, or proved nothing.
  };

  [[nodiscard]] static End end_of(const Report& report) noexcept {
    return report.overran ? End::overran : End::reported;
  }

  /// Reports the outcome to each mechanism. The attempt keeps only what a streamed answer still
  /// needs: permits of fixed limits, and its load on the replica.
  void settle(Route& route, OperationRecord& operation, const Verdict& verdict, End end,
              unsigned shard, Random& random, TimePoint now);

  /// An error is not held against the replica if the operation fails on others too.
  void report_to_replica(const ReplicaReport& report, FailureSpread& spread, TimePoint now);

  void set_waiting_on_caller(bool waiting, TimePoint now) noexcept;

  /// Frees the permits of the limits that adapt. Doing so again changes nothing.
  void settle_limits(const LoadSample& sample, TimePoint now) {
    bulkhead_permit.settle(sample, now);
    limit_permit.settle(sample, now);
    spillover_permit.settle(sample, now);
  }

  [[nodiscard]] Duration latency_at(TimePoint end) const noexcept {
    return between(started + callers_time, end);
  }

  /// Whether the caller's upload was short enough for the latency to be the dependency's alone.
  [[nodiscard]] bool timed_alone(TimePoint end) const noexcept {
    return callers_time <= latency_at(end) / 8;
  }

  [[nodiscard]] bool under_way() const noexcept {
    return stage == Stage::delayed || stage == Stage::sent;
  }

  /// While under way: when it is to be sent, or else when it times out.
  [[nodiscard]] TimePoint due() const noexcept {
    return stage == Stage::delayed ? std::min(delayed_until, times_out) : times_out;
  }

  Stage stage = Stage::gate;
  Locality locality = Locality::local;
  /// What an injected fault ends it with.
  std::optional<Outcome> injected;
  Plan plan;
  TimePoint started{};
  TimePoint delayed_until{};
  TimePoint times_out{};
  Duration callers_time{};
  TimePoint waiting_on_caller_since = never;
  /// When an answer began whose verdict comes later.
  TimePoint answered_at = never;

  KeyLimit::Permit route_key;
  KeyLimit::Permit dependency_key;
  Gate::Permit gate_permit;
  ConcurrencyLimit::Permit bulkhead_permit;
  ConcurrencyLimit::Permit limit_permit;
  ConcurrencyLimit::Permit spillover_permit;
  ReplicaSet::Pick pick;
};

[[nodiscard]] constexpr LoadSignal load_signal_of(Outcome outcome) noexcept {
  switch (outcome) {
    case Outcome::success:
    case Outcome::permanent:
      return LoadSignal::answered;
    case Outcome::timeout:
      return LoadSignal::timed_out;
    case Outcome::overload:
      return LoadSignal::overloaded;
    default:
      return LoadSignal::nothing;
  }
}

inline void AttemptState::set_waiting_on_caller(bool waiting, TimePoint now) noexcept {
  callers_time += between(waiting_on_caller_since, now);
  waiting_on_caller_since = waiting ? now : never;
}

inline void AttemptState::settle(Route& route, OperationRecord& operation, const Verdict& verdict,
                                 End end, unsigned shard, Random& random, TimePoint now) {
  SEAWALL_DEBUG_CHECK(stage != Stage::ended);
  stage = Stage::ended;
  LatencyProfile& usual = operation.latency();
  const bool waiting_on_caller = waiting_on_caller_since != never;
  if (waiting_on_caller) {
    set_waiting_on_caller(false, now);
  }
  Outcome outcome = end == End::hung_up ? Outcome::timeout : verdict.outcome;
  const TimePoint timed_to = outcome == Outcome::timeout ? now : std::min(now, answered_at);
  const Duration elapsed = latency_at(timed_to);
  const bool alone = timed_alone(timed_to);
  const Duration stall = std::min(route.dependency().stalls().since(started), elapsed);
  const bool stalled = stall > elapsed / 8;
  const Duration latency = stalled ? elapsed - stall : elapsed;

  if (end == End::overran && load_signal_of(outcome) == LoadSignal::answered &&
      latency >= route.least_counted_timeout(usual)) {
    outcome = Outcome::timeout;
  }
  LoadSignal signal = load_signal_of(outcome);
  if (outcome == Outcome::timeout &&
      (waiting_on_caller || latency < route.least_counted_timeout(usual))) {
    outcome = Outcome::ignored;
    signal = waiting_on_caller ? LoadSignal::nothing : LoadSignal::abandoned;
  } else if (signal == LoadSignal::answered && !alone) {
    signal = LoadSignal::nothing;
  } else if (signal == LoadSignal::overloaded && verdict.retry == RetryHint::elsewhere) {
    signal = LoadSignal::shed;
  }

  Dependency& dependency = route.dependency();
  const bool limited = dependency.limit().imposed() ||
                       (locality == Locality::remote && dependency.spillover_limit().imposed());
  const bool reported = end == End::reported || end == End::overran || end == End::superseded;
  const bool confined = dependency.gate().settle(
      gate_permit,
      {.outcome = reported ? outcome : Outcome::ignored,
       .latency = latency,
       .criticality = plan.criticality,
       .limited = limited,
       .late_success = verdict.outcome == Outcome::success && outcome == Outcome::timeout,
       .superseded = end == End::superseded},
      shard, random, now);
  if (pick && !injected) {
    report_to_replica({.outcome = outcome,
                       .server_fault = verdict.server_fault,
                       .latency = latency,
                       .typical = alone && !stalled ? usual.typical() : 0s},
                      operation.failure_spread(), now);
  }
  if (outcome == Outcome::success && alone && !stalled) {
    usual.record(latency, now);
  }
  // A service that turns one caller away, and serves the others, is not short of capacity.
  signal = confined && signal == LoadSignal::overloaded ? LoadSignal::nothing : signal;
  settle_limits({signal, latency}, now);
}

inline void AttemptState::report_to_replica(const ReplicaReport& report, FailureSpread& spread,
                                            TimePoint now) {
  if (served(report)) {
    spread.add_success();
  }
  const bool error = report.outcome == Outcome::transient ||
                     (report.outcome == Outcome::permanent && report.server_fault);
  pick.report(error && spread.add_failure(static_cast<int>(pick.id())) ? ReplicaReport{} : report,
              now);
}

}  // namespace seawall::engine
