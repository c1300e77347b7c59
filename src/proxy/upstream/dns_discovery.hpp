// Keeps the replicas of upstreams that go by DNS names up to date.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "net/lookup.hpp"
#include "proxy/telemetry/event_log.hpp"
#include "proxy/topology.hpp"

namespace seawall::proxy {

/// Asks from a thread of its own, which runs only while there are names.
class DnsDiscovery {
 public:
  explicit DnsDiscovery(EventLog& log) : log_(log) {}

  /// For a topology that has taken effect. Waits for no lookup. One thread at a time may call it.
  void follow(const Topology& topology);

 private:
  struct Name {
    std::vector<std::shared_ptr<Cluster>> clusters{};
    Cluster::Location location{};
    /// What the log last said of it. Empty until the first lookup has ended.
    std::string news{};
    /// When it was first said not to exist, if no answer has come since.
    std::optional<TimePoint> vanished{};
  };

  /// What the thread is to do.
  struct Orders {
    std::vector<std::string> names{};
    net::LookupOptions options{};
    Duration refresh{};
    Duration keep_vanished{};

    friend bool operator==(const Orders&, const Orders&) = default;
  };

  void run(const std::stop_token& stop);
  void take(const std::string& host, const net::Lookup& lookup);

  EventLog& log_;
  /// Changes only while no thread runs.
  Orders orders_;
  const std::shared_ptr<LookupRounds> rounds_ = std::make_shared<LookupRounds>();
  std::mutex mutex_;
  std::map<std::string, Name> names_;
  std::jthread thread_;
};

}  // namespace seawall::proxy
