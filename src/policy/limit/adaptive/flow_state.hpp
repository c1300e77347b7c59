// All that the adaptive limit knows of one flow.
#pragma once

#include <cmath>
#include <optional>

#include "policy/limit/adaptive/baseline.hpp"
#include "policy/limit/adaptive/fleet_detector.hpp"
#include "policy/limit/adaptive/flow_load.hpp"
#include "policy/limit/adaptive/usual_traffic.hpp"
#include "policy/limit/limiter.hpp"

namespace seawall::engine {

/// An attempt that was answered through the dependency's queue, or that timed out in it.
struct LatencySample {
  TimePoint sent{};
  /// In seconds, with `tuning::latency_floor`.
  double latency = 0;
  double log_latency = std::log(latency);
  bool answered = true;
  /// Whether its caller was still there for the answer.
  bool wanted = true;
};

/// One flow's last few attempts, and how they compare with its baseline. Latencies are in seconds.
class RecentLatency {
 public:
  void add(const LatencySample& sample, const Baseline& baseline, TimePoint now) noexcept;
  /// Starts the average afresh.
  void assume(double latency) noexcept { log_mean_ = std::log(latency); }
  /// Its attempts are late, though none of them has ended yet.
  void mark_sensitive(TimePoint now) noexcept;

  /// With timeouts. Zero before any attempt has ended.
  [[nodiscard]] double mean() const noexcept { return std::exp(log_mean_); }
  [[nodiscard]] double last_answer() const noexcept { return last_answer_; }

  /// Whether its attempts have been late, so that it seems to share the dependency's queue.
  [[nodiscard]] bool sensitive(TimePoint now) const noexcept { return now < sensitive_until_; }
  [[nodiscard]] bool ever_sensitive() const noexcept { return sensitive(TimePoint::min()); }

  // When the last attempt of each kind ended. A timeout is late too.
  [[nodiscard]] TimePoint prompt_at() const noexcept { return prompt_at_; }
  [[nodiscard]] TimePoint late_at() const noexcept { return late_at_; }
  [[nodiscard]] TimePoint timed_out_at() const noexcept { return timed_out_at_; }

 private:
  double log_mean_ = -HUGE_VAL;
  double last_answer_ = 0;
  TimePoint sensitive_until_ = TimePoint::min();
  TimePoint prompt_at_ = TimePoint::min();
  TimePoint late_at_ = TimePoint::min();
  TimePoint timed_out_at_ = TimePoint::min();
};

struct FlowState {
  /// The limit has seen calls since `start`, and none of this flow's until `now`.
  FlowState(Flow which, TimePoint start, TimePoint now) noexcept : flow(which), usual(start, now) {}

  /// The silence, in seconds, after which it has stalled.
  [[nodiscard]] double overdue_after() const noexcept;
  /// For how many seconds it has been silent, if it has stalled, and otherwise zero.
  [[nodiscard]] double stalled_for(TimePoint now) const noexcept;
  /// The age, in seconds, of the oldest attempt that nothing has overtaken.
  [[nodiscard]] double backlog_age(TimePoint now) const noexcept {
    return seconds_between(load.backlog_since(), now);
  }
  /// Whether some of its answers are still prompt, while others queue for `latency`.
  [[nodiscard]] bool bypasses(double latency, TimePoint now) const noexcept {
    return seconds_between(recent.prompt_at(), now) < latency / tuning::bypass_factor &&
           baseline.latency() * tuning::bypass_factor < latency;
  }
  [[nodiscard]] bool surging() const noexcept {
    return usual.recent_rate() > tuning::grown_factor * usual.rate();
  }
  /// Whether an attempt whose caller has left, or that has run out of time, shows a queue.
  [[nodiscard]] bool left_a_queue(FlowLoad::Sequence attempt, LoadSignal signal,
                                  double latency) const noexcept;

  /// It is held for having become slower, so its next answers set a new baseline.
  void note_slowdown(TimePoint now) noexcept;
  /// Learns from a sample, except for what only ordinary traffic can teach the baseline.
  void add(FlowLoad::Sequence sequence, const LatencySample& sample, TimePoint now) noexcept;

  Flow flow;
  FlowLoad load;
  UsualTraffic usual;
  Baseline baseline;
  /// Of its late answers alone, for a flow whose other answers turn out to bypass the queue.
  Baseline late_baseline;
  RecentLatency recent;
  FleetDetector fleet;
  /// The logarithms of their latencies.
  SampleMean first_attempts;

  std::optional<std::size_t> partition;
  /// Whether it is a culprit, with that partition to itself.
  bool isolated = false;
  /// Answers quicker than this bypass the queue, and are not measured.
  double bypass_below = 0;
  /// Until then a Seawall on the dependency's side is known to be shedding its excess.
  TimePoint shed_until = TimePoint::min();

  /// Its baseline before `note_slowdown`, and when that was until the new one is settled.
  double former_latency = 0;
  TimePoint slower_since = never;
  /// When the first of those slower attempts was sent.
  TimePoint first_slow_attempt = never;
  /// How many more of its last attempts were slower than the queue explains than were not.
  int unexplained_attempts = 0;
};

}  // namespace seawall::engine
