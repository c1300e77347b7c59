// Notices a queue that other guards are keeping short.
#pragma once

#include <cmath>
#include <cstdint>
#include <optional>

#include "base/time.hpp"
#include "policy/limit/adaptive/sample_mean.hpp"

namespace seawall::engine {

/// Guards with a limit give way to one without, so it would take their shares and never see the
/// queue grow. Two signs remain: latency rises a little as its first calls add to the queue, and it
/// dips whenever the others probe. For one flow. Not thread-safe.
class FleetDetector {
 public:
  struct Answer {
    /// Counted from the flow's first attempt.
    std::uint64_t sequence = 0;
    /// When it was sent, on the clock that guards share.
    Duration sent{};
    /// In seconds, as is the time since the guard's first call.
    double latency = 0;
    double uptime = 0;
    double log_latency = std::log(latency);
  };

  /// If the answer completes either sign, returns the lowest latency that it has shown.
  [[nodiscard]] std::optional<double> add(const Answer& answer) noexcept;

 private:
  [[nodiscard]] std::optional<double> look_for_rise(const Answer& answer) noexcept;
  [[nodiscard]] std::optional<double> look_for_dip(const Answer& answer) noexcept;

  // All four hold logarithms of latencies.
  SampleMean first_;
  SampleMean later_;
  SampleMean around_probe_;
  SampleMean during_probe_;

  Duration next_probe_{};
  Duration period_{};
  /// The probe time of the last dip.
  std::optional<Duration> last_dip_;
};

}  // namespace seawall::engine
