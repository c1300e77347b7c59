// What follows an attempt that fails or is slow to answer: retries and hedges.
#include <algorithm>

#include "base/check.hpp"
#include "guard/call.hpp"

namespace seawall::engine {
namespace {

constexpr int most_stale_resends = 4;

// A client, or the next hop, that was told the timeout gives up a little before it, because it
// counts in whole milliseconds. Its error is then treated as a timeout.
bool ran_out_of_time(const AttemptState& attempt, TimePoint now) {
  const Duration told = attempt.plan.timeout;
  return attempt.stage == AttemptState::Stage::sent &&
         between(attempt.delayed_until, now) >= told - std::min(Duration{1ms}, told / 2);
}

}  // namespace

void Call::fail(AttemptId id, const Report& report, bool answered, TimePoint now) {
  if (report.refusal) {
    drop(id, now);
    attempts_.remove(id);
    SEAWALL_CHECK(error_.attempts > 0);
    --error_.attempts;
    if (attempts_under_way() == 0) {
      give_up({.reason = *report.refusal}, now);
      finish();
    }
    return;
  }

  Verdict verdict = report.verdict;
  if (verdict.outcome == Outcome::transient && ran_out_of_time(attempts_[id], now)) {
    verdict.outcome = Outcome::timeout;
  }
  error_.may_have_run = error_.may_have_run || verdict.outcome != Outcome::not_sent;
  // The caller's own client had no room, which says nothing about the dependency.
  if (verdict.outcome == Outcome::not_sent && verdict.reason == Reason::bulkhead_full) {
    verdict.outcome = Outcome::ignored;
  }
  answered_ = answered;
  error_.reason = verdict.outcome == Outcome::timeout ? Reason::timeout : verdict.reason;
  error_.outcome = verdict.outcome;
  error_.server_fault = verdict.server_fault;
  error_.retry_after = verdict.retry_after;

  tried_.set_unreached(verdict.outcome == Outcome::not_sent && !report.stale_connection);

  // Even a new connection, if it is shared, can be closing by the time that a call is put on it.
  const bool stale_pool_connection =
      !fresh_connection_ || (verdict.outcome == Outcome::not_sent && resends_ < most_stale_resends);
  const FailedAttempt failed{.verdict = verdict,
                             .stale_connection = report.stale_connection && stale_pool_connection,
                             .repeatable = request_.repeatable,
                             .within_retry = request_.attempt > 1,
                             .elsewhere = dependency_.replicas().has_another(tried_, now),
                             .tries = tries_,
                             .resends = resends_,
                             .overloads = overloads_};
  RetryDecision decision = decide_retry(failed, route_.recovery_options().retry, random_);
  if (!resendable_ && decision.kind != RetryDecision::Kind::spent) {
    decision = {};
  }
  // `RetryHint::no` applies to the whole call, even if a hedge fails later without it.
  resendable_ = resendable_ && verdict.retry != RetryHint::no;
  overloads_ += verdict.outcome == Outcome::overload ? 1 : 0;
  fresh_connection_ = fresh_connection_ || report.stale_connection;

  const bool decisive = verdict.outcome == Outcome::permanent;
  const bool last_under_way = attempts_under_way() == 1;
  const bool retried = !decisive && last_under_way && secure_retry(decision, now);
  if (failed.stale_connection) {
    if (CallTrace* trace = trace_at(now)) {
      trace->end_attempt(id, verdict);
    }
    drop(id, now);
  } else if (decision.kind == RetryDecision::Kind::resend) {
    settle(id, verdict, AttemptState::End::excused, now);
  } else {
    const bool superseded = retried || (!decisive && !last_under_way);
    settle(id, verdict, superseded ? AttemptState::End::superseded : AttemptState::end_of(report),
           now);
  }

  if (decisive) {
    error_.retries_spent = decision.kind == RetryDecision::Kind::spent;
    finish();
  } else if (retried) {
    back_off(decision, now);
  } else if (last_under_way) {
    finish();
  } else if (decision.kind == RetryDecision::Kind::retry ||
             decision.kind == RetryDecision::Kind::resend) {
    wake_at_ = after(now, verdict.retry_after.value_or(0s));  // The next hedge takes its place.
  } else {
    wake_at_ = never;
  }
  if (phase_ != Phase::over || !answered) {
    attempts_.remove(id);
  }
}

// Returns whether another attempt follows, and takes it from the budget if so.
bool Call::secure_retry(const RetryDecision& decision, TimePoint now) {
  const bool retry = decision.kind == RetryDecision::Kind::retry;
  const TimePoint due = after(now, decision.wait);
  const bool wanted =
      (retry || decision.kind == RetryDecision::Kind::resend) && due <= last_start_ &&
      due != never &&
      (route_.settings().observe || dependency_.gate().open_for(traits(), now) <= decision.wait);
  if (wanted && (!retry || spend_budget(now))) {
    return true;
  }
  error_.retries_spent = wanted || decision.kind == RetryDecision::Kind::spent || tries_ > 1;
  return false;
}

void Call::back_off(const RetryDecision& decision, TimePoint now) {
  SEAWALL_CHECK(phase_ == Phase::in_flight);
  phase_ = Phase::backoff;
  next_kind_ =
      decision.kind == RetryDecision::Kind::retry ? AttemptKind::retry : AttemptKind::resend;
  wake_at_ = after(now, decision.wait);
  if (trace_) {
    trace_->queue_from(wake_at_);
  }
  notify({.kind = EventKind::retry, .at = now, .reason = error_.reason, .wait = decision.wait});
}

// A hedge is extra load, so it is skipped at any sign of trouble, and never queues.
void Call::hedge(TimePoint now) {
  wake_at_ = never;
  const Route::RecoveryOptions options = route_.recovery_options();
  const int most_tries =
      std::max(options.hedge.attempts, options.retry.enabled ? options.retry.attempts : 1);
  if (!resendable_ || request_.attempt > 1 || now > last_start_ || tries_ >= most_tries ||
      attempts_under_way() >= options.hedge.attempts || !dependency_.gate().healthy(operation_) ||
      route_.under_pressure(now)) {
    return;
  }
  const AttemptId id = attempts_.vacancy();
  if (admit(attempts_.add(id), now) != AdmitResult::admitted || !spend_budget(now)) {
    attempts_.remove(id);
    return;
  }
  launch(id, AttemptKind::hedge, now);
  notify({.kind = EventKind::hedge, .at = now, .endpoint = plan(id).endpoint});
}

// For an attempt that outlives its call. Returns whether the driver has it to cancel.
bool Call::abandon(AttemptId id, TimePoint now) {
  const AttemptState& attempt = attempts_[id];
  const bool sent = attempt.stage == AttemptState::Stage::sent;
  const bool hung_up = !succeeded_ && error_.reason == Reason::cancelled;
  if (succeeded_) {
    record_.latency().record_at_least(between(attempt.started, now));
  }
  settle(id, {.outcome = Outcome::ignored},
         hung_up ? AttemptState::End::hung_up : AttemptState::End::dropped, now);
  attempts_.remove(id);
  return sent;
}

void Call::inject_fault(AttemptState& attempt, TimePoint now) {
  const FaultOptions fault = route_.recovery_options().fault;
  if (!random_.chance(fault.share.fraction())) {
    return;
  }
  attempt.delayed_until = after(now, fault.delay);
  attempt.injected = fault.error;
  notify({.kind = EventKind::fault_injected,
          .at = now,
          .endpoint = attempt.plan.endpoint,
          .cause = fault.error ? to_string(*fault.error) : "delay",
          .wait = fault.delay});
}

bool Call::spend_budget(TimePoint now) {
  const bool allowed = dependency_.gate().try_spend(operation_, now);
  if (!allowed) {
    count(Count::over_budget);
  }
  return allowed;
}

void Call::notify(Event event) const { dependency_.notify(event, operation_, request_.caller); }

}  // namespace seawall::engine
