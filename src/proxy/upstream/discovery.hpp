// Keeps the replicas of upstreams that go by a name up to date.
#pragma once

#include <memory>
#include <span>
#include <string>

#include "config/config.hpp"
#include "proxy/telemetry/event_log.hpp"
#include "proxy/topology.hpp"

namespace seawall::proxy {

/// Finds out what the endpoints of one kind stand for, and tells `Cluster::locate`. It works on a
/// thread of its own, which it starts only for a topology that has such an endpoint.
class Discovery {
 public:
  virtual ~Discovery() = default;

  /// Throws `std::runtime_error` if it lacks something that this configuration needs.
  virtual void check(const config::Config& /*config*/) const {}
  /// For a topology that has taken effect. Waits for no answer. One thread at a time may call it.
  virtual void follow(const Topology& topology) = 0;
  /// Whether a proxy that has just started may take traffic. Once true, it stays so. Thread-safe.
  [[nodiscard]] virtual bool ready() const { return true; }
  /// Whether it has been told about every name, and so can take over from a proxy that knows them.
  /// Thread-safe.
  [[nodiscard]] virtual bool informed() const = 0;
};

/// For endpoints of every kind.
[[nodiscard]] std::unique_ptr<Discovery> make_discovery(EventLog& log);

/// For the log: the first few, and how many more there are.
[[nodiscard]] std::string list_of(std::span<const std::string> addresses);

}  // namespace seawall::proxy
