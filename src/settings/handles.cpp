#include "settings/handles.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include <fmt/core.h>

#include "config/diagnostics.hpp"
#include "config/routes.hpp"
#include "library/access.hpp"
#include "policy/validate.hpp"
#include "settings/proxy_keys.hpp"

namespace seawall::settings {
namespace {

using config::BadValue;
using config::quote;

/// A program would otherwise send its calls to an address that means nothing.
const config::Upstream& usable(const config::Config& config, std::size_t index) {
  const config::Upstream& upstream = config.upstreams[index];
  const auto discovered = [](const config::Address& each) { return each.service.has_value(); };
  if (std::ranges::any_of(upstream.addresses, discovered)) {
    throw BadValue{fmt::format(
        "the upstream {} has a kubernetes:// endpoint, which only the proxy can follow; give the "
        "Service's name and port instead",
        quote(upstream.guard.name))};
  }
  return upstream;
}

const config::Upstream& upstream_named(const config::Config& config, std::string_view name) {
  std::vector<std::string_view> names;
  for (std::size_t index = 0; index < config.upstreams.size(); ++index) {
    if (names.emplace_back(config.upstreams[index].guard.name) == name) {
      return usable(config, index);
    }
  }
  throw BadValue{fmt::format("the program asks for the upstream {}, and there is none; {}",
                             quote(name), config::suggest(name, names))};
}

std::vector<const config::Route*> routes_named(const config::Config& config,
                                               std::optional<std::string_view> name) {
  std::vector<const config::Route*> found;
  for (const config::Listener& listener : config.listeners) {
    for (const config::Route& route : listener.routes) {
      if (!name || route.operation.name == name) {
        found.push_back(&route);
      }
    }
  }
  return found;
}

const config::Route& route_named(const config::Config& config, std::string_view name) {
  const auto found = routes_named(config, name);
  if (found.size() > 1) {
    throw BadValue{fmt::format(
        R"(the program asks for the route {}, and there are {}; give each a "name" of its own)",
        quote(name), found.size())};
  }
  if (found.empty()) {
    std::vector<std::string_view> names;
    for (const config::Route* route : routes_named(config, std::nullopt)) {
      names.emplace_back(route->operation.name);
    }
    throw BadValue{
        fmt::format("the program asks for the route {}, and there is none; {}", quote(name),
                    names.empty() ? R"("listeners" is off)" : config::suggest(name, names))};
  }
  return *found.front();
}

/// For `guard: off`. A call still needs to be told where to go.
GuardOptions unguarded(const config::Route& route, const config::Upstream& upstream) {
  GuardOptions options = config::deadline_only(route, upstream);
  options.endpoints = upstream.guard.endpoints;
  options.zone = upstream.guard.zone;
  return options;
}

}  // namespace

Guard Handles::guard(const config::Config& config, std::string_view name) {
  if (const auto taken = guards_.find(name); taken != guards_.end()) {
    return taken->second;
  }
  const config::Upstream& upstream = upstream_named(config, name);
  const Guard guard = registry_.add(Guard{completed(upstream.guard)});
  note_proxy_keys(upstream, log_);
  return guards_.emplace(name, guard).first->second;
}

Operation Handles::operation(const config::Config& config, std::string_view name) {
  return route(config, name).operation;
}

Admission Handles::admission(const config::Config& config, std::string_view name) {
  Admission admission;
  Guard& inner = detail::Access::guard(admission);
  if (routes_named(config, name).empty()) {
    inner = guard(config, name);
  } else {
    static_cast<Operation&>(inner) = operation(config, name);
  }
  return admission;
}

const Handles::TakenRoute& Handles::route(const config::Config& config, std::string_view name) {
  if (const auto taken = routes_.find(name); taken != routes_.end()) {
    return taken->second;
  }
  const config::Route& route = route_named(config, name);
  const config::Upstream& upstream = usable(config, route.upstream);
  const Guard owner = route.guarded ? guard(config, upstream.guard.name)
                                    : Guard{completed(unguarded(route, upstream))};
  note_proxy_keys(route, upstream, log_);
  TakenRoute taken{upstream.guard.name, route.guarded, owner,
                   owner.operation(config::operation_of(route))};
  return routes_.emplace(name, std::move(taken)).first->second;
}

void Handles::follow(const config::Config& config) {
  std::vector<std::pair<Guard, GuardOptions>> guards;
  std::vector<std::pair<Operation, OperationOptions>> operations;
  for (const auto& [name, guard] : guards_) {
    const config::Upstream& upstream = upstream_named(config, name);
    guards.emplace_back(guard, completed(upstream.guard));
    note_proxy_keys(upstream, log_);
  }
  for (const auto& [name, taken] : routes_) {
    const config::Route& route = route_named(config, name);
    const config::Upstream& upstream = usable(config, route.upstream);
    if (upstream.guard.name != taken.upstream || route.guarded != taken.guarded) {
      throw BadValue{fmt::format(
          R"(the route {} is in use, so its "upstream" and "guard" can change only at a restart)",
          quote(name))};
    }
    if (!route.guarded) {
      guards.emplace_back(taken.guard, completed(unguarded(route, upstream)));
    }
    operations.emplace_back(taken.operation, config::operation_of(route));
    note_proxy_keys(route, upstream, log_);
  }

  for (const auto& [guard, options] : guards) {
    guard.reconfigure(options);
  }
  for (const auto& [operation, options] : operations) {
    operation.reconfigure(options);
  }
}

GuardOptions Handles::completed(GuardOptions options) const {
  if (complete_) {
    complete_(options);
  }
  return engine::validated(options);
}

}  // namespace seawall::settings
