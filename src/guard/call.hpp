// The life of one call: admit, wait, attempt, hedge, retry, give up.
#pragma once

#include <memory>
#include <optional>

#include "base/waker.hpp"
#include "guard/attempt_slots.hpp"
#include "guard/call_trace.hpp"
#include "guard/kept_slots.hpp"
#include "guard/route.hpp"
#include "guard/step.hpp"
#include "policy/retry_rule.hpp"

namespace seawall::engine {

/// The state machine that every driver runs. The driver tells it what happened and when, then calls
/// `next` until that answers `wait` or `finish`. Asking early or twice is harmless.
///
///     arriving --> admitting --> in_flight --> over
///         \           ^             |
///          +------> backoff <-------+         (also the wait for a rate limit; nothing is held)
///
/// One thread at a time may use a call. It allocates nothing unless it is observed, and destroying
/// it at any point frees all that it holds. The attempt whose answer goes to the caller keeps its
/// fixed-limit permits and its load on the replica until then, so a driver keeps the call for as
/// long as it streams that answer.
class Call {
 public:
  /// Without an `observer` of the driver's, the dependency's `on_call` may give one.
  Call(Route& route, const Request& request, WakerSource& wakers, TimePoint now,
       std::shared_ptr<CallObserver> observer = nullptr);
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call();

  [[nodiscard]] CallStep next(TimePoint now);

  [[nodiscard]] OperationId operation() const noexcept { return operation_; }
  [[nodiscard]] CallerId caller() const noexcept { return request_.caller; }

  /// Valid from an attempt's `send` until it ends.
  [[nodiscard]] const Plan& plan(AttemptId attempt) const noexcept {
    return attempts_[attempt].plan;
  }

  /// Whether a driver that can interrupt the attempt would have done so by now.
  [[nodiscard]] bool overdue(AttemptId attempt, TimePoint now) const noexcept {
    return now > attempts_[attempt].times_out;
  }

  /// Whether `next` would now cancel the attempt for lack of time.
  [[nodiscard]] bool times_out(AttemptId attempt, TimePoint now) const noexcept {
    return now >= attempts_[attempt].times_out;
  }

  /// The attempt has an answer (over HTTP, a response head) or has failed. The driver keeps what
  /// the attempt that ended last produced: see `answered`. It calls `next` before it reports
  /// another, since that one may have been cancelled by now.
  void attempt_ended(AttemptId attempt, const Report& report, TimePoint now);

  /// The caller has left. `next` goes on to cancel the attempts, and to finish.
  void cancel(TimePoint now);

  /// The request cannot be sent again, even if an attempt turns out not to have been sent: part of
  /// its body is gone.
  void forbid_resending() noexcept { resendable_ = false; }

  /// For a call that began without `can_hedge`, because its body was still coming. The wait before
  /// a hedge counts from now.
  void allow_hedging(TimePoint now);

  /// While this is set the attempt is waiting for the caller's own upload, so its slowness is not
  /// the dependency's.
  void set_waiting_on_caller(AttemptId attempt, bool waiting, TimePoint now) {
    attempts_[attempt].set_waiting_on_caller(waiting, now);
  }

  /// The upload of the one attempt under way is not stuck, so the route's deadline and the
  /// attempt's timeout begin anew. The caller's own deadline stays.
  void restart_time(AttemptId attempt, TimePoint now);

  /// For a driver that cannot stop the dependency's work on a sent attempt. It asks before
  /// `cancel`, or once the attempt `times_out`, and keeps the result until the answer begins. The
  /// call goes on as if the attempt had been stopped. Unset if no slot of the attempt outlasts its
  /// caller.
  [[nodiscard]] std::optional<KeptSlots> keep_slots(AttemptId attempt, TimePoint now);

  /// The one attempt under way is a stream that its caller feeds. It is the call's last, is no load
  /// to a limit that learns, and has until `until` instead of the deadline.
  void treat_as_stream(AttemptId attempt, TimePoint until, TimePoint now);

  /// The attempt's answer has begun and is the caller's, though its verdict is still to come. Its
  /// latency ends here, and so do the other attempts, which the driver cancels. The driver asks for
  /// no more steps: `attempt_ended` finishes the call.
  void commit(AttemptId attempt, TimePoint now);

  /// After `finish`: whether the caller should get what the last `attempt_ended` was about, be that
  /// a success or a failure. If not, `error` is all there is to tell.
  [[nodiscard]] bool answered() const noexcept { return answered_; }
  [[nodiscard]] bool succeeded() const noexcept { return succeeded_; }
  /// After a `finish` without success.
  [[nodiscard]] const Error& error() const noexcept { return error_; }

 private:
  enum class Phase : std::uint8_t { arriving, backoff, admitting, in_flight, over };

  /// How far an attempt got with admission.
  enum class AdmitResult : std::uint8_t { admitted, queued, refused };

