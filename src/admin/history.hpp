// The last two minutes, so that the page has something to show the moment it is opened.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "admin/snapshot.hpp"

namespace seawall::admin {

/// One upstream from one snapshot to the next. Rates are per second.
struct Sample {
  TimePoint at{};
  /// Successes and client errors.
  double goodput = 0;
  /// Failures, timeouts, and callers who left.
  double failed = 0;
  double refused = 0;
  std::optional<Duration> p50{};
  std::optional<Duration> p99{};
  std::optional<int> limit{};
  int in_flight = 0;
  int queued = 0;
  BreakerState breaker = BreakerState::closed;
};

/// Recent refusals at one place for one reason.
struct Refusals {
  /// Empty where the proxy itself did so.
  std::string upstream{};
  /// Empty unless they belong to one route.
  RouteName route{};
  std::string_view reason{};
  /// In `observe` mode they went ahead.
  bool waived = false;
  double per_second = 0;
  /// Of all the requests at that place, if that is known.
  std::optional<double> share{};
};

class History {
 public:
  static constexpr Duration interval = std::chrono::seconds{1};
  static constexpr std::size_t most_samples = 121;
  /// How many intervals `refusals` covers.
  static constexpr std::size_t recent_intervals = 3;

  void add(Snapshot snapshot);

  /// These three need a snapshot to have been added.
  [[nodiscard]] const Snapshot& latest() const { return recent_.back(); }
  /// Of an upstream in the latest snapshot, oldest first.
  [[nodiscard]] const std::deque<Sample>& samples(const std::string& upstream) const {
    return samples_.at(upstream);
  }
  /// Most frequent first.
  [[nodiscard]] std::vector<Refusals> refusals() const;

 private:
  std::deque<Snapshot> recent_;
  std::map<std::string, std::deque<Sample>> samples_;
};

}  // namespace seawall::admin
