#include "admin/workload_watch.hpp"

#include <algorithm>
#include <chrono>
#include <utility>

#include "proxy/topology.hpp"

namespace seawall::admin {
namespace {

/// `route` is given for a table that only one route uses.
void add_operation_totals(engine::OperationTable& table, workload::Interval& totals,
                          const std::optional<std::string>& route = {}) {
  for (const engine::OperationId id : table.listed()) {
    const OperationStats stats = table[id].stats();
    totals.operations[{stats.name, route.value_or(table[id].route())}].add(
        {.calls = static_cast<double>(stats.calls),
         .successes = static_cast<double>(stats.successes),
         .refusals = static_cast<double>(stats.refusals),
         .latency = table[id].latency().sums()});
  }
}

workload::Interval workload_totals(const UpstreamSnapshot& upstream,
                                   const proxy::Topology& topology) {
  workload::Interval totals;
  add_operation_totals(topology.find_upstream(upstream.name)->dependency->operations(), totals);
  // A route with no guard counts its requests apart, and they load the service too.
  for (const proxy::Listener& listener : topology.listeners) {
    for (const auto& route : listener.routes) {
      if (!route->config.guarded && route->upstream.config.guard.name == upstream.name) {
        add_operation_totals(route->guard.dependency().operations(), totals,
                             route->config.operation.name);
      }
    }
  }
  for (const auto& [name, traffic] : upstream.routes) {
    for (const Reason reason : refusal_reasons) {
      totals.shed += workload::sheds(reason) ? static_cast<double>(traffic.refusals[reason]) : 0;
    }
    totals.timeouts += static_cast<double>(traffic.timeouts);
    totals.hang_ups += static_cast<double>(traffic.cancellations);
    totals.hang_up_seconds += static_cast<double>(traffic.cancelled_microseconds) / 1e6;
    totals.client_errors += static_cast<double>(traffic.client_errors);
    totals.server_errors += static_cast<double>(traffic.failures);
  }
  return totals;
}

/// A count that has fallen belongs to a route or an operation that was replaced, and is left out.
workload::Interval workload_growth(const workload::Interval& before, workload::Interval after) {
  using workload::Interval;
  for (const auto field :
       {&Interval::shed, &Interval::timeouts, &Interval::hang_ups, &Interval::hang_up_seconds,
        &Interval::client_errors, &Interval::server_errors}) {
    after.*field = std::max(after.*field - before.*field, 0.0);
  }
  for (auto& [name, counts] : after.operations) {
    if (const auto known = before.operations.find(name); known != before.operations.end()) {
      counts.add(known->second, -1);
    }
  }
  std::erase_if(after.operations, [](const auto& entry) {
    const workload::OperationCounts& counts = entry.second;
    return counts.calls <= 0 || counts.successes < 0 || counts.latency.seconds < 0;
  });
  return after;
}

}  // namespace

void WorkloadWatch::sample(const Snapshot& snapshot) {
  const auto topology = proxy_.topology();
  const auto before = std::exchange(sampled_at_, snapshot.at);
  auto known = std::exchange(upstreams_, {});
  for (const UpstreamSnapshot& upstream : snapshot.upstreams) {
    if (topology->find_upstream(upstream.name) == nullptr) {
      continue;
    }
    Watched& watched = upstreams_[upstream.name] = std::move(known[upstream.name]);
    workload::Interval totals = workload_totals(upstream, *topology);
    workload::Interval interval = workload_growth(watched.totals, totals);
    watched.totals = std::move(totals);
    if (before && *before < snapshot.at) {
      const auto in_service = std::ranges::count_if(
          upstream.replicas, [](const ReplicaSnapshot& each) { return each.stats.available; });
      interval.began = std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now() -
                                                                (snapshot.at - *before));
      interval.seconds = engine::seconds_between(*before, snapshot.at);
      interval.replica_seconds = interval.seconds * std::max(static_cast<double>(in_service), 1.0);
      watched.estimator.add(std::move(interval));
    }
  }
}

AdminReply WorkloadWatch::reply() const {
  const auto topology = proxy_.topology();
  const config::Config& config = topology->config;
  workload::Deployment deployment{.file = config.file};
  if (config.file.empty() && !config.upstreams.empty() && config.upstreams.front().sets_deadline) {
    deployment.deadline = config.upstreams.front().guard.deadline;
  }
  workload::Workload all{.deployment = std::move(deployment)};
  for (const auto& [name, watched] : upstreams_) {
    all.upstreams.push_back(watched.estimator.estimate(name));
  }
  return {.body = workload::to_document(all)};
}

}  // namespace seawall::admin
