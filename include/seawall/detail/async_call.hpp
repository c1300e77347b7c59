// One call, for a driver that runs on an event loop. It keeps the engine out of public headers and
// the event loop out of the library.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <stop_token>
#include <string>

#include <seawall/guard.hpp>

namespace seawall::detail {

/// A call that has not begun.
struct CallTerms {
  CallTerms(Operation target, CallOptions given)
      : operation(std::move(target)), options(std::move(given)) {}

  Operation operation;
  CallOptions options;
};

/// The terms of an attempt that may go on running after its call has ended.
struct DetachedAttempt {
  std::string endpoint;
  std::string traceparent;
  std::stop_source stop;
  Attempt attempt;
};

/// One thread at a time may use it.
class AsyncCall {
 public:
  /// Attempts that are under way together have different slots, each below this.
  static constexpr std::size_t slots = 4;

  struct Step {
    enum class Kind : std::uint8_t { send, cancel, wait, finish };

    Kind kind = Kind::finish;
    std::size_t slot = 0;
    /// For `wait`: when to ask again at the latest, by the steady clock.
    TimePoint until = TimePoint::max();
    /// For `send`.
    std::unique_ptr<DetachedAttempt> attempt{};
  };

  /// `wake` runs on any thread, and must only arrange for `next` to be called. It never runs once
  /// the destructor has returned.
  AsyncCall(CallTerms terms, std::function<void()> wake);
  AsyncCall(const AsyncCall&) = delete;
  AsyncCall& operator=(const AsyncCall&) = delete;
  ~AsyncCall();

  /// Call it until it answers `wait` or `finish`: at first, when woken, and after `attempt_ended`.
  [[nodiscard]] Step next();

  /// Not for an attempt that a step has cancelled.
  void attempt_ended(std::size_t slot, const Verdict& verdict);

  /// Cancels the call when a stop is requested, from any thread and at any time.
  [[nodiscard]] std::stop_source canceller() const noexcept;

  /// After `finish`.
  [[nodiscard]] Ending ending() const noexcept;

 private:
  struct State;

  std::unique_ptr<State> state_;
};

}  // namespace seawall::detail
