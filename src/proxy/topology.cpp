#include "proxy/topology.hpp"

#include <algorithm>
#include <tuple>

#include "config/address.hpp"
#include "config/routes.hpp"
#include "proxy/resources/memory.hpp"

namespace seawall::proxy {
namespace {

std::shared_ptr<RouteState> fresh_state(const config::Route& route, const Upstream& upstream,
                                        TimePoint now) {
  static std::atomic<std::uint64_t> made = 0;
  auto dependency = route.guarded ? upstream.dependency
                                  : std::make_shared<engine::Dependency>(
                                        config::deadline_only(route, upstream.config), now);
  return std::make_shared<RouteState>(++made, std::move(dependency), config::operation_of(route),
                                      now);
}

/// What must stay the same for a route to keep its state.
auto identity(const config::Route& route, const Upstream& upstream) {
  return std::tie(route.host, route.prefix, route.methods, route.header, route.operation.name,
                  route.guarded, upstream.cluster);
}

bool keeps_answers(const config::Route& route) { return route.fallback && route.fallback->stale; }

/// Whether a read and a write of one target can take different routes, and the read's is kept.
bool writes_can_outdate_other_routes(const std::vector<config::Route>& routes) {
  return std::ranges::any_of(routes, keeps_answers) &&
         std::ranges::any_of(routes, [](const config::Route& route) {
           return !route.methods.empty() || !route.header.name.empty();
         });
}

std::shared_ptr<const http::FrontProxies> front_proxies_of(const config::Listener& listener) {
  auto proxies = std::make_shared<http::FrontProxies>();
  for (const std::string& network : config::trusted_networks(listener)) {
    proxies->networks.emplace_back(network);
  }
  proxies->headers = config::client_address_headers(listener);
  proxies->start_header = listener.request_start_header;
  return proxies;
}

void add_routes(Listener& listener, const Listener* before,
                const std::vector<std::shared_ptr<const Upstream>>& upstreams, TimePoint now) {
  std::map<decltype(identity({}, *upstreams.front())), std::shared_ptr<RouteState>> known;
  if (before != nullptr) {
    for (const auto& route : before->routes) {
      known.emplace(identity(route->config, route->upstream), route->state);
    }
  }
  const bool all_concern_stale = writes_can_outdate_other_routes(listener.config.routes);
  for (const config::Route& route : listener.config.routes) {
    const auto& upstream = upstreams.at(route.upstream);
    const auto kept = known.extract(identity(route, *upstream));
    listener.routes.push_back(std::make_shared<Route>(
        Route{route, upstream, kept ? kept.mapped() : fresh_state(route, *upstream, now),
              all_concern_stale || keeps_answers(route)}));
  }
}

}  // namespace

Listener::Listener(const config::Listener& settings, std::string identity)
    : config(settings),
      key(std::move(identity)),
      address(socket_address(settings.address)),
      proxies(front_proxies_of(settings)),
      router(settings.routes) {}

Topology::Topology(config::Config settings, const Topology* previous, EventLog& log, TimePoint now)
    : config(std::move(settings)),
      limits{.head_size = config.limits.head_size,
             .head_fields = static_cast<std::size_t>(config.limits.head_fields),
             .head_timeout = config.limits.head_timeout,
             .idle_timeout = config.limits.idle_timeout,
             .websocket_idle_timeout = config.limits.websocket_idle_timeout},
      stale(previous != nullptr ? previous->stale : std::make_shared<StaleCache>()),
      rejections(previous != nullptr ? previous->rejections : std::make_shared<Rejections>()) {
  std::vector<std::shared_ptr<const Upstream>> for_routes;
  for (const config::Upstream& each : config.upstreams) {
    const Upstream* before =
        previous != nullptr ? previous->find_upstream(each.guard.name) : nullptr;
    const http::ClientOptions options{.limits = limits,
                                      .connect_timeout = each.connect_timeout,
                                      .keep_for = each.pool.idle_timeout,
                                      .recent_for = each.pool.write_idle_timeout};
    const auto cluster = before != nullptr ? before->cluster : std::make_shared<Cluster>(log, now);
    upstreams.push_back({each, options, cluster, cluster->dependency()});
    for_routes.push_back(std::make_shared<Upstream>(upstreams.back()));
  }
  for (const config::Listener& each : config.listeners) {
    // Several may ask for port 0, and are then told apart by their order.
    std::string key = to_string(each.address);
    while (find_listener(key) != nullptr) {
      key += '+';
    }
    const Listener* before = previous != nullptr ? previous->find_listener(key) : nullptr;
    add_routes(listeners.emplace_back(each, std::move(key)), before, for_routes, now);
  }
}

void Topology::take_effect(TimePoint now) {
  // A cache that could reach the memory ceiling by itself would keep the proxy there for good.
  stale->resize(std::min(config.limits.stale_size, memory_ceiling(config) / 2));
  for (const Upstream& upstream : upstreams) {
    upstream.cluster->configure(upstream.config, upstream.client_options, now);
  }
  for (const Listener& listener : listeners) {
    for (const auto& shared : listener.routes) {
      const Route& route = *shared;
      if (!route.config.guarded) {
        route.guard.dependency().configure(
            config::deadline_only(route.config, route.upstream.config), now);
      }
      route.guard.configure(config::operation_of(route.config), now);
    }
  }
}

const Upstream* Topology::find_upstream(std::string_view name) const {
  const auto found = std::ranges::find_if(
      upstreams, [name](const Upstream& each) { return each.config.guard.name == name; });
  return found != upstreams.end() ? &*found : nullptr;
}

const Listener* Topology::find_listener(std::string_view key) const {
  const auto found = std::ranges::find(listeners, key, &Listener::key);
  return found != listeners.end() ? &*found : nullptr;
}

}  // namespace seawall::proxy
