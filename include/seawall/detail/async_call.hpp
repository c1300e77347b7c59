// One call after another, for a driver that runs on an event loop. It keeps the engine out of
// public headers and the event loop out of the library.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <stop_token>
#include <string>
#include <utility>

#include <seawall/guard.hpp>

namespace seawall::detail {

/// A call that has not begun.
struct CallTerms {
  CallTerms(Operation target, CallOptions given)
      : operation(std::move(target)), options(std::move(given)) {}

  Operation operation;
  CallOptions options;
};

/// The terms of an attempt that may go on running after its call has ended. It can be used again.
struct DetachedAttempt {
  Attempt attempt;
  std::stop_source stop;
  std::string endpoint;
  std::string traceparent;
};

class CallSignal;

/// Cancels one call, from any thread. Once that call has ended it does nothing.
class Canceller {
 public:
  Canceller(std::shared_ptr<CallSignal> signal, std::uint64_t call) noexcept
      : signal_(std::move(signal)), call_(call) {}

  void operator()() const noexcept;

 private:
  std::shared_ptr<CallSignal> signal_;
  std::uint64_t call_;
};

/// One thread at a time may use it. It allocates nothing after its first call, unless an attempt
/// reads its context and so needs a stop token of its own.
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
  };

  /// `wake` runs on any thread, and must only arrange for `next` to be called. It may run when
  /// there is no call, but never once `close` has returned.
  explicit AsyncCall(std::function<void()> wake);
  AsyncCall(const AsyncCall&) = delete;
  AsyncCall& operator=(const AsyncCall&) = delete;
  ~AsyncCall();

  /// The call before it must have had its `end`.
  void begin(CallTerms&& terms);

  /// `next` goes by the time at the last of `begin`, `attempt_ended` and this.
  void read_clock() noexcept;

  /// Call it until it answers `wait` or `finish`: at first, when woken, and after `attempt_ended`.
  [[nodiscard]] Step next();

  /// For a `send` step.
  void describe(std::size_t slot, DetachedAttempt& detached);

  /// Not for an attempt that a step has cancelled.
  void attempt_ended(std::size_t slot, const Verdict& verdict);

  [[nodiscard]] const SharedClassifiers& classifiers() const noexcept;
  [[nodiscard]] Canceller canceller() noexcept;

  /// After `finish`. It frees all that the call held.
  [[nodiscard]] Ending end() noexcept;

  /// Drops the call, if there is one. None may follow.
  void close() noexcept;

 private:
  struct State;

  std::unique_ptr<State> state_;
};

}  // namespace seawall::detail
