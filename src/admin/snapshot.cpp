#include "admin/snapshot.hpp"

#include <algorithm>

#include "proxy/topology.hpp"

namespace seawall::admin {
namespace {

UpstreamSnapshot take_snapshot(const proxy::Upstream& upstream, TimePoint now) {
  const GuardOptions& options = upstream.config.guard;
  UpstreamSnapshot snapshot{.name = options.name,
                            .stats = upstream.dependency->stats(now),
                            .observing = options.observe,
                            .overrides = upstream.dependency->overrides()};
  snapshot.forced = snapshot.overrides.breaker;
  if (snapshot.forced == BreakerForce::none && options.breaker.enabled) {
    snapshot.forced = options.breaker.force;
  }
  if (options.health.enabled && options.health.interval != engine::forever) {
    snapshot.phi_threshold = options.health.phi;
  }
  const engine::OperationTable& operations = upstream.dependency->operations();
  for (const engine::OperationId id : operations.listed()) {
    snapshot.operation_names[id] = *operations[id].name();
  }
  const auto drained = upstream.dependency->replicas().drained();
  for (const EndpointStats& each : std::exchange(snapshot.stats.endpoints, {})) {
    snapshot.replicas.push_back({each, std::ranges::count(drained, each.address) != 0});
  }
  return snapshot;
}

}  // namespace

Snapshot take_snapshot(const proxy::Proxy& proxy, TimePoint now) {
  const auto topology = proxy.topology();
  Snapshot snapshot{.at = now,
                    .name = topology->config.name,
                    .ready = proxy.ready(),
                    .controls = !topology->config.admin.token.empty(),
                    .process_stats = proxy.process_stats(),
                    .rejections = topology->rejections->read()};
  for (const proxy::Upstream& upstream : topology->upstreams) {
    snapshot.upstreams.push_back(take_snapshot(upstream, now));
  }
  for (const proxy::Listener& listener : topology->listeners) {
    for (const auto& shared : listener.routes) {
      const proxy::Route& route = *shared;
      UpstreamSnapshot& upstream = snapshot.upstreams[route.config.upstream];
      route.state->traffic.read_into(upstream.routes[{listener.key, route.config.operation.name}]);
      upstream.fault_injected =
          upstream.fault_injected || now < route.guard.settings().fault_until.get();
    }
  }
  return snapshot;
}

std::array<std::pair<std::string_view, std::uint64_t>, 6> outcomes_of(
    const proxy::Traffic& traffic) {
  return {{{"success", traffic.successes},
           {"client_error", traffic.client_errors},
           {"failed", traffic.failures},
           {"timeout", traffic.timeouts},
           {"cancelled", traffic.cancellations},
           {"refused", traffic.refusals.total()}}};
}

}  // namespace seawall::admin
