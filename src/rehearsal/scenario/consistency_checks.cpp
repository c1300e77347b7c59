#include "rehearsal/scenario/consistency_checks.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include <fmt/core.h>

#include "base/time.hpp"
#include "config/consistency_checks.hpp"
#include "config/diagnostics.hpp"
#include "config/quantities.hpp"
#include "config/routes.hpp"
#include "rehearsal/scenario/wiring.hpp"

namespace seawall::rehearsal {
namespace {

using config::quote;

/// What one request leads to, with no fault and no queue.
struct CallEstimate {
  double availability = 1;
  /// Required services, itself included, that fail now and then.
  std::set<std::size_t> unreliable{};
  double seconds = 0;
  /// Along the chain on which retries multiply the most, if all of it fails.
  double load = 1;
  int retrying_hops = 0;
  std::string chain{};

  /// Takes in one of the calls that the request makes, but not its time.
  void add(CallEstimate call, bool required) {
    if (required) {
      availability *= call.availability;
      unreliable.merge(call.unreliable);
    }
    if (call.load > load) {
      load = call.load;
      retrying_hops = call.retrying_hops;
      chain = std::move(call.chain);
    }
  }
};

class ConsistencyChecker {
 public:
  ConsistencyChecker(const Scenario& scenario, const Variant& variant)
      : scenario_(scenario), variant_(variant), estimates_(scenario.services.size()) {}

  std::vector<std::string> warnings() {
    std::vector<double> rates(scenario_.services.size());
    for (const LoadSpec& load : scenario_.load) {
      const bool always = !load.per_lost_replica && load.from == Duration::zero() &&
                          load.until >= scenario_.duration;
      CallEstimate journey;
      for (const CallSpec& call : load.calls) {
        journey.add(of(load.name, call, call.attempts), /*required=*/true);
        carry(load.name, call, always ? load.rate : 0, rates);
      }
      check_retries(load, journey);
      check_availability(load, journey);
    }
    // Callers come after those they call, so in reverse each rate is whole before it is passed on.
    for (const auto index : std::vector(order_.rbegin(), order_.rend())) {
      const ServiceSpec& service = scenario_.services[index];
      for (const CallStage& stage : service.calls) {
        for (const CallSpec& call : stage) {
          carry(service.name, call, service.cache ? 0 : rates[index], rates);
        }
      }
    }
    check_workers();
    check_bulkheads();
    return std::move(warnings_);
  }

 private:
  /// The calls on one route that has a fixed limit.
  struct Demand {
    int limit = 0;
    double rate = 0;
    double in_flight = 0;
  };

  /// `outside` is the attempts of a caller who retries whether or not it is guarded.
  CallEstimate of(const std::string& caller, const CallSpec& call,
                  std::optional<int> outside = {}) {
    double attempts = outside.value_or(call.attempts);
    double load = attempts;
    if (const auto place = find_proxy_route(scenario_, variant_, caller, call)) {
      const config::Config& config = variant_.guards[place->guard].config;
      const config::Route& route = route_of(variant_, *place);
      const RetryOptions retry = config::retries_of(config, route, call.method);
      attempts = outside.value_or(1) * retry.attempts;
      load = outside.value_or(1) * std::min<double>(retry.attempts, 1 + retry.budget.fraction());
    }
    const ServiceSpec& service = scenario_.services[call.service];
    CallEstimate estimate = of(call.service);
    estimate.availability = 1 - std::pow(1 - estimate.availability, attempts);
    estimate.seconds += engine::in_seconds(service.work_of(call.operation).mean) * call.cost +
                        2 * engine::in_seconds(scenario_.network.mean);
    estimate.load *= load;
    estimate.retrying_hops += load >= 2 ? 1 : 0;
    estimate.chain = fmt::format(" > {} (x{:g}){}", service.name, load, estimate.chain);
    return estimate;
  }

  /// All but the service's own work. A cache is full, so its calls count only for retries.
  const CallEstimate& of(std::size_t index) {
    if (estimates_[index]) {
      return *estimates_[index];
    }
    const ServiceSpec& service = scenario_.services[index];
    CallEstimate whole{.availability = 1 - service.errors.fraction()};
    if (whole.availability < 1) {
      whole.unreliable.insert(index);
    }
    for (const CallStage& stage : service.calls) {
      double slowest = 0;
      for (const CallSpec& call : stage) {
        const CallEstimate part = of(service.name, call);
        whole.add(part, !service.cache && !call.optional);
        slowest = std::max(slowest, part.seconds);
      }
      whole.seconds += service.cache ? 0 : slowest;
    }
    order_.push_back(index);
    return estimates_[index].emplace(std::move(whole));
  }

