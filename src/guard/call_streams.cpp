// Attempts that go on for longer than the wait for an answer.
#include "guard/call.hpp"

namespace seawall::engine {

void Call::treat_as_stream(AttemptId attempt, TimePoint until, TimePoint now) {
  AttemptState& state = attempts_[attempt];
  resendable_ = false;
  state.times_out = until;
  state.plan.timeout = between(state.delayed_until, until);
  state.settle_limits(LoadSignal::nothing, now);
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
  state.settle_limits(state.timed_alone(now) ? LoadSignal::answered : LoadSignal::nothing, now);
}

}  // namespace seawall::engine
