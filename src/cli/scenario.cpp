#include "cli/scenario.hpp"

#include <algorithm>
#include <filesystem>
#include <iostream>
#include <map>
#include <set>
#include <utility>

#include <fmt/core.h>

#include "base/time.hpp"
#include "cli/flags.hpp"
#include "config/admin.hpp"
#include "config/load.hpp"
#include "config/quantities.hpp"
#include "rehearsal/generate/read_access_log.hpp"
#include "rehearsal/generate/read_admin.hpp"
#include "rehearsal/generate/write_scenario.hpp"
#include "rehearsal/scenario/load.hpp"
#include "rehearsal/scenario/reading.hpp"
#include "rehearsal/scenario/wiring.hpp"

namespace seawall::cli {
namespace {

using workload::UpstreamWorkload;

/// What a scenario can hold: entries of load, and Seawall files in a variant.
constexpr std::size_t most_drafted_operations = 64;
constexpr std::size_t most_drafted_services = 32;

void print_note(const std::string& note) { std::cerr << "note: " << note << '\n'; }

workload::Workload read_workload(const ScenarioFlags& flags) {
  if (flags.admin.has_value() == !flags.access_logs.empty()) {
    throw BadUsage{"scenario needs either --admin ADDR or --access-log FILE"};
  }
  if (flags.admin) {
    return rehearsal::read_admin(parse_flag("--admin", *flags.admin, config::parse_admin_address));
  }
  std::vector<std::string> notes;
  workload::Workload seen = rehearsal::read_access_log(flags.access_logs, notes);
  std::ranges::for_each(notes, print_note);
  return seen;
}

/// The deployed file, if there is one. `--config` takes the place of what the proxy said.
std::optional<config::Config> read_deployed(const ScenarioFlags& flags,
                                            std::optional<workload::Deployment>& deployment) {
  if (flags.config) {
    config::Config config = config::load(*flags.config);
    deployment = workload::Deployment{.file = config.file};
    return config;
  }
  if (!deployment) {
    print_note("the scenario's proxy has the default settings; if yours has a file, add --config");
  }
  if (!deployment || deployment->file.empty()) {
    return std::nullopt;
  }
  if (std::error_code ignored; !std::filesystem::is_regular_file(deployment->file, ignored)) {
    throw BadUsage{fmt::format("the proxy runs {}, which is not here; give a copy with --config",
                               config::quote(deployment->file))};
  }
  return config::load(deployment->file);
}

void check_upstream_named(std::string_view flag, const std::string& name,
                          const std::vector<UpstreamWorkload>& upstreams) {
  const std::vector<std::string_view> names = rehearsal::reading::names_of(upstreams);
  if (std::ranges::count(names, name) == 0) {
    throw BadUsage{fmt::format("{} cannot name {}; {}", flag, config::quote(name),
                               config::suggest(name, names))};
  }
}

/// Why the upstream cannot be in a scenario, if it cannot.
std::optional<std::string> obstacle_to(const UpstreamWorkload& upstream,
                                       const std::optional<config::Config>& config) {
  if (upstream.operations.empty()) {
    return "has had no traffic with which it coped; let the proxy see a few seconds of usual load";
  }
  if (config && !rehearsal::find_upstream(*config, upstream.name)) {
    return "is not in " + config::quote(config->file) + "; give the deployed file with --config";
  }
  try {
    static_cast<void>(rehearsal::reading::parse_name(upstream.name));
  } catch (const config::BadValue& error) {
    return error.what();
  }
  return std::nullopt;
}

void choose_upstreams(std::vector<UpstreamWorkload>& upstreams, const ScenarioFlags& flags,
                      const std::optional<config::Config>& config) {
  if (upstreams.empty()) {
    throw BadUsage{"there is no request to an upstream to write a scenario from"};
  }
  for (const std::string& name : flags.upstreams) {
    check_upstream_named("--upstream", name, upstreams);
  }
  std::vector<std::string> obstacles;
  std::erase_if(upstreams, [&](const UpstreamWorkload& upstream) {
    if (!flags.upstreams.empty() && std::ranges::count(flags.upstreams, upstream.name) == 0) {
      return true;
    }
    const auto obstacle = obstacle_to(upstream, config);
    if (obstacle) {
      obstacles.push_back(fmt::format("upstream {} {}", config::quote(upstream.name), *obstacle));
    }
    return obstacle.has_value();
  });
  if (upstreams.empty()) {
    throw BadUsage{obstacles.front()};
  }
  if (upstreams.size() > most_drafted_services) {
    throw BadUsage{fmt::format("{} upstreams have traffic; choose at most {} with --upstream",
                               upstreams.size(), most_drafted_services)};
  }
  for (const std::string& obstacle : obstacles) {
    print_note("left out: " + obstacle);
  }
}

/// Splits UPSTREAM=VALUE. With one upstream, the value may stand alone.
std::pair<std::string, std::string> for_upstream(std::string_view flag, const std::string& text,
                                                 const std::vector<UpstreamWorkload>& upstreams) {
  const std::size_t sign = text.rfind('=');
  if (sign != std::string::npos) {
    check_upstream_named(flag, text.substr(0, sign), upstreams);
    return {text.substr(0, sign), text.substr(sign + 1)};
  }
  if (upstreams.size() > 1) {
    throw BadUsage{fmt::format("{0} must say which upstream, as in {0} {1}={2}", flag,
                               upstreams.front().name, text)};
  }
  return {upstreams.front().name, text};
}

double parse_capacity(std::string_view text) {
  const Rate rate = config::parse_rate(text);
  const double per_second = rate.count / engine::in_seconds(rate.per);
  if (per_second > 0 && per_second <= 1e6) {
    return per_second;
  }
  throw config::BadValue{"must be above 0/s and at most 1000000/s"};
}

std::map<std::string, rehearsal::GivenCapacity> given_capacities(
    const ScenarioFlags& flags, const std::vector<UpstreamWorkload>& upstreams) {
  std::map<std::string, rehearsal::GivenCapacity> given;
  for (const std::string& text : flags.workers) {
    const auto [name, value] = for_upstream("--workers", text, upstreams);
    given[name].workers = parse_flag("--workers", value, [](std::string_view count) {
      return config::parse_integer(count, 1, 1'000'000);
    });
  }
  for (const std::string& text : flags.capacities) {
    const auto [name, value] = for_upstream("--capacity", text, upstreams);
    given[name].rate = parse_flag("--capacity", value, parse_capacity);
    if (given[name].workers) {
      throw BadUsage{"--workers and --capacity say the same of " + name + "; give only one"};
    }
  }
  return given;
}

std::vector<rehearsal::ServiceDraft> draft_services(std::vector<UpstreamWorkload> upstreams,
                                                    const ScenarioFlags& flags,
                                                    const std::optional<config::Config>& config) {
  std::set<std::string> names;
  for (const UpstreamWorkload& upstream : upstreams) {
    names.insert(upstream.name);
  }
  const auto unique_name = [&names](const std::string& wanted) {
    // YAML files pass over keys that start with "x-".
    const std::string base = wanted.starts_with("x-") ? wanted.substr(2) : wanted;
    std::string name = base;
    for (int number = 2; !names.insert(name).second; ++number) {
      name = fmt::format("{}-{}", base, number);
    }
    return name;
  };
  rehearsal::DraftSettings settings{.most_operations = most_drafted_operations / upstreams.size(),
                                    .config = config ? &*config : nullptr,
                                    .unique_name = unique_name};
  if (flags.timeout) {
    settings.timeout = parse_flag("--timeout", *flags.timeout, [](std::string_view text) {
      return config::parse_duration_within(text, std::chrono::milliseconds{1},
                                           std::chrono::hours{1});
    });
  }
  auto given = given_capacities(flags, upstreams);
  std::vector<rehearsal::ServiceDraft> services;
  for (UpstreamWorkload& upstream : upstreams) {
    settings.given = given[upstream.name];
    services.push_back(rehearsal::draft_service(std::move(upstream), settings));
  }
  return services;
}

}  // namespace

ExitStatus run_scenario(const ScenarioFlags& flags) {
  workload::Workload seen = read_workload(flags);
  const std::optional<config::Config> config = read_deployed(flags, seen.deployment);
  choose_upstreams(seen.upstreams, flags, config);
  const auto services = draft_services(std::move(seen.upstreams), flags, config);
  const std::string text =
      rehearsal::write_scenario(services, seen.deployment, flags.timeout.has_value());
  // A file that would not be accepted is not written.
  static_cast<void>(rehearsal::parse_scenario(text, "the scenario", config::process_environment()));
  for (const rehearsal::ServiceDraft& service : services) {
    if (!service.workers) {
      print_note(fmt::format(
          "no overload has revealed the capacity of {0}; give it with --workers {0}=N or "
          "--capacity {0}=RATE",
          service.seen.name));
    }
  }
  std::cout << text;
  return ExitStatus::fine;
}

}  // namespace seawall::cli
