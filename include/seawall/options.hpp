// Every setting of a guard. The names are those of the proxy's configuration file.
//
// These are aggregates for designated initialisers; later releases only append fields. `{}` means a
// mechanism's defaults and `off` switches it off.
#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include <seawall/clock.hpp>
#include <seawall/context.hpp>
#include <seawall/events.hpp>
#include <seawall/observer.hpp>
#include <seawall/outcome.hpp>
#include <seawall/units.hpp>

namespace seawall {

struct RetryOptions {
  bool enabled = true;
  /// Attempts in all, the first included.
  int attempts = 3;
  /// The wait before retry n is uniform in [0, min(cap, base x 2^n)].
  DurationOption base = std::chrono::milliseconds{25};
  DurationOption cap = std::chrono::seconds{1};
  /// Retries and hedges together, as a share of the last 10 s of calls. This is the extra load that
  /// a failing dependency gets. The guard's value applies to all of its operations.
  Ratio budget = 10_pct;
  /// The retries that 10 s allow however few the calls, so that a quiet client can retry too.
  int budget_floor = 10;
};

/// A length of time, or a percentile of the latency. `{}` is `off`.
struct HedgeDelay : std::variant<Duration, Percentile> {
  constexpr HedgeDelay() : variant(Duration::max()) {}
  constexpr HedgeDelay(const variant& delay) : variant(delay) {}
  constexpr HedgeDelay(Percentile percentile) : variant(percentile) {}
  template <std::convertible_to<DurationOption> Span>
  constexpr HedgeDelay(const Span& span) : variant(Duration{DurationOption{span}}) {}
};

/// Off until `after` is set. Only repeatable calls are hedged, and never by `Guard::call`.
struct HedgeOptions {
  bool enabled = true;
  /// How long an attempt may stay silent before another starts beside it. A percentile follows the
  /// operation's own latency: the 95th costs about 5% more attempts.
  HedgeDelay after = off;
  /// Attempts under way at once, from 2 to 4.
  int attempts = 2;
};

enum class BreakerState : std::uint8_t { closed, open, half_open };

[[nodiscard]] std::string_view to_string(BreakerState state) noexcept;

/// An operator's override, which holds until it is set back to `none`.
enum class BreakerForce : std::uint8_t { none, open, closed };

struct BreakerOptions {
  bool enabled = true;
  /// Opens at this share of failed calls. Lower values refuse more calls that would succeed.
  Ratio failure_rate = 50_pct;
  /// An attempt that takes longer than this is slow.
  TimeLimit slow_call = off;
  /// Opens at this share of slow calls.
  Ratio slow_call_rate = 50_pct;
  /// How far back the rates look. A longer window is steadier, and slower to notice an outage.
  DurationOption window = std::chrono::seconds{10};
  /// No verdict is reached on fewer calls than this in the window.
  int min_calls = 20;
  /// The first cool-down. It doubles, with jitter, each time that the probes fail.
  DurationOption open_for = std::chrono::milliseconds{500};
  /// The longest cool-down, and so the longest that a recovery goes unnoticed. `open_for` wins if
  /// it is longer.
  DurationOption max_open_for = std::chrono::seconds{2};
  /// Attempts let through after a cool-down, and how many of them must succeed.
  int probes = 5;
  int probes_required = 4;
  /// Probes that stay silent for this long make room for new ones. A late answer still counts.
  DurationOption probe_timeout = std::chrono::seconds{2};
  /// After closing, the share of calls let through rises to all of them over this time.
  DurationOption ramp = std::chrono::milliseconds{500};
  BreakerForce force = BreakerForce::none;
};

/// Refuses calls locally while the dependency answers that it is overloaded.
struct ThrottleOptions {
  bool enabled = true;
  /// The dependency is offered about `k` times what it accepts. Lower values waste less of its
  /// effort on refusals, and take longer to notice that it has recovered.
  double k = 2;
  /// How far back the counts look, and so how long a past overload is felt.
  DurationOption window = std::chrono::seconds{2};
};

enum class LimitAlgorithm : std::uint8_t {
  adaptive,  ///< No limit until a queue is seen; needs no tuning.
  vegas,
  aimd,
};

/// The limit on attempts in flight to a dependency.
struct ConcurrencyOptions {
  bool enabled = true;
  /// A fixed limit. Left unset, `algorithm` finds one.
  std::optional<int> limit{};
  /// The most that calls with one key may have in flight or queued. The excess is refused at once.
  std::optional<int> per_key{};
  /// Calls that may wait for a slot. When it is full, the least critical is refused.
  int queue = 4096;
  /// The longest wait for a slot. Left unset, it follows the dependency's latency.
  std::optional<DurationOption> max_wait{};
  LimitAlgorithm algorithm = LimitAlgorithm::adaptive;
  /// No limit that `algorithm` finds is lower. A floor above what the dependency can take leaves it
  /// overloaded.
  int min_limit = 0;
};

/// A fixed limit on one operation's share of a dependency. The fields are those of
/// `ConcurrencyOptions`, except that an unset `limit` is no limit.
struct BulkheadOptions {
  bool enabled = true;
  std::optional<int> limit{};
  std::optional<int> per_key{};
  int queue = 4096;
  std::optional<DurationOption> max_wait{};
};

enum class RateAlgorithm : std::uint8_t {
  token_bucket,
  leaky_bucket,
  fixed_window,
  sliding_log,
  sliding_counter,
};

/// What a per-key rule does with a call that has no key.
enum class MissingKey : std::uint8_t { share, refuse, allow };

struct RateOverride {
  std::string key{};
  Rate rate{};
};

class FleetLimit;

/// One rule. A call must satisfy every rule that applies to it.
struct RateLimitOptions {
  RateAlgorithm algorithm = RateAlgorithm::token_bucket;
  Rate rate{};
  /// What a token bucket holds, and starts with. Left unset, one period's worth.
  std::optional<int> burst{};
  /// How long a call may be delayed to fit, where the alternative is refusing it. Left unset, 1 s
  /// for a leaky bucket and no time for the others.
  std::optional<DurationOption> max_wait{};
  /// Gives each key an allowance of its own.
  bool keyed = false;
  std::vector<RateOverride> overrides{};
  MissingKey missing_key = MissingKey::share;
  /// Keys remembered at once, which bounds the memory used.
  int max_keys = 100'000;
  /// Makes the rule count the calls of other processes too. From `store::fleet_limit`.
  std::shared_ptr<FleetLimit> store{};
};

struct EndpointOptions {
  /// Opaque to the library, which hands it back through `Attempt::endpoint`.
  std::string address{};
  std::string zone{};
};

/// Off until `interval` is set. In the library, `Guard::report_health` reports each check.
struct HealthOptions {
  bool enabled = true;
  /// How often each replica is checked.
  TimeLimit interval = off;
  /// The suspicion at which a silent replica is taken out: a mistake has odds of 1 in 10^phi.
  double phi = 8;
};

/// Takes out replicas that fail, or are far slower than their peers.
struct EjectionOptions {
  bool enabled = true;
  /// Failures in a row that eject a replica.
  int failures = 5;
  /// The first ejection's length. It doubles with each relapse, up to `cap`.
  DurationOption base = std::chrono::seconds{1};
  DurationOption cap = std::chrono::seconds{30};
  /// The largest share of the replicas that may be out at once.
  Ratio max_ejected = 50_pct;
};

/// Makes attempts slow or fail on purpose. Off until `delay` or `error` is set.
struct FaultOptions {
  bool enabled = true;
  /// Added before an attempt is sent, and counted against its timeout.
  DurationOption delay{};
  /// The attempt is not sent, and ends like this.
  std::optional<Outcome> error{};
  /// The share of attempts affected.
  Ratio share = 100_pct;
  /// The fault ends by itself this long after it was configured.
  DurationOption expires_after = std::chrono::minutes{5};
};

/// The protection of one dependency.
struct GuardOptions {
  /// Names the guard in events and statistics.
  std::string name{};
  /// The longest that a call may take, queueing and backoff included. A parent's deadline can only
  /// shorten it.
  UsualDeadline deadline = std::chrono::seconds{30};
  /// An attempt is not sent with less time left than this.
  DurationOption min_remaining{};
  /// Kept back from the time that an attempt is told it has, for the answer's way home.
  DurationOption deadline_margin{};
  /// Bounds each attempt, so that a silent one leaves time for another.
  TimeLimit attempt_timeout = off;
  RetryOptions retry{};
  HedgeOptions hedge{};
  BreakerOptions breaker{};
  ThrottleOptions throttle{};
  ConcurrencyOptions concurrency{};
  /// Counts the calls of every operation together. Retries and hedges are not counted.
  std::vector<RateLimitOptions> rate_limit{};
  /// The dependency's replicas. Without any, the guard chooses none.
  std::vector<EndpointOptions> endpoints{};
  /// The caller's zone. Endpoints elsewhere get only what this zone cannot take and they can.
  std::string zone{};
  HealthOptions health{};
  EjectionOptions ejection{};
  /// A new or recovered replica's share of the traffic rises to a full one over this time.
  DurationOption slow_start = std::chrono::seconds{2};
  FaultOptions fault{};
  /// Counts what would be refused, and refuses nothing. Deadlines still apply.
  bool observe = false;
  Clock clock{};
  /// Runs on the thread that caused the event, outside every lock. It must not throw.
  std::function<void(const Event&)> on_event{};
  /// Makes the observer of a call that is beginning, or returns null. It must not throw.
  std::function<std::shared_ptr<CallObserver>()> on_call{};
};

/// One kind of call to a dependency; in the proxy, a route. What is left unset follows the guard.
struct OperationOptions {
  std::string name{};
  std::optional<DurationOption> deadline{};
  /// The criticality of calls that bring none, and the highest that any may claim.
  std::optional<Criticality> criticality{};
  std::optional<DurationOption> attempt_timeout{};
  std::optional<RetryOptions> retry{};
  std::optional<HedgeOptions> hedge{};
  /// Applies beside the guard's own limit, as `rate_limit` does.
  BulkheadOptions concurrency{};
  std::vector<RateLimitOptions> rate_limit{};
  std::optional<FaultOptions> fault{};
  std::optional<bool> observe{};
};

}  // namespace seawall
