#include "policy/limit/adaptive/step.hpp"

#include <algorithm>
#include <cmath>

#include "policy/limit/adaptive/tuning.hpp"

namespace seawall::engine {
namespace {

using Trend = ProtectiveLimit::Trend;

const double same_stretch = std::log(tuning::same_latency);

LimitStep<QueueLimit> scale(QueueLimit state, double factor, LimitReason reason) {
  state.limit = std::max(state.limit * factor, tuning::least_limit);
  return {state, reason};
}

/// The factor that moves latency towards a target `distance` away. Behind a queue, latency is in
/// proportion to the limit.
double correction(double distance, double error) {
  const double signal = distance * distance;
  const double noise = 2 * error * error + tuning::half_gain_distance * tuning::half_gain_distance;
  const double gain = std::max(tuning::least_gain, signal / (signal + noise));
  return std::clamp(std::exp(gain * distance), tuning::deepest_cut, tuning::steepest_rise);
}

/// Whether the limit has been halved, and latency has not followed it down.
bool cut_had_no_effect(const QueueLimit& state, const QueueWindow& window) {
  return state.limit <= state.cut_from / 2 && (!window.yields || state.limit <= 1) &&
         window.stretch > std::log(target_stretch(state.cut_from)) &&
         window.stretch - state.stretch_then >
             tuning::least_effect * std::log(state.limit / state.cut_from);
}

// Other guards may be what fills the queue. So, as a rule, only a probe accepts a higher latency.
LimitStep<QueueLimit> hold(QueueLimit state, const QueueWindow& window) {
  const bool level =
      state.held && std::abs(window.stretch - state.stretch_then) < same_stretch + window.error;
  if (level && window.may_accept_slower && window.timeouts == 0) {
    return {{.limit = state.cut_from}, LimitReason::slower};
  }
  const double weight = state.held && !window.may_accept_slower ? 1.0 / tuning::recent_samples : 1;
  state.stretch_then += weight * (window.stretch - state.stretch_then);
  state.held = true;
  return {state, LimitReason::no_effect};
}

LimitStep<QueueLimit> cut(QueueLimit state, const QueueWindow& window, bool afresh) {
  const bool proven = !afresh && state.limit <= state.cut_from / 2 &&
                      window.stretch > std::log(tuning::highest_stretch);
  if (afresh || state.limit <= state.cut_from / 2 || state.cut_from == 0) {
    state = {.limit = state.limit, .cut_from = state.limit, .stretch_then = window.stretch};
  }
  // Until this halving is seen to work, it goes no lower, unless the last one has just worked.
  const double least = proven ? 0 : state.cut_from / 2 / state.limit;
  return scale(state, std::max(least, correction(window.target - window.stretch, window.error)),
               LimitReason::long_queue);
}

LimitStep<QueueLimit> raise(double limit, const QueueWindow& window) {
  if (window.timeouts + window.refusals > tuning::some_failures) {
    return {{.limit = limit}, LimitReason::failing};
  }
  if (!window.reached) {
    return {{.limit = limit}, LimitReason::no_evidence};
  }
  const bool no_queue = window.stretch + window.error < window.target / 3;
  const double factor = window.slow_start
                            ? tuning::steepest_rise
                            : correction(window.target - window.stretch, window.error);
  return scale({.limit = limit}, std::max(factor, no_queue ? std::exp(window.target) : 1),
               LimitReason::short_queue);
}

LimitStep<QueueLimit> follow_latency(const QueueLimit& state, const QueueWindow& window) {
  // A baseline that was only a guess may still include a queue, so the limit goes lower to see.
  if (window.samples >= tuning::least_samples &&
      window.stretch < -same_stretch - (window.baseline_trusted ? 2 : 1.5) * window.error) {
    const bool deeper = !window.baseline_trusted && state.limit >= tuning::victim_slots;
    return scale({.limit = state.limit}, deeper ? 0.5 : 1, LimitReason::quicker);
  }
  const bool over = window.stretch > window.target;
  const bool worse = window.stretch > state.stretch_then + std::log(tuning::late_stretch) ||
                     window.timeouts > tuning::some_failures;
  if (!worse && (state.held ? over : cut_had_no_effect(state, window))) {
    return hold(state, window);
  }
  return over ? cut(state, window, worse) : raise(state.limit, window);
}

double tolerated_stretch(const ProtectiveLimit& state, const ProtectiveWindow& window) {
  const bool nearly_enough = window.demand <= tuning::nearly_enough * state.limit;
  return nearly_enough ? tuning::severe_stretch : tuning::tolerated_stretch;
}

LimitStep<ProtectiveLimit> relax(ProtectiveLimit state, const ProtectiveWindow& window) {
  const double harm = state.harmful_load;
  const bool past_harm = state.limit > harm * (1 + tuning::protective_rise);
  const double safe = std::clamp(harm - 1, harm / 2, harm * tuning::protective_cut);
  const bool near_harm = !past_harm && state.limit > safe * (1 - tuning::protective_rise / 2);

  const double steps = std::min(window.length / tuning::protective_window, 4.0);
  const bool cautious = window.slow || window.stretch > tuning::same_latency;
  const double quick =
      std::min(steps * tuning::protective_rise / (cautious ? 2 : 1),
               (harm > 0 ? tuning::steepest_rise_after_harm : tuning::steepest_protective_rise) *
                   window.length / window.slot_time);
  const double careful =
      std::ldexp(tuning::careful_rise, -state.relapses) * window.length / window.slot_time;
  return {{.limit = state.limit * (1 + (near_harm ? std::min(careful, quick) : quick)),
           .harmful_load = harm,
           .relapses = past_harm ? 0 : state.relapses},
          LimitReason::others_well};
}

LimitStep<ProtectiveLimit> give_way(ProtectiveLimit state, const ProtectiveWindow& window,
                                    bool draining) {
  const bool severe = window.severe || window.outranked;
  const bool first = state.harmful_load == 0;
  // Harm while it has no more than usual, and the others only wait, is probably not its doing.
  const bool its_doing = window.severe || window.load > window.usual_load + 1;
  if (state.trend == Trend::rising && (first || (its_doing && !window.outranked))) {
    state.harmful_load = std::min(std::max(window.load, 1.0), state.limit);
  }
  if (severe && !first && state.trend != Trend::falling_from_severe_harm) {
    state.relapses = std::min(state.relapses + 1, tuning::most_relapses);
  }
  state.trend = severe ? Trend::falling_from_severe_harm : std::max(state.trend, Trend::falling);

  const double present = std::min(state.limit, std::max(window.load, 1.0));
  // A long delay needs a deep cut, but that stops at the usual load.
  const double deep =
      present * std::max(tolerated_stretch(state, window) / window.stretch, tuning::deepest_cut);
  double lower = std::min(present * tuning::protective_cut, std::max(deep, window.usual_load));
  // Slow attempts take long to leave, so the cut is deep. It is soon undone if it can be.
  if (window.slow && (first || (severe && draining))) {
    lower = std::min(lower, window.usual_load);
  }
  // One attempt at a time is too many only among several guards, and then the harm is severe.
  const double least = severe && !draining ? tuning::least_limit : 1;
  state.limit = std::min(state.limit, std::max(lower, least));
  return {state, window.outranked ? LimitReason::outranked : LimitReason::others_delayed};
}

}  // namespace

double target_stretch(double limit, bool baseline_trusted) noexcept {
  const double trusting = tuning::base_stretch + tuning::queued_attempts / limit;
  const double doubting = std::max(tuning::base_stretch + tuning::doubting_queued_attempts / limit,
                                   tuning::queued_attempts / limit);
  return std::min(baseline_trusted ? trusting : doubting, tuning::highest_stretch);
}

LimitStep<QueueLimit> step(QueueLimit state, const QueueWindow& window) noexcept {
  const double failures = window.timeouts + window.refusals;
  if (failures > tuning::most_failures) {
    return scale({.limit = state.limit}, std::min(0.5, correction(-window.stretch, window.error)),
                 LimitReason::failing);
  }
  const LimitStep<QueueLimit> result = follow_latency(state, window);
  const double floor = std::min(window.floor, state.limit * tuning::steepest_rise);
  if (failures == 0 && result.next.limit < floor) {
    return {{.limit = floor}, LimitReason::short_queue};
  }
  return result;
}

LimitStep<ProtectiveLimit> step(ProtectiveLimit state, const ProtectiveWindow& window) noexcept {
  const double tolerated = tolerated_stretch(state, window);
  const bool draining = window.load > std::ceil(state.limit);
  const bool last_cut_pending = draining && state.trend != Trend::rising;
  if (window.severe || window.outranked || (window.stretch > tolerated && !last_cut_pending)) {
    return give_way(state, window, draining);
  }
  if (draining || !window.may_rise) {
    return {state, LimitReason::no_evidence};
  }
  return relax(state, window);
}

}  // namespace seawall::engine
