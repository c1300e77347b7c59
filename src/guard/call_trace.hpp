// What a call tells its observer.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string_view>

#include <seawall/observer.hpp>

#include "guard/step.hpp"

namespace seawall::engine {

/// Numbers the attempts, adds up the waits, and sees that all that starts also ends. A call has one
/// only if it is observed.
class CallTrace {
 public:
  CallTrace(std::shared_ptr<CallObserver> observer, const CallStart& start);

  /// From `start` on, the call waits for its next attempt to be admitted.
  void queue_from(TimePoint start) noexcept { queued_since_ = start; }
  void would_refuse(Reason reason) noexcept { would_refuse_ = would_refuse_.value_or(reason); }
  /// The engine reads no clock, so a call that is destroyed ends at the last time that it was told.
  void advance(TimePoint now) noexcept { now_ = now; }

  /// Returns the attempt's `traceparent`.
  [[nodiscard]] std::string_view start_attempt(AttemptId id, AttemptKind kind,
                                               std::string_view endpoint);
  /// Does nothing if the attempt has ended already.
  void end_attempt(AttemptId id, const std::optional<Verdict>& verdict);
  /// Attempts that are still under way end as cancelled. Nothing may follow.
  void end(const Error* error);

 private:
  Duration leave_queue() noexcept;

  std::shared_ptr<CallObserver> observer_;
  TimePoint now_;
  TimePoint queued_since_;
  Duration queued_{};
  std::optional<Reason> would_refuse_;
  int started_ = 0;
  /// By id, for the attempts that are under way.
  std::array<std::optional<int>, max_parallel_attempts> indexes_;
};

}  // namespace seawall::engine
