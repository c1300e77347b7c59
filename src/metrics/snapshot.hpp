// A process's numbers at one moment, from which the metrics, the status and the page are all made.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <seawall/stats.hpp>

#include "guard/dependency.hpp"
#include "guard/overrides.hpp"
#include "guard/traffic.hpp"
#include "metrics/process_stats.hpp"

namespace seawall::metrics {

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
  std::map<RouteName, engine::Traffic> routes{};
  /// Of `stats.operations`, by the ids in the routes' recent errors.
  std::map<engine::OperationId, std::string> operation_names{};
};

enum class Readiness : std::uint8_t {
  ready,
  starting,   ///< A proxy that has yet to find its Kubernetes Services.
  draining,   ///< A proxy that was told to stop.
  not_ready,  ///< A program that says so.
};

[[nodiscard]] constexpr std::string_view name_of(Readiness readiness) {
  constexpr std::array<std::string_view, 4> names{"ready", "starting", "draining", "not ready"};
  return names.at(static_cast<std::size_t>(readiness));
}

struct Snapshot {
  [[nodiscard]] bool ready() const { return readiness == Readiness::ready; }

  TimePoint at{};
  std::string name{};
  Readiness readiness = Readiness::ready;
  bool controls = false;
  /// False for a program that uses the library. It has no rejections.
  bool proxy = false;
  ProcessStats process_stats{};
  Rejections rejections{};
  std::vector<UpstreamSnapshot> upstreams{};
};

/// All but the routes. Takes a few short locks, and waits for no call.
[[nodiscard]] UpstreamSnapshot snapshot_of(engine::Dependency& dependency, TimePoint now);

/// The reasons for which a guard can refuse a request.
inline constexpr std::array refusal_reasons{
    Reason::expired,       Reason::rate_limited, Reason::never_fits, Reason::missing_key,
    Reason::bulkhead_full, Reason::shed,         Reason::throttled,  Reason::breaker_open,
    Reason::no_endpoint,   Reason::held_back};

/// The requests that ended in each way, by the names that the metrics and the status share.
[[nodiscard]] std::array<std::pair<std::string_view, std::uint64_t>, 6> outcomes_of(
    const engine::Traffic& traffic);

}  // namespace seawall::metrics
