// The values that several sections of a scenario file have.
#include <algorithm>
#include <array>
#include <cctype>
#include <set>

#include <fmt/core.h>

#include "base/time.hpp"
#include "config/http_text.hpp"
#include "config/quantities.hpp"
#include "rehearsal/scenario/reading.hpp"

namespace seawall::rehearsal::reading {
namespace {

using namespace std::chrono_literals;

constexpr std::array<std::string_view, 3> shapes{"lognormal", "exponential", "constant"};

}  // namespace

std::string parse_method(std::string_view text) {
  std::string method = config::parse_token(text);
  std::ranges::transform(method, method.begin(),
                         [](unsigned char letter) { return std::toupper(letter); });
  return method;
}

Reader into_count(int& field, int least, int most) {
  return config::into(
      field, [=](std::string_view text) { return config::parse_integer(text, least, most); });
}

Reader into_factor(double& field, double least, double most) {
  return config::into(field, [=](std::string_view text) {
    const double number = config::parse_number(text);
    if (number >= least && number <= most) {
      return number;
    }
    throw BadValue{fmt::format("must be from {:g} to {:g}", least, most)};
  });
}

Reader into_share(Ratio& field) { return config::into(field, config::parse_share); }

Reader into_rate(double& field) {
  return config::into(field, [](std::string_view text) {
    const Rate rate = config::parse_rate(text);
    const double per_second = rate.count * 1e9 / static_cast<double>(rate.per.count());
    if (per_second > 0 && per_second <= 1e6) {
      return per_second;
    }
    throw BadValue{"must be above 0/s and at most 1000000/s"};
  });
}

Reader into_distribution(Distribution& field) {
  return [&field](const Setting& setting) {
    const Reader mean = into_span(field.mean, 0s, 1h);
    if (!setting.is_map()) {
      mean(setting);
      return;
    }
    const auto spread = [&field](const Setting& value) {
      if (field.shape != Distribution::Shape::lognormal) {
        throw BadValue{R"(applies only with "distribution: lognormal")"};
      }
      into_factor(field.spread, 0, 3)(value);
    };
    setting.read_keys({
        config::required("mean", mean),
        {"distribution", config::into_choice(field.shape, shapes)},
        {"spread", spread},
        {"max", into_span(field.most, 0s)},
    });
  };
}

Reader into_zone(std::string& field, const Scenario& scenario) {
  return [&](const Setting& setting) {
    std::set<std::string_view> zones;
    for (const ServiceSpec& service : scenario.services) {
      zones.insert(service.replicas.begin(), service.replicas.end());
    }
    zones.erase("");
    if (zones.empty()) {
      throw BadValue{"needs a service that has zones, as in replicas: {east: 2, west: 2}"};
    }
    const std::vector<std::string_view> names(zones.begin(), zones.end());
    field = names[setting.choice(names)];
  };
}

std::string parse_name(std::string_view text) {
  const auto fits = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '-' || letter == '_' || letter == '.';
  };
  if (text.empty() || text.size() > 64 || !std::ranges::all_of(text, fits)) {
    throw BadValue{R"(needs a name of 1 to 64 ASCII letters, digits, "-", "_" and ".")"};
  }
  return std::string{text};
}

Criticality parse_level(std::string_view text) {
  if (const auto level = parse_criticality(text)) {
    return *level;
  }
  std::array<std::string_view, criticalities> names;
  for (std::size_t level = 0; level < criticalities; ++level) {
    names[level] = to_string(static_cast<Criticality>(level));
  }
  throw BadValue{
      fmt::format("cannot be {}; {}", config::quote(text), config::suggest(text, names))};
}

std::size_t service_named(const Setting& setting, const Scenario& scenario) {
  if (scenario.services.empty()) {
    throw BadValue{"names a service, but there are none"};
  }
  return setting.choice(names_of(scenario.services));
}

std::size_t operation_named(const Setting& setting, const ServiceSpec& service) {
  if (service.operations.empty()) {
    throw BadValue{
        fmt::format(R"(names an operation, but service {} has none; add "operations" to it)",
                    config::quote(service.name))};
  }
  return setting.choice(names_of(service.operations));
}

void read_operation_of(const Setting& setting, CallSpec& call, const Scenario& scenario) {
  // After a mistake, the call's service may not be the one that was meant.
  if (setting.sound()) {
    const ServiceSpec& service = scenario.services[call.service];
    call.operation = operation_named(setting, service);
    call.method = service.operations[*call.operation].method;
    call.path = service.operations[*call.operation].path;
    call.route = service.operations[*call.operation].route;
  }
}

std::vector<Key> keys_of(CallSpec& call, const Scenario& scenario) {
  const auto to = [&](const Setting& setting) {
    // A journey's step must not inherit an operation of another service.
    if (call.operation) {
      call.operation.reset();
      call.method = "GET";
      call.path.clear();
      call.route.clear();
    }
    call.service = service_named(setting, scenario);
  };
  const auto operation = [&](const Setting& setting) {
    read_operation_of(setting, call, scenario);
  };
  return {
      config::chief(config::required("to", to)),
      {"operation", operation},
      {"method", config::into(call.method, parse_method)},
      {"path", config::into(call.path, config::parse_target)},
      {"route", config::into(call.route, config::parse_label)},
      {"cost", into_factor(call.cost, 0, 1000)},
      {"timeout", into_span(call.timeout, 1ms, 1h)},
      {"attempts", into_count(call.attempts, 1, 100)},
      {"backoff", into_span(call.backoff, 0s, 1h)},
  };
}

void make_room(std::size_t size, std::size_t most) {
  if (size >= most) {
    throw BadValue{fmt::format("is past the limit of {} entries", most)};
  }
}

}  // namespace seawall::rehearsal::reading
