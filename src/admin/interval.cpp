#include "admin/interval.hpp"

#include <algorithm>
#include <numeric>
#include <set>
#include <string_view>

namespace seawall::admin {
namespace {

/// Calls `visit(count, other)` with each count of `traffic` and the same count of `with`.
void pair_counts(Traffic& traffic, const Traffic& with, auto visit) {
  for (const auto count :
       {&Traffic::successes, &Traffic::client_errors, &Traffic::failures, &Traffic::timeouts,
        &Traffic::cancellations, &Traffic::fallbacks, &Traffic::cancelled_microseconds}) {
    visit(traffic.*count, with.*count);
  }
  for (const Reason reason : refusal_reasons) {
    visit(traffic.refusals[reason], with.refusals[reason]);
  }
  for (std::size_t index = 0; index < traffic.causes.size(); ++index) {
    visit(traffic.causes[index], with.causes[index]);
  }
  for (std::size_t index = 0; index < traffic.latencies.counts.size(); ++index) {
    visit(traffic.latencies.counts[index], with.latencies.counts[index]);
  }
  visit(traffic.latencies.microseconds, with.latencies.microseconds);
}

void add_traffic(Traffic& sum, const Traffic& more) {
  pair_counts(sum, more, [](std::uint64_t& count, std::uint64_t other) { count += other; });
  sum.recent_errors.insert(sum.recent_errors.end(), more.recent_errors.begin(),
                           more.recent_errors.end());
  sum.served_callers.insert(sum.served_callers.end(), more.served_callers.begin(),
                            more.served_callers.end());
}

Traffic traffic_since(const Traffic& before, TimePoint from, const Traffic& after) {
  Traffic traffic = after;
  pair_counts(traffic, before,
              [](std::uint64_t& now, std::uint64_t then) { now = growth(then, now); });
  std::erase_if(traffic.recent_errors, [from](const ErrorSample& each) { return each.at < from; });
  if (traffic.successes == 0) {
    traffic.served_callers.clear();
  }
  return traffic;
}

void add_counts(OperationCounts& sum, const auto& more) {
  sum.calls += more.calls;
  sum.successes += more.successes;
  sum.refusals += more.refusals;
}

std::map<std::string, OperationCounts> operation_counts(const UpstreamSnapshot& upstream) {
  std::map<std::string, OperationCounts> counts;
  for (const OperationStats& operation : upstream.stats.operations) {
    add_counts(counts[operation.name], operation);
  }
  return counts;
}

std::set<std::string_view> addresses_of(const UpstreamSnapshot& upstream) {
  std::set<std::string_view> addresses;
  for (const ReplicaSnapshot& replica : upstream.replicas) {
    addresses.insert(replica.stats.address);
  }
  return addresses;
}

}  // namespace

Interval& Interval::operator+=(const Interval& other) {
  span += other.span;
  for (const auto& [name, traffic] : other.routes) {
    add_traffic(routes[name], traffic);
  }
  add_traffic(total, other.total);
  for (const auto& [name, counts] : other.operations) {
    add_counts(operations[name], counts);
  }
  for (const Reason reason : refusal_reasons) {
    would_refuse[reason] += other.would_refuse[reason];
  }
  attempts += other.attempts;
  retries += other.retries;
  gained_replica = gained_replica || other.gained_replica;
  return *this;
}

Interval interval_between(const UpstreamSnapshot& before, TimePoint from,
                          const UpstreamSnapshot& after, TimePoint to) {
  Interval interval{
      .span = to - from,
      .attempts = growth(before.stats.attempts, after.stats.attempts),
      .retries = growth(before.stats.retries, after.stats.retries),
      .gained_replica = !std::ranges::includes(addresses_of(before), addresses_of(after))};
  const Traffic none;
  for (const auto& [name, now] : after.routes) {
    const auto found = before.routes.find(name);
    const Traffic& then = found != before.routes.end() ? found->second : none;
    if (requests(then) != requests(now) || then.fallbacks != now.fallbacks) {
      add_traffic(interval.total, interval.routes[name] = traffic_since(then, from, now));
    }
  }
  auto earlier = operation_counts(before);
  for (const auto& [name, now] : operation_counts(after)) {
    if (const OperationCounts& then = earlier[name]; then.calls != now.calls) {
      interval.operations[name] = {.calls = growth(then.calls, now.calls),
                                   .successes = growth(then.successes, now.successes),
                                   .refusals = growth(then.refusals, now.refusals)};
    }
  }
  for (const Reason reason : refusal_reasons) {
    interval.would_refuse[reason] =
        growth(before.stats.would_refuse[reason], after.stats.would_refuse[reason]);
  }
  return interval;
}

std::uint64_t count_of(const Traffic& traffic, FailureCause cause) {
  return traffic.causes[static_cast<std::size_t>(cause)];
}

std::uint64_t admitted(const Traffic& traffic) {
  return traffic.successes + traffic.client_errors + traffic.failures + traffic.timeouts +
         traffic.cancellations;
}

std::uint64_t requests(const Traffic& traffic) {
  return admitted(traffic) + traffic.refusals.total();
}

std::uint64_t served(const Traffic& traffic) {
  return traffic.successes + traffic.client_errors -
         std::min(traffic.client_errors, count_of(traffic, FailureCause::too_many_requests));
}

bool is_callers_doing(Reason reason) {
  return reason == Reason::rate_limited || reason == Reason::never_fits ||
         reason == Reason::missing_key;
}

double fallback_share(const Traffic& route) {
  std::uint64_t replaceable = route.failures + route.timeouts;
  for (const Reason reason : refusal_reasons) {
    replaceable += is_callers_doing(reason) ? 0 : route.refusals[reason];
  }
  return share_of(route.fallbacks, replaceable);
}

std::optional<Duration> quantile(const Latencies& latencies, double rank) {
  const std::uint64_t total = std::reduce(latencies.counts.begin(), latencies.counts.end());
  if (total == 0) {
    return std::nullopt;
  }
  double left = rank * static_cast<double>(total);
  Duration lower{};
  for (std::size_t index = 0; index < Latencies::bounds.size(); ++index) {
    const auto here = static_cast<double>(latencies.counts[index]);
    if (left <= here) {
      return lower + engine::scaled(Latencies::bounds[index] - lower, left / here);
    }
    left -= here;
    lower = Latencies::bounds[index];
  }
  return lower;
}

}  // namespace seawall::admin
