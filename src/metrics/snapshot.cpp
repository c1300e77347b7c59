#include "metrics/snapshot.hpp"

#include <algorithm>

namespace seawall::metrics {

UpstreamSnapshot snapshot_of(engine::Dependency& dependency, TimePoint now) {
  const auto kept = dependency.options();
  const GuardOptions& options = *kept;
  UpstreamSnapshot snapshot{.name = options.name,
                            .stats = dependency.stats(now),
                            .observing = options.observe,
                            .overrides = dependency.overrides(),
                            .fault_injected = dependency.injects_fault(now)};
  snapshot.forced = snapshot.overrides.breaker;
  if (snapshot.forced == BreakerForce::none && options.breaker.enabled) {
    snapshot.forced = options.breaker.force;
  }
  if (options.health.enabled && options.health.interval != engine::forever) {
    snapshot.phi_threshold = options.health.phi;
  }
  const engine::OperationTable& operations = dependency.operations();
  for (const engine::OperationId id : operations.listed()) {
    snapshot.operation_names[id] = *operations[id].name();
  }
  const auto drained = dependency.replicas().drained();
  for (const EndpointStats& each : std::exchange(snapshot.stats.endpoints, {})) {
    snapshot.replicas.push_back({each, std::ranges::count(drained, each.address) != 0});
  }
  return snapshot;
}

std::array<std::pair<std::string_view, std::uint64_t>, 6> outcomes_of(
    const engine::Traffic& traffic) {
  return {{{"success", traffic.successes},
           {"client_error", traffic.client_errors},
           {"failed", traffic.failures},
           {"timeout", traffic.timeouts},
           {"cancelled", traffic.cancellations},
           {"refused", traffic.refusals.total()}}};
}

}  // namespace seawall::metrics
