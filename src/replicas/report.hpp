// What an attempt says about the replica that served it.
#pragma once

#include <seawall/outcome.hpp>
#include <seawall/units.hpp>

namespace seawall::engine {

struct ReplicaReport {
  /// `timeout` includes a caller who left after `Route::least_counted_timeout`; `ignored`, one who
  /// left sooner.
  Outcome outcome = Outcome::ignored;
  bool server_fault = false;
  /// Until the answer, or until the attempt was given up.
  Duration latency{};
  /// What is usual for the attempt's operation, over all replicas. Zero if that is not known yet,
  /// or if the latency was the caller's doing.
  Duration typical{};
};

/// The replica did its job, even if that was to tell the caller that the request was wrong.
[[nodiscard]] constexpr bool served(const ReplicaReport& report) noexcept {
  return report.outcome == Outcome::success ||
         (report.outcome == Outcome::permanent && !report.server_fault);
}

/// The attempt was given up when an answer was already overdue.
[[nodiscard]] constexpr bool abandoned(const ReplicaReport& report) noexcept {
  const bool overdue = report.typical > Duration::zero() && report.latency > report.typical;
  return report.outcome == Outcome::timeout || (report.outcome == Outcome::ignored && overdue);
}

}  // namespace seawall::engine
