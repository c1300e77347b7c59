#include "proxy/upstream/cluster.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "config/address.hpp"
#include "net/tls.hpp"

namespace seawall::proxy {
namespace {

/// As many as the engine takes.
constexpr std::size_t most_members = 1000;

bool names(const config::Upstream& upstream, const std::string& host) {
  return std::ranges::count(upstream.addresses, host, &config::Address::host) > 0;
}

/// A reload makes every TLS client anew. Going on with the old ones, where nothing in them has
/// changed, keeps their connections and sessions.
void keep_tls(config::Upstream& upstream, const config::Upstream& before) {
  for (config::Address& address : upstream.addresses) {
    const auto alike = std::ranges::find_if(before.addresses, [&](const config::Address& old) {
      return old.host == address.host && old.port == address.port && old.tls && address.tls &&
             old.tls->is_like(*address.tls);
    });
    if (alike != before.addresses.end()) {
      address.tls = alike->tls;
    }
  }
}

}  // namespace

net::Address socket_address(const config::Address& address) {
  return address.path.empty() ? net::Address::resolve(address.host, address.port)
                              : net::Address::of_file(address.path);
}

Cluster::Cluster(EventLog& log, TimePoint now)
    : log_(log), dependency_(std::make_shared<engine::Dependency>(GuardOptions{}, now)) {}

Cluster::~Cluster() { replace_members({}); }

void Cluster::configure(const config::Upstream& settings, const http::ClientOptions& options,
                        TimePoint now) {
  const std::lock_guard lock{changing_};
  const config::Upstream before = std::exchange(settings_, settings);
  keep_tls(settings_, before);
  options_ = options;
  std::erase_if(located_, [&](const auto& each) { return !names(settings, each.first); });
  apply(now);
  dependency_->set_wall_clock(std::chrono::system_clock::now(), std::chrono::steady_clock::now());
}

void Cluster::locate(const std::string& host, const Location& location, TimePoint now) {
  const std::lock_guard lock{changing_};
  const auto known = located_.find(host);
  if (known != located_.end() ? known->second != location : names(settings_, host)) {
    located_[host] = location;
    apply(now);
  }
}

void Cluster::set_lookups(std::shared_ptr<LookupRounds> lookups) {
  const std::lock_guard lock{members_mutex_};
  lookups_ = std::move(lookups);
}

std::shared_ptr<LookupRounds> Cluster::lookups() const {
  const std::lock_guard lock{members_mutex_};
  return lookups_;
}

void Cluster::apply(TimePoint now) {
  GuardOptions guard = settings_.guard;
  guard.on_event = [&log = log_, own = guard.on_event](const Event& event) {
    log.write(event);
    if (own) {
      own(event);
    }
  };
  guard.endpoints.clear();
  Members members;
  bool awaited = false;
  bool overfull = false;
  for (std::size_t index = 0; index < settings_.addresses.size(); ++index) {
    const config::Address& written = settings_.addresses[index];
    awaited = awaited || (needs_lookup(written) && !located_.contains(written.host));
    for (const Place& place : places_of(written)) {
      const auto member = member_at(place, written);
      if (members.size() == most_members) {
        overfull = overfull || !members.contains(member->endpoint.name);
      } else if (members.emplace(member->endpoint.name, member).second) {
        guard.endpoints.push_back(settings_.guard.endpoints[index]);
        guard.endpoints.back().address = member->endpoint.name;
      }
    }
  }
  if (!std::exchange(overfull_, overfull) && overfull) {
    log_.warn(fmt::format("upstream {}: DNS gives more than {} addresses, so the rest are not used",
                          guard.name, most_members));
  }
  // In this order, whatever the engine chooses can be found, and no request comes too early.
  const bool locating = awaited && members.empty();
  locating_ = locating_ || locating;
  replace_members(std::move(members));
  dependency_->configure(guard, now);
  locating_ = locating;
}

// DNS does not say which addresses belong to one machine, so the two families pair up in order.
std::vector<Cluster::Place> Cluster::places_of(const config::Address& written) const {
  if (!needs_lookup(written)) {
    return {Place{.address = written}};
  }
  std::vector<Place> places;
  if (const auto found = located_.find(written.host); found != located_.end()) {
    const auto& [ips, others] = found->second;
    for (std::size_t index = 0; index < ips.size(); ++index) {
      Place& place = places.emplace_back(Place{.address = {ips[index], written.port}});
      if (!others.empty()) {
        place.fallback = net::Address::resolve(others[index % others.size()], written.port);
      }
    }
  }
  return places;
}

std::shared_ptr<Cluster::Member> Cluster::member_at(const Place& place,
                                                    const config::Address& written) const {
  Endpoint endpoint{.name = to_string(place.address),
                    .settings = written,
                    .authority = authority_of(written),
                    .address = socket_address(place.address),
                    .options = options_};
  endpoint.options.tls = written.tls;
  endpoint.options.fallback = place.fallback;
  const auto known = members_.find(endpoint.name);
  const bool unchanged = known != members_.end() && known->second->endpoint == endpoint;
  return unchanged ? known->second : std::make_shared<Member>(std::move(endpoint));
}

void Cluster::replace_members(Members members) {
  const std::lock_guard lock{members_mutex_};
  if (members == members_) {
    return;
  }
  former_ = std::exchange(members_, std::move(members));
  size_ = members_.size();
  for (const auto& [name, member] : former_) {
    const auto successor = members_.find(name);
    member->listed = successor != members_.end() && successor->second == member;
  }
}

Cluster::Members Cluster::members() const {
  const std::lock_guard lock{members_mutex_};
  return members_;
}

std::shared_ptr<const Cluster::Member> Cluster::find(std::string_view name) const {
  const std::lock_guard lock{members_mutex_};
  for (const Members* among : {&members_, &former_}) {
    if (const auto found = among->find(name); found != among->end()) {
      return found->second;
    }
  }
  return nullptr;
}

}  // namespace seawall::proxy
