#include <mutex>
#include <optional>

#include <seawall/detail/async_call.hpp>

#include "library/access.hpp"
#include "library/call_deadline.hpp"
#include "library/driver.hpp"
#include "library/manual_time.hpp"

namespace seawall::detail {
namespace {

static_assert(AsyncCall::slots == engine::max_parallel_attempts);

/// The engine may wake a call that has just ended, and by then its event loop may be gone too.
class CallbackWaker final : public engine::Waker {
 public:
  explicit CallbackWaker(std::function<void()> callback) : callback_(std::move(callback)) {}

  void wake() noexcept override {
    const std::lock_guard lock{mutex_};
    if (callback_) {
      callback_();
    }
  }

  void disconnect() noexcept {
    const std::lock_guard lock{mutex_};
    callback_ = nullptr;
  }

 private:
  std::mutex mutex_;
  std::function<void()> callback_;
};

std::unique_ptr<DetachedAttempt> detach(engine::Plan plan, const CallOptions& options,
                                        TimePoint now) {
  auto detached = std::make_unique<DetachedAttempt>();
  plan.endpoint = detached->endpoint.assign(plan.endpoint);
  plan.traceparent = detached->traceparent.assign(plan.traceparent);
  detached->attempt = library::make_attempt(plan, options, detached->stop.get_token(), now);
  return detached;
}

}  // namespace

struct AsyncCall::State final : engine::WakerSource {
  using OnStop = std::stop_callback<std::function<void()>>;

  State(CallTerms given, std::function<void()> wake, TimePoint now)
      : terms(std::move(given)),
        callback(std::make_shared<CallbackWaker>(std::move(wake))),
        on_cancel(cancellation.get_token(), [this] { callback->wake(); }),
        on_parent_stop(library::stop_of(terms.options),
                       [source = cancellation]() mutable { source.request_stop(); }),
        call(*Access::route(terms.operation),
             library::make_hedgeable_request(terms.options, clock(), now), *this, now) {
    if (ManualTime* manual = Access::manual(clock())) {
      manual_time.emplace(*manual, *callback);
    }
  }

  std::shared_ptr<engine::Waker> waker() override { return callback; }
  [[nodiscard]] const Clock& clock() const noexcept { return Access::clock(terms.operation); }

  CallTerms terms;
  std::shared_ptr<CallbackWaker> callback;
  std::stop_source cancellation;
  OnStop on_cancel;
  OnStop on_parent_stop;
  std::optional<ManualTime::Watch> manual_time;
  engine::Call call;
};

AsyncCall::AsyncCall(CallTerms terms, std::function<void()> wake) {
  const TimePoint now = Access::clock(terms.operation).now();
  state_ = std::make_unique<State>(std::move(terms), std::move(wake), now);
}

AsyncCall::~AsyncCall() { state_->callback->disconnect(); }

AsyncCall::Step AsyncCall::next() {
  engine::Call& call = state_->call;
  const TimePoint now = state_->clock().now();
  if (state_->cancellation.stop_requested()) {
    call.cancel(now);
  }
  const engine::CallStep step = call.next(now);
  switch (step.kind) {
    case engine::CallStep::Kind::send:
      return {.kind = Step::Kind::send,
              .slot = step.attempt,
              .attempt = detach(call.plan(step.attempt), state_->terms.options, now)};
    case engine::CallStep::Kind::cancel:
      return {.kind = Step::Kind::cancel, .slot = step.attempt};
    case engine::CallStep::Kind::wait:
      // A manual clock wakes the call whenever it moves.
      return {.kind = Step::Kind::wait, .until = state_->manual_time ? engine::never : step.until};
    case engine::CallStep::Kind::finish:
      break;
  }
  return {.kind = Step::Kind::finish};
}

void AsyncCall::attempt_ended(std::size_t slot, const Verdict& verdict) {
  // What fails once the caller has left may have failed because of that, so `next` cancels it.
  if (verdict.outcome == Outcome::success || !state_->cancellation.stop_requested()) {
    state_->call.attempt_ended(static_cast<engine::AttemptId>(slot), {.verdict = verdict},
                               state_->clock().now());
  }
}

std::stop_source AsyncCall::canceller() const noexcept { return state_->cancellation; }

Ending AsyncCall::ending() const noexcept {
  return library::ending_of(state_->call, state_->terms.operation);
}

}  // namespace seawall::detail
