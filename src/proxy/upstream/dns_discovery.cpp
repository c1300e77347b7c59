#include "proxy/upstream/dns_discovery.hpp"

#include <algorithm>
#include <span>

#include <fmt/format.h>

#include "config/address.hpp"

namespace seawall::proxy {
namespace {

using std::chrono::steady_clock;
using Result = net::Lookup::Result;

/// The longest pause while some name has no address, or has vanished.
constexpr Duration eager_refresh = std::chrono::seconds{1};
/// The shortest pause, however many requests ask for a lookup.
constexpr Duration least_refresh = std::chrono::milliseconds{100};

/// Reads on from the name, which is left with `ips`.
std::string describe(const net::Lookup& lookup, std::span<const std::string> ips) {
  if (lookup.result == Result::answered) {
    return ips.empty() ? "has no address" : "is at " + list_of(ips);
  }
  const std::string kept = ips.empty() ? "" : "; keeping " + list_of(ips);
  return lookup.result == Result::no_such_name
             ? "does not exist" + kept
             : fmt::format("cannot be looked up ({}){}", lookup.cause, kept);
}

}  // namespace

// DNS does not say which addresses belong to one machine, so the two families pair up in order.
void DnsDiscovery::Name::tell_clusters(const std::string& host, TimePoint now) const {
  Location location;
  for (std::size_t index = 0; index < ips.size(); ++index) {
    location.push_back(
        {.ip = ips[index],
         .fallback_ip = fallback_ips.empty() ? "" : fallback_ips[index % fallback_ips.size()]});
  }
  for (const auto& cluster : clusters) {
    cluster->locate(host, location, now);
  }
}

void DnsDiscovery::follow(const Topology& topology) {
  const config::Dns& dns = topology.config.dns;
  Orders orders{.options = {.timeout = dns.timeout},
                .refresh = dns.refresh,
                .keep_vanished = dns.keep_vanished};
  for (const config::Address& server : dns.servers) {
    orders.options.servers.push_back(to_string(server));
  }
  std::map<std::string, Name> names;
  for (const Upstream& upstream : topology.upstreams) {
    bool named = false;
    for (const config::Address& address : upstream.config.addresses) {
      if (needs_lookup(address)) {
        names[address.host].clusters.push_back(upstream.cluster);
        named = true;
      }
    }
    upstream.cluster->set_lookups(named ? rounds_ : nullptr);
  }
  for (const auto& [host, name] : names) {
    orders.names.push_back(host);
  }

  if (orders != orders_) {
    thread_ = {};
    orders_ = std::move(orders);
  }
  const std::lock_guard lock{mutex_};
  for (auto& [host, name] : names) {
    names_[host].clusters = std::move(name.clusters);
    name = std::move(names_[host]);
    if (!name.news.empty()) {
      name.tell_clusters(host, steady_clock::now());
    }
  }
  names_ = std::move(names);
  if (!thread_.joinable() && !names_.empty()) {
    thread_ = std::jthread{[this](const std::stop_token& stop) { run(stop); }};
  }
}

bool DnsDiscovery::informed() const {
  const std::lock_guard lock{mutex_};
  return std::ranges::all_of(names_, [](const auto& each) { return each.second.known; });
}

void DnsDiscovery::run(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    net::look_up(orders_.names, orders_.options, std::bind_front(&DnsDiscovery::take, this), stop);
    std::unique_lock lock{mutex_};
    const bool wanting = std::ranges::any_of(
        names_, [](const auto& each) { return each.second.ips.empty() || each.second.vanished; });
    const Duration span = wanting ? std::min(orders_.refresh, eager_refresh) : orders_.refresh;
    lock.unlock();
    rounds_->pause(std::min(span, least_refresh), span, stop);
  }
}

void DnsDiscovery::take(const std::string& host, const net::Lookup& lookup) {
  const std::lock_guard lock{mutex_};
  Name& name = names_.at(host);
  const TimePoint now = steady_clock::now();
  if (lookup.result == Result::answered) {
    name.ips = lookup.ips;
    name.fallback_ips = lookup.fallback_ips.value_or(name.fallback_ips);
    name.vanished.reset();
  } else if (lookup.result == Result::no_such_name && !name.vanished) {
    name.vanished = now;
  }
  name.known = name.known || lookup.result == Result::answered || name.vanished;
  if (name.vanished && now - *name.vanished >= orders_.keep_vanished) {
    name.ips.clear();
    name.fallback_ips.clear();
  }
  name.tell_clusters(host, now);
  if (std::string news = describe(lookup, name.ips); news != name.news) {
    name.news = std::move(news);
    const std::string line = fmt::format("DNS name {} {}", host, name.news);
    if (lookup.ips.empty()) {
      log_.warn(line);
    } else {
      log_.info(line);
    }
  }
}

}  // namespace seawall::proxy
