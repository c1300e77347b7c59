#include "policy/latency_profile.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "base/histogram.hpp"

namespace seawall::engine {
namespace {

constexpr int samples_in_mean = 64;
/// The histogram remembers about this many samples beyond the percentile.
constexpr double tail_remembered = 50;
constexpr unsigned additions_between_readings = 8;

}  // namespace

void LatencySums::add(Duration latency) {
  const double each = in_seconds(std::max<Duration>(latency, 1us));
  ++count;
  seconds += each;
  log_seconds += std::log(each);
}

LatencySums LatencyProfile::sums() {
  const std::lock_guard lock{mutex_};
  return sums_;
}

void LatencyProfile::reset() {
  const std::lock_guard lock{mutex_};
  next_sample_ = TimePoint::min();
  typical_ = 0s;
  percentile_ = forever;
  rank_ = 0;
  samples_ = 0;
  sums_ = {};
  histogram_ = {};
  weight_ = 0;
}

void LatencyProfile::sample(Duration latency, TimePoint now) {
  const std::unique_lock lock{mutex_, std::try_to_lock};
  if (!lock) {
    return;
  }
  next_sample_ = after(now, sample_spacing);
  samples_ = std::min(samples_ + 1, samples_in_mean);
  const Duration mean = typical() + (latency - typical()) / samples_;
  typical_ = std::max(mean, Duration{1});
  sums_.add(latency);
  add_to_histogram(latency);
}

void LatencyProfile::record_at_least(Duration elapsed) {
  const std::lock_guard lock{mutex_};
  // One that was stopped below the percentile may have ended on either side of it.
  if (elapsed >= percentile()) {
    add_to_histogram(elapsed);
  }
}

void LatencyProfile::add_to_histogram(Duration latency) {
  if (rank_ == 0) {
    return;
  }
  const double doublings = std::log2(std::max(in_seconds(latency) * 1e6, 1.0));
  ++histogram_[std::min(static_cast<int>(doublings * buckets_per_doubling), buckets - 1)];
  ++weight_;
  const double tail = weight_ * (1 - rank_ / 100);
  if (tail < 1 || ++additions_ % additions_between_readings != 0) {
    return;
  }

  // The percentile lies in the highest bucket that has more than `tail` samples in and above it.
  const auto higher =
      bucket_reaching(std::views::reverse(histogram_), std::nextafter(tail, HUGE_VAL));
  const int bucket = std::max(buckets - 1 - static_cast<int>(higher), 0);
  const double upper_edge = std::exp2(static_cast<double>(bucket + 1) / buckets_per_doubling);
  percentile_ = from_seconds(upper_edge * 1e-6);

  if (tail > tail_remembered) {
    for (float& count : histogram_) {
      count /= 2;
    }
    weight_ /= 2;
  }
}

}  // namespace seawall::engine
