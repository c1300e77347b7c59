#include "policy/limit/adaptive/protective_control.hpp"

#include <algorithm>

namespace seawall::engine {

void ProtectiveControl::impose() noexcept {
  if (!state_) {
    state_ = {.limit = std::max(1.0 * group_.load(), 1.0)};
  }
}

// An arithmetic mean, since it is the few long waits that do the harm.
void ProtectiveControl::add_sample(const FlowState& flow, const LatencySample& sample,
                                   double harmless) noexcept {
  if (sample.sent >= measured_from_) {
    follow(others_baseline_, flow.baseline.known() ? flow.baseline.latency() : sample.latency);
    window_.add((sample.latency + harmless) / (flow.baseline.mean_latency() + harmless));
    timeouts_ = timeouts_ || !sample.answered;
  }
}

bool ProtectiveControl::step_due(TimePoint now) const noexcept {
  const bool too_few = window_.count() > 0 && window_.count() < tuning::least_samples && !timeouts_;
  return seconds_between(window_start_, now) >=
         tuning::protective_window * (too_few ? tuning::least_samples : 1);
}

LimitReason ProtectiveControl::take_step(const Situation& situation, TimePoint now) noexcept {
  const bool measured = window_.count() > 0;
  stretch_ = measured ? window_.mean() : 1;
  if (measured) {
    compare_slowdowns(situation.others, situation.slot_time, now);
  }
  const Backlogs backlogs =
      look_at(situation.others, std::max(situation.answerable_from, measured_from_), now);
  const bool needed = group_.needed_at() > window_start_;
  const bool answering =
      seconds_between(group_.served_at(), now) < tuning::overdue_stretch * group_.latency();
  const bool others_well =
      (all_slower_ || !backlogs.waiting) && (measured || !backlogs.any_sensitive);
  // A fixed number of callers shows its demand by waiting, and not by its rate.
  const double demand = group_.recent_rate() * std::max(situation.holding_time, group_.latency()) +
                        (needed ? group_.waiting() / tuning::overdue_stretch : 0);

  const auto [next, reason] = step(
      state_.value_or(ProtectiveLimit{.limit = situation.limit}),
      {.length = seconds_between(window_start_, now),
       .slot_time = situation.holding_time,
       .stretch = all_slower_ ? 1 : stretch_ - window_.error(0),
       .severe = timeouts_ || (backlogs.stalled && !all_slower_),
       .outranked = situation.outranked,
       .slow = others_baseline_ > 0 &&
               situation.slot_time > std::max(tuning::incompatible_latencies * others_baseline_,
                                              tuning::least_slow_latency),
       .load = 1.0 * group_.load(),
       .usual_load = group_.usual_load(),
       .demand = demand,
       .may_rise =
           state_ && state_->limit <= situation.limit && needed && answering && others_well});
  window_start_ = now;
  window_ = {};
  timeouts_ = false;
  if (reason == LimitReason::others_delayed) {
    measured_from_ = now;
    harm_at_ = next.limit < situation.limit || group_.load() > next.limit + 1 ? now : harm_at_;
  }
  if (reason != LimitReason::no_evidence) {
    state_ = next;
  }
  return reason;
}

// Rare flows show a queue only together, by a large part of their attempts being late at once.
ProtectiveControl::Backlogs ProtectiveControl::look_at(Flows others, TimePoint from,
                                                       TimePoint now) noexcept {
  Backlogs found;
  int attempts = 0;
  int late_attempts = 0;
  for (const FlowState* flow : others) {
    const bool late = flow->baseline.is_late(flow->backlog_age(now));
    const bool sensitive = flow->recent.sensitive(now);
    attempts += flow->baseline.known() ? flow->load.backlog() : 0;
    late_attempts += late ? flow->load.backlog() : 0;
    found.any_sensitive = found.any_sensitive || sensitive;
    if (late && sensitive) {
      follow(others_baseline_, flow->baseline.latency());
      const TimePoint since = std::max(flow->load.silent_since(), from);
      found.waiting = true;
      found.stalled = found.stalled || seconds_between(since, now) > flow->overdue_after();
    }
  }
  found.waiting = found.waiting || (late_attempts > 1 && 4 * late_attempts >= attempts);
  return found;
}

void ProtectiveControl::compare_slowdowns(Flows others, double slot_time, TimePoint now) noexcept {
  // Others that were well while the partition was slow did not slow along with it.
  const bool long_after = seconds_between(group_.opened(), now) >
                          std::max(tuning::grace, tuning::overdue_stretch * slot_time);
  const FlowState& own = group_.first();
  const bool slowed_first = std::ranges::any_of(others, [&](const FlowState* other) {
    return other->recent.sensitive(now) && other->recent.late_at() > other->recent.prompt_at() &&
           seconds_between(own.first_slow_attempt, other->recent.prompt_at()) >
               std::max(other->baseline.late_after(), own.former_latency * tuning::late_stretch);
  });
  others_were_well_ =
      others_were_well_ || slowed_first || (long_after && !all_slower_) ||
      (window_.count() >= tuning::recent_samples && stretch_ < tuning::queue_growth);
  const double former = own.former_latency;
  // The others' stretch is counted with `harmless_delay`, which makes it smaller.
  all_slower_ = former > 0 && !others_were_well_ && !group_.surging() &&
                stretch_ * 3 > slot_time / former && stretch_ < 2 * slot_time / former;
  if (all_slower_ && state_) {
    state_ = {.limit = state_->limit};
  }
}

}  // namespace seawall::engine
