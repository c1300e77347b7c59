// What one upstream was asked, and what it did, in a short stretch of time.
#pragma once

#include <chrono>
#include <compare>
#include <map>
#include <string>

#include <seawall/outcome.hpp>

#include "policy/latency_profile.hpp"

namespace seawall::workload {

struct OperationKey {
  /// Such as "GET /items/{}".
  std::string name{};
  /// The route's name. Routes that differ in a host or a header have operations of the same name.
  std::string route{};

  friend auto operator<=>(const OperationKey&, const OperationKey&) = default;
};

/// Requests that have ended. The counts are fractions once old ones have begun to fade.
struct OperationCounts {
  double calls = 0;
  double successes = 0;
  /// By the proxy, which never sent them.
  double refusals = 0;
  /// Of attempts that succeeded, or a sample of them. It has no time in the proxy's queue.
  engine::LatencySums latency{};

  void add(const OperationCounts& other, double weight = 1);
};

/// About a second as it is measured, or the sum of many.
struct Interval {
  std::chrono::sys_seconds began{};
  double seconds = 0;
  /// The replicas in service, times `seconds`.
  double replica_seconds = 0;
  std::map<OperationKey, OperationCounts> operations{};

  /// Refusals for the upstream's sake, so not those of a rate limit.
  double shed = 0;
  double timeouts = 0;
  /// Callers who left, and how long they had waited in all.
  double hang_ups = 0;
  double hang_up_seconds = 0;
  double client_errors = 0;
  double server_errors = 0;

  /// Keeps the busiest `most_operations`.
  void add(const Interval& other, double weight = 1);
  /// Of all the operations.
  [[nodiscard]] OperationCounts total() const;
};

/// Whether a refusal counts as `Interval::shed`.
[[nodiscard]] bool sheds(Reason reason);

}  // namespace seawall::workload
