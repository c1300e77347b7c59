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
#include "proxy/upstream/discovery.hpp"

namespace seawall::proxy {

/// Looks all names up in rounds.
class DnsDiscovery final : public Discovery {
 public:
  explicit DnsDiscovery(EventLog& log) : log_(log) {}

  void follow(const Topology& topology) override;
  [[nodiscard]] bool informed() const override;

 private:
  struct Name {
    void tell_clusters(const std::string& host, TimePoint now) const;

    std::vector<std::shared_ptr<Cluster>> clusters{};
    /// See `net::Lookup`.
    std::vector<std::string> ips{};
    std::vector<std::string> fallback_ips{};
    /// What the log last said of it. Empty until the first lookup has ended.
    std::string news{};
    /// Whether some server has given its addresses, or said that it has none.
    bool known = false;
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
  mutable std::mutex mutex_;
  std::map<std::string, Name> names_;
  std::jthread thread_;
};

}  // namespace seawall::proxy
