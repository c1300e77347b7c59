// A proxy in the test's own process, configured the way a user would.
#pragma once

#include <string>

#include <gtest/gtest.h>

#include "config/load.hpp"
#include "proxy/proxy.hpp"
#include "proxy/topology.hpp"
#include "support/folder.hpp"
#include "support/sockets.hpp"

namespace seawall::test {

/// Each part is the inside of a YAML flow map, such as "deadline: 1s, retry: off".
struct Settings {
  std::string upstream{};
  /// For the route that takes every path.
  std::string route{};
  /// Whole routes, beside that one.
  std::string more_routes{};
  std::string listener{};
  std::string limits{};
};

inline std::string yaml(const std::vector<std::uint16_t>& ports, const Settings& settings) {
  std::string endpoints;
  for (const std::uint16_t port : ports) {
    endpoints += std::to_string(port) + ",";
  }
  return "threads: 2\nlimits: {" + settings.limits +
         "}\nlisteners: [{address: 0, routes: [{upstream: app, " + settings.route + "}, " +
         settings.more_routes + "], " + settings.listener + "}]\nupstreams: {app: {endpoints: [" +
         endpoints + "], " + settings.upstream + "}}\n";
}

class Sidecar {
 public:
  explicit Sidecar(const std::vector<std::uint16_t>& ports, const Settings& settings = {})
      : proxy_(config::parse(yaml(ports, settings), "test.yaml", {})) {}
  explicit Sidecar(const Origin& origin, const Settings& settings = {})
      : Sidecar(std::vector{origin.port()}, settings) {}

  [[nodiscard]] std::uint16_t port() const { return proxy_.ports().front(); }
  /// On a connection of its own.
  Message ask(std::string_view request) const { return Wire{port()}.ask(request); }
  /// The requests that wait for a slot of the first upstream.
  [[nodiscard]] int queued() const {
    const auto now = std::chrono::steady_clock::now();
    return proxy_.topology()->upstreams.front().dependency->stats(now).queued;
  }
  /// Of the route that takes every path.
  [[nodiscard]] proxy::Traffic traffic() const {
    proxy::Traffic total;
    proxy_.topology()->listeners.front().routes.front()->state->traffic.read_into(total);
    return total;
  }

 private:
  proxy::Proxy proxy_;
};

/// A script that never answers.
inline void hang(Wire& wire, const Message& /*request*/) { wire.ends(); }

}  // namespace seawall::test
