// The estimator: one flow's latency when nothing queues.
#pragma once

#include <algorithm>
#include <cmath>

#include "base/time.hpp"
#include "policy/limit/adaptive/sample_mean.hpp"
#include "policy/limit/adaptive/tuning.hpp"

namespace seawall::engine {

/// Latencies are averaged as logarithms, so that a long poll among quick calls moves the estimate
/// little. They are in seconds, and include `tuning::latency_floor`. Not thread-safe.
class Baseline {
 public:
  /// Learns from ordinary traffic. The estimate falls freely. If it `may_rise`, it does so slowly,
  /// or to a level that latency has reached and then held.
  void learn(double log_latency, int in_flight, bool may_rise, TimePoint now) noexcept;
  /// Learns from so many samples with no queue, whose mean lay `log_stretch` above the estimate.
  void refine(double log_stretch, int samples) noexcept;
  /// Replaces the estimate with a guess that lies `log_stretch` above it.
  void shift(double log_stretch) noexcept;
  /// Goes back to where it was before it was `raised`.
  void retract() noexcept;
  /// Keeps nothing, and guesses `latency`.
  void restart(double latency) noexcept;

  [[nodiscard]] bool known() const noexcept { return samples_ > 0; }
  /// Whether it is more than a guess, which may include a queue that others cause.
  [[nodiscard]] bool trusted() const noexcept { return windows_ >= tuning::trusted_windows; }
  /// Whether it has been shifted up, and nothing has confirmed that yet.
  [[nodiscard]] bool raised() const noexcept { return before_rise_ < log_latency_; }

  /// The geometric mean, which is about the median. Zero until there is a sample.
  [[nodiscard]] double latency() const noexcept { return latency_; }
  [[nodiscard]] double log_latency() const noexcept { return log_latency_; }
  /// The arithmetic mean, as if latency were log-normal.
  [[nodiscard]] double mean_latency() const noexcept { return latency_ * std::exp(variance_ / 2); }
  /// Of the logarithm of one latency.
  [[nodiscard]] double variance() const noexcept { return variance_; }
  /// The standard error of `log_latency`.
  [[nodiscard]] double error() const noexcept {
    return std::sqrt(variance_ / std::max(samples_, 1.0));
  }

  /// The latency from which an answer is late.
  [[nodiscard]] double late_after() const noexcept {
    return known() ? tuning::late_stretch * latency_ + tuning::harmless_delay : HUGE_VAL;
  }
  [[nodiscard]] bool is_late(double latency) const noexcept { return latency > late_after(); }
  /// The stretch that about one attempt in a thousand passes by chance, and the latency that
  /// hardly any does.
  [[nodiscard]] double overdue_stretch() const noexcept { return stretch_at(tuning::significant); }
  [[nodiscard]] double beyond_chance() const noexcept {
    return known() ? latency_ * stretch_at(tuning::significant + 1) + 2 * tuning::harmless_delay
                   : HUGE_VAL;
  }

 private:
  [[nodiscard]] double stretch_at(double deviations) const noexcept {
    return std::max(tuning::overdue_stretch, std::exp(deviations * std::sqrt(variance_)));
  }
  void set(double log_latency) noexcept {
    log_latency_ = log_latency;
    latency_ = std::exp(log_latency);
  }
  void end_window(bool may_rise, TimePoint now) noexcept;
  void merge(const SampleMean& window) noexcept;
  void follow_plateau(double margin, TimePoint now) noexcept;

  double log_latency_ = 0;
  double latency_ = 0;
  double before_rise_ = HUGE_VAL;
  double variance_ = 0.25;
  double samples_ = 0;
  int windows_ = 0;

  SampleMean window_;
  TimePoint window_start_{};
  /// The window before, which is learned only if this one shows that no queue was beginning.
  SampleMean pending_;
  /// The means of the latest windows, if they were all higher than the estimate, and alike.
  SampleMean plateau_;
  TimePoint plateau_since_{};
};

}  // namespace seawall::engine
