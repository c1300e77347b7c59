#include "admin/history.hpp"

#include <algorithm>

#include "base/check.hpp"

namespace seawall::admin {
namespace {

/// A count that has fallen began again from zero, when a reload replaced its route or upstream.
std::uint64_t growth(std::uint64_t before, std::uint64_t after) {
  return after >= before ? after - before : after;
}

double rate(std::uint64_t before, std::uint64_t after, Duration span) {
  return static_cast<double>(growth(before, after)) / engine::in_seconds(span);
}

const UpstreamSnapshot& upstream_in(const Snapshot& snapshot, const std::string& name) {
  static const UpstreamSnapshot none;
  const auto found = std::ranges::find(snapshot.upstreams, name, &UpstreamSnapshot::name);
  return found != snapshot.upstreams.end() ? *found : none;
}

const Traffic& traffic_in(const UpstreamSnapshot& upstream, const RouteName& route) {
  static const Traffic none;
  const auto found = upstream.routes.find(route);
  return found != upstream.routes.end() ? found->second : none;
}

std::uint64_t served(const Traffic& traffic) { return traffic.successes + traffic.client_errors; }

std::uint64_t lost(const Traffic& traffic) {
  return traffic.failures + traffic.timeouts + traffic.cancellations;
}

std::uint64_t all(const Traffic& traffic) {
  return served(traffic) + lost(traffic) + traffic.refusals.total();
}

Sample sample_of(const UpstreamSnapshot& before, const UpstreamSnapshot& after, Duration span) {
  Sample sample{.limit = after.stats.limit,
                .in_flight = after.stats.in_flight,
                .queued = after.stats.queued,
                .breaker = after.stats.breaker};
  Latencies latencies;
  for (const auto& [route, now] : after.routes) {
    const Traffic& then = traffic_in(before, route);
    sample.goodput += rate(served(then), served(now), span);
    sample.failed += rate(lost(then), lost(now), span);
    sample.refused += rate(then.refusals.total(), now.refusals.total(), span);
    for (std::size_t index = 0; index < latencies.counts.size(); ++index) {
      latencies.counts[index] += growth(then.latencies.counts[index], now.latencies.counts[index]);
    }
  }
  sample.p50 = latencies.quantile(0.5);
  sample.p99 = latencies.quantile(0.99);
  return sample;
}

}  // namespace

void History::add(Snapshot snapshot) {
  auto known = std::exchange(samples_, {});
  for (const UpstreamSnapshot& upstream : snapshot.upstreams) {
    auto& samples = samples_[upstream.name] = std::move(known[upstream.name]);
    if (!recent_.empty()) {
      const Duration span = snapshot.at - latest().at;
      samples.push_back(sample_of(upstream_in(latest(), upstream.name), upstream, span));
      samples.back().at = snapshot.at;
    }
    if (samples.size() > most_samples) {
      samples.pop_front();
    }
  }
  recent_.push_back(std::move(snapshot));
  if (recent_.size() > recent_intervals + 1) {
    recent_.pop_front();
  }
}

std::vector<Refusals> History::refusals() const {
  SEAWALL_CHECK(!recent_.empty());
  const Snapshot& first = recent_.front();
  const Duration span = latest().at - first.at;
  std::vector<Refusals> found;
  const auto note = [&](Refusals what, std::uint64_t then, std::uint64_t now, std::uint64_t among) {
    if (const auto count = static_cast<double>(growth(then, now)); count > 0) {
      what.per_second = rate(then, now, span);
      if (among > 0) {
        what.share = std::min(count / static_cast<double>(among), 1.0);
      }
      found.push_back(std::move(what));
    }
  };

  for (const UpstreamSnapshot& after : latest().upstreams) {
    const UpstreamSnapshot& before = upstream_in(first, after.name);
    for (const Reason reason : refusal_reasons) {
      for (const auto& [route, now] : after.routes) {
        const Traffic& then = traffic_in(before, route);
        note({.upstream = after.name, .route = route, .reason = to_string(reason)},
             then.refusals[reason], now.refusals[reason], growth(all(then), all(now)));
      }
      note({.upstream = after.name, .reason = to_string(reason), .waived = true},
           before.stats.would_refuse[reason], after.stats.would_refuse[reason],
           growth(before.stats.calls, after.stats.calls));
    }
  }
  for (std::size_t index = 0; index < first.rejections.size(); ++index) {
    note({.reason = rejection_reasons[index]}, first.rejections[index], latest().rejections[index],
         0);
  }
  std::ranges::stable_sort(found, std::greater{}, &Refusals::per_second);
  return found;
}

}  // namespace seawall::admin
