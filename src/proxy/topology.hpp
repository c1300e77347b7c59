// The listeners, routes and upstreams of one configuration, which all of a proxy's threads share.
#pragma once

#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "config/config.hpp"
#include "guard/route.hpp"
#include "http/client_address.hpp"
#include "http/http1/client.hpp"
#include "net/address.hpp"
#include "proxy/request/stale_cache.hpp"
#include "proxy/router.hpp"
#include "proxy/telemetry/traffic_meter.hpp"
#include "proxy/upstream/cluster.hpp"

namespace seawall::proxy {

struct Upstream {
  config::Upstream config;
  http::ClientOptions client_options{};
  /// These two are the same in every topology that has an upstream of this name.
  std::shared_ptr<Cluster> cluster{};
  std::shared_ptr<engine::Dependency> dependency{};
};

/// What a route keeps from one topology to the next, while it matches the same requests and leads
/// to the same upstream.
struct RouteState {
  RouteState(std::uint64_t number, std::shared_ptr<engine::Dependency> dependency,
             const OperationOptions& options, TimePoint now)
      : serial(number),
        guard(std::move(dependency), options, now, engine::Route::Operations::learned) {}

  /// No two in a process have the same.
  const std::uint64_t serial;
  engine::Route guard;
  TrafficMeter traffic;
};

/// Refers to nothing else in its topology, so a long stream keeps only its own route.
struct Route {
  /// Its own, or else its upstream's.
  [[nodiscard]] Duration deadline() const {
    return config.operation.deadline.value_or(upstream.config.guard.deadline);
  }

  const config::Route config;
  const std::shared_ptr<const Upstream> shared_upstream;
  std::shared_ptr<RouteState> state;
  /// Whether its answers are kept for `fallback.stale`, or can outdate another route's that are.
  const bool concerns_stale;
  const Upstream& upstream = *shared_upstream;
  /// With `guard: off`, this belongs to a dependency of its own that only keeps the deadline.
  engine::Route& guard = state->guard;
};

struct Listener {
  Listener(const config::Listener& settings, std::string identity);

  const config::Listener& config;
  /// The same in every topology that has this listener.
  std::string key;
  net::Address address;
  std::shared_ptr<const http::FrontProxies> proxies;
  Router router;
  std::vector<std::shared_ptr<Route>> routes;
};

/// Nothing in it is added or removed after construction, and what changes is thread-safe. A reload
/// makes another, and a request keeps the route that it began with.
struct Topology {
  /// Shares what `previous`, if there is one, has learned, and changes none of it. Throws
  /// `std::runtime_error` if the configuration cannot be used.
  Topology(config::Config settings, const Topology* previous, EventLog& log, TimePoint now);
  Topology(const Topology&) = delete;
  Topology& operator=(const Topology&) = delete;

  /// Puts what it shares with its predecessor under its own settings.
  void take_effect(TimePoint now);

  /// These two return null if there is none.
  [[nodiscard]] const Upstream* find_upstream(std::string_view name) const;
  [[nodiscard]] const Listener* find_listener(std::string_view key) const;

  const config::Config config;
  const http::Limits limits;
  std::vector<Upstream> upstreams;
  std::deque<Listener> listeners;
  const std::shared_ptr<StaleCache> stale;
  const std::shared_ptr<Rejections> rejections;
};

}  // namespace seawall::proxy
