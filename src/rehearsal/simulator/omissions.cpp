#include "rehearsal/simulator/omissions.hpp"

#include <algorithm>
#include <set>

#include <fmt/core.h>

#include "config/routes.hpp"
#include "http/message.hpp"
#include "rehearsal/scenario/wiring.hpp"

namespace seawall::rehearsal {
namespace {

/// Whether the route has a limit for each key, and the call lacks the header that holds the key.
bool lacks_key(const CallSite& site, const config::Route& route, const config::Upstream& upstream) {
  const auto missing = [&site](const std::string& header) {
    const bool sent = site.load != nullptr && site.load->identities &&
                      http::same(header, site.load->identities->header);
    return !header.empty() && header != config::client_address_key && !sent;
  };
  return route.guarded && (missing(route.concurrency_key_header) ||
                           std::ranges::any_of(route.rate_key_headers, missing) ||
                           std::ranges::any_of(upstream.rate_key_headers, missing));
}

void add_omissions(const CallSite& site, const GuardFile& file, const config::Route& route,
                   std::set<std::string>& lines) {
  const std::string place = config::describe(file.config, route);
  if (route.idempotency) {
    lines.insert(fmt::format("{}: {} keeps no idempotency keys in a simulation; a drill does",
                             file.path, place));
  }
  if (lacks_key(site, route, file.config.upstreams[route.upstream])) {
    lines.insert(fmt::format(
        R"({}: {} has a limit for each key, but some calls carry no key; give the load "identities")",
        file.path, place));
  }
  if ((site.load == nullptr || !site.load->identities) &&
      config::is_keyed_by(route, file.config.upstreams[route.upstream],
                          config::client_address_key)) {
    lines.insert(fmt::format(
        R"({}: {} has a limit for each client address, but all calls come from one address; )"
        R"(give the load "identities")",
        file.path, place));
  }
  if (file.config.limits.connections || file.config.limits.memory) {
    lines.insert(fmt::format(
        "{}: a simulation meets no limit on connections or memory; a drill does", file.path));
  }
}

/// A route that asks for a header takes only the calls that name it, or that no other route takes.
void add_header_routes(const GuardFile& file, const std::set<const config::Route*>& taken,
                       std::set<std::string>& lines) {
  for (const config::Listener& listener : file.config.listeners) {
    for (const config::Route& route : listener.routes) {
      if (!route.header.name.empty() && !taken.contains(&route)) {
        lines.insert(fmt::format(R"({}: {} matches on a header, and no call names it in "route")",
                                 file.path, config::describe(file.config, route)));
      }
    }
  }
}

}  // namespace

std::vector<std::string> omissions(const Scenario& scenario) {
  std::set<std::string> lines;
  for (const Variant& variant : scenario.variants) {
    std::set<const config::Route*> taken;
    for (const CallSite& site : call_sites(scenario)) {
      if (const auto place = find_proxy_route(scenario, variant, site.caller, site.call)) {
        add_omissions(site, variant.guards[place->guard], route_of(variant, *place), lines);
        taken.insert(&route_of(variant, *place));
      }
    }
    for (const GuardFile& file : variant.guards) {
      add_header_routes(file, taken, lines);
    }
  }
  return {lines.begin(), lines.end()};
}

}  // namespace seawall::rehearsal
