// Measures the baseline again while a limit is in force, by letting the dependency's queue empty.
#pragma once

#include <optional>

#include "base/time.hpp"
#include "policy/limit/adaptive/sample_mean.hpp"

namespace seawall::engine {

/// The time between probes, for a latency in seconds.
[[nodiscard]] Duration probe_period(double latency) noexcept;

/// One guard cannot empty a queue that others fill. So probes begin at round times of a clock that
/// all guards share, and their periods are powers of two, so that unequal ones still coincide.
/// Not thread-safe.
class Probe {
 public:
  struct Result {
    /// Of the attempts that were sent during the probe, as logarithms.
    SampleMean stretch{};
    /// Whether guards with twice the period probed too. If not, they may have kept latency high.
    bool common = false;
  };

  /// Lowers the limit to `limit` if a probe is due. `latency` is in seconds, and the shared clock
  /// is `offset` ahead of `now`.
  void begin_if_due(double limit, double latency, Duration offset, TimePoint now) noexcept;

  /// The limit, while a probe lowers it.
  [[nodiscard]] std::optional<double> limit(TimePoint now) const noexcept {
    return now < end_ ? std::optional{limit_} : std::nullopt;
  }
  /// Call it whenever an attempt ends.
  void note_load(int load, TimePoint now) noexcept;
  /// For when the baseline that they were measured against has changed.
  void discard_samples() noexcept { result_.stretch = {}; }
  /// Counts if the attempt was sent during a probe.
  void add(TimePoint sent, double stretch) noexcept;
  /// Yields each result once, when the slower attempts have had time to end. A probe with too few
  /// samples leaves them to the next.
  [[nodiscard]] std::optional<Result> take_result(TimePoint now) noexcept;

 private:
  double limit_ = 0;
  TimePoint start_ = TimePoint::min();
  /// When other guards' attempts will have left the queue.
  TimePoint settled_at_{};
  TimePoint measured_from_ = never;
  TimePoint end_ = TimePoint::min();
  TimePoint result_at_ = never;
  Result result_;
};

}  // namespace seawall::engine
