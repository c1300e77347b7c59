// What a guard tells its listener.
#pragma once

#include <cstdint>
#include <string_view>

#include <seawall/outcome.hpp>
#include <seawall/units.hpp>

namespace seawall {

/// Later releases add kinds, so a `switch` over them needs a default.
enum class EventKind : std::uint8_t {
  breaker_opened,  ///< `wait` is the cool-down.
  breaker_half_opened,
  breaker_closed,
  limit_imposed,  ///< The adaptive limiter found a queue; `limit` is its first limit.
  limit_lifted,
  endpoint_ejected,  ///< `cause` says why; `wait` is for how long, if that is known.
  endpoint_restored,
  retry,  ///< Another attempt follows after `wait`.
  hedge,
  refused,       ///< A call or a retry was refused for `reason`.
  would_refuse,  ///< The same in `observe` mode, where it went ahead.
  fault_injected,
  limit_changed,     ///< A limit in force has moved by a quarter or more since its last event.
  throttle_started,  ///< The throttle has begun to refuse calls.
  throttle_ended,
};

[[nodiscard]] std::string_view to_string(EventKind kind) noexcept;

/// The views are valid only while the listener runs.
struct Event {
  EventKind kind = EventKind::refused;
  TimePoint at{};
  std::string_view guard{};
  /// Empty if the event concerns the whole dependency.
  std::string_view operation{};
  std::string_view endpoint{};
  /// For a change of a breaker, a limit or an endpoint: the evidence, in words and figures.
  std::string_view cause{};
  Reason reason = Reason::failed;
  Duration wait{};
  int limit = 0;
  /// A short hash that stands for the one caller whom the event concerns, if there is one.
  std::string_view caller{};
};

}  // namespace seawall
