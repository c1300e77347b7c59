#include "policy/limit/adaptive/fleet_detector.hpp"

#include <cmath>
#include <utility>

#include "policy/limit/adaptive/probe.hpp"
#include "policy/limit/adaptive/tuning.hpp"

namespace seawall::engine {

std::optional<double> FleetDetector::add(const Answer& answer) noexcept {
  const auto dip = look_for_dip(answer);
  return dip || answer.uptime > tuning::wary_period ? dip : look_for_rise(answer);
}

// It waits for all of the first attempts, since those that end first are the quick ones.
std::optional<double> FleetDetector::look_for_rise(const Answer& answer) noexcept {
  constexpr auto first_attempts = static_cast<std::uint64_t>(tuning::first_attempts);
  if (answer.sequence < first_attempts) {
    first_.add(answer.log_latency);
  } else if (answer.sequence >= 2 * first_attempts) {
    later_.add(answer.log_latency);
  }
  if (first_.count() < tuning::first_attempts || later_.count() < 3 * tuning::least_samples) {
    return std::nullopt;
  }
  if (later_.mean() - first_.mean() <= std::log(tuning::wary_stretch)) {
    return std::nullopt;
  }
  const double first = std::exp(first_.mean());
  const double error = std::hypot(first_.error(later_.variance()), later_.error(first_.variance()));
  const bool risen = later_.mean() - first_.mean() >
                         std::log(tuning::wary_stretch) + tuning::significant * error &&
                     std::exp(later_.mean()) > first + tuning::harmless_delay;
  return risen && first < tuning::longest_wary_latency ? std::optional{first} : std::nullopt;
}

std::optional<double> FleetDetector::look_for_dip(const Answer& answer) noexcept {
  const double logarithm = answer.log_latency;
  const double phase =
      period_ > 0s ? in_seconds(answer.sent - next_probe_) / in_seconds(period_) : 1;
  if (phase < 0.5) {
    // A far slower answer belongs to an earlier period, and this one's would be missing.
    if (answer.latency > in_seconds(period_) / 4) {
      return std::nullopt;
    }
    if (phase > tuning::probe_length / 4 && phase < tuning::probe_length) {
      during_probe_.add(logarithm);
    } else if (phase < 0 || phase > 2 * tuning::probe_length) {
      around_probe_.add(logarithm);
    }
    return std::nullopt;
  }

  const SampleMean around = std::exchange(around_probe_, {});
  const SampleMean during = std::exchange(during_probe_, {});
  const double error = std::hypot(around.error(0), during.error(around.variance()));
  const double usual = std::exp(around.count() > 0 ? around.mean() : logarithm);
  const double lowest = std::exp(during.mean() + error / 2);
  const bool dipped = during.count() > 2 && around.count() > 2 &&
                      error < std::log(tuning::same_latency) &&
                      around.mean() - during.mean() > std::log(tuning::same_latency) + 2 * error &&
                      usual > lowest + tuning::harmless_delay;
  const bool again = last_dip_ && next_probe_ - *last_dip_ <= 2 * period_;
  last_dip_ = dipped ? next_probe_ : last_dip_;
  period_ = probe_period(usual);
  next_probe_ = (answer.sent / period_ + 1) * period_;
  return dipped && (again || answer.uptime < tuning::young_guard) ? std::optional{lowest}
                                                                  : std::nullopt;
}

}  // namespace seawall::engine
