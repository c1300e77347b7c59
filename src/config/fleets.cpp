#include "config/fleets.hpp"

#include <algorithm>

namespace seawall::config {
namespace {

bool uses(const Config& config, const SharedLimit& shared) {
  return std::ranges::count(config.fleet_limits, shared.limit, &SharedLimit::limit) > 0;
}

/// A limit serves one rule, though the rules of two listeners may have one name.
bool succeeds(const SharedLimit& fresh, const SharedLimit& old, const Config& config) {
  return fresh.name == old.name && fresh.url == old.url && fresh.instances == old.instances &&
         !uses(config, old);
}

void substitute(Config& config, const std::shared_ptr<FleetLimit>& from,
                const std::shared_ptr<FleetLimit>& to) {
  const auto substitute_in = [&](std::vector<RateLimitOptions>& rules) {
    for (RateLimitOptions& rule : rules) {
      rule.store = rule.store == from ? to : rule.store;
    }
  };
  for (Upstream& upstream : config.upstreams) {
    substitute_in(upstream.guard.rate_limit);
  }
  for (Listener& listener : config.listeners) {
    for (Route& route : listener.routes) {
      substitute_in(route.operation.rate_limit);
    }
  }
}

}  // namespace

void Fleets::open(Config& config) {
  for (SharedLimit& shared : config.fleet_limits) {
    const auto known = std::ranges::find_if(
        fleets_, [&](const Fleet& each) { return succeeds(shared, each.settings, config); });
    if (known != fleets_.end()) {
      substitute(config, std::exchange(shared.limit, known->settings.limit), known->settings.limit);
      continue;
    }
    const store::Store redis{{.url = shared.url}};
    const auto report = [warn = warn_, name = redis.name()](const store::Answer<void>& state) {
      warn(state ? name + ": works again"
                 : state.error().message + "; this process keeps to its share of the rate limit");
    };
    const store::FleetLimitOptions options{
        .name = shared.name, .instances = shared.instances, .on_change = report};
    fleets_.push_back({shared, std::make_unique<store::RateSync>(redis, options, shared.limit)});
  }
}

void Fleets::close_unused(const Config& config) {
  std::erase_if(fleets_, [&](const Fleet& each) { return !uses(config, each.settings); });
}

}  // namespace seawall::config
