// The `variants` of a scenario file, and the Seawall files that they name.
#include <algorithm>
#include <array>
#include <filesystem>

#include <fmt/core.h>

#include "config/address.hpp"
#include "config/http_text.hpp"
#include "config/load.hpp"
#include "config/single_service.hpp"
#include "rehearsal/scenario/reading.hpp"
#include "rehearsal/scenario/wiring.hpp"

namespace seawall::rehearsal::reading {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t most_variants = 8;
constexpr std::size_t most_guards = 32;
constexpr int most_proxies = 64;

constexpr std::array<std::string_view, 2> expectations{"hold", "collapse"};

struct FileSources {
  const config::Environment& environment;
  const BuiltInFiles& built_in;
};

/// One proxy stands for the whole fleet in a rehearsal, so its own count is the fleet's.
void count_alone(config::Config& config) {
  const auto unshare = [](std::vector<RateLimitOptions>& rules) {
    for (RateLimitOptions& rule : rules) {
      rule.store.reset();
    }
  };
  for (config::Upstream& upstream : config.upstreams) {
    unshare(upstream.guard.rate_limit);
  }
  for (config::Listener& listener : config.listeners) {
    for (config::Route& route : listener.routes) {
      unshare(route.operation.rate_limit);
    }
  }
  config.fleet_limits.clear();
}

/// A program calls the upstreams of a file without listeners by name. Here each gets a route.
void route_each_upstream(config::Config& config) {
  for (std::size_t index = 0; index < config.upstreams.size(); ++index) {
    config::Listener& listener = config.listeners.emplace_back();
    listener.address = config::parse_listen_address("0");
    config::Route& route = listener.routes.emplace_back();
    route.operation.name = "/";
    route.upstream = index;
  }
}

void read_file(const Setting& setting, GuardFile& guard, const FileSources& sources) {
  // The name starts every line of the file's own mistakes and warnings.
  const std::string name = config::parse_label(setting.text());
  guard.path = std::filesystem::path{setting.folder()} / name;
  try {
    const auto known = sources.built_in.find(name);
    guard.config = config::parse(
        known != sources.built_in.end() ? known->second : config::read_file(guard.path), guard.path,
        sources.environment);
  } catch (const config::BadFile& error) {
    throw BadValue{fmt::format("names a file that cannot be used:\n{}", error.what())};
  }
  if (guard.all_proxies() > 1 && !guard.config.fleet_limits.empty()) {
    throw BadValue{R"(has a rate limit with a "store", which a rehearsal cannot share between )"
                   R"(proxies; remove "proxies" and "rollout", or that store)"};
  }
  count_alone(guard.config);
  if (guard.config.listeners.empty()) {
    route_each_upstream(guard.config);
  }
}

/// The proxy that `seawall proxy --upstream` starts. A rehearsal replaces both of its addresses.
void read_upstream(const Setting& setting, GuardFile& guard, const Scenario& scenario) {
  guard.path = scenario.services[service_named(setting, scenario)].name;
  guard.config = config::single_service(config::parse_listen_address("8080"),
                                        {config::parse_endpoint_address("9000")});
  guard.config.upstreams.front().guard.name = guard.path;
}

void read_deadline(const Setting& setting, GuardFile& guard) {
  Duration deadline = Duration::max();
  if (!setting.is_off()) {
    into_span(deadline, 1ms)(setting);
  }
  for (config::Upstream& upstream : guard.config.upstreams) {
    upstream.guard.deadline = deadline;
    upstream.sets_deadline = true;
  }
}

void read_callers(const Setting& setting, GuardFile& guard, const Scenario& scenario) {
  std::vector<std::string_view> names = names_of(scenario.services);
  std::ranges::copy(names_of(scenario.load), std::back_inserter(names));
  const auto add = [&](const Setting& name) {
    guard.callers.emplace_back(names[name.choice(names)]);
  };
  if (setting.read_items(add) == 0) {
    throw BadValue{"must name at least one; leave it out for all"};
  }
}

void read_embedded(const Setting& setting, GuardFile& guard, const Scenario& scenario) {
  config::into(guard.embedded)(setting);
  if (guard.embedded && std::ranges::all_of(scenario.services, &ServiceSpec::is_fake)) {
    throw BadValue{R"(needs a service with a "command" or an "address" to apply the file)"};
  }
}

/// A file that no call uses would make a variant look guarded when it is not.
void check_last_guard(const Variant& variant, const Scenario& scenario) {
  const GuardFile& guard = variant.guards.back();
  bool used = false;
  for (const auto& [caller, call, load] : call_sites(scenario)) {
    const std::string& service = scenario.services[call.service].name;
    if (!find_upstream(guard.config, service) ||
        (!guard.callers.empty() && std::ranges::count(guard.callers, caller) == 0)) {
      continue;
    }
    const auto place = find_proxy_route(scenario, variant, caller, call);
    if (!place) {
      throw BadValue{fmt::format(R"(has no route that takes {} to {}; change the "path" of {})",
                                 call.path.empty() ? "anything" : config::quote(call.path),
                                 config::quote(service), config::quote(caller))};
    }
    used = used || place->guard + 1 == variant.guards.size();
  }
  if (!used) {
    throw BadValue{
        "guards no call; it needs an upstream with the name of a service that its callers call, "
        "and that no earlier file guards"};
  }
}

void read_guard(const Setting& setting, Variant& variant, const Scenario& scenario,
                const FileSources& sources) {
  make_room(variant.guards.size(), most_guards);
  GuardFile& guard = variant.guards.emplace_back();
  const auto file = [&](const Setting& value) { read_file(value, guard, sources); };
  if (setting.is_map()) {
    const bool by_flags = setting.find("upstream").has_value();
    const auto deadline = [&](const Setting& value) { read_deadline(value, guard); };
    setting.read_keys({
        {"proxies", into_count(guard.proxies, 1, most_proxies)},
        {"rollout",
         [&](const Setting& value) {
           Rollout& rollout = guard.rollout.emplace();
           value.read_keys({config::required("at", into_span(rollout.at, 0s, scenario.duration)),
                            config::required("every", into_span(rollout.every, 1ms))});
         }},
        {"upstream", [&](const Setting& value) { read_upstream(value, guard, scenario); }},
        by_flags ? config::refused("file", R"(cannot stand beside "upstream"; remove one)")
                 : config::required("file", file),
        by_flags ? Key{"deadline", deadline}
                 : config::refused("deadline", R"(goes with "upstream"; a file has its own)"),
        {"callers", [&](const Setting& value) { read_callers(value, guard, scenario); }},
        {"embedded", [&](const Setting& value) { read_embedded(value, guard, scenario); }},
    });
  } else {
    file(setting);
  }
  if (setting.sound()) {
    check_last_guard(variant, scenario);
  }
}

void read_variant(const Setting& setting, Variant& variant, const Scenario& scenario,
                  const FileSources& sources) {
  const auto guards = [&](const Setting& files) {
    files.read_items([&](const Setting& file) { read_guard(file, variant, scenario, sources); });
  };
  // Text in the place of the map is one or the other, and only a file's name has a dot.
  const bool names_file = setting.as_written().find('.') != std::string_view::npos;
  setting.read_keys({
      {.name = "expect",
       .read = config::into_choice(variant.expect, expectations),
       .chief = !names_file},
      {.name = "seawall", .read = guards, .chief = names_file},
  });
}

}  // namespace

void read_variants(const Setting& setting, Scenario& scenario,
                   const config::Environment& environment, const BuiltInFiles& built_in) {
  setting.read_entries([&](const Setting& entry) {
    make_room(scenario.variants.size(), most_variants);
    Variant& variant = scenario.variants.emplace_back(Variant{.name = parse_name(entry.key())});
    entry.as_place("variant " + config::quote(variant.name)).read_with([&](const Setting& each) {
      read_variant(each, variant, scenario, {environment, built_in});
    });
  });
  if (scenario.variants.empty() && setting.sound()) {
    throw BadValue{"must have at least one variant"};
  }
}

}  // namespace seawall::rehearsal::reading
