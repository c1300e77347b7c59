// What latency is usual for one operation.
#pragma once

#include <array>
#include <mutex>

#include "base/relaxed_atomic.hpp"
#include "base/time.hpp"

namespace seawall::engine {

/// Sums over a number of latencies, which give their mean and their spread.
struct LatencySums {
  double count = 0;
  double seconds = 0;
  /// Of each one's natural logarithm.
  double log_seconds = 0;

  void add(Duration latency);
};

/// Thread-safe. Heavy traffic is sampled, so that recording is nearly always a single load.
class LatencyProfile {
 public:
  /// Starts or stops following a percentile; 0 stops.
  void follow(double rank) noexcept { rank_.update(rank); }

  /// Forgets every sample.
  void reset();

  void record(Duration latency, TimePoint now) {
    if (now >= next_sample_.get()) {
      sample(latency, now);
    }
  }

  /// For an attempt cancelled after `elapsed`. Without these, the percentile would be too low.
  void record_at_least(Duration elapsed);

  /// The recent mean. Zero before any sample.
  [[nodiscard]] Duration typical() const noexcept { return typical_.get(); }

  /// The percentile being followed; `forever` until there are enough samples to tell it.
  [[nodiscard]] Duration percentile() const noexcept { return percentile_.get(); }

  /// Of every sample since the last `reset`.
  [[nodiscard]] LatencySums sums();

 private:
  static constexpr Duration sample_spacing = 100us;
  /// From a microsecond to over an hour, in steps of 9%.
  static constexpr int buckets_per_doubling = 8;
  static constexpr int buckets = 32 * buckets_per_doubling;

  void sample(Duration latency, TimePoint now);
  void add_to_histogram(Duration latency);

  RelaxedAtomic<TimePoint> next_sample_{TimePoint::min()};
  RelaxedAtomic<Duration> typical_{};
  RelaxedAtomic<Duration> percentile_{forever};
  RelaxedAtomic<double> rank_;

  std::mutex mutex_;
  int samples_ = 0;
  LatencySums sums_;
  std::array<float, buckets> histogram_{};
  double weight_ = 0;
  unsigned additions_ = 0;
};

}  // namespace seawall::engine
