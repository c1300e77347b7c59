// The `services` of a scenario file.
#include <algorithm>

#include <fmt/core.h>

#include "config/address.hpp"
#include "config/http_text.hpp"
#include "config/quantities.hpp"
#include "rehearsal/scenario/reading.hpp"
#include "rehearsal/scenario/request_text.hpp"

namespace seawall::rehearsal::reading {
namespace {

using namespace std::chrono_literals;
using config::into;
using config::required;

constexpr std::size_t most_services = 200;
constexpr std::size_t most_operations = 200;
constexpr std::size_t most_stages = 100;
constexpr std::size_t most_in_parallel = 200;
constexpr int most_replicas = 200;
constexpr int most_held = 1'000'000;

void read_replicas(const Setting& setting, ServiceSpec& service) {
  std::vector<std::string> zones;
  const auto add = [&zones](const Setting& count, const std::string& zone) {
    const int more = config::parse_integer(count.text(), 1, most_replicas);
    zones.insert(zones.end(), zones.size() > most_replicas ? 0 : more, zone);
  };
  if (setting.is_map()) {
    setting.read_entries([&](const Setting& count) { add(count, parse_name(count.key())); });
  } else {
    add(setting, "");
  }
  if (zones.empty() || zones.size() > most_replicas) {
    throw BadValue{fmt::format("must come to between 1 and {}", most_replicas)};
  }
  service.replicas = std::move(zones);
}

void read_workers(const Setting& setting, ServiceSpec& service) {
  service.unknown_workers = setting.text() == "unknown";
  if (!service.unknown_workers) {
    into_count(service.workers, 1, most_held)(setting);
  }
}

void read_command(const Setting& setting, ServiceSpec& service) {
  if (!setting.as_written().empty()) {
    // The shell replaces variables itself, and then runs no part of their values.
    service.command = {"/bin/sh", "-c", std::string{setting.as_written()}};
    return;
  }
  setting.read_items([&](const Setting& word) { service.command.push_back(word.text()); });
  if (service.command.empty() || service.command.front().empty()) {
    throw BadValue{"must name a program"};
  }
}

void read_addresses(const Setting& setting, ServiceSpec& service, bool counted) {
  const std::size_t count = setting.read_items([&](const Setting& each) {
    make_room(service.addresses.size(), most_replicas);
    service.addresses.push_back(config::parse_server_address_in(each.text(), each.folder()));
  });
  if (!counted) {
    service.replicas.resize(std::max<std::size_t>(service.addresses.size(), 1));
  }
  if (count == 0 || (counted && count != service.replicas.size())) {
    throw BadValue{fmt::format("must have one for each replica, so {} and not {}",
                               service.replicas.size(), count)};
  }
}

CallSpec read_call(const Setting& setting, const Scenario& scenario, bool in_parallel) {
  CallSpec call;
  if (setting.is_map()) {
    std::vector<Key> keys = keys_of(call, scenario);
    keys.push_back({"optional", into(call.optional)});
    keys.push_back(config::refused("parallel", "cannot be nested"));
    // Where it could have stood, a slip for it should get the right suggestion.
    keys.back().suggested = !in_parallel;
    setting.read_keys(keys);
  } else {
    call.service = service_named(setting, scenario);
  }
  return call;
}

CallStage read_stage(const Setting& setting, const Scenario& scenario) {
  if (!setting.find("parallel")) {
    return {read_call(setting, scenario, /*in_parallel=*/false)};
  }
  CallStage stage;
  const auto read_all = [&](const Setting& calls) {
    const auto add = [&](const Setting& call) {
      make_room(stage.size(), most_in_parallel);
      stage.push_back(read_call(call, scenario, /*in_parallel=*/true));
    };
    if (calls.read_items(add) == 0) {
      throw BadValue{"must list at least one call"};
    }
  };
  setting.read_keys({{"parallel", read_all}});
  return stage;
}

void read_calls(const Setting& setting, ServiceSpec& service, const Scenario& scenario) {
  setting.read_items([&](const Setting& stage) {
    make_room(service.calls.size(), most_stages);
    service.calls.push_back(read_stage(stage, scenario));
  });
}

std::string parse_path_template(std::string_view text) {
  std::string path = config::parse_target(text);
  engine::Random random{0};
  if (fill_placeholders(path, random).find_first_of("{}") != std::string::npos) {
    throw BadValue{"has an unknown placeholder; use {id}, {uuid}, {hash} or {slug}"};
  }
  return path;
}

void read_operation(const Setting& setting, ServiceSpec& service) {
  make_room(service.operations.size(), most_operations);
  OperationSpec& operation = service.operations.emplace_back(
      OperationSpec{.name = parse_name(setting.key()), .work = service.work});
  setting.read_keys({
      {"method", config::into(operation.method, parse_method)},
      {"path", config::into(operation.path, parse_path_template)},
      {"route", config::into(operation.route, config::parse_label)},
      config::chief({"work", into_distribution(operation.work)}),
      {"holds_worker", into(operation.holds_worker)},
      {"errors", into_share(operation.errors)},
      {"error_status", into_count(operation.error_status, 400, 599)},
  });
}

void read_service(const Setting& setting, ServiceSpec& service, const Scenario& scenario) {
  const bool counted = setting.find("replicas").has_value();
  setting.read_keys({
      {"replicas", [&](const Setting& value) { read_replicas(value, service); }},
      {"command", [&](const Setting& value) { read_command(value, service); }},
      {"address", [&](const Setting& value) { read_addresses(value, service, counted); }},
      {"workers", [&](const Setting& value) { read_workers(value, service); }},
      {"cores",
       [&](const Setting& value) { into_count(service.cores.emplace(), 1, most_held)(value); }},
      {"workers_of",
       [&](const Setting& value) { service.workers_of = service_named(value, scenario); }},
      {"queue", into_count(service.queue, 0, most_held)},
      {"retry_after",
       [&](const Setting& value) {
         into_span(service.retry_after.emplace(), 0s, 1h)(value);
         if (*service.retry_after % 1s != 0s) {
           throw BadValue{"must be a whole number of seconds, as in the header; try 1s"};
         }
       }},
      config::chief({"work", into_distribution(service.work)}),
      {"operations",
       [&](const Setting& value) {
         value.read_entries([&](const Setting& entry) { read_operation(entry, service); });
       }},
      {"blocking", into(service.blocking)},
      {"drops_abandoned", into(service.drops_abandoned)},
      {"errors", into_share(service.errors)},
      {"contention",
       [&](const Setting& value) {
         value.read_keys({
             {.name = "per_request",
              .read = into_span(service.contention.per_request, 0s, 1min),
              .required = !value.find("exponent"),
              .chief = true},
             {"beyond", into_count(service.contention.beyond, 0, most_held)},
             {"exponent", into_factor(service.contention.exponent, 0, 2)},
         });
       }},
      {"warm_up",
       [&](const Setting& value) {
         value.read_keys({required("slowdown", into_factor(service.warm_up.slowdown, 1, 1000)),
                          required("for", into_span(service.warm_up.length, 1ms))});
       }},
      {"crash",
       [&](const Setting& value) {
         Crash& crash = service.crash.emplace();
         value.read_keys({config::chief(required("beyond", into_count(crash.beyond, 1, most_held))),
                          {"restart_after", into_span(crash.restart_after, 1ms)}});
       }},
      {"cache",
       [&](const Setting& value) {
         Cache& cache = service.cache.emplace();
         value.read_keys({config::chief(required("keys", into_count(cache.keys, 1, most_held))),
                          {"ttl", into_span(cache.ttl, 1ms)}});
       }},
      // Read later, once the operations of every service are known.
      {"calls", [](const Setting&) {}},
  });
}

void check_pool(const Setting& setting, const ServiceSpec& service, const Scenario& scenario) {
  const ServiceSpec& owner = scenario.services[*service.workers_of];
  const std::string name = config::quote(owner.name);
  if (owner.workers_of) {
    throw BadValue{fmt::format("uses the workers of {}, which has none of its own", name)};
  }
  if (setting.find("workers") || setting.find("queue")) {
    throw BadValue{
        fmt::format(R"(uses the workers of {}; remove its "workers" and "queue")", name)};
  }
  if (service.cores) {
    throw BadValue{fmt::format(R"(uses the workers of {}; move its "cores" there)", name)};
  }
  if (owner.replicas.size() != service.replicas.size()) {
    throw BadValue{fmt::format("uses the workers of {}, so it needs as many replicas: {}", name,
                               owner.replicas.size())};
  }
}

}  // namespace

void read_services(const Setting& setting, Scenario& scenario) {
  // Names come first, since a service may call one that is further down.
  setting.read_entries([&](const Setting& entry) {
    make_room(scenario.services.size(), most_services);
    scenario.services.push_back({.name = parse_name(entry.key())});
  });
  if (scenario.services.empty()) {
    throw BadValue{"must have at least one service"};
  }
  const auto for_each = [&](auto read) {
    for (ServiceSpec& service : scenario.services) {
      setting.find(service.name)
          ->as_place("service " + config::quote(service.name))
          .read_with([&](const Setting& entry) { read(entry, service); });
    }
  };
  for_each(
      [&](const Setting& entry, ServiceSpec& service) { read_service(entry, service, scenario); });
  for_each([&](const Setting& entry, ServiceSpec& service) {
    if (const auto calls = entry.find("calls")) {
      calls->read_with([&](const Setting& value) { read_calls(value, service, scenario); });
    }
  });
  if (!setting.sound()) {
    return;
  }
  for_each([&](const Setting& entry, const ServiceSpec& service) {
    if (service.workers_of) {
      check_pool(entry, service, scenario);
    }
  });
  check_calls(setting, scenario);
}

}  // namespace seawall::rehearsal::reading
