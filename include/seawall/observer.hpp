// The start and end of each call and attempt, for tracing.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include <seawall/context.hpp>
#include <seawall/outcome.hpp>
#include <seawall/units.hpp>

namespace seawall {

/// Why an attempt is made.
enum class AttemptKind : std::uint8_t {
  first,
  resend,  ///< The one before never reached the dependency.
  retry,
  hedge,
};

[[nodiscard]] std::string_view to_string(AttemptKind kind) noexcept;

struct CallStart {
  TimePoint at{};
  std::string_view guard{};
  /// Empty if the call is made on the guard itself.
  std::string_view operation{};
  Criticality criticality = Criticality::critical;
};

struct AttemptStart {
  TimePoint at{};
  /// How many attempts of this call started before it.
  int index = 0;
  AttemptKind kind = AttemptKind::first;
  /// Empty if the guard has no `endpoints`.
  std::string_view endpoint{};
  /// How long it waited for a rate limit or a slot. A backoff does not count.
  Duration queued{};
};

struct AttemptEnd {
  TimePoint at{};
  int index = 0;
  /// Unset if the attempt was cancelled: it lost to a hedge, or its caller left.
  std::optional<Verdict> verdict{};
};

struct CallEnd {
  TimePoint at{};
  /// Null if the call succeeded.
  const Error* error = nullptr;
  /// All of the call's waits for a rate limit or a slot, including one that ended in a refusal.
  Duration queued{};
  /// In `observe` mode, the first reason for which the call would have been refused.
  std::optional<Reason> would_refuse{};
};

/// Follows one call. It hears of the call's start first and of its end last, and of the end of
/// every attempt that started. The functions run one at a time, on the thread that drives the call,
/// and must not throw. Views and pointers are valid only while a function runs.
class CallObserver {
 public:
  virtual ~CallObserver() = default;

  virtual void call_started(const CallStart& /*call*/) {}
  /// Returns the W3C `traceparent` to send with the attempt, or nothing. That text must last until
  /// the attempt has ended.
  virtual std::string_view attempt_started(const AttemptStart& /*attempt*/) { return {}; }
  virtual void attempt_ended(const AttemptEnd& /*attempt*/) {}
  virtual void call_ended(const CallEnd& /*call*/) {}
};

}  // namespace seawall
