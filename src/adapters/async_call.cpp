#include <algorithm>
#include <atomic>
#include <mutex>
#include <optional>

#include <seawall/detail/async_call.hpp>

#include "library/access.hpp"
#include "library/call_deadline.hpp"
#include "library/driver.hpp"
#include "library/manual_time.hpp"

namespace seawall::detail {

static_assert(AsyncCall::slots == engine::max_parallel_attempts);

/// The engine may wake a call that has just ended, and by then its event loop may be gone too.
class CallSignal final : public engine::Waker {
 public:
  explicit CallSignal(std::function<void()> callback) : callback_(std::move(callback)) {}

  void wake() noexcept override {
    const std::lock_guard lock{mutex_};
    if (callback_) {
      callback_();
    }
  }

  void cancel(std::uint64_t call) noexcept {
    {
      const std::lock_guard lock{mutex_};
      last_cancelled_ = std::max(last_cancelled_.load(), call);
    }
    wake();
  }

  [[nodiscard]] bool cancelled(std::uint64_t call) const noexcept {
    return last_cancelled_ == call;
  }

  void disconnect() noexcept {
    const std::lock_guard lock{mutex_};
    callback_ = nullptr;
  }

 private:
  std::atomic<std::uint64_t> last_cancelled_ = 0;
  std::mutex mutex_;
  std::function<void()> callback_;
};

void Canceller::operator()() const noexcept { signal_->cancel(call_); }

struct AsyncCall::State final : engine::WakerSource {
  struct Wake {
    CallSignal* signal;
    void operator()() const noexcept { signal->wake(); }
  };

  std::shared_ptr<engine::Waker> waker() override { return signal; }
  [[nodiscard]] const Clock& clock() const noexcept { return Access::clock(terms->operation); }

  [[nodiscard]] bool cancelled() const noexcept {
    const std::optional<Context>& parent = terms->options.parent;
    return (can_be_cancelled && signal->cancelled(number)) ||
           (parent && parent->stop.stop_requested());
  }

  void reset() noexcept {
    call.reset();
    manual_time.reset();
    on_parent_stop.reset();
    terms.reset();
    can_be_cancelled = false;
  }

  std::shared_ptr<CallSignal> signal;
  /// Counts the calls from 1.
  std::uint64_t number = 0;
  bool can_be_cancelled = false;
  TimePoint now;
  std::optional<CallTerms> terms;
  std::optional<std::stop_callback<Wake>> on_parent_stop;
  std::optional<ManualTime::Watch> manual_time;
  std::optional<engine::Call> call;
};

AsyncCall::AsyncCall(std::function<void()> wake) : state_(std::make_unique<State>()) {
  state_->signal = std::make_shared<CallSignal>(std::move(wake));
}

AsyncCall::~AsyncCall() { close(); }

void AsyncCall::begin(CallTerms&& terms) {
  State& state = *state_;
  engine::Route& route = *Access::route(terms.operation);
  const CallOptions& options = state.terms.emplace(std::move(terms)).options;
  ++state.number;
  read_clock();
  state.call.emplace(route, library::make_hedgeable_request(options, state.clock(), state.now),
                     state, state.now);
  if (options.parent) {
    state.on_parent_stop.emplace(options.parent->stop, State::Wake{state.signal.get()});
  }
  if (ManualTime* manual = Access::manual(state.clock())) {
    state.manual_time.emplace(*manual, *state.signal);
  }
}

void AsyncCall::read_clock() noexcept { state_->now = state_->clock().now(); }

AsyncCall::Step AsyncCall::next() {
  State& state = *state_;
  if (state.cancelled()) {
    state.call->cancel(state.now);
  }
  const engine::CallStep step = state.call->next(state.now);
  switch (step.kind) {
    case engine::CallStep::Kind::send:
      return {.kind = Step::Kind::send, .slot = step.attempt};
    case engine::CallStep::Kind::cancel:
      return {.kind = Step::Kind::cancel, .slot = step.attempt};
    case engine::CallStep::Kind::wait:
      // A manual clock wakes the call whenever it moves.
      return {.kind = Step::Kind::wait, .until = state.manual_time ? engine::never : step.until};
    case engine::CallStep::Kind::finish:
      break;
  }
  return {.kind = Step::Kind::finish};
}

void AsyncCall::describe(std::size_t slot, DetachedAttempt& detached) {
  if (Access::context_was_read(detached.attempt) || detached.stop.stop_requested()) {
    detached.stop = std::stop_source{};
  }
  engine::Plan plan = state_->call->plan(static_cast<engine::AttemptId>(slot));
  if (!plan.endpoint.empty()) {
    plan.endpoint = detached.endpoint.assign(plan.endpoint);
  }
  if (!plan.traceparent.empty()) {
    plan.traceparent = detached.traceparent.assign(plan.traceparent);
  }
  detached.attempt =
      library::make_attempt(plan, state_->terms->options, detached.stop.get_token(), state_->now);
}

void AsyncCall::attempt_ended(std::size_t slot, const Verdict& verdict) {
  read_clock();
  // What fails once the caller has left may have failed because of that, so its verdict is unread.
  if (verdict.outcome != Outcome::success && state_->cancelled()) {
    state_->call->cancel(state_->now);
  }
  state_->call->attempt_ended(static_cast<engine::AttemptId>(slot), {.verdict = verdict},
                              state_->now);
}

const SharedClassifiers& AsyncCall::classifiers() const noexcept {
  return classifiers_of(state_->terms->operation);
}

Canceller AsyncCall::canceller() noexcept {
  state_->can_be_cancelled = true;
  return {state_->signal, state_->number};
}

Ending AsyncCall::end() noexcept {
  Ending ending = library::ending_of(*state_->call, state_->terms->operation);
  state_->reset();
  return ending;
}

void AsyncCall::close() noexcept {
  state_->signal->disconnect();
  state_->reset();
}

}  // namespace seawall::detail
