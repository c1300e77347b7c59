// What all calls to one dependency share.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include <seawall/options.hpp>
#include <seawall/stats.hpp>

#include "base/relaxed_atomic.hpp"
#include "guard/counters.hpp"
#include "guard/fault_timer.hpp"
#include "guard/gate.hpp"
#include "guard/overrides.hpp"
#include "guard/stalls.hpp"
#include "guard/traffic_meter.hpp"
#include "policy/identify/operation_table.hpp"
#include "policy/limit/concurrency_limit.hpp"
#include "policy/limit/key_limit.hpp"
#include "policy/rate/rate_limits.hpp"
#include "replicas/replica_set.hpp"

namespace seawall::engine {

class Route;

/// Thread-safe. Options that are out of range throw `std::invalid_argument`, and change nothing.
class Dependency {
 public:
  Dependency(const GuardOptions& options, TimePoint now);

  /// Calls may be under way. What has been learned is kept.
  void configure(const GuardOptions& options, TimePoint now);
  [[nodiscard]] std::shared_ptr<const GuardOptions> options() const;

  [[nodiscard]] Counters& counters() noexcept { return counters_; }
  [[nodiscard]] OperationTable& operations() noexcept { return operations_; }
  [[nodiscard]] RateLimits& rate_limits() noexcept { return rate_limits_; }
  [[nodiscard]] KeyLimit& key_limit() noexcept { return key_limit_; }
  [[nodiscard]] Gate& gate() noexcept { return gate_; }
  [[nodiscard]] ConcurrencyLimit& limit() noexcept { return limit_; }
  /// Limits what spills over into other zones.
  [[nodiscard]] ConcurrencyLimit& spillover_limit() noexcept { return spillover_limit_; }
  [[nodiscard]] ReplicaSet& replicas() noexcept { return replicas_; }

  [[nodiscard]] bool under_pressure(TimePoint now) const noexcept {
    return limit_.under_pressure() || spillover_limit_.under_pressure() || gate_.overloaded(now);
  }

  /// The wall clock read `wall` at `now`. Nothing is timed by it: it lets guards in different
  /// processes measure a shared dependency at the same moments.
  void set_wall_clock(std::chrono::system_clock::time_point wall, TimePoint now) {
    limit_.align_probes(wall.time_since_epoch() - now.time_since_epoch());
  }

  /// The driver itself ran `lag` late, just before `now`. Latency that spans the gap is no evidence
  /// against the dependency.
  void driver_lagged(Duration lag, TimePoint now);
  [[nodiscard]] const Stalls& stalls() const noexcept { return stalls_; }

  [[nodiscard]] bool has_listener() const noexcept { return has_listener_; }
  /// Null unless a call that begins now is to be observed.
  [[nodiscard]] std::shared_ptr<CallObserver> make_observer() const {
    return observes_calls_ ? ask_for_observer() : nullptr;
  }
  /// No lock of the engine's may be held, except that what `configure` causes waits for its end.
  void notify(Event event) const;
  /// The same, for an event that concerns one operation, and perhaps one caller.
  void notify(Event event, OperationId operation, CallerId caller = anonymous_caller) const {
    notify_about(event, operation, caller);
  }

  [[nodiscard]] Stats stats(TimePoint now);
  /// Adds the operation's counts to `total`. One that was learned has none: its driver counts.
  void read_traffic(OperationId id, Traffic& total);
  /// Whether any route has a fault in force, be it its own, the dependency's or an operator's.
  [[nodiscard]] bool injects_fault(TimePoint now);

  // An operator's overrides. None of these waits for a call.
  [[nodiscard]] Overrides overrides();
  /// Works even where the options switch the breaker off. Causes no event: the caller knows.
  void force_breaker(BreakerForce force, TimePoint now);
  /// Takes the place of the dependency's own fault, but not of a route's.
  void inject(const std::optional<FaultOptions>& fault, TimePoint now);
  void admit(const AdmittedShare& admission, TimePoint now);
  [[nodiscard]] double admitted_share() const noexcept { return admitted_share_; }
  /// Whoever sets overrides calls this now and then. A fault ends on time even without it.
  OverrideChanges review_overrides(TimePoint now);

 private:
  friend class Route;

  [[nodiscard]] std::function<void(Event)> notifier();
  [[nodiscard]] std::shared_ptr<CallObserver> ask_for_observer() const;
  void notify_of_limit(const Limiter::Change& change, TimePoint at) const;
  void notify_about(Event event, std::optional<OperationId> operation, CallerId caller) const;
  void forget(OperationId id);
  [[nodiscard]] GuardOptions with_forced_breaker(GuardOptions options) const;

  Counters counters_;
  OperationTable operations_{[this](OperationId id) { forget(id); }};
  RateLimits rate_limits_;
  Gate gate_{counters_, std::bind_front(&Dependency::notify_about, this)};
  ConcurrencyLimit limit_{std::bind_front(&Dependency::notify_of_limit, this)};
  ConcurrencyLimit spillover_limit_{{}, LimitRole::spillover};
  ReplicaSet replicas_{notifier()};
  KeyLimit key_limit_;
  Stalls stalls_;
  RelaxedAtomic<bool> has_listener_;
  RelaxedAtomic<bool> observes_calls_;
  RelaxedAtomic<double> admitted_share_{1};

  /// Orders changes of configuration, and guards the next four. Recursive, because some changes
  /// are made of others.
  std::recursive_mutex configuring_;
  std::vector<Route*> routes_;
  std::map<OperationId, TrafficMeter> meters_;
  FaultTimer fault_timer_;
  Overrides overrides_;

  mutable std::mutex options_mutex_;
  std::shared_ptr<const GuardOptions> options_;
};

}  // namespace seawall::engine
