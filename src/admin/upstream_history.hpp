// What is remembered of one upstream.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>

#include "admin/interval.hpp"
#include "admin/pace.hpp"

namespace seawall::admin {

/// Requests a second, by what their callers got. Each request is in exactly one.
struct Rates {
  /// Successes, and client errors other than 429.
  double goodput = 0;
  double fallback = 0;
  /// Failures and timeouts.
  double failed = 0;
  /// By a guard, or by the upstream with 429.
  double refused = 0;
  double hung_up = 0;
};

[[nodiscard]] Rates rates_in(const Interval& interval);

/// One point of the charts.
struct Sample {
  TimePoint at{};
  Rates rates{};
  std::optional<Duration> p50{};
  std::optional<Duration> p99{};
  std::optional<int> limit{};
  int in_flight = 0;
  int queued = 0;
  std::size_t replicas = 0;
  BreakerState breaker = BreakerState::closed;
};

class UpstreamHistory {
 public:
  static constexpr std::size_t most_samples = 121;
  /// `recent` covers the shortest window, or as much more as it takes to hold enough requests.
  static constexpr std::size_t shortest_window = 5;
  static constexpr std::size_t longest_window = 30;
  static constexpr std::uint64_t enough_requests = 20;

  /// `upstream` is as it stood at `now`, which is the end of `interval`.
  void add(Interval interval, const UpstreamSnapshot& upstream, TimePoint now);

  /// Oldest first.
  [[nodiscard]] const std::deque<Sample>& samples() const { return samples_; }
  [[nodiscard]] const Interval& recent() const { return recent_; }
  /// The shortest window, however few requests it holds.
  [[nodiscard]] const Interval& current() const { return current_; }

  /// Only an adaptive limit times operations, so `operations` may be empty.
  [[nodiscard]] const std::map<std::string, Pace>& operations() const { return operations_; }
  [[nodiscard]] const std::map<RouteName, Pace>& routes() const { return routes_; }
  [[nodiscard]] const Pace& whole() const { return whole_; }
  /// Whether requests are stuck, and none at all has ended since.
  [[nodiscard]] bool hung() const;

  /// An open breaker lets few requests through, so these two outlast `recent`.
  [[nodiscard]] const std::optional<ErrorSample>& last_failure() const { return last_failure_; }
  /// Whether none of the last requests that were sent could connect.
  [[nodiscard]] bool unreachable() const { return unreachable_; }

 private:
  void follow_operations(const Interval& interval, const UpstreamSnapshot& upstream, TimePoint now);
  void follow_routes(const Interval& interval, const UpstreamSnapshot& upstream, TimePoint now);
  void follow_failures(const Traffic& traffic);
  void follow_reachability(const Interval& interval, const UpstreamSnapshot& upstream);
  void slide_window(Interval interval);

  std::deque<Sample> samples_;
  std::deque<Interval> window_;
  Interval recent_;
  Interval current_;
  std::map<std::string, Pace> operations_;
  std::map<RouteName, Pace> routes_;
  Pace whole_;
  std::optional<ErrorSample> last_failure_;
  bool unreachable_ = false;
};

}  // namespace seawall::admin
