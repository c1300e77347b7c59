#include "admin/upstream_history.hpp"

#include <algorithm>
#include <utility>

namespace seawall::admin {
namespace {

/// The latencies of failures and of callers who left are in the histogram too. It says how long
/// answers take only while those are few.
std::optional<Duration> answer_latency(const Traffic& traffic) {
  return 2 * served(traffic) > admitted(traffic) ? quantile(traffic.latencies, 0.5) : std::nullopt;
}

/// Operations of the same name count as one, with the latency of the slowest.
std::map<std::string, Pace::Reading> timed_operations(const UpstreamSnapshot& upstream) {
  std::map<std::string, Pace::Reading> readings;
  for (const OperationStats& operation : upstream.stats.operations) {
    if (operation.latency || operation.in_flight > 0) {
      Pace::Reading& reading = readings[operation.name];
      reading.latency = std::max(reading.latency, operation.latency);
      reading.in_flight += operation.in_flight;
    }
  }
  return readings;
}

}  // namespace

Rates rates_in(const Interval& interval) {
  Rates rates;
  for (const auto& [name, route] : interval.routes) {
    const auto rate = [&](std::uint64_t count) { return per_second(count, interval.span); };
    const double exposed = 1 - fallback_share(route);
    rates.goodput += rate(served(route));
    rates.fallback += rate(route.fallbacks);
    rates.failed += rate(route.failures + route.timeouts) * exposed;
    rates.refused += rate(count_of(route, FailureCause::too_many_requests));
    for (const Reason reason : refusal_reasons) {
      rates.refused += rate(route.refusals[reason]) * (is_callers_doing(reason) ? 1 : exposed);
    }
    rates.hung_up += rate(route.cancellations);
  }
  return rates;
}

void UpstreamHistory::add(Interval interval, const UpstreamSnapshot& upstream, TimePoint now) {
  samples_.push_back({.at = now,
                      .rates = rates_in(interval),
                      .p50 = quantile(interval.total.latencies, 0.5),
                      .p99 = quantile(interval.total.latencies, 0.99),
                      .limit = upstream.stats.limit,
                      .in_flight = upstream.stats.in_flight,
                      .queued = upstream.stats.queued,
                      .replicas = upstream.replicas.size(),
                      .breaker = upstream.stats.breaker});
  if (samples_.size() > most_samples) {
    samples_.pop_front();
  }
  follow_operations(interval, upstream, now);
  follow_routes(interval, upstream, now);
  follow_failures(interval.total);
  follow_reachability(interval, upstream);
  slide_window(std::move(interval));
}

// A quiet stream is in flight for the upstream as a whole, but not for its operation.
bool UpstreamHistory::hung() const {
  const auto stall = whole_.stall();
  const auto stalls = [](const auto& operation) { return operation.second.stall().has_value(); };
  return stall && stall->silent &&
         (operations_.empty() || std::ranges::any_of(operations_, stalls));
}

void UpstreamHistory::follow_operations(const Interval& interval, const UpstreamSnapshot& upstream,
                                        TimePoint now) {
  auto known = std::exchange(operations_, {});
  for (auto& [name, reading] : timed_operations(upstream)) {
    const auto found = interval.operations.find(name);
    const auto counts = found != interval.operations.end() ? found->second : OperationCounts{};
    if (counts.calls > counts.refusals) {
      // Only answers are timed for each operation. Its other requests may be the upstream's
      // longest.
      const std::uint64_t ended = counts.calls - counts.refusals;
      const auto longest =
          std::max(reading.latency, ended > counts.successes ? samples_.back().p99 : std::nullopt);
      reading.accounted_for =
          per_second(ended, interval.span) * engine::in_seconds(longest.value_or(Duration{}));
    }
    reading.at = now;
    reading.latency = counts.successes > 0 ? reading.latency : std::nullopt;
    // An attempt that was abandoned may keep its slot, though no request waits for it.
    reading.in_flight = std::min(reading.in_flight, upstream.stats.in_flight);
    (operations_[name] = known[name]).add(reading);
  }
}

void UpstreamHistory::follow_routes(const Interval& interval, const UpstreamSnapshot& upstream,
                                    TimePoint now) {
  std::erase_if(routes_, [&](const auto& each) { return !upstream.routes.contains(each.first); });
  for (const auto& [name, traffic] : interval.routes) {
    routes_.try_emplace(name);
  }
  for (auto& [name, pace] : routes_) {
    const auto found = interval.routes.find(name);
    pace.add(
        {.at = now,
         .latency = found != interval.routes.end() ? answer_latency(found->second) : std::nullopt});
  }

  const Traffic& total = interval.total;
  Pace::Reading reading{
      .at = now, .latency = answer_latency(total), .in_flight = upstream.stats.in_flight};
  if (admitted(total) > 0) {
    reading.accounted_for =
        engine::in_seconds(std::chrono::microseconds{total.latencies.microseconds}) /
        engine::in_seconds(interval.span);
  }
  whole_.add(reading);
}

void UpstreamHistory::follow_failures(const Traffic& traffic) {
  using enum FailureCause;
  for (const ErrorSample& error : traffic.recent_errors) {
    const bool failure = error.cause && error.cause != hung_up && error.cause != too_many_requests;
    if (failure && (!last_failure_ || last_failure_->at < error.at)) {
      last_failure_ = error;
    }
  }
}

// Without requests, a new replica or one that passes its health checks outdates the last failure.
void UpstreamHistory::follow_reachability(const Interval& interval,
                                          const UpstreamSnapshot& upstream) {
  const Traffic& traffic = interval.total;
  const std::uint64_t connected =
      traffic.successes + traffic.client_errors + count_of(traffic, FailureCause::server_error) +
      count_of(traffic, FailureCause::disconnected) + count_of(traffic, FailureCause::timeout);
  const auto passes_checks = [&](const ReplicaSnapshot& replica) {
    return upstream.phi_threshold && replica.stats.phi < *upstream.phi_threshold;
  };
  if (connected > 0 || count_of(traffic, FailureCause::unreachable) > 0) {
    unreachable_ = connected == 0;
  } else if (interval.gained_replica ||
             (requests(traffic) == 0 && std::ranges::any_of(upstream.replicas, passes_checks))) {
    unreachable_ = false;
  }
}

void UpstreamHistory::slide_window(Interval interval) {
  window_.push_front(std::move(interval));
  current_ = {};
  std::size_t kept = 0;
  while (kept < std::min(window_.size(), shortest_window)) {
    current_ += window_[kept++];
  }
  recent_ = current_;
  while (kept < std::min(window_.size(), longest_window) &&
         requests(recent_.total) < enough_requests) {
    recent_ += window_[kept++];
  }
  window_.resize(kept);
}

}  // namespace seawall::admin