  void carry(const std::string& caller, const CallSpec& call, double rate,
             std::vector<double>& rates) {
    rates[call.service] += rate;
    const ServiceSpec& service = scenario_.services[call.service];
    const double held = engine::in_seconds(service.work_of(call.operation).mean) * call.cost +
                        (service.blocking ? of(call.service).seconds : 0);
    busy_workers_[service.workers_of.value_or(call.service)] +=
        service.holds_worker(call.operation) ? rate * held : 0;
    const auto place = find_proxy_route(scenario_, variant_, caller, call);
    if (!place) {
      return;
    }
    const config::Config& config = variant_.guards[place->guard].config;
    const config::Route& route = route_of(variant_, *place);
    if (!call.route.empty() && !place->named) {
      warnings_.push_back(fmt::format("{} does not match a route {}, so it takes {}", quote(caller),
                                      quote(call.route), config::describe(config, route)));
    }
    if (const auto limit = config::fixed_limit(config, route)) {
      Demand& demand = demands_[{place->guard, config::describe(config, route)}];
      demand.limit = *limit;
      rate /= variant_.guards[place->guard].proxies;
      demand.rate += rate;
      demand.in_flight += rate * of(caller, call).seconds;
    }
  }

  void check_retries(const LoadSpec& load, const CallEstimate& estimate) {
    if (estimate.retrying_hops > 1) {
      warnings_.push_back(fmt::format(
          "retries multiply to {:.0f} attempts for each request along {}{}; retry at one layer, or "
          "within a budget",
          estimate.load, load.name, estimate.chain));
    }
  }

  void check_availability(const LoadSpec& load, const CallEstimate& estimate) {
    double wanted = 0;
    for (const Check& check : scenario_.hypothesis) {
      if (check.measure == Measure::success &&
          (!check.filter.load || check.load_name == load.name)) {
        wanted = std::max(wanted, check.bound);
      }
    }
    if (estimate.availability < wanted) {
      const std::size_t count = estimate.unreliable.size();
      warnings_.push_back(fmt::format(
          "{} needs {} that can fail, so with no fault at all {:.6g}% of it succeeds, and the "
          "hypothesis asks for {:g}%; retry, or make calls optional",
          quote(load.name), count == 1 ? "a service" : fmt::format("{} services in series", count),
          100 * estimate.availability, 100 * wanted));
    }
  }

  void check_workers() {
    for (const auto& [index, busy] : busy_workers_) {
      const ServiceSpec& service = scenario_.services[index];
      const double workers = static_cast<double>(service.replicas.size()) * service.workers;
      if (busy > workers) {
        warnings_.push_back(fmt::format(
            R"(with no fault at all, {} needs {:.0f} workers and has {:.0f}; add "workers" or )"
            R"("replicas", or lower the rate)",
            quote(service.name), std::ceil(busy - 1e-9), workers));
      }
    }
  }

  void check_bulkheads() {
    for (const auto& [route, demand] : demands_) {
      if (demand.in_flight > demand.limit) {
        warnings_.push_back(fmt::format(
            "{} has a concurrency limit of {}, but {:g} calls a second of {} each need {:.0f} on "
            "average",
            route.second, demand.limit, demand.rate,
            config::format_duration(engine::from_seconds(demand.in_flight / demand.rate)),
            demand.in_flight));
      }
    }
  }

  const Scenario& scenario_;
  const Variant& variant_;
  std::vector<std::optional<CallEstimate>> estimates_;
  /// The services that the load reaches, each after those that it calls.
  std::vector<std::size_t> order_;
  std::map<std::pair<std::size_t, std::string>, Demand> demands_;
  /// On average, by the service that owns them.
  std::map<std::size_t, double> busy_workers_;
  std::vector<std::string> warnings_;
};

/// A mistyped upstream name would leave its calls unguarded with no message.
std::vector<std::string> warnings_on(const Scenario& scenario, const GuardFile& file) {
  std::vector<std::string> warnings = config::warnings_on(file.config);
  for (const config::Upstream& upstream : file.config.upstreams) {
    if (!find_service(scenario, upstream.guard.name)) {
      warnings.push_back(fmt::format("no service is named {}, so that upstream is not rehearsed",
                                     quote(upstream.guard.name)));
    }
  }
  return warnings;
}

}  // namespace

std::vector<std::string> warnings_on(const Scenario& scenario) {
  std::vector<std::string> warnings;
  std::set<std::string> files;
  for (const Variant& variant : scenario.variants) {
    for (const std::string& warning : ConsistencyChecker{scenario, variant}.warnings()) {
      warnings.push_back(fmt::format("variant {}: {}", quote(variant.name), warning));
    }
    for (const GuardFile& file : variant.guards) {
      if (files.insert(file.path).second) {
        for (const std::string& warning : warnings_on(scenario, file)) {
          warnings.push_back(fmt::format("{}: {}", file.path, warning));
        }
      }
    }
  }
  return warnings;
}

}  // namespace seawall::rehearsal
