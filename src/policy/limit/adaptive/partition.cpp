#include "policy/limit/adaptive/partition.hpp"

#include <algorithm>
#include <cmath>

namespace seawall::engine {

void Partition::limit_queue(const QueueControl::Start& start, TimePoint now) noexcept {
  queue_.emplace(group_, start, now);
  group_.note_demand({}, now);
  if (kind_ == Kind::spillover) {
    queue_->set_standing(QueueControl::Standing::spillover);
  }
}

double Partition::limit(TimePoint now) const noexcept {
  const double own = queue_ ? queue_->limit(now) + (group_.load() - group_.queue_load()) : HUGE_VAL;
  return std::min(own, protective_.limit().value_or(HUGE_VAL));
}

// Attempts that are never answered would fill the limit for good, so a trial is let past them now
// and then. An answer to it shows that they are not queueing.
bool Partition::has_room(double floor, TimePoint now) const noexcept {
  return slots_.has_room(std::max(limit(now), floor), group_.load(), now) ||
         (group_.load() > 0 && seconds_between(active_at_, now) > trial_interval(now));
}

// While an attempt is in flight, its answer would tell of a recovery, so a trial is less urgent.
double Partition::trial_interval(TimePoint now) const noexcept {
  const double overdue = tuning::overdue_stretch * group_.latency();
  if (protects_others()) {
    const double silence = seconds_between(group_.answered_at(), active_at_);
    return group_.in_flight() > 0
               ? std::max({tuning::hung_trial_interval, overdue, 2 * silence})
               : std::clamp(silence / 4, tuning::trial_interval, tuning::hung_trial_interval);
  }
  const double growing = std::max(group_.latency(), seconds_between(group_.answered_at(), now)) / 4;
  return std::max(std::min(growing, tuning::trial_interval),
                  group_.in_flight() > 0 ? overdue : group_.baseline());
}

void Partition::add_sample(const FlowState& flow, const LatencySample& sample,
                           TimePoint now) noexcept {
  group_.add_sample(flow, sample, now);
  active_at_ = sample.answered ? now : active_at_;
  if (queue_) {
    note_queue_step(queue_->add_sample(flow, sample, now), now);
  } else if (queues_under_protective_limit(flow, sample)) {
    limit_queue({.limit = std::max(group_.load() / 2.0, 1.0),
                 .stretch = std::log(group_.latency() / group_.baseline())},
                now);
  }
}

// The protective limit keeps the load level, so no queue would be seen to grow.
bool Partition::queues_under_protective_limit(const FlowState& flow,
                                              const LatencySample& sample) const noexcept {
  return flow.baseline.trusted() &&
         sample.sent > std::max(group_.opened(), protective_.harm_at()) &&
         std::min(sample.latency, group_.latency()) >
             tuning::severe_stretch * (group_.baseline() + tuning::harmless_delay) &&
         group_.load() > tuning::victim_slots + group_.usual_load();
}

void Partition::add_refusal(const FlowState& flow, TimePoint sent, TimePoint now) noexcept {
  if (queue_) {
    note_queue_step(queue_->add_refusal(flow, sent, now), now);
  }
}

void Partition::run_probes(Duration offset, TimePoint now) noexcept {
  if (queue_) {
    // A zone's own guards must not see a probe of spillover, and take it for one of their own kind.
    const Duration apart =
        kind_ == Kind::spillover ? from_seconds(tuning::spillover_probe_shift) : Duration{};
    note_queue_step(queue_->run_probes(offset + apart, now), now);
  }
}

void Partition::note_queue_step(LimitReason reason, TimePoint now) noexcept {
  const double lower = protective_.limit().value_or(HUGE_VAL);
  if (reason != LimitReason::no_evidence && queue_->limit(now) < tuning::steepest_rise * lower) {
    reason_ = reason;
  }
}

void Partition::set_standing(QueueControl::Standing standing) noexcept {
  victim_ = standing == QueueControl::Standing::victim && !protects_others();
  if (queue_) {
    queue_->set_standing(standing);
    queue_->set_other_limit(protective_.limit().value_or(HUGE_VAL));
  }
}

// A flow with a limit of its own is looked after by that, unless this one should give way to it or
// is far slower. A victim is not what delays its equals.
bool Partition::protects(const FlowState& flow, const Partition* theirs,
                         TimePoint now) const noexcept {
  if (theirs == this || flow.flow.criticality < criticality_ ||
      (victim_ && flow.flow.criticality == criticality_)) {
    return false;
  }
  if (theirs == nullptr) {
    return true;
  }
  const bool at_fault =
      flow.isolated && (theirs->protects_others() || theirs->reason_ == LimitReason::failing);
  return !at_fault && (theirs->outranks(*this) ||
                       flow.baseline.latency() * tuning::incompatible_latencies < slot_time(now));
}

// The queue that a new queue limit has yet to drain is no reason for a second limit.
TimePoint Partition::answerable_from() const noexcept {
  return protects_others() || !queue_ ? TimePoint::min() : queue_->drained_at();
}

void Partition::add_others_sample(const FlowState& flow, const LatencySample& sample) noexcept {
  if (sample.sent > answerable_from()) {
    // Any queue that keeps the workers busy delays an instant call by a part of one attempt's time.
    const double own = group_.baseline();
    const double short_queue = queue_ && own < tuning::least_slow_latency / 2 ? own / 2 : 0;
    protective_.add_sample(flow, sample, std::max(tuning::harmless_delay, short_queue));
  }
}

void Partition::step_protective(Flows others, bool outranked, TimePoint now) noexcept {
  const LimitReason reason = protective_.take_step({.others = others,
                                                    .answerable_from = answerable_from(),
                                                    .outranked = outranked,
                                                    .holding_time = holding_time(),
                                                    .slot_time = slot_time(now),
                                                    .limit = steady_limit()},
                                                   now);
  reason_ = reason != LimitReason::no_evidence ? reason : reason_;
}

double Partition::holding_time() const noexcept {
  const bool no_queue = queue_ && queue_->verified();
  return std::max(
      {group_.baseline(), no_queue ? 0 : group_.answer_latency(), tuning::latency_floor});
}

// It is at least as long as the dependency has been silent.
double Partition::slot_time(TimePoint now) const noexcept {
  const bool awaited = protects_others() && group_.in_flight() > 0;
  return std::max(holding_time(), awaited ? seconds_between(group_.answered_at(), now) : 0);
}

bool Partition::can_give_way() const noexcept {
  return !protective_.all_slower() && (steady_limit() > 1 || group_.load() > 1);
}

bool Partition::draining(TimePoint now) const noexcept {
  const TimePoint cut_at = std::max(group_.opened(), protective_.harm_at());
  return protects_others() && group_.load() > steady_limit() + 1 &&
         seconds_between(cut_at, now) < std::max(tuning::grace, 2 * group_.latency());
}

bool Partition::short_of_capacity(TimePoint now) const noexcept {
  return queue_ && seconds_between(group_.needed_at(), now) < tuning::protective_window &&
         (reason_ == LimitReason::short_queue || reason_ == LimitReason::long_queue);
}

// After a rise of the baseline it stays for longer, in case that is disproved.
bool Partition::idle(TimePoint now) const noexcept {
  if (queue_ && queue_->outdated() && !protects_others()) {
    return true;
  }
  const bool in_use = kind_ == Kind::spillover && group_.in_flight() > 0;
  const double patience = std::max(tuning::least_idle, tuning::idle_latencies * group_.baseline());
  const double unneeded = seconds_between(group_.needed_at(), now);
  return !in_use && unneeded > patience && (unneeded > 2 * patience || !group_.baseline_raised());
}

bool Partition::reached_new_peak() noexcept {
  return group_.load() > std::exchange(peak_load_, std::max(peak_load_, group_.load()));
}

}  // namespace seawall::engine
