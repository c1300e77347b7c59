#include "rehearsal/generate/write_scenario.hpp"

#include <algorithm>
#include <cmath>
#include <ctime>

#include <fmt/chrono.h>
#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "base/time.hpp"
#include "config/diagnostics.hpp"
#include "config/quantities.hpp"
#include "rehearsal/verdict/format.hpp"

namespace seawall::rehearsal {
namespace {

/// A smaller share of errors is left out.
constexpr double least_written_errors = 0.005;
/// Callers are not counted. With so many, a limit for each key seldom refuses, as is usual.
constexpr int guessed_identities = 1000;
/// The most that a scenario file takes.
constexpr double widest_spread = 3;
constexpr Duration longest_written_span = std::chrono::hours{1};
/// A run is three parts: before the surge, the surge, and after it. Each has at least so many
/// seconds, requests, and latencies of the slowest operation.
constexpr double least_part_seconds = 20;
constexpr double least_part_requests = 1000;
constexpr double least_part_latencies = 20;
constexpr double most_part_seconds = 8 * 3600;

/// JSON's strings are YAML's too. A scenario file expands `${`.
std::string yaml_text(std::string text) {
  for (auto at = text.find("${"); at != std::string::npos; at = text.find("${", at + 3)) {
    text.insert(at, 1, '$');
  }
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

/// YAML takes this one name for no value at all.
std::string yaml_name(const std::string& name) {
  return config::lower_case(name) == "null" || name.starts_with('-') ? yaml_text(name) : name;
}

std::string yaml_span(Duration span) {
  std::string text = config::format_duration(
      std::clamp<Duration>(span, std::chrono::microseconds{1}, longest_written_span));
  std::erase(text, ' ');
  return text;
}

/// Three digits, and no exponent.
std::string yaml_rate(double rate) {
  const int decimals = std::clamp(2 - static_cast<int>(std::floor(std::log10(rate))), 0, 12);
  return fmt::format("{:.{}f}/s", rate, decimals);
}

std::string workers_lines(const ServiceDraft& service) {
  const double busy = busy_workers(service.operations);
  const int replicas = service.seen.replicas;
  if (!service.workers) {
    return fmt::format(
        "    # The capacity is unknown, because no overload has revealed it. This load keeps "
        "{:.1f}\n"
        "    # workers of each replica busy. Write how many requests a replica can work on at "
        "once,\n"
        "    # or run `seawall scenario` again with --workers N or --capacity RATE.\n"
        "    workers: unknown\n",
        busy / replicas);
  }
  std::string source = service.given.workers ? "--workers" : "--capacity";
  if (!service.given.workers && !service.given.rate && service.seen.capacity) {
    source = fmt::format(
        "the overload at {:%FT%TZ}",
        fmt::gmtime(std::time_t{service.seen.capacity->seen_at.time_since_epoch().count()}));
  }
  return fmt::format(
      "    # From {}. The service can take about {} of this mix.\n    workers: {}\n", source,
      per_second(total_rate(service.operations) * *service.workers * replicas / busy),
      *service.workers);
}

std::string operation_line(const OperationDraft& operation, bool server_errors) {
  const workload::OperationWorkload& seen = operation.seen;
  const RequestDraft& request = operation.request;
  std::string keys = request.method == "GET" ? "" : "method: " + yaml_text(request.method) + ", ";
  keys += request.path.empty() ? "" : "path: " + yaml_text(request.path) + ", ";
  keys += request.route.empty() ? "" : "route: " + yaml_text(request.route) + ", ";
  keys += fmt::format("work: {{mean: {}, spread: {:.2f}}}",
                      yaml_span(engine::from_seconds(seen.work_seconds)),
                      std::min(seen.spread, widest_spread));
  keys += seen.holds_worker ? "" : ", holds_worker: false";
  if (seen.errors >= least_written_errors) {
    keys += fmt::format(", errors: {:.1f}%, error_status: {}", 100 * seen.errors,
                        server_errors ? 500 : 404);
  }
  return fmt::format("      {}: {{{}}}\n", yaml_name(operation.name), keys);
}

std::string service_lines(const ServiceDraft& service) {
  std::string text = fmt::format(
      "  # From {} of traffic with which it coped.\n  {}:\n    replicas: {}\n{}",
      config::format_duration(engine::from_seconds(std::round(service.seen.calm_seconds))),
      yaml_name(service.seen.name), service.seen.replicas, workers_lines(service));
  text += "    operations:\n";
  for (const OperationDraft& operation : service.operations) {
    text += operation_line(operation, service.seen.server_errors);
  }
  return text;
}

std::string identities_key(const RequestDraft& request) {
  return request.key_header
             ? fmt::format(",\n     identities: {{count: {}, group: callers, header: {}}}",
                           guessed_identities, yaml_text(*request.key_header))
             : "";
}

std::string load_lines(const ServiceDraft& service, bool given_timeout) {
  std::string text;
  if (!given_timeout) {
    text =
        service.seen.patience_seconds
            ? "  # The timeout is how long callers were seen to wait before they hung up.\n"
            : "  # The timeout is a guess, as no caller was seen to hang up; --timeout gives it.\n";
  }
  if (std::ranges::any_of(service.operations,
                          [](const auto& it) { return it.request.key_header.has_value(); })) {
    text += "  # Some limits are for each key. The number of identities is a guess.\n";
  }
  for (const OperationDraft& operation : service.operations) {
    text += fmt::format(
        "  - {{name: {0}, to: {1}, operation: {0}, rate: {2}, timeout: {3}{4}}}\n",
        yaml_name(operation.name), yaml_name(service.seen.name), yaml_rate(operation.seen.rate),
        yaml_span(std::max<Duration>(operation.timeout, std::chrono::milliseconds{1})),
        identities_key(operation.request));
  }
  return text;
}

std::string variant_lines(std::span<const ServiceDraft> services,
                          const std::optional<workload::Deployment>& deployment) {
  if (deployment && !deployment->file.empty()) {
    return fmt::format("  deployed: {{seawall: {}}}\n", yaml_text(deployment->file));
  }
  std::string text =
      deployment
          ? "  deployed:\n"
          : "  # These are the defaults of a proxy that is started with flags. If yours has a\n"
            "  # file, run `seawall scenario` again with --config FILE.\n  defaults:\n";
  std::string deadline;
  if (deployment && deployment->deadline) {
    deadline = ", deadline: " +
               (deployment->deadline == engine::forever ? "off" : yaml_span(*deployment->deadline));
  }
  text += "    seawall:\n";
  for (const ServiceDraft& service : services) {
    text += fmt::format("      - {{upstream: {}{}}}\n", yaml_name(service.seen.name), deadline);
  }
  return text;
}

/// A surge to start from, and the claim that the system comes back from it.
std::string experiment_lines(std::span<const ServiceDraft> services) {
  double rate = 0;
  double successes = 0;
  double slowest = 0;
  for (const ServiceDraft& service : services) {
    for (const OperationDraft& operation : service.operations) {
      rate += operation.seen.rate;
      successes += operation.seen.rate * (1 - operation.seen.errors);
      slowest = std::max(slowest, operation.seen.work_seconds);
    }
  }
  const double needed =
      std::max({least_part_seconds, least_part_requests / rate, least_part_latencies * slowest});
  const double part = 10 * std::ceil(std::min(needed, most_part_seconds) / 10);
  return fmt::format(
      "# A surge to start from. Put in the faults and the hypothesis that concern you.\n"
      "duration: {0:.0f}s\nfaults:\n  - {{kind: surge, factor: 2, at: {1:.0f}s, for: {1:.0f}s}}\n"
      "steady: {{success: {2:.0f}%}}\nhypothesis: {{recovery: {3:.0f}s}}\n",
      3 * part, part, std::floor(90 * successes / rate), part / 2);
}

}  // namespace

std::string write_scenario(std::span<const ServiceDraft> services,
                           const std::optional<workload::Deployment>& deployment,
                           bool given_timeout) {
  std::string text =
      "# Written by `seawall scenario` from a proxy's traffic. Give this file to `seawall "
      "what-if`\n"
      "# or `seawall simulate`.\n\nservices:\n";
  for (const ServiceDraft& service : services) {
    text += service_lines(service);
  }
  text += "\nload:\n";
  for (const ServiceDraft& service : services) {
    text += load_lines(service, given_timeout);
  }
  return text + "\nvariants:\n" + variant_lines(services, deployment) + '\n' +
         experiment_lines(services);
}

}  // namespace seawall::rehearsal
