#include "rehearsal/scenario/wiring.hpp"

#include <algorithm>
#include <ranges>
#include <span>
#include <tuple>

#include <fmt/core.h>

#include "config/quantities.hpp"
#include "proxy/router.hpp"

namespace seawall::rehearsal {
namespace {

void count_attempts(const Scenario& scenario, std::size_t service, std::vector<double>& attempts) {
  ++attempts[service];
  for (const CallSpec& call : scenario.services[service].calls | std::views::join) {
    count_attempts(scenario, call.service, attempts);
  }
}

std::string targets(const Scenario& scenario, const Fault& fault) {
  if (!fault.service) {
    return fault.zone.empty() ? "load" : "zone " + fault.zone;
  }
  const ServiceSpec& service = scenario.services[*fault.service];
  std::string words = service.name;
  if (fault.replicas) {
    words =
        fmt::format("{} replica{} of {}", *fault.replicas, fault.replicas == 1 ? "" : "s", words);
  }
  if (fault.operation) {
    words = fmt::format("{} on {}", service.operations[*fault.operation].name, words);
  }
  if (fault.workers) {
    words = fmt::format("{:.3g}% of the workers of {}", fault.workers->fraction() * 100, words);
  }
  return fault.zone.empty() ? words : fmt::format("{} in {}", words, fault.zone);
}

}  // namespace

std::vector<CallSite> call_sites(const Scenario& scenario) {
  std::vector<CallSite> sites;
  for (const LoadSpec& load : scenario.load) {
    for (const CallSpec& call : load.calls) {
      sites.push_back({load.name, call, &load});
    }
  }
  for (const ServiceSpec& service : scenario.services) {
    for (const CallSpec& call : service.calls | std::views::join) {
      sites.push_back({service.name, call});
    }
  }
  return sites;
}

http::Field header_for(const config::Route& route) {
  return {route.header.name, route.header.value ? std::string_view{*route.header.value} : "1"};
}

std::optional<ProxyRoute> find_route_in(const config::Config& config, std::size_t upstream,
                                        const CallSpec& call) {
  const auto rank = [&config](const ProxyRoute& place) {
    const config::Route& route = config.listeners[place.listener].routes[place.route];
    return std::tuple{!place.named, !route.header.name.empty(), place.path.size()};
  };
  std::optional<ProxyRoute> best;
  int number = 0;
  for (std::size_t listener = 0; listener < config.listeners.size(); ++listener) {
    const auto& routes = config.listeners[listener].routes;
    const proxy::Router router{routes};
    for (std::size_t index = 0; index < routes.size(); ++index) {
      const config::Route& route = routes[index];
      const bool named = call.route == std::to_string(++number) ||
                         (!call.route.empty() && call.route == route.operation.name);
      const ProxyRoute place{.listener = listener,
                             .route = index,
                             .path = call.path.empty() ? route.prefix : call.path,
                             .named = named};
      const http::Field header = header_for(route);
      const http::RequestHead head{.method = call.method,
                                   .target = place.path,
                                   .authority = route.host,
                                   .fields = {&header, header.name.empty() ? 0U : 1U}};
      std::string storage;
      if (route.upstream == upstream && router.match(head, storage).route == index &&
          (!best || rank(place) < rank(*best))) {
        best = place;
      }
    }
  }
  return best;
}

std::optional<ProxyRoute> find_proxy_route(const Scenario& scenario, const Variant& variant,
                                           std::string_view caller, const CallSpec& call) {
  for (std::size_t guard = 0; guard < variant.guards.size(); ++guard) {
    const GuardFile& file = variant.guards[guard];
    const auto upstream = find_upstream(file.config, scenario.services[call.service].name);
    if (!upstream || (!file.callers.empty() && std::ranges::count(file.callers, caller) == 0)) {
      continue;
    }
    if (auto found = find_route_in(file.config, *upstream, call)) {
      found->guard = guard;
      return found;
    }
  }
  return std::nullopt;
}

const config::Route& route_of(const Variant& variant, const ProxyRoute& place) {
  return variant.guards[place.guard].config.listeners[place.listener].routes[place.route];
}

std::size_t pick_proxy(const GuardFile& file, Duration time, engine::Random& random) {
  Duration::rep replaced = 0;
  if (file.rollout && time >= file.rollout->at) {
    replaced =
        std::min<Duration::rep>((time - file.rollout->at) / file.rollout->every + 1, file.proxies);
  }
  return replaced + (file.proxies > 1 ? random.below(file.proxies) : 0);
}

std::string label_of(const Variant& variant, std::size_t guard, std::string_view upstream,
                     std::size_t proxy) {
  const auto has_it = [upstream](const GuardFile& file) {
    return find_upstream(file.config, upstream).has_value();
  };
  const GuardFile& file = variant.guards[guard];
  std::string label{upstream};
  if (std::ranges::count_if(variant.guards, has_it) > 1) {
    label += fmt::format(" ({})", file.callers.empty() ? file.path.substr(file.path.rfind('/') + 1)
                                                       : file.callers.front());
  }
  return file.all_proxies() > 1 ? fmt::format("{} #{}", label, proxy + 1) : label;
}

std::optional<std::size_t> find_upstream(const config::Config& config, std::string_view name) {
  const auto named = [name](const config::Upstream& each) { return each.guard.name == name; };
  const auto found = std::ranges::find_if(config.upstreams, named);
  if (found == config.upstreams.end()) {
    return std::nullopt;
  }
  return found - config.upstreams.begin();
}

std::optional<std::size_t> find_service(const Scenario& scenario, std::string_view name) {
  const auto found = std::ranges::find(scenario.services, name, &ServiceSpec::name);
  if (found == scenario.services.end()) {
    return std::nullopt;
  }
  return found - scenario.services.begin();
}

std::vector<double> fan_out(const Scenario& scenario, std::size_t service) {
  std::vector<double> attempts(scenario.services.size());
  count_attempts(scenario, service, attempts);
  return attempts;
}

bool reaches(const Scenario& scenario, const Fault& fault, std::size_t service,
             std::size_t replica) {
  if (fault.kind == FaultKind::surge || fault.service.value_or(service) != service) {
    return false;
  }
  const std::span zones{scenario.services[service].replicas};
  const auto covered = [&](const std::string& zone) {
    return fault.zone.empty() || zone == fault.zone;
  };
  return covered(zones[replica]) &&
         (!fault.replicas ||
          std::ranges::count_if(zones.first(replica), covered) < *fault.replicas);
}

Duration first_fault_at(const Scenario& scenario) {
  Duration until = scenario.duration;
  for (const Fault& fault : scenario.faults) {
    until = std::min(until, fault.at);
  }
  return until;
}

Duration measured_from(const Scenario& scenario) {
  return scenario.faults.empty() ? Duration::zero() : first_fault_at(scenario);
}

std::string_view to_string(FaultKind kind) { return fault_names[static_cast<std::size_t>(kind)]; }

std::string describe_unknown_workers(const ServiceSpec& service) {
  return fmt::format(R"(the capacity of {} is unknown; write its "workers" in the file, or give )"
                     "`seawall scenario` --workers or --capacity",
                     service.name);
}

std::string describe(const Scenario& scenario, const Fault& fault) {
  const std::string who = fault.load ? scenario.load[*fault.load].name : targets(scenario, fault);
  switch (fault.kind) {
    case FaultKind::delay:
      if (fault.delay == Duration::zero()) {
        return fmt::format("{} working {:g} times as long", who, fault.slowdown);
      }
      return fmt::format("{} delayed by {}", who, config::format_duration(fault.delay));
    case FaultKind::error:
      return fmt::format("{} answering {}", who, fault.status);
    case FaultKind::reset:
      return who + " resetting connections";
    case FaultKind::black_hole:
      return who + " unreachable";
    case FaultKind::lossy_link:
      return fmt::format("{} losing {:g}% of packets", who, fault.loss.fraction() * 100);
    case FaultKind::lost_reply:
      return who + " losing replies";
    case FaultKind::cut_off:
      return who + " cut off";
    case FaultKind::surge:
      return fmt::format("{} at {:g} times its rate", who, fault.factor);
    case FaultKind::kill:
      return who + " killed";
    case FaultKind::pause:
      return who + " paused";
    case FaultKind::flush:
      break;
  }
  return "the cache of " + who + " emptied";
}

}  // namespace seawall::rehearsal