  // call.cpp: the phases, and the permits that an attempt needs.
  void start_trace(std::shared_ptr<CallObserver> observer, TimePoint now);
  void end_trace();
  void measure(TimePoint now) noexcept;
  void arrive(TimePoint now);
  void admit_first(TimePoint now);
  [[nodiscard]] AdmitResult admit(AttemptState& attempt, TimePoint now);
  [[nodiscard]] bool pass_gate(AttemptState& attempt, TimePoint now);
  [[nodiscard]] AdmitResult acquire_permits(AttemptState& attempt, TimePoint now);
  [[nodiscard]] AdmitResult acquire_permit(ConcurrencyLimit& limit,
                                           ConcurrencyLimit::Permit& permit, TimePoint now);
  [[nodiscard]] bool refuse(const Refusal& refusal, TimePoint now);
  void give_up(const Refusal& refusal, TimePoint now);
  void launch(AttemptId id, AttemptKind kind, TimePoint now);
  [[nodiscard]] TimePoint hedge_due(TimePoint now) const;
  [[nodiscard]] AttemptId first_due() const noexcept;
  [[nodiscard]] bool send_attempt(AttemptId id, TimePoint now);
  [[nodiscard]] CallStep cancel_remaining(TimePoint now);
  void finish() noexcept;

  // call_admission.cpp: keys, zones and queues.
  [[nodiscard]] bool acquire_key_permits(AttemptState& attempt, TimePoint now);
  [[nodiscard]] AttemptState::Stage choose_zone(AttemptState& attempt, TimePoint now);
  [[nodiscard]] AdmitResult wait_for_permit(ConcurrencyLimit& limit,
                                            ConcurrencyLimit::Permit& permit, TimePoint now);

  // call_recovery.cpp: retries, hedges and injected faults.
  void fail(AttemptId id, const Report& report, bool answered, TimePoint now);
  [[nodiscard]] bool secure_retry(const RetryDecision& decision, TimePoint now);
  void back_off(const RetryDecision& decision, TimePoint now);
  void hedge(TimePoint now);
  [[nodiscard]] bool abandon(AttemptId id, TimePoint now);
  void inject_fault(AttemptState& attempt, TimePoint now);
  [[nodiscard]] bool spend_budget(TimePoint now);

  void settle(AttemptId id, const Verdict& verdict, AttemptState::End end, TimePoint now) {
    if (CallTrace* trace = trace_at(now)) {
      const bool cancelled = end == AttemptState::End::hung_up || end == AttemptState::End::dropped;
      trace->end_attempt(id, cancelled ? std::nullopt : std::optional{verdict});
    }
    attempts_[id].settle(route_, record_, verdict, end, request_.shard, random_, now);
  }
  /// Settles an attempt that has shown nothing about the dependency.
  void drop(AttemptId id, TimePoint now) {
    settle(id, {.outcome = Outcome::ignored}, AttemptState::End::dropped, now);
  }
  [[nodiscard]] ConcurrencyLimit::Claim claim() const noexcept {
    return {
        {operation_, criticality_}, request_.caller, record_.latency().typical(), request_.shard};
  }
  [[nodiscard]] CallTraits traits() const noexcept {
    return {.operation = operation_, .caller = request_.caller, .resource = request_.resource};
  }
  /// Null unless the call is observed.
  [[nodiscard]] CallTrace* trace_at(TimePoint now) noexcept {
    if (trace_) {
      trace_->advance(now);
    }
    return trace_.get();
  }
  [[nodiscard]] int attempts_under_way() const noexcept;
  void count(Count what) noexcept { dependency_.counters().add(request_.shard, what); }
  void notify(Event event) const;

  Route& route_;
  Dependency& dependency_;
  WakerSource& wakers_;
  Request request_;
  OperationId operation_;
  OperationRecord& record_;
  /// Null once the call has been counted, and if its driver counts it.
  TrafficMeter* meter_;
  TimePoint began_;
  Random random_;
  TimePoint deadline_;
  /// No attempt is sent after this.
  TimePoint last_start_;
  Criticality criticality_;

  Phase phase_ = Phase::arriving;
  AttemptKind next_kind_ = AttemptKind::first;
  bool resendable_ = true;
  bool fresh_connection_ = false;
  bool answered_ = false;
  bool succeeded_ = false;
  int tries_ = 0;
  int resends_ = 0;
  int overloads_ = 0;
  /// By the phase: when the backoff ends, when to poll the queue, or when to hedge.
  TimePoint wake_at_ = never;
  TimePoint leaves_queue_at_ = never;
  Error error_;
  Tried tried_;
  std::unique_ptr<CallTrace> trace_;

  AttemptSlots attempts_;
  /// For `attempts_[0]`: an attempt that has others beside it never queues.
  std::optional<ConcurrencyLimit::Waiter> waiter_;
};

}  // namespace seawall::engine
