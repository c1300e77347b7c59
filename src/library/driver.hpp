// What the library's drivers share: the translation between public types and the engine's.
#pragma once

#include <algorithm>
#include <memory>
#include <stop_token>

#include <seawall/guard.hpp>

#include "guard/call.hpp"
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

[[nodiscard]] inline engine::Request make_request(const CallOptions& options, TimePoint now) {
  ThreadState& thread = this_thread;
  if (thread.shard == 0) {
    seed_thread();
  }
  engine::Request request{.deadline = engine::after(now, options.deadline),
                          .criticality = options.criticality,
                          .repeatable = options.repeatable,
                          .weight = std::max(options.weight, 1),
                          .key = options.key,
                          .shard = thread.shard,
                          .seed = thread.random.next()};
  if (!options.key.empty()) {
    request.caller = engine::caller_id(engine::process_hash_key(), options.key);
  }
  if (options.parent) {
    request.deadline = std::min(request.deadline, options.parent->deadline);
    request.criticality = options.criticality.value_or(options.parent->criticality);
    request.attempt = options.parent->attempt;
  }
  return request;
}

/// For a driver that can run attempts side by side.
[[nodiscard]] inline engine::Request make_hedgeable_request(const CallOptions& options,
                                                            TimePoint now) {
  engine::Request request = make_request(options, now);
  request.can_hedge = true;
  return request;
}

/// Call it once for each `send` step, whose time is `now`.
[[nodiscard]] inline Attempt make_attempt(const engine::Plan& plan, bool repeatable,
                                          std::stop_token stop, TimePoint now) noexcept {
  this_thread.unrepeatable_attempts += repeatable ? 0 : 1;
  return Attempt{{.deadline = engine::after(now, plan.timeout),
                  .criticality = plan.criticality,
                  .repeatable = repeatable,
                  .attempt = plan.number,
                  .stop = std::move(stop)},
                 plan.timeout,
                 plan.endpoint,
                 plan.under_pressure};
}

/// After `finish`.
[[nodiscard]] inline detail::Ending ending_of(const engine::Call& call) noexcept {
  return {.succeeded = call.succeeded(), .answered = call.answered(), .error = call.error()};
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
