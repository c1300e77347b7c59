// The driver for callback-style code: a call that stops at its first `send`.
#include <new>
#include <vector>

#include <seawall/guard.hpp>
#include <seawall/permit.hpp>

#include "library/access.hpp"
#include "library/call_deadline.hpp"
#include "library/driver.hpp"
#include "library/per_thread.hpp"

namespace seawall {

class Permit::State {
 public:
  /// A refusal must not allocate, and an event loop settles and takes permits by the hundred. So
  /// each thread keeps the states that it used last.
  static std::unique_ptr<State> take() {
    auto* spares = library::per_thread<Spares>();
    if (spares == nullptr || spares->empty()) {
      return std::make_unique_for_overwrite<State>();
    }
    auto state = std::move(spares->back());
    spares->pop_back();
    return state;
  }

  static void recycle(std::unique_ptr<State> state) noexcept {
    state->call.reset();
    state->waiter.reset();
    state->route.reset();
    state->attempt = Attempt{};
    auto* spares = library::per_thread<Spares>();
    if (spares != nullptr && spares->size() < most_spares) {
      try {
        spares->push_back(std::move(state));
      } catch (const std::bad_alloc&) {
        state.reset();
      }
    }
  }

  std::shared_ptr<engine::Route> route;
  Clock clock;
  engine::AttemptId id = 0;
  Attempt attempt;
  std::optional<library::BlockingWaiter> waiter;
  std::optional<engine::Call> call;

 private:
  using Spares = std::vector<std::unique_ptr<State>>;
  static constexpr std::size_t most_spares = 4096;
};

Permit::Permit(std::unique_ptr<State> state) noexcept : state_(std::move(state)) {}
Permit::Permit(Permit&& other) noexcept = default;
Permit& Permit::operator=(Permit&& other) noexcept = default;
Permit::~Permit() = default;

const Attempt& Permit::attempt() const noexcept {
  static const Attempt none;
  return state_ ? state_->attempt : none;
}

// A call that may be neither resent nor hedged is over when its attempt is, so no step is left.
void Permit::settle(const Verdict& verdict) {
  if (state_) {
    const TimePoint now = state_->clock.now();
    // Where the caller keeps its own time limits, a deadline bounds only the wait for a permit.
    const bool overran =
        state_->call->overdue(state_->id, now) && !state_->route->trusts_timeouts();
    state_->call->attempt_ended(state_->id, {.verdict = verdict, .overran = overran}, now);
    State::recycle(std::move(state_));
  }
}

Result<Permit> Operation::acquire(const CallOptions& options) const { return admit(options, true); }

Result<Permit> Operation::try_acquire(const CallOptions& options) const {
  return admit(options, false);
}

Result<Permit> Operation::admit(const CallOptions& options, bool can_wait) const {
  const std::stop_token stop = library::stop_of(options);
  TimePoint now = clock_.now();
  engine::Request request = library::make_request(options, clock_, now);
  request.can_wait = can_wait;

  auto state = Permit::State::take();
  library::BlockingWaiter& waiter = state->waiter.emplace();
  engine::Call& call = state->call.emplace(*detail::Access::route(*this), request, waiter, now);
  call.forbid_resending();
  if (stop.stop_requested()) {
    call.cancel(now);
  }
  engine::CallStep step = call.next(now);
  for (; step.kind == engine::CallStep::Kind::wait; step = call.next(now)) {
    now = waiter.block(call, step, clock_, stop);
  }
  if (step.kind != engine::CallStep::Kind::send) {
    Error error = library::ending_of(call, *this).error;
    Permit::State::recycle(std::move(state));
    return error;
  }
  state->route = route_;
  state->clock = clock_;
  state->id = step.attempt;
  state->attempt = library::make_attempt(call.plan(step.attempt), options, stop, now);
  return Permit{std::move(state)};
}

}  // namespace seawall
