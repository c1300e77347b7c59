// An upstream's replicas and its guard, which outlast a reload.
#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "config/config.hpp"
#include "guard/dependency.hpp"
#include "http/http1/client.hpp"
#include "net/address.hpp"
#include "proxy/telemetry/event_log.hpp"
#include "proxy/upstream/location.hpp"
#include "proxy/upstream/lookup_rounds.hpp"

namespace seawall::proxy {

/// Blocks if the host is a name. Throws `std::runtime_error` if that cannot be resolved.
[[nodiscard]] net::Address socket_address(const config::Address& address);

/// What discovery knows an endpoint by. Empty for a fixed address.
[[nodiscard]] std::string discovery_name(const config::Address& address);

/// How to reach one replica.
struct Endpoint {
  /// What the engine calls it.
  std::string name{};
  /// As configured, so the host may be a name that stands for several replicas.
  config::Address settings{};
  /// For a request that names no host, and for every one if `settings.sets_host`.
  std::string authority{};
  net::Address address{};
  http::ClientOptions options{};

  /// Whether a connection to one would serve the other.
  friend bool operator==(const Endpoint& one, const Endpoint& other) {
    return one.name == other.name && one.settings == other.settings && one.options == other.options;
  }
};

/// Joins the file's settings and what discovery finds into the options of one dependency, which
/// keeps what it has learned. Thread-safe.
class Cluster {
 public:
  struct Member {
    explicit Member(Endpoint reached) : endpoint(std::move(reached)) {}

    const Endpoint endpoint;
    /// False once it has left the cluster, or has made way for another of its name.
    std::atomic<bool> listed = true;
  };
  using Members = std::map<std::string, std::shared_ptr<Member>, std::less<>>;

  Cluster(EventLog& log, TimePoint now);
  Cluster(const Cluster&) = delete;
  Cluster& operator=(const Cluster&) = delete;
  ~Cluster();

  [[nodiscard]] const std::shared_ptr<engine::Dependency>& dependency() const noexcept {
    return dependency_;
  }

  void configure(const config::Upstream& settings, const http::ClientOptions& options,
                 TimePoint now);
  /// Says what the endpoints with this `discovery_name` now stand for.
  void locate(const std::string& name, const Location& location, TimePoint now);
  void set_lookups(std::shared_ptr<LookupRounds> lookups);
  /// Null unless some endpoint is a DNS name.
  [[nodiscard]] std::shared_ptr<LookupRounds> lookups() const;
  /// Whether it has no member only because discovery has yet to say anything of some name.
  [[nodiscard]] bool locating() const noexcept { return locating_; }

  [[nodiscard]] Members members() const;
  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  /// Also finds one that has only just left, since a call may have chosen it before. Else null.
  [[nodiscard]] std::shared_ptr<const Member> find(std::string_view name) const;

 private:
  struct Place {
    /// As the engine is told of it.
    EndpointOptions listed{};
    config::Address address{};
    const config::Address* written = nullptr;
    /// Null for a fixed address.
    const Discovered* discovered = nullptr;
  };

  struct Departure {
    std::shared_ptr<const Member> member{};
    TimePoint at{};
  };

  void apply(TimePoint now);
  [[nodiscard]] std::vector<Place> all_places() const;
  void keep_subset(std::vector<Place>& places);
  [[nodiscard]] std::shared_ptr<Member> member_at(const Place& place) const;
  void replace_members(Members members, TimePoint now);

  EventLog& log_;
  const std::shared_ptr<engine::Dependency> dependency_;
  std::atomic<std::size_t> size_ = 0;
  std::atomic<bool> locating_ = false;

  /// Orders changes. No worker waits for it.
  std::mutex changing_;
  config::Upstream settings_;
  http::ClientOptions options_;
  /// By `discovery_name`, once something has been said of it.
  std::map<std::string, Location> located_;
  /// How many addresses it has no room for, as the log last said.
  std::size_t excess_ = 0;
  /// Makes each proxy's subset its own.
  const std::string subset_seed_;

  /// Guards the rest against readers; a writer of the members holds `changing_` as well.
  mutable std::mutex members_mutex_;
  Members members_;
  /// The oldest first.
  std::deque<Departure> departures_;
  std::shared_ptr<LookupRounds> lookups_;
};

}  // namespace seawall::proxy
