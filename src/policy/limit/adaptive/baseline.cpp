#include "policy/limit/adaptive/baseline.hpp"

#include <utility>

namespace seawall::engine {

void Baseline::learn(double log_latency, int in_flight, bool may_rise, TimePoint now) noexcept {
  if (window_.count() == 0) {
    window_start_ = now;
  }
  window_.add(log_latency);
  // A rare flow needs an estimate long before it fills a window.
  if (windows_ == 0 && window_.count() <= tuning::least_samples) {
    set(window_.mean());
    samples_ = window_.count();
  }
  const double age = seconds_between(window_start_, now);
  // With fewer answers than there are attempts in flight, it might have only the quick ones.
  if (window_.count() >= std::max(tuning::least_samples, in_flight) &&
      age >= tuning::harmless_delay) {
    end_window(may_rise, now);
    window_ = {};
  }
}

void Baseline::end_window(bool may_rise, TimePoint now) noexcept {
  const double difference = window_.mean() - log_latency_;
  const double margin = std::log(tuning::same_latency) +
                        tuning::significant * std::hypot(window_.error(variance_), error());
  const SampleMean last = std::exchange(pending_, {});
  if (difference > margin && may_rise) {
    windows_ = std::max(windows_, 1);
    follow_plateau(margin, now);
    return;
  }
  plateau_ = {};
  if (difference < -margin || windows_ == 0) {
    windows_ = 0;
    samples_ = 0;
    merge(window_);
  } else if (may_rise) {
    pending_ = window_;
    merge(last);
  }
}

void Baseline::merge(const SampleMean& window) noexcept {
  if (window.count() == 0) {
    return;
  }
  windows_ = std::min(windows_ + 1, tuning::baseline_windows);
  before_rise_ = windows_ == tuning::baseline_windows ? HUGE_VAL : before_rise_;
  set(log_latency_ + (window.mean() - log_latency_) / windows_);
  variance_ += (window.variance() - variance_) / (windows_ + 1);
  samples_ = std::min(samples_ + window.count(), tuning::baseline_samples);
}

void Baseline::follow_plateau(double margin, TimePoint now) noexcept {
  if (plateau_.count() == 0 || std::abs(window_.mean() - plateau_.mean()) > margin / 2) {
    plateau_ = {};
    plateau_since_ = window_start_;
  }
  plateau_.add(window_.mean());
  const double needed =
      std::max(tuning::least_plateau, tuning::plateau_latencies * std::exp(plateau_.mean()));
  if (plateau_.count() > 2 && seconds_between(plateau_since_, now) >= needed) {
    shift(plateau_.mean() - log_latency_);
  }
}

// Samples that are lower may not have seen the queue empty, so they count for more.
void Baseline::refine(double log_stretch, int samples) noexcept {
  const double noise = std::hypot(std::sqrt(variance_ / samples), error());
  const bool lower = log_stretch < -noise * tuning::significant / 2;
  samples_ = std::min(samples_, lower ? 2 * samples : tuning::baseline_samples) + samples;
  set(log_latency_ + log_stretch * samples / samples_);
  windows_ = std::max(windows_, tuning::trusted_windows);
  before_rise_ = HUGE_VAL;
}

void Baseline::shift(double log_stretch) noexcept {
  before_rise_ = log_stretch > 0 ? std::min(before_rise_, log_latency_) : before_rise_;
  set(log_latency_ + log_stretch);
  samples_ = tuning::least_samples;
  windows_ = 1;
  window_ = pending_ = plateau_ = {};
}

void Baseline::retract() noexcept {
  if (raised()) {
    shift(before_rise_ - log_latency_);
  }
}

void Baseline::restart(double latency) noexcept {
  *this = {};
  set(std::log(latency));
  shift(0);
}

}  // namespace seawall::engine
