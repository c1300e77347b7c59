// What happened at one upstream between two snapshots.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "admin/snapshot.hpp"
#include "base/time.hpp"

namespace seawall::admin {

using engine::ErrorSample;
using engine::FailureCause;

/// The calls of one operation that ended.
struct OperationCounts {
  std::uint64_t calls = 0;
  std::uint64_t successes = 0;
  std::uint64_t refusals = 0;
};

struct Interval {
  Duration span{};
  /// Only those on which a request ended.
  std::map<RouteName, Traffic> routes{};
  /// Of all the routes.
  Traffic total{};
  /// Operations of the same name are counted together.
  std::map<std::string, OperationCounts> operations{};
  ReasonCounts would_refuse{};
  std::uint64_t attempts = 0;
  std::uint64_t retries = 0;
  bool gained_replica = false;

  Interval& operator+=(const Interval& other);
};

[[nodiscard]] Interval interval_between(const UpstreamSnapshot& before, TimePoint from,
                                        const UpstreamSnapshot& after, TimePoint to);

/// A count that has fallen began again from zero, when a reload replaced its route or upstream.
[[nodiscard]] constexpr std::uint64_t growth(std::uint64_t before, std::uint64_t after) {
  return after >= before ? after - before : after;
}

/// 0 if `whole` is. Counts are not read at one instant, so a part can be ahead of its whole.
[[nodiscard]] double share_of(auto part, auto whole) {
  return whole > 0 ? std::min(static_cast<double>(part) / static_cast<double>(whole), 1.0) : 0;
}

[[nodiscard]] double per_second(auto count, Duration span) {
  return span > Duration{} ? static_cast<double>(count) / engine::in_seconds(span) : 0;
}

[[nodiscard]] std::uint64_t count_of(const Traffic& traffic, FailureCause cause);
/// Those that were not refused.
[[nodiscard]] std::uint64_t admitted(const Traffic& traffic);
[[nodiscard]] std::uint64_t requests(const Traffic& traffic);
/// Successes, and client errors other than 429.
[[nodiscard]] std::uint64_t served(const Traffic& traffic);

/// Whether a refusal is for what the caller sent. No fallback replaces those.
[[nodiscard]] bool is_callers_doing(Reason reason);
/// Of one route's errors that a fallback may replace, the share that one did.
[[nodiscard]] double fallback_share(const Traffic& route);

/// The latency that `rank` (0.99) of them were within, by interpolation. Unset if there are none.
[[nodiscard]] std::optional<Duration> quantile(const Latencies& latencies, double rank);

}  // namespace seawall::admin
