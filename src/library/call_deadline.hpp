// What a call's options and its parent say together: when it must end, and whose it is.
#pragma once

#include <algorithm>
#include <optional>
#include <stop_token>

#include <seawall/guard.hpp>

#include "base/time.hpp"

namespace seawall::library {

[[nodiscard]] inline TimePoint deadline_of(const CallOptions& options, TimePoint now) noexcept {
  const TimePoint own = engine::after(now, options.deadline);
  return options.parent ? std::min<TimePoint>(own, options.parent->deadline) : own;
}

[[nodiscard]] inline std::stop_token stop_of(const CallOptions& options) noexcept {
  return options.parent ? options.parent->stop : std::stop_token{};
}

[[nodiscard]] inline const Text& key_of(const CallOptions& options) noexcept {
  return options.key.empty() && options.parent ? options.parent->caller : options.key;
}

[[nodiscard]] inline Error refusal(Reason reason, const CallOptions& options) noexcept {
  return {.reason = reason, .repeatable = options.repeatable};
}

/// Why a call is not to be started at all, if it has been stopped or its deadline has passed.
[[nodiscard]] inline std::optional<Reason> too_late(const CallOptions& options,
                                                    TimePoint now) noexcept {
  if (options.parent && options.parent->stop.stop_requested()) {
    return Reason::cancelled;
  }
  if (deadline_of(options, now) < now) {
    return Reason::expired;
  }
  return std::nullopt;
}

}  // namespace seawall::library
