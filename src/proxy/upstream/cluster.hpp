// An upstream's replicas and its guard, which outlast a reload.
#pragma once

#include <atomic>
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
#include "proxy/upstream/lookup_rounds.hpp"

namespace seawall::proxy {

/// Blocks if the host is a name. Throws `std::runtime_error` if that cannot be resolved.
[[nodiscard]] net::Address socket_address(const config::Address& address);

/// How to reach one replica.
struct Endpoint {
  /// What the engine calls it.
  std::string name{};
  /// As configured, so the host may be a DNS name that stands for several replicas.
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

/// Joins the file's settings and what DNS says into the options of one dependency, which keeps what
/// it has learned. Thread-safe.
class Cluster {
 public:
  struct Member {
    explicit Member(Endpoint reached) : endpoint(std::move(reached)) {}

    const Endpoint endpoint;
    /// False once it has left the cluster, or has made way for another of its name.
    std::atomic<bool> listed = true;
  };
  using Members = std::map<std::string, std::shared_ptr<Member>, std::less<>>;

  /// What a DNS name stands for. See `net::Lookup`.
  struct Location {
    std::vector<std::string> ips{};
    std::vector<std::string> fallback_ips{};

    friend bool operator==(const Location&, const Location&) = default;
  };

  Cluster(EventLog& log, TimePoint now);
  Cluster(const Cluster&) = delete;
  Cluster& operator=(const Cluster&) = delete;
  ~Cluster();

  [[nodiscard]] const std::shared_ptr<engine::Dependency>& dependency() const noexcept {
    return dependency_;
  }

  void configure(const config::Upstream& settings, const http::ClientOptions& options,
                 TimePoint now);
  /// Says what a DNS name among the endpoints now stands for.
  void locate(const std::string& host, const Location& location, TimePoint now);
  void set_lookups(std::shared_ptr<LookupRounds> lookups);
  /// Null unless some endpoint is a DNS name.
  [[nodiscard]] std::shared_ptr<LookupRounds> lookups() const;
  /// Whether it has no member only because the first lookup of a name is still under way.
  [[nodiscard]] bool locating() const noexcept { return locating_; }

  [[nodiscard]] Members members() const;
  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  /// Also finds one that has only just left, since a call may have chosen it before. Else null.
  [[nodiscard]] std::shared_ptr<const Member> find(std::string_view name) const;

 private:
  struct Place {
    config::Address address{};
    std::optional<net::Address> fallback{};
  };

  void apply(TimePoint now);
  [[nodiscard]] std::vector<Place> places_of(const config::Address& written) const;
  [[nodiscard]] std::shared_ptr<Member> member_at(const Place& place,
                                                  const config::Address& written) const;
  void replace_members(Members members);

  EventLog& log_;
  const std::shared_ptr<engine::Dependency> dependency_;
  std::atomic<std::size_t> size_ = 0;
  std::atomic<bool> locating_ = false;

  /// Orders changes. No worker waits for it.
  std::mutex changing_;
  config::Upstream settings_;
  http::ClientOptions options_;
  /// By DNS name, once its first lookup has ended.
  std::map<std::string, Location> located_;
  /// It has more addresses than it can take, and the log has said so.
  bool overfull_ = false;

  /// Guards the rest against readers; a writer of the members holds `changing_` as well.
  mutable std::mutex members_mutex_;
  Members members_;
  Members former_;
  std::shared_ptr<LookupRounds> lookups_;
};

}  // namespace seawall::proxy
