// What the library's drivers share: the translation between public types and the engine's.
#pragma once

#include <algorithm>
#include <memory>
#include <stop_token>

#include <seawall/guard.hpp>

#include "guard/call.hpp"
#include "library/access.hpp"
#include "library/call_deadline.hpp"
#include "library/manual_time.hpp"
#include "policy/identify/caller_id.hpp"

namespace seawall::library {

/// State that belongs to a thread, which the engine therefore cannot hold.
struct ThreadState {
  /// Zero until the thread's first call in this process.
  unsigned shard = 0;
  engine::Random random{0};
  /// The attempts so far of calls that are not safe to repeat.
  std::uint64_t unrepeatable_attempts = 0;
};

extern constinit thread_local ThreadState this_thread;

void seed_thread();

/// With a manual clock, nothing in the request differs between two runs of a program.
[[nodiscard]] inline engine::Request make_request(const CallOptions& options, const Clock& clock,
                                                  TimePoint now) {
  ThreadState& thread = this_thread;
  if (thread.shard == 0) {
    seed_thread();
  }
  detail::ManualTime* manual = detail::Access::manual(clock);
  engine::Request request{.deadline = deadline_of(options, now),
                          .criticality = options.criticality,
                          .repeatable = options.repeatable,
                          .weight = std::max(options.weight, 1),
                          .key = key_of(options),
                          .shard = thread.shard,
                          .seed = manual != nullptr ? manual->next_seed() : thread.random.next()};
  if (!request.key.empty()) {
    request.caller = engine::caller_id(
        manual != nullptr ? engine::HashKey{} : engine::process_hash_key(), request.key);
  }
  if (options.parent) {
    request.criticality = options.criticality.value_or(options.parent->criticality);
    request.attempt = options.parent->attempt;
  }
  return request;
}

/// For a driver that can run attempts side by side.
[[nodiscard]] inline engine::Request make_hedgeable_request(const CallOptions& options,
                                                            const Clock& clock, TimePoint now) {
  engine::Request request = make_request(options, clock, now);
  request.can_hedge = true;
  return request;
}

/// Call it once for each `send` step, whose time is `now`.
[[nodiscard]] inline Attempt make_attempt(const engine::Plan& plan, const CallOptions& options,
                                          std::stop_token stop, TimePoint now) noexcept {
  this_thread.unrepeatable_attempts += options.repeatable ? 0 : 1;
  return Attempt{{.deadline = engine::after(now, plan.timeout),
                  .criticality = plan.criticality,
                  .repeatable = options.repeatable,
                  .attempt = plan.number,
                  .stop = std::move(stop),
                  .caller = key_of(options)},
                 plan.timeout,
                 plan.endpoint,
                 plan.under_pressure,
                 plan.traceparent};
}

/// After `finish`.
[[nodiscard]] inline detail::Ending ending_of(const engine::Call& call,
                                              const Operation& operation) noexcept {
  if (call.succeeded()) {
    return {.succeeded = true, .answered = true};
  }
  detail::Ending ending{.answered = call.answered(), .error = call.error()};
  ending.error.origin = detail::Access::origin(operation);
  return ending;
}

class Parker;

/// Blocks the thread that drives one call, and lets the call's queue wake it.
class BlockingWaiter final : public engine::WakerSource {
 public:
  std::shared_ptr<engine::Waker> waker() override;

  /// Carries out a `wait` step, and cancels the call if `stop` is requested. Returns the time
  /// afterwards.
  [[nodiscard]] TimePoint block(engine::Call& call, const engine::CallStep& step,
                                const Clock& clock, const std::stop_token& stop);

 private:
  const std::shared_ptr<Parker>& parker();

  /// Shared, because a waker may run after the thread that it was meant for has gone.
  std::shared_ptr<Parker> parker_;
};

}  // namespace seawall::library
