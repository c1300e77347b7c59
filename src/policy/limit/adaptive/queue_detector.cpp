#include "policy/limit/adaptive/queue_detector.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "policy/limit/adaptive/tuning.hpp"

namespace seawall::engine {

std::optional<QueueFinding> QueueDetector::add_late_answer(double latency, double baseline,
                                                           int load, TimePoint now) noexcept {
  if (window_.start == never) {
    window_.start = now;
    return std::nullopt;
  }
  window_.stretch.add(std::log(latency / baseline));
  window_.latency.add(std::log(latency));
  window_.work += baseline;
  window_.length = seconds_between(window_.start, now);
  window_.load = load;
  const double mean = std::exp(window_.latency.mean());
  if (window_.stretch.count() < tuning::least_samples ||
      window_.length < std::max(tuning::harmless_delay, mean / 4)) {
    return std::nullopt;
  }
  const Window before = std::exchange(last_, std::exchange(window_, {.start = now}));
  if (!compare_with_mark(before)) {
    return std::nullopt;
  }
  return QueueFinding{.latency = mean,
                      .first_latency = std::exp(mark_->latency.mean()),
                      .rate = last_.rate(),
                      .capacity = last_.work / last_.length};
}

// Returns whether the last window shows a queue, and moves the mark if it shows that there is none.
bool QueueDetector::compare_with_mark(const Window& before) noexcept {
  const Window& mark = mark_ ? *mark_ : last_;
  const double later = last_.stretch.mean() - mark.stretch.mean();
  const double faster = std::log(last_.rate() / mark.rate());
  const double rate_error = std::sqrt(1.0 / last_.stretch.count() + 1.0 / mark.stretch.count());
  if (last_.load <= mark.load || later < 0 || faster > later + rate_error) {
    mark_ = last_;
    return false;
  }
  const double later_error = std::hypot(last_.stretch.error(0), mark.stretch.error(0));
  const bool grown =
      later - std::max(faster, 0.0) > std::log(tuning::queue_growth) + 2 * later_error &&
      last_.load > mark.load + tuning::significant * std::sqrt(mark.load + 1);
  // A window that began before the answers turned late has too low a rate. So the growth must have
  // shown in the window before as well.
  const bool steadily = before.stretch.mean() > mark.stretch.mean() + later / 4 &&
                        before.load > mark.load && last_.load > before.load &&
                        last_.rate() < before.rate() * tuning::queue_growth;
  return grown && steadily;
}

std::optional<QueueFinding> QueueDetector::add_timeout(std::size_t flow, double latency,
                                                       TimePoint now) noexcept {
  const double gap = seconds_between(std::exchange(last_timeout_, now), now);
  timeouts_ = gap > latency ? 1 : timeouts_ + 1;
  timing_out_ = flow;
  if (timeouts_ < tuning::telling_timeouts) {
    return std::nullopt;
  }
  const bool answering = last_.length > 0 && seconds_between(last_.start, now) < 2 * latency;
  return QueueFinding{.sign = QueueFinding::Sign::timeouts,
                      .latency = latency,
                      .first_latency = latency,
                      .rate = answering ? last_.rate() : 0,
                      .capacity = answering ? last_.work / last_.length : 0};
}

}  // namespace seawall::engine
