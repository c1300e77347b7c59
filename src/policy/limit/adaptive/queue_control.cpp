#include "policy/limit/adaptive/queue_control.hpp"

#include <algorithm>

namespace seawall::engine {

QueueControl::QueueControl(FlowGroup& group, const Start& start, TimePoint now) noexcept
    : group_(group),
      state_{.limit = start.limit,
             .cut_from = 1.0 * group.queue_load(),
             .stretch_then = start.stretch},
      cap_(start.small ? start.limit : HUGE_VAL),
      cut_at_(now),
      window_{.start = now} {}

LimitReason QueueControl::add_sample(const FlowState& flow, const LatencySample& sample,
                                     TimePoint now) noexcept {
  const double baseline = flow.baseline.known() ? flow.baseline.latency() : group_.baseline();
  const double stretch = std::log(sample.latency / baseline);
  probe_.note_load(group_.queue_load(), now);
  if (steps_ == 0 && sample.sent <= cut_at_) {
    // What is in flight at one moment has more than its share of the slow attempts.
    before_.add(stretch);
    state_.stretch_then = before_.mean() - flow.baseline.variance();
  }
  if (sample.answered) {
    probe_.add(sample.sent, stretch);
  }
  if (!settled(sample.sent, now)) {
    return LimitReason::no_evidence;
  }
  window_.stretch.add(stretch);
  window_.timeouts += sample.answered ? 0 : 1;
  return step_if_due(flow.baseline, now);
}

LimitReason QueueControl::add_refusal(const FlowState& flow, TimePoint sent,
                                      TimePoint now) noexcept {
  if (!settled(sent, now)) {
    return LimitReason::no_evidence;
  }
  ++window_.refusals;
  return step_if_due(flow.baseline, now);
}

// After a deep cut or a probe, a window waits for the load to settle, and then for each slot to be
// used once. Before that it would see the old queue, or only the slowest or quickest answers.
bool QueueControl::settled(TimePoint sent, TimePoint now) noexcept {
  const bool drained = group_.queue_load() < state_.limit + 1 || sent > cut_at_;
  if (drained_at_ == never || probe_.limit(now)) {
    drained_at_ = drained ? std::min(drained_at_, now) : drained_at_;
    unsettled_ =
        static_cast<int>(std::min(state_.limit, 1.0 * group_.queue_load() + group_.waiting()));
  } else if (unsettled_ == 0) {
    return true;
  } else {
    --unsettled_;
  }
  window_ = {.start = now};
  return false;
}

double QueueControl::target() const noexcept {
  if (standing_ == Standing::spillover) {
    return std::log(tuning::spillover_stretch +
                    tuning::spillover_queued_attempts / std::max(state_.limit, 1.0)) +
           group_.first().baseline.error();
  }
  const double allowance = standing_ == Standing::ordinary ? 1 : tuning::favoured_allowance;
  const double own = allowance * target_stretch(state_.limit, group_.baseline_trusted());
  // A victim is not cut for a delay that its culprit is allowed to cause.
  const double baseline = std::max(group_.baseline(), tuning::latency_floor);
  const double suffered = tuning::tolerated_stretch * (1 + tuning::harmless_delay / baseline);
  return std::log(standing_ == Standing::victim ? std::max(own, suffered) : own);
}

// A small limit would take too long to gather many samples. A lower baseline needs them, though.
// Spillover is slow to raise one again. While it has room it comes in bursts, whose first answers
// are the quickest, so it then waits for two answers to each slot.
double QueueControl::samples_needed() const noexcept {
  const double stretch = window_.stretch.mean();
  const bool bursty = standing_ == Standing::spillover && group_.needed_at() <= window_.start;
  if (bursty && stretch < -std::log(tuning::same_latency)) {
    return std::max<double>(2 * state_.limit, tuning::least_samples);
  }
  return stretch < 0 ? tuning::least_samples
                     : std::clamp<double>(2 * state_.limit, 2, tuning::least_samples);
}

LimitReason QueueControl::step_if_due(const Baseline& latest, TimePoint now) noexcept {
  const SampleMean& stretch = window_.stretch;
  // By Little's law, each turn of the slots takes one mean latency.
  const double latencies = (stretch.count() + window_.refusals) /
                           std::clamp(group_.queue_load() + 1.0, 1.0, std::max(state_.limit, 1.0));
  if (stretch.count() + window_.refusals < samples_needed() ||
      latencies < tuning::least_window_latencies) {
    return LimitReason::no_evidence;
  }
  const double error = stretch.error(latest.variance());
  const bool clear = error < tuning::wanted_error || window_.timeouts + window_.refusals > 0 ||
                     std::abs(stretch.mean() - target()) > tuning::significant * error;
  if (!clear && latencies < tuning::most_window_latencies) {
    return LimitReason::no_evidence;
  }

  ++steps_;
  last_ = summarise(latest);
  window_ = {.start = now};
  auto [next, reason] = step(state_, last_);
  revise_baselines(reason, last_, now);
  note_spare_room(reason);
  verified_ = verified_ || next.cut_from == 0;
  if (between(group_.opened(), now) > 2 * probe_period(group_.latency())) {
    cap_ = HUGE_VAL;
  }
  next.limit = std::min(next.limit, cap_);
  if (next.limit < state_.limit / tuning::same_latency) {
    cut_at_ = now;
    drained_at_ = never;
  }
  state_ = next;
  return reason;
}

QueueWindow QueueControl::summarise(const Baseline& latest) const noexcept {
  const SampleMean& stretch = window_.stretch;
  const double ends = stretch.count() + window_.refusals;
  const bool trusted = group_.baseline_trusted();
  return {
      .stretch = stretch.mean(),
      .error = std::hypot(stretch.error(latest.variance()), latest.error()),
      .samples = stretch.count(),
      .timeouts = window_.timeouts / ends,
      .refusals = window_.refusals / ends,
      .target = target(),
      .floor = standing_ == Standing::victim ? tuning::victim_slots + 2 * group_.usual_load() : 0,
      .reached = group_.needed_at() > window_.start &&
                 state_.limit < tuning::steepest_rise * other_limit_ &&
                 (trusted || standing_ != Standing::spillover),
      .baseline_trusted = trusted,
      .may_accept_slower = !verified_ && steps_ <= tuning::verifying_steps && trusted &&
                           standing_ == Standing::ordinary &&
                           stretch.variance() > tuning::kept_variance * latest.variance(),
      .yields = standing_ == Standing::spillover,
      .slow_start = standing_ == Standing::spillover && steps_ <= 2 * tuning::verifying_steps};
}

void QueueControl::revise_baselines(LimitReason reason, const QueueWindow& window,
                                    TimePoint now) noexcept {
  // A dependency that was merely slower would stay so, and would have room for every call by now.
  const bool disproved =
      reason == LimitReason::failing ||
      (reason == LimitReason::quicker && window.stretch < -std::log(tuning::queue_growth)) ||
      (reason == LimitReason::long_queue && !set_by_probe_ && group_.shedding(now));
  if (disproved && group_.baseline_raised()) {
    group_.change_baselines([](Baseline& baseline) { baseline.retract(); });
    probe_.discard_samples();
  } else if (reason == LimitReason::slower || reason == LimitReason::quicker) {
    set_by_probe_ = false;
    // Both err on the high side. A baseline that is too low is found out only by a probe.
    shift_baselines(reason == LimitReason::quicker ? window.stretch + window.error / 3
                                                   : std::max(window.stretch, state_.stretch_then));
  }
}

void QueueControl::note_spare_room(LimitReason reason) noexcept {
  unhindered_ = last_.reached ? 0 : std::min(unhindered_ + last_.samples, tuning::spare_samples);
  const bool spare = unhindered_ == tuning::spare_samples && last_.stretch <= last_.target;
  spare_steps_left_ = spare ? tuning::spare_steps : std::max(spare_steps_left_ - 1, 0);
  outdated_ = spare_steps_left_ > 0 && reason == LimitReason::long_queue &&
              last_.stretch > last_.target + std::log(tuning::same_latency) &&
              last_.baseline_trusted && standing_ == Standing::ordinary;
}

LimitReason QueueControl::run_probes(Duration offset, TimePoint now) noexcept {
  if (const auto result = probe_.take_result(now)) {
    return apply_probe(*result);
  }
  const double stretch = std::exp(std::max(last_.stretch, 0.0));
  const double latency = group_.baseline() * stretch;
  const bool needed = state_.held || seconds_between(group_.needed_at(), now) <
                                         tuning::protective_window + group_.latency();
  const bool established = steps_ > 0 && seconds_between(group_.opened(), now) >
                                             tuning::probe_period_latencies * group_.baseline();
  if (needed && (established || cap_ < HUGE_VAL)) {
    const bool sure = confirmed_ && group_.baseline_trusted();
    const double depth = sure ? tuning::probe_depth : tuning::doubting_probe_depth;
    const double enough_to_measure =
        std::max(std::min(state_.limit, 1.0 * tuning::least_samples) / (state_.held ? 2 : 4),
                 std::min(state_.limit, tuning::least_probe_limit));
    probe_.begin_if_due(std::max(state_.limit / stretch * depth, enough_to_measure), latency,
                        offset, now);
  }
  return LimitReason::no_evidence;
}

LimitReason QueueControl::apply_probe(const Probe::Result& result) noexcept {
  const Baseline& first = group_.first().baseline;
  const double stretch = result.stretch.mean();
  const double error = std::hypot(result.stretch.error(first.variance()), first.error());
  const double margin = tuning::significant * error;
  // Other guards may have sat out a probe that is not common, but a rough baseline is the greater
  // evil.
  const bool all_cut =
      (result.common || first.error() > tuning::wanted_error) && standing_ != Standing::spillover;
  cap_ = HUGE_VAL;
  confirmed_ = stretch > -margin / 2 && stretch < margin;

  // When all guards cut together, latency did fall. So there is a queue, and cutting goes on.
  const bool queue_shown =
      state_.held && stretch < state_.stretch_then - std::log(tuning::same_latency) - margin / 2;
  if (queue_shown) {
    state_ = {.limit = state_.limit};
  }
  if (std::abs(stretch) < margin) {
    state_ = {.limit = state_.limit};
    if (all_cut || stretch < (first.trusted() ? error : 0)) {
      group_.change_baselines(
          [&](Baseline& baseline) { baseline.refine(stretch, result.stretch.count()); });
    }
    return LimitReason::no_evidence;
  }
  const bool may_rise = !queue_shown && (all_cut || state_.held) && last_.timeouts == 0 &&
                        standing_ != Standing::favoured && standing_ != Standing::victim;
  if (stretch > 0 && !may_rise) {
    return LimitReason::no_evidence;
  }
  shift_baselines(stretch);
  set_by_probe_ = true;
  state_ = {.limit = state_.limit};
  return stretch > 0 ? LimitReason::slower : LimitReason::quicker;
}

void QueueControl::shift_baselines(double stretch) noexcept {
  group_.change_baselines([stretch](Baseline& baseline) { baseline.shift(stretch); });
  last_.stretch -= stretch;
  probe_.discard_samples();
  window_ = {.start = window_.start};
}

}  // namespace seawall::engine
