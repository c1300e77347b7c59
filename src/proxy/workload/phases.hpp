// Tells the calm seconds of a stretch of traffic from the troubled ones.
#pragma once

#include <span>
#include <vector>

#include "proxy/workload/interval.hpp"

namespace seawall::workload {

/// Seconds in which nearly nothing was sent, and those at the edges of a phase, are in neither.
struct Phases {
  /// The sum of the seconds in which the upstream coped.
  Interval calm{};
  /// Each run of seconds in which requests were shed, given up or late. They are parts of the
  /// input.
  std::vector<std::span<const Interval>> troubles{};
};

/// `intervals` are consecutive.
[[nodiscard]] Phases split_into_phases(std::span<const Interval> intervals);

/// Whether so few requests a second, such as health checks alone, are a pause in the traffic.
[[nodiscard]] bool is_pause(double rate, double typical_rate);

/// How many times longer than in `usual` an answer took, as a geometric mean over the answers. So
/// quick operations, which feel a queue most, weigh as much as slow ones.
[[nodiscard]] double lateness(const Interval& interval, const Interval& usual);

}  // namespace seawall::workload
