#include "policy/limit/adaptive/flow_state.hpp"

#include <algorithm>

namespace seawall::engine {

void RecentLatency::add(const LatencySample& sample, const Baseline& baseline,
                        TimePoint now) noexcept {
  const double logarithm = sample.log_latency;
  log_mean_ = std::isinf(log_mean_) ? logarithm
                                    : log_mean_ + (logarithm - log_mean_) / tuning::recent_samples;
  const bool late = !sample.answered || baseline.is_late(sample.latency);
  (late ? late_at_ : prompt_at_) = now;
  if (sample.answered) {
    last_answer_ = sample.latency;
  } else {
    timed_out_at_ = now;
  }
  // The standard error of the average is 0.4 standard deviations.
  const double stretch = log_mean_ - baseline.log_latency();
  if (late && (sample.latency > baseline.beyond_chance() ||
               (baseline.is_late(mean()) && stretch * stretch > 2 * baseline.variance()))) {
    mark_sensitive(now);
  }
}

void RecentLatency::mark_sensitive(TimePoint now) noexcept {
  sensitive_until_ = after(
      now, from_seconds(std::max(tuning::late_memory, tuning::late_memory_latencies * mean())));
}

double FlowState::overdue_after() const noexcept {
  return std::max(baseline.latency(), recent.mean()) * baseline.overdue_stretch() +
         2 * tuning::harmless_delay;
}

double FlowState::stalled_for(TimePoint now) const noexcept {
  const double silence = seconds_between(load.silent_since(), now);
  return silence > 0 && baseline.known() && silence > overdue_after() ? silence : 0;
}

// A caller who leaves early says nothing, unless most do and none has waited longer. A guard that
// has seen nothing but a long queue has no other way to tell.
bool FlowState::left_a_queue(FlowLoad::Sequence attempt, LoadSignal signal,
                             double latency) const noexcept {
  if (load.overtaken(attempt)) {
    return false;
  }
  const bool most_leave = load.load() > 2 * load.in_flight();
  return baseline.is_late(latency) || (baseline.known() && signal == LoadSignal::timed_out) ||
         (most_leave && latency > baseline.latency() / 2 && load.oldest_in_flight(attempt));
}

void FlowState::note_slowdown(TimePoint now) noexcept {
  former_latency = baseline.latency();
  slower_since = now;
  first_slow_attempt = load.backlog_since();
}

// The first answers after a slowdown are the quickest, so the baseline follows them up for a while.
void FlowState::add(FlowLoad::Sequence sequence, const LatencySample& sample,
                    TimePoint now) noexcept {
  if (sample.answered && slower_since != never) {
    const double highest = std::max(sample.latency, recent.mean());
    const bool settled = seconds_between(slower_since, now) > tuning::overdue_stretch * highest;
    baseline.restart(settled ? recent.mean() : highest);
    slower_since = settled ? never : slower_since;
  }
  // The same goes for a flow's very first answers. Its first attempts have no such bias.
  if (sample.answered && sequence < tuning::least_samples) {
    first_attempts.add(sample.log_latency);
    // A guess that is too high is soon found out, and one that is too low only by a probe.
    const double guess = first_attempts.mean() + first_attempts.error(0);
    if (first_attempts.count() == tuning::least_samples && baseline.known() &&
        guess > baseline.log_latency() + 2 * first_attempts.error(0)) {
      baseline.restart(std::exp(guess));
    }
  }
  recent.add(sample, baseline, now);
}

}  // namespace seawall::engine
