#include "rehearsal/drill/running_proxies.hpp"

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <system_error>

#include "config/address.hpp"
#include "config/routes.hpp"
#include "config/stores.hpp"
#include "proxy/proxy.hpp"
#include "proxy/topology.hpp"

namespace seawall::drill {
namespace {

using rehearsal::Scenario;
using rehearsal::Variant;

void add_endpoint(config::Upstream& upstream, std::uint16_t port, const std::string& zone) {
  upstream.addresses.push_back({.host = loopback_host, .port = port});
  upstream.guard.endpoints.push_back({config::to_string(upstream.addresses.back()), zone});
}

void redirect(config::Upstream& upstream, const Scenario& scenario, const DrillAddresses& where) {
  upstream.addresses.clear();
  upstream.guard.endpoints.clear();
  const auto service = find_service(scenario, upstream.guard.name);
  if (!service) {
    return add_endpoint(upstream, where.closed_port, "");
  }
  const auto& zones = scenario.services[*service].replicas;
  for (std::size_t replica = 0; replica < zones.size(); ++replica) {
    add_endpoint(upstream, where.ports[*service][replica], zones[replica]);
  }
}

bool serves_own_service(const Scenario& scenario, const Variant& variant, std::size_t guard,
                        std::size_t listener) {
  return std::ranges::any_of(call_sites(scenario), [&](const rehearsal::CallSite& site) {
    const auto service = find_service(scenario, site.caller);
    const auto place = find_proxy_route(scenario, variant, site.caller, site.call);
    return service && !scenario.services[*service].is_fake() && place && place->guard == guard &&
           place->listener == listener;
  });
}

}  // namespace

config::Config redirected(const Scenario& scenario, const Variant& variant, std::size_t guard,
                          const DrillAddresses& addresses, std::size_t proxy) {
  config::Config config = variant.guards[guard].config;
  for (std::size_t index = 0; index < config.listeners.size(); ++index) {
    config::Listener& listener = config.listeners[index];
    const bool known = proxy == 0 && serves_own_service(scenario, variant, guard, index);
    listener.address = {.host = loopback_host,
                        .port = known ? listener.address.port : std::uint16_t{0}};
    listener.tls = nullptr;
    listener.proxy_protocol = false;
    if (config::trusts_anybody(listener)) {
      listener.trusted_peers = {{loopback_host}};
    }
  }
  for (config::Upstream& upstream : config.upstreams) {
    redirect(upstream, scenario, addresses);
  }
  config.store = addresses.store;
  config.admin.address.reset();
  config.access_log.clear();
  return config;
}

RunningProxies::TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

const std::filesystem::path& RunningProxies::TemporaryFolder::path() {
  if (path_.empty()) {
    std::string name = std::filesystem::temp_directory_path() / "seawall-drill-XXXXXX";
    if (mkdtemp(name.data()) == nullptr) {
      throw std::system_error{errno, std::generic_category(), "cannot make " + name};
    }
    path_ = name;
  }
  return path_;
}

RunningProxies::RunningProxies(const Scenario& scenario, const Variant& variant,
                               std::vector<std::vector<std::uint16_t>> ports) {
  DrillAddresses addresses{.ports = std::move(ports), .closed_port = closed_port_.number()};
  for (std::size_t guard = 0; guard < variant.guards.size(); ++guard) {
    const rehearsal::GuardFile& file = variant.guards[guard];
    if (config::keeps_keys(file.config)) {
      addresses.store = "sqlite:" + (folder_.path() / (std::to_string(guard) + ".db")).string();
    }
    auto& started = proxies_.emplace_back();
    for (std::size_t index = 0; index < file.all_proxies(); ++index) {
      started.push_back(std::make_unique<proxy::Proxy>(
          redirected(scenario, variant, guard, addresses, index), proxy::Logging::off));
      const auto topology = started.back()->topology();
      for (const proxy::Upstream& upstream : topology->upstreams) {
        const std::string& name = upstream.config.guard.name;
        if (find_service(scenario, name)) {
          labels_.push_back(label_of(variant, guard, name, index));
          watched_.push_back(upstream.dependency);
        }
      }
    }
  }
}

RunningProxies::~RunningProxies() = default;

std::uint16_t RunningProxies::port_of(const rehearsal::ProxyRoute& place, std::size_t proxy) const {
  return proxies_[place.guard][proxy]->ports()[place.listener];
}

void RunningProxies::sample(rehearsal::Slice& slice, TimePoint now) const {
  slice.guards.clear();
  for (const auto& dependency : watched_) {
    slice.add_guard(dependency->stats(now));
  }
}

}  // namespace seawall::drill
