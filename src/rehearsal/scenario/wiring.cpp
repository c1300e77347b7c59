#include "rehearsal/scenario/wiring.hpp"

#include <algorithm>
#include <span>

#include <fmt/core.h>

#include "config/quantities.hpp"
#include "proxy/router.hpp"

namespace seawall::rehearsal {
namespace {

std::optional<Passage> passage_in(const config::Config& config, std::size_t upstream,
                                  const std::string& path) {
  std::optional<Passage> best;
  for (std::size_t listener = 0; listener < config.listeners.size(); ++listener) {
    const auto& routes = config.listeners[listener].routes;
    const proxy::Router router{routes};
    for (std::size_t index = 0; index < routes.size(); ++index) {
      const config::Route& route = routes[index];
      const std::string& asked = path.empty() ? route.prefix : path;
      std::string storage;
      if (route.upstream == upstream && router.match(route.host, asked, storage).route == index &&
          (!best || asked.size() < best->path.size())) {
        best = {.listener = listener, .route = index, .path = asked};
      }
    }
  }
  return best;
}

void count_attempts(const Scenario& scenario, std::size_t service, std::vector<double>& attempts) {
  ++attempts[service];
  for (const Stage& stage : scenario.services[service].calls) {
    for (const ServiceCall& call : stage) {
      count_attempts(scenario, call.ask.service, attempts);
    }
  }
}

std::string victims(const Scenario& scenario, const Fault& fault) {
  if (!fault.service) {
    return fault.zone.empty() ? "load" : "zone " + fault.zone;
  }
  std::string words = scenario.services[*fault.service].name;
  if (fault.replicas) {
    words =
        fmt::format("{} replica{} of {}", *fault.replicas, fault.replicas == 1 ? "" : "s", words);
  }
  return fault.zone.empty() ? words : fmt::format("{} in {}", words, fault.zone);
}

}  // namespace

std::optional<Passage> passage(const Scenario& scenario, const Variant& variant,
                               std::string_view caller, const Ask& ask) {
  for (std::size_t guard = 0; guard < variant.guards.size(); ++guard) {
    const GuardFile& file = variant.guards[guard];
    const auto upstream = find_upstream(file.config, scenario.services[ask.service].name);
    if (!upstream || (!file.callers.empty() && std::ranges::count(file.callers, caller) == 0)) {
      continue;
    }
    if (auto found = passage_in(file.config, *upstream, ask.path)) {
      found->guard = guard;
      return found;
    }
  }
  return std::nullopt;
}

const config::Route& route_of(const Variant& variant, const Passage& passage) {
  return variant.guards[passage.guard].config.listeners[passage.listener].routes[passage.route];
}

std::string label_of(const Variant& variant, std::size_t guard, std::string_view upstream) {
  const auto has_it = [upstream](const GuardFile& file) {
    return find_upstream(file.config, upstream).has_value();
  };
  if (std::ranges::count_if(variant.guards, has_it) < 2) {
    return std::string{upstream};
  }
  const GuardFile& file = variant.guards[guard];
  return fmt::format(
      "{} ({})", upstream,
      file.callers.empty() ? file.path.substr(file.path.rfind('/') + 1) : file.callers.front());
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
  const auto found = std::ranges::find(scenario.services, name, &Service::name);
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

Duration calm_until(const Scenario& scenario) {
  Duration until = scenario.duration;
  for (const Fault& fault : scenario.faults) {
    until = std::min(until, fault.at);
  }
  return until;
}

Duration judged_from(const Scenario& scenario) {
  return scenario.faults.empty() ? Duration::zero() : calm_until(scenario);
}

std::string_view to_string(FaultKind kind) { return fault_names[static_cast<std::size_t>(kind)]; }

std::string describe(const Scenario& scenario, const Fault& fault) {
  const std::string who =
      fault.traffic ? scenario.load[*fault.traffic].name : victims(scenario, fault);
  switch (fault.kind) {
    case FaultKind::delay:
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
