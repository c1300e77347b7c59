// A proxy's numbers at one moment, from which the metrics, the status and the page are all made.
#pragma once

#include <map>
#include <string>
#include <vector>

#include <seawall/stats.hpp>

#include "guard/overrides.hpp"
#include "proxy/proxy.hpp"
#include "proxy/telemetry/traffic_meter.hpp"

namespace seawall::admin {

/// Routes of one upstream that agree in both are counted together.
struct RouteName {
  std::string listener{};
  std::string route{};
  std::strong_ordering operator<=>(const RouteName&) const = default;
};

struct ReplicaSnapshot {
  EndpointStats stats{};
  bool drained = false;
};

struct UpstreamSnapshot {
  std::string name{};
  /// Its `endpoints` have moved to `replicas`.
  Stats stats{};
  std::vector<ReplicaSnapshot> replicas{};
  /// Unset without health checks.
  std::optional<double> phi_threshold{};
  bool observing = false;
  engine::Overrides overrides{};
  /// These two cover both the file's settings and an operator's overrides.
  BreakerForce forced = BreakerForce::none;
  bool fault_injected = false;
  std::map<RouteName, proxy::Traffic> routes{};
  /// Of `stats.operations`, by the ids in the routes' recent errors.
  std::map<engine::OperationId, std::string> operation_names{};
};

struct Snapshot {
  TimePoint at{};
  std::string name{};
  bool ready = false;
  bool controls = false;
  proxy::ProcessStats process_stats{};
  proxy::Rejections::Totals rejections{};
  std::vector<UpstreamSnapshot> upstreams{};
};

/// Takes a few short locks, and waits for no worker.
[[nodiscard]] Snapshot take_snapshot(const proxy::Proxy& proxy, TimePoint now);

/// The reasons for which a guard can refuse a request.
inline constexpr std::array refusal_reasons{
    Reason::expired,       Reason::rate_limited, Reason::never_fits, Reason::missing_key,
    Reason::bulkhead_full, Reason::shed,         Reason::throttled,  Reason::breaker_open,
    Reason::no_endpoint,   Reason::held_back};

/// The requests that ended in each way, by the names that the metrics and the status share.
[[nodiscard]] std::array<std::pair<std::string_view, std::uint64_t>, 6> outcomes_of(
    const proxy::Traffic& traffic);

}  // namespace seawall::admin
