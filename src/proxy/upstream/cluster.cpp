#include "proxy/upstream/cluster.hpp"

#include <algorithm>
#include <set>
#include <tuple>

#include <fmt/core.h>

#include "config/address.hpp"
#include "net/tls.hpp"
#include "policy/validate.hpp"
#include "store/random_id.hpp"

namespace seawall::proxy {
namespace {

/// How long a member that has left can still be found. A worker looks for the one that its call
/// chose at once, unless it loses the processor, and a watch may bring several changes meanwhile.
constexpr std::chrono::seconds departure_memory{5};

bool names(const config::Upstream& upstream, const std::string& name) {
  return std::ranges::count(upstream.addresses, name, discovery_name) > 0;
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

std::string discovery_name(const config::Address& address) {
  if (address.service) {
    return to_string(address);
  }
  return needs_lookup(address) ? address.host : "";
}

Cluster::Cluster(EventLog& log, TimePoint now)
    : log_(log),
      dependency_(std::make_shared<engine::Dependency>(GuardOptions{}, now)),
      subset_seed_(std::to_string(store::random_id())) {}

Cluster::~Cluster() {
  for (const auto& [name, member] : members_) {
    member->listed = false;
  }
}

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

void Cluster::locate(const std::string& name, const Location& location, TimePoint now) {
  const std::lock_guard lock{changing_};
  const auto known = located_.find(name);
  if (known != located_.end() ? known->second != location : names(settings_, name)) {
    located_[name] = location;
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
  std::vector<Place> places = all_places();
  keep_subset(places);
  Members members;
  for (const Place& place : places) {
    members.emplace(place.listed.address, member_at(place));
    guard.endpoints.push_back(place.listed);
  }
  const auto awaited = [this](const config::Address& written) {
    const std::string name = discovery_name(written);
    return !name.empty() && !located_.contains(name);
  };
  // In this order, whatever the engine chooses can be found, and no request comes too early.
  const bool locating = members.empty() && std::ranges::any_of(settings_.addresses, awaited);
  locating_ = locating_ || locating;
  replace_members(std::move(members), now);
  dependency_->configure(guard, now);
  locating_ = locating;
}

// An address that several endpoints share belongs to the first.
std::vector<Cluster::Place> Cluster::all_places() const {
  std::vector<Place> places;
  std::set<std::string> seen;
  const auto add = [&](Place place) {
    place.listed.address = to_string(place.address);
    if (seen.insert(place.listed.address).second) {
      places.push_back(std::move(place));
    }
  };
  for (std::size_t index = 0; index < settings_.addresses.size(); ++index) {
    const config::Address& written = settings_.addresses[index];
    const std::string& zone = settings_.guard.endpoints[index].zone;
    if (const std::string name = discovery_name(written); name.empty()) {
      add({{.zone = zone}, written, &written});
    } else if (const auto location = located_.find(name); location != located_.end()) {
      for (const Discovered& each : location->second) {
        add({{.zone = zone.empty() ? each.zone : zone},
             {each.ip, each.port != 0 ? each.port : written.port},
             &written,
             &each});
      }
    }
  }
  return places;
}

// Rendezvous hashing: a fleet of proxies spreads over all the replicas, and one that comes or goes
// changes a proxy's subset by one. Fixed addresses go first, and then the proxy's own zone.
void Cluster::keep_subset(std::vector<Place>& places) {
  const std::size_t found = places.size();
  if (found > engine::most_endpoints) {
    std::ranges::sort(places, {}, [this](const Place& place) {
      const std::string& zone = settings_.guard.zone;
      return std::tuple{place.discovered != nullptr, !zone.empty() && place.listed.zone != zone,
                        std::hash<std::string>{}(subset_seed_ + place.listed.address)};
    });
    places.resize(engine::most_endpoints);
  }
  const std::size_t excess = found - places.size();
  if (std::exchange(excess_, excess) == excess) {
    return;
  }
  const std::string& name = settings_.guard.name;
  if (excess > 0) {
    log_.warn(fmt::format(
        "upstream {}: {} replicas were found, and the limit is {}, so this proxy leaves out {} of "
        "them, chosen at random",
        name, found, engine::most_endpoints, excess));
  } else {
    log_.info(fmt::format("upstream {}: all {} replicas are in use again", name, found));
  }
}

std::shared_ptr<Cluster::Member> Cluster::member_at(const Place& place) const {
  Endpoint endpoint{.name = place.listed.address,
                    .settings = *place.written,
                    .authority = authority_of(*place.written),
                    .address = socket_address(place.address),
                    .options = options_};
  endpoint.options.tls = place.written->tls;
  if (const Discovered* discovered = place.discovered) {
    if (!discovered->fallback_ip.empty()) {
      endpoint.options.fallback =
          net::Address::resolve(discovered->fallback_ip, place.address.port);
    }
    if (discovered->h2c && endpoint.settings.scheme == config::Scheme::http) {
      endpoint.settings.scheme = config::Scheme::h2c;
    }
  }
  const auto known = members_.find(endpoint.name);
  const bool unchanged = known != members_.end() && known->second->endpoint == endpoint;
  return unchanged ? known->second : std::make_shared<Member>(std::move(endpoint));
}

void Cluster::replace_members(Members members, TimePoint now) {
  const std::lock_guard lock{members_mutex_};
  members_.swap(members);
  size_ = members_.size();
  for (const auto& [name, member] : members) {
    const auto successor = members_.find(name);
    if (successor == members_.end() || successor->second != member) {
      member->listed = false;
      departures_.push_back({member, now});
    }
  }
  while (departures_.size() > engine::most_endpoints ||
         (!departures_.empty() && now - departures_.front().at > departure_memory)) {
    departures_.pop_front();
  }
}

Cluster::Members Cluster::members() const {
  const std::lock_guard lock{members_mutex_};
  return members_;
}

std::shared_ptr<const Cluster::Member> Cluster::find(std::string_view name) const {
  const std::lock_guard lock{members_mutex_};
  if (const auto found = members_.find(name); found != members_.end()) {
    return found->second;
  }
  const auto departure =
      std::find_if(departures_.rbegin(), departures_.rend(),
                   [name](const Departure& each) { return each.member->endpoint.name == name; });
  return departure != departures_.rend() ? departure->member : nullptr;
}

}  // namespace seawall::proxy
