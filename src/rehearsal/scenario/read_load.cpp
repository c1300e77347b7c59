// The `load` of a scenario file.
#include <algorithm>
#include <cmath>
#include <numeric>

#include <fmt/core.h>

#include "config/http_text.hpp"
#include "config/quantities.hpp"
#include "rehearsal/scenario/reading.hpp"
#include "rehearsal/scenario/request_text.hpp"
#include "rehearsal/scenario/wiring.hpp"

namespace seawall::rehearsal::reading {
namespace {

constexpr std::size_t most_load_entries = 64;
constexpr int most_steps_in_journey = 100;

void read_mix(const Setting& setting, LoadSpec& load) {
  load.mix = {};
  const auto share_of = [&load](std::string_view level) -> double& {
    return load.mix[static_cast<std::size_t>(parse_level(level))];
  };
  if (!setting.is_map()) {
    share_of(setting.text()) = 1;
    return;
  }
  const std::size_t mistakes = setting.mistakes();
  setting.read_entries([&](const Setting& entry) {
    Ratio share;
    into_share(share)(entry);
    share_of(entry.key()) = share.fraction();
  });
  const double sum = std::accumulate(load.mix.begin(), load.mix.end(), 0.0);
  if (setting.mistakes() == mistakes && std::abs(sum - 1) > 1e-6) {
    throw BadValue{fmt::format("must add up to 100%, not {:g}%", sum * 100)};
  }
}

void read_identities(const Setting& setting, IdentitySpec& identities) {
  const auto count = [&identities](const Setting& value) {
    if (value.text() == "unlimited") {
      return;
    }
    try {
      identities.count = config::parse_integer(value.text(), 1, 1'000'000'000);
    } catch (const BadValue&) {
      throw BadValue{R"(must be a whole number from 1 to 1000000000, or "unlimited")"};
    }
  };
  const auto header = [](std::string_view text) {
    std::string name = config::parse_token(text);
    if (!can_name_identities(name)) {
      throw BadValue{"is a header with another use; choose one such as Authorization or X-Tenant"};
    }
    return name;
  };
  if (!setting.is_map()) {
    return count(setting);
  }
  setting.read_keys({config::required("count", count),
                     {"header", config::into(identities.header, header)},
                     {"group", config::into(identities.group, parse_name)}});
}

/// Each step starts from the entry's own call. One that is not a map names an operation.
void read_journey(const Setting& setting, LoadSpec& load, const Scenario& scenario) {
  std::vector<CallSpec> steps;
  const std::size_t count = setting.read_items([&](const Setting& item) {
    CallSpec call = load.calls.front();
    int repeat = 1;
    if (item.is_map()) {
      std::vector<Key> keys = keys_of(call, scenario);
      keys.front().required = false;
      keys.push_back({"repeat", into_count(repeat, 1, most_steps_in_journey)});
      item.read_keys(keys);
    } else {
      read_operation_of(item, call, scenario);
    }
    make_room(steps.size() + repeat - 1, most_steps_in_journey);
    steps.insert(steps.end(), repeat, call);
  });
  if (count == 0) {
    throw BadValue{"must have at least one step; leave it out for a single call"};
  }
  if (!steps.empty()) {
    load.calls = std::move(steps);
  }
}

LoadSpec read_load_entry(const Setting& setting, const Scenario& scenario) {
  LoadSpec load{.calls = {{.timeout = std::chrono::seconds{10}}}};
  const auto taken = [&scenario](const std::string& name) {
    return find_service(scenario, name) ||
           std::ranges::count(scenario.load, name, &LoadSpec::name) > 0;
  };
  const auto name = [&](const Setting& value) {
    load.name = parse_name(value.text());
    if (taken(load.name)) {
      throw BadValue{"is that of a service, or of other load; choose another"};
    }
  };
  std::vector<Key> keys = keys_of(load.calls.front(), scenario);
  keys.insert(
      keys.end(),
      {
          {"name", name},
          config::required("rate", into_rate(load.rate)),
          {"per_lost_replica", config::into(load.per_lost_replica)},
          {"zone", into_zone(load.zone, scenario)},
          {"criticality", [&](const Setting& mix) { read_mix(mix, load); }},
          {"from", into_span(load.from)},
          {"until", into_span(load.until)},
          {"identities",
           [&](const Setting& value) { read_identities(value, load.identities.emplace()); }},
          {"journey", [&](const Setting& value) { read_journey(value, load, scenario); }},
      });
  setting.read_keys(keys);
  for (int number = 1; load.name.empty(); ++number) {
    const std::string usual = number == 1 ? "load" : fmt::format("load-{}", number);
    load.name = taken(usual) ? "" : usual;
  }
  if (load.identities && load.identities->group.empty()) {
    load.identities->group = load.name;
  }
  if (setting.sound() && load.from >= std::min(load.until, scenario.duration)) {
    throw BadValue{R"(offers nothing; put its "from" before its "until" and the end of the run)"};
  }
  return load;
}

}  // namespace

void read_load(const Setting& setting, Scenario& scenario) {
  const std::size_t count = setting.read_items([&](const Setting& item) {
    make_room(scenario.load.size(), most_load_entries);
    scenario.load.push_back(read_load_entry(item, scenario));
  });
  if (count == 0) {
    throw BadValue{"must have at least one entry"};
  }
}

}  // namespace seawall::rehearsal::reading
