#include "policy/limit/adaptive/flow_state.hpp"

#include <algorithm>

namespace seawall::engine {

void RecentLatency::add(const LatencySample& sample, const Baseline& baseline,
                        TimePoint now) noexcept {
  const double logarithm = std::log(sample.latency);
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
  sensitive_until_ = after(now, from_seconds(tuning::late_memory));
}

double FlowState::overdue_after() const noexcept {
  return std::max(baseline.latency(), recent.mean()) * baseline.overdue_stretch() +
         2 * tuning::harmless_delay;
}

double FlowState::stalled_for(TimePoint now) const noexcept {
  const double silence = seconds_between(load.silent_since(), now);
  return silence > 0 && baseline.known() && silence > overdue_after() ? silence : 0;
}

// A caller who leaves early says nothing, unless most callers do. A guard that has seen nothing but
// a long queue has no other way to tell.
bool FlowState::left_a_queue(FlowLoad::Sequence attempt, LoadSignal signal,
                             double latency) const noexcept {
  if (load.overtaken(attempt)) {
    return false;
  }
  const bool most_leave = load.load() > 2 * load.in_flight();
  return baseline.is_late(latency) || (baseline.known() && signal == LoadSignal::timed_out) ||
         (most_leave && latency > baseline.latency() / 2);
}

void FlowState::note_slowdown(TimePoint now) noexcept {
  former_latency = baseline.latency();
  slower_since = now;
}

// The first answers after a slowdown are the quickest, so the baseline follows them up for a while.
void FlowState::add(const LatencySample& sample, TimePoint now) noexcept {
  if (sample.answered && slower_since != never) {
    const double highest = std::max(sample.latency, recent.mean());
    const bool settled = seconds_between(slower_since, now) > tuning::overdue_stretch * highest;
    baseline.restart(settled ? recent.mean() : highest);
    slower_since = settled ? never : slower_since;
  }
  recent.add(sample, baseline, now);
}

}  // namespace seawall::engine
