// Attempts that go on for longer than the wait for an answer.
#include <algorithm>
#include <utility>

#include "guard/call.hpp"

namespace seawall::engine {

void Call::restart_time(AttemptId attempt, TimePoint now) {
  const Route::Settings& settings = route_.settings();
  deadline_ = std::min(request_.deadline, after(now, settings.deadline.get()));
  last_start_ = after(deadline_, -settings.least_remaining.get());
  AttemptState& state = attempts_[attempt];
  state.times_out = std::min(deadline_, after(now, settings.attempt_timeout.get()));
  state.plan.timeout =
      between(state.delayed_until,
              std::min(state.times_out, after(deadline_, -settings.deadline_margin.get())));
}

std::optional<KeptSlots> Call::keep_slots(AttemptId attempt, TimePoint now) {
  AttemptState& state = attempts_[attempt];
  if (!state.bulkhead_permit.outlasts_caller() && !state.limit_permit.outlasts_caller()) {
    return std::nullopt;
  }
  // Without a deadline, an answer that never comes must still not take a slot for good.
  constexpr Duration without_deadline = 30s;
  const Duration deadline = route_.settings().deadline.get();
  KeptSlots kept{.until = after(now, deadline != forever ? deadline : without_deadline),
                 .route_key = std::move(state.route_key),
                 .dependency_key = std::move(state.dependency_key),
                 .bulkhead = std::move(state.bulkhead_permit)};
  if (state.limit_permit.outlasts_caller()) {
    kept.limit = std::move(state.limit_permit);
  }
  return kept;
}

void Call::treat_as_stream(AttemptId attempt, TimePoint until, TimePoint now) {
  AttemptState& state = attempts_[attempt];
  resendable_ = false;
  state.times_out = until;
  state.plan.timeout = between(state.delayed_until, until);
  state.settle_limits({}, now);
}

void Call::commit(AttemptId attempt, TimePoint now) {
  resendable_ = false;
  for (const AttemptId id : attempts_.ids()) {
    if (id != attempt) {
      record_.latency().record_at_least(between(attempts_[id].started, now));
      drop(id, now);
      attempts_.remove(id);
    }
  }
  AttemptState& state = attempts_[attempt];
  state.set_waiting_on_caller(false, now);
  state.answered_at = now;
  state.settle_limits(
      {state.timed_alone(now) ? LoadSignal::answered : LoadSignal::nothing, state.latency_at(now)},
      now);
}

}  // namespace seawall::engine
