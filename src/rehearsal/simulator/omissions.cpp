#include "rehearsal/simulator/omissions.hpp"

#include <algorithm>
#include <ranges>
#include <set>

#include <fmt/core.h>

#include "config/routes.hpp"
#include "rehearsal/scenario/wiring.hpp"

namespace seawall::rehearsal {
namespace {

bool limits_by_key(const config::Route& route, const config::Upstream& upstream) {
  return route.guarded &&
         (route.operation.concurrency.per_key || upstream.guard.concurrency.per_key ||
          std::ranges::any_of(route.operation.rate_limit, &RateLimitOptions::keyed) ||
          std::ranges::any_of(upstream.guard.rate_limit, &RateLimitOptions::keyed));
}

void add_omissions(const GuardFile& file, const config::Route& route,
                   std::set<std::string>& lines) {
  const std::string place = config::describe(file.config, route);
  if (route.idempotency) {
    lines.insert(fmt::format("{}: {} keeps no idempotency keys in a simulation; a drill does",
                             file.path, place));
  }
  if (limits_by_key(route, file.config.upstreams[route.upstream])) {
    lines.insert(fmt::format("{}: {} has a limit for each key, but simulated calls carry no key",
                             file.path, place));
  }
  if (file.config.limits.connections || file.config.limits.memory) {
    lines.insert(fmt::format(
        "{}: a simulation meets no limit on connections or memory; a drill does", file.path));
  }
}

}  // namespace

std::vector<std::string> omissions(const Scenario& scenario) {
  std::set<std::string> lines;
  for (const Variant& variant : scenario.variants) {
    const auto follow = [&](const std::string& caller, const Ask& ask) {
      if (const auto way = passage(scenario, variant, caller, ask)) {
        add_omissions(variant.guards[way->guard], route_of(variant, *way), lines);
      }
    };
    for (const Traffic& traffic : scenario.load) {
      follow(traffic.name, traffic.ask);
    }
    for (const Service& service : scenario.services) {
      for (const ServiceCall& call : service.calls | std::views::join) {
        follow(service.name, call.ask);
      }
    }
  }
  return {lines.begin(), lines.end()};
}

}  // namespace seawall::rehearsal
