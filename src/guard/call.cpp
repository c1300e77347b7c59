// The phases of a call, and the permits that an attempt needs.
#include "guard/call.hpp"

#include <algorithm>

#include "base/check.hpp"

namespace seawall::engine {
namespace {

using Stage = AttemptState::Stage;

CallStep wait_until(TimePoint until, bool queued = false) {
  return {.kind = CallStep::Kind::wait, .until = until, .queued = queued};
}

}  // namespace

Call::Call(Route& route, const Request& request, WakerSource& wakers, TimePoint now,
           std::shared_ptr<CallObserver> observer)
    : route_(route),
      dependency_(route.dependency()),
      wakers_(wakers),
      request_(request),
      operation_(request.operation.value_or(route.operation())),
      record_(dependency_.operations()[operation_]),
      meter_(route.meter()),
      began_(now),
      random_(request_.seed),
      deadline_(request_.detached
                    ? request_.deadline
                    : std::min(request_.deadline, after(now, route.settings().deadline.get()))),
      last_start_(after(deadline_, -route.settings().least_remaining.get())),
      criticality_(std::min(request_.criticality.value_or(route.settings().usual_criticality.get()),
                            route.settings().highest_criticality.get())) {
  error_.repeatable = request_.repeatable;
  record_.count(request_.shard, OperationRecord::Calls::begun);
  record_.latency().follow(route.settings().hedge_rank);
  if (auto chosen = observer ? std::move(observer) : dependency_.make_observer()) {
    start_trace(std::move(chosen), now);
  }
}

Call::~Call() {
  if (phase_ != Phase::over) {
    error_.reason = Reason::cancelled;
    finish();
  }
  for (int left = attempts_under_way(); left > 0; --left) {
    count(Count::other_endings);
  }
  if (meter_ != nullptr) {
    meter_->add_dropped(request_.shard);
  }
  end_trace();
}

void Call::measure(TimePoint now) noexcept {
  TrafficMeter* const meter = std::exchange(meter_, nullptr);
  if (meter == nullptr) {
    return;
  }
  if (succeeded_) {
    meter->add_success(request_.shard, between(began_, now), request_.caller);
  } else {
    meter->add_error(
        request_.shard, error_, answered_, between(began_, now),
        {.ended = now, .caller = request_.caller, .operation = operation_, .has_statuses = false});
  }
}

void Call::start_trace(std::shared_ptr<CallObserver> observer, TimePoint now) {
  const auto options = dependency_.options();
  const auto name = record_.listed() ? record_.name() : nullptr;
  trace_ = std::make_unique<CallTrace>(std::move(observer),
                                       CallStart{.at = now,
                                                 .guard = options->name,
                                                 .operation = name ? std::string_view{*name} : "",
                                                 .criticality = criticality_});
}

void Call::end_trace() {
  if (trace_) {
    std::exchange(trace_, nullptr)->end(succeeded_ ? nullptr : &error_);
  }
}

[[gnu::flatten]] CallStep Call::next(TimePoint now) {
  if (phase_ == Phase::arriving) {
    arrive(now);
  }
  while (phase_ != Phase::over) {
    if (phase_ == Phase::backoff) {
      if (now < wake_at_) {
        return wait_until(wake_at_);
      }
      phase_ = Phase::admitting;
    }
    if (phase_ == Phase::admitting) {
      admit_first(now);
      if (phase_ == Phase::admitting) {
        return wait_until(wake_at_, true);
      }
    }
    if (phase_ != Phase::in_flight) {
      continue;
    }
    const AttemptId id = first_due();
    const TimePoint due = attempts_[id].due();
    if (now < std::min(due, wake_at_)) {
      return wait_until(std::min(due, wake_at_));
    }
    if (now < due) {
      hedge(now);
    } else if (attempts_[id].stage == Stage::sent) {
      fail(id, {.verdict = {.outcome = Outcome::timeout}}, false, now);
      return {.kind = CallStep::Kind::cancel, .attempt = id};
    } else if (send_attempt(id, now)) {
      return {.kind = CallStep::Kind::send, .attempt = id};
    }
  }
  return cancel_remaining(now);
}

void Call::arrive(TimePoint now) {
  phase_ = Phase::admitting;
  if (const double share = dependency_.admitted_share();
      share < 1 && !random_.chance(share) && refuse({.reason = Reason::held_back}, now)) {
    finish();
    return;
  }
  if (now > last_start_ || !route_.rate_limited()) {
    return;
  }
  const Duration max_wait = request_.can_wait ? between(now, last_start_) : 0s;
  const RateDecision decision = route_.take_rate(request_, max_wait, now);
  if (decision.refusal) {
    const bool passes = decision.refusal == Reason::rate_limited;
    if (refuse({.reason = *decision.refusal, .retry_after = passes ? decision.wait : forever},
               now)) {
      finish();
    }
  } else if (decision.wait > 0s && !route_.settings().observe) {
    phase_ = Phase::backoff;
    wake_at_ = after(now, decision.wait);
  }
}

void Call::admit_first(TimePoint now) {
  AdmitResult result = AdmitResult::refused;
  if (now > last_start_) {
    give_up({.reason = Reason::expired}, now);
  } else {
    result = admit(attempts_.has(0) ? attempts_[0] : attempts_.add(0), now);
  }
  if (result == AdmitResult::admitted) {
    phase_ = Phase::in_flight;
    launch(0, next_kind_, now);
  } else if (result == AdmitResult::refused) {
    waiter_.reset();
    attempts_.remove(0);
    finish();
  }
}

// The permits that an attempt needs, cheapest to refuse first.
Call::AdmitResult Call::admit(AttemptState& attempt, TimePoint now) {
  if (attempt.stage == Stage::gate) {
    const bool keyed = route_.key_limit().enabled() || dependency_.key_limit().enabled();
    if ((keyed && !acquire_key_permits(attempt, now)) || !pass_gate(attempt, now)) {
      return AdmitResult::refused;
    }
    attempt.stage = Stage::bulkhead;
  }
  if (const AdmitResult result = acquire_permits(attempt, now); result != AdmitResult::admitted) {
    return result;
  }
  // The breaker may have opened while the attempt queued.
  if (attempt.gate_permit.outdated()) {
    attempt.gate_permit.release();
    return pass_gate(attempt, now) ? AdmitResult::admitted : AdmitResult::refused;
  }
  return AdmitResult::admitted;
}

bool Call::pass_gate(AttemptState& attempt, TimePoint now) {
  const auto refusal =
      dependency_.gate().admit(attempt.gate_permit, traits(), criticality_, random_, now);
  return !refusal || !refuse(*refusal, now);
}

Call::AdmitResult Call::acquire_permits(AttemptState& attempt, TimePoint now) {
  if (attempt.stage == Stage::bulkhead) {
    const AdmitResult result = acquire_permit(route_.bulkhead(), attempt.bulkhead_permit, now);
    if (result != AdmitResult::admitted) {
      return result;
    }
    attempt.stage = dependency_.replicas().zoned() ? choose_zone(attempt, now) : Stage::limit;
  }
  if (attempt.stage == Stage::limit) {
    const AdmitResult result = acquire_permit(dependency_.limit(), attempt.limit_permit, now);
    if (result != AdmitResult::admitted) {
      return result;
    }
    attempt.stage = attempt.locality == Locality::remote ? Stage::spillover_limit : Stage::admitted;
  }
  return attempt.stage == Stage::spillover_limit
             ? acquire_permit(dependency_.spillover_limit(), attempt.spillover_permit, now)
             : AdmitResult::admitted;
}

Call::AdmitResult Call::acquire_permit(ConcurrencyLimit& limit, ConcurrencyLimit::Permit& permit,
                                       TimePoint now) {
  if (waiter_) {
    return wait_for_permit(limit, permit, now);
  }
  if (limit.try_acquire(permit, claim(), now)) {
    return AdmitResult::admitted;
  }
  const bool beside_others = phase_ == Phase::in_flight;
  const bool observing = route_.settings().observe;
  if (observing && !beside_others && !limit.observe_refusal(permit, claim(), now)) {
    return AdmitResult::admitted;
  }
  if (observing || beside_others || !limit.has_queue() || (!request_.can_wait && tries_ == 0)) {
    if (!beside_others) {
      limit.note_refusal(claim(), now);
    }
    return refuse({.reason = limit.refusal()}, now) ? AdmitResult::refused : AdmitResult::admitted;
  }
  return wait_for_permit(limit, permit, now);
}

// Returns whether the refusal is enforced, which in `observe` mode it is not. A hedge that is
// refused is simply not sent.
bool Call::refuse(const Refusal& refusal, TimePoint now) {
  if (phase_ == Phase::in_flight) {
    return true;
  }
  if (route_.settings().observe) {
    count(nth(Count::would_refuse, refusal.reason));
    if (trace_) {
      trace_->would_refuse(refusal.reason);
    }
    notify({.kind = EventKind::would_refuse, .at = now, .reason = refusal.reason});
    return false;
  }
  give_up(refusal, now);
  return true;
}

// When a retry is refused, the error of the last attempt is kept. It is marked `retries_spent`,
// because a retry by the caller would be refused too.
void Call::give_up(const Refusal& refusal, TimePoint now) {
  error_.retries_spent = error_.attempts > 0;
  if (error_.attempts == 0) {
    error_.reason = refusal.reason;
    if (refusal.retry_after != forever) {
      error_.retry_after = refusal.retry_after;
    }
  }
  if (dependency_.has_listener()) {
    notify({.kind = EventKind::refused,
            .at = now,
            .reason = refusal.reason,
            .wait = error_.retry_after.value_or(0s)});
  }
}

void Call::launch(AttemptId id, AttemptKind kind, TimePoint now) {
  const Route::Settings& settings = route_.settings();
  AttemptState& attempt = attempts_[id];
  SEAWALL_DEBUG_CHECK(phase_ == Phase::in_flight && attempt.stage < Stage::delayed);
  ++error_.attempts;
  ++(kind == AttemptKind::resend ? resends_ : tries_);
  if (kind == AttemptKind::first) {
    count(Count::first_attempts);
  } else {
    count(kind == AttemptKind::hedge ? Count::hedges : Count::retries);
  }

  const bool only_chance = request_.detached && !request_.repeatable;
  const Duration allowed = only_chance ? forever : settings.attempt_timeout.get();
  attempt.stage = Stage::delayed;
  attempt.started = now;
  attempt.delayed_until = now;
  attempt.times_out = std::min(deadline_, after(now, allowed));
  attempt.plan.number = std::max(tries_, request_.attempt);
  attempt.plan.criticality = criticality_;
  attempt.plan.under_pressure = route_.under_pressure(now);
  attempt.plan.fresh_connection = fresh_connection_;
  if (!dependency_.replicas().empty()) {
    attempt.pick =
        dependency_.replicas().choose(attempt.locality, tried_, random_, now, request_.shard);
  }
  if (attempt.pick) {
    attempt.plan.replica = attempt.pick.id();
    attempt.plan.endpoint = attempt.pick.address();
    tried_.add(attempt.pick.id());
  }
  if (CallTrace* trace = trace_at(now)) {
    attempt.plan.traceparent = trace->start_attempt(id, kind, attempt.plan.endpoint);
  }
  if (now < settings.fault_until.get()) {
    inject_fault(attempt, now);
  }
  wake_at_ = hedge_due(now);
}

TimePoint Call::hedge_due(TimePoint now) const {
  const bool hedged = request_.can_hedge && request_.repeatable && route_.settings().hedges;
  return hedged ? after(now, route_.hedge_delay(record_.latency())) : never;
}

void Call::allow_hedging(TimePoint now) {
  if (!std::exchange(request_.can_hedge, true) && phase_ == Phase::in_flight) {
    wake_at_ = hedge_due(now);
  }
}

AttemptId Call::first_due() const noexcept {
  AttemptId first = *attempts_.ids().begin();
  for (const AttemptId id : attempts_.ids()) {
    first = attempts_[id].due() < attempts_[first].due() ? id : first;
  }
  return first;
}

// Returns whether the attempt is to be sent. An injected fault may have ended it instead.
bool Call::send_attempt(AttemptId id, TimePoint now) {
  AttemptState& attempt = attempts_[id];
  SEAWALL_DEBUG_CHECK(attempt.stage == Stage::delayed);
  const TimePoint answer_by =
      std::min(attempt.times_out, after(deadline_, -route_.settings().deadline_margin.get()));
  if (const auto ending = now >= answer_by ? Outcome::timeout : attempt.injected) {
    fail(id, {.verdict = {.outcome = *ending}}, false, now);
    return false;
  }
  attempt.stage = Stage::sent;
  attempt.plan.timeout = between(now, answer_by);
  return true;
}

[[gnu::flatten]] void Call::attempt_ended(AttemptId attempt, const Report& report, TimePoint now) {
  SEAWALL_DEBUG_CHECK(phase_ == Phase::over ||
                      (attempts_.has(attempt) && attempts_[attempt].stage == Stage::sent));
  if (phase_ != Phase::in_flight) {
    attempts_[attempt].stage = Stage::delayed;  // There is nothing left for the driver to cancel.
  } else if (report.verdict.outcome != Outcome::success || report.refusal) {
    fail(attempt, report, true, now);
  } else {
    settle(attempt, report.verdict, AttemptState::end_of(report), now);
    answered_ = true;
    succeeded_ = true;
    record_.count(request_.shard, OperationRecord::Calls::succeeded);
    phase_ = Phase::over;
  }
  if (phase_ == Phase::over) {
    measure(now);
  }
}

void Call::cancel(TimePoint now) {
  if (phase_ == Phase::over) {
    return;
  }
  if (phase_ == Phase::backoff && next_kind_ == AttemptKind::first) {
    route_.give_back_rate(request_, wake_at_, now);
  }
  if (phase_ == Phase::admitting) {
    waiter_.reset();
    attempts_.remove(0);
  }
  answered_ = false;
  error_.reason = Reason::cancelled;
  if (attempts_under_way() > 0) {
    error_.outcome = Outcome::ignored;
  }
  finish();
}

void Call::finish() noexcept {
  SEAWALL_DEBUG_CHECK(phase_ != Phase::over);
  phase_ = Phase::over;
  for (const AttemptId id : attempts_.ids()) {
    error_.may_have_run = error_.may_have_run || attempts_[id].stage == Stage::sent;
  }
  count(nth(tries_ == 0 ? Count::unsent_errors : Count::sent_errors, error_.reason));
  const bool refused = error_.attempts == 0 && error_.reason != Reason::cancelled;
  record_.count(request_.shard,
                refused ? OperationRecord::Calls::refused : OperationRecord::Calls::failed);
}

CallStep Call::cancel_remaining(TimePoint now) {
  measure(now);
  for (const AttemptId id : attempts_.ids()) {
    if (attempts_[id].under_way() && abandon(id, now)) {
      return {.kind = CallStep::Kind::cancel, .attempt = id};
    }
  }
  if (trace_at(now) != nullptr) {
    end_trace();
  }
  return {.kind = CallStep::Kind::finish};
}

int Call::attempts_under_way() const noexcept {
  int attempts = 0;
  for (const AttemptId id : attempts_.ids()) {
    attempts += attempts_[id].under_way() ? 1 : 0;
  }
  return attempts;
}

}  // namespace seawall::engine
