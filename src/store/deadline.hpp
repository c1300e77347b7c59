// Deadlines, and waits on a socket that end at one.
#pragma once

#include <cstdint>

#include <seawall/clock.hpp>
#include <seawall/context.hpp>
#include <seawall/store/answer.hpp>
#include <seawall/units.hpp>

namespace seawall::store {

[[nodiscard]] TimePoint now() noexcept;

[[nodiscard]] TimePoint deadline_in(Duration timeout) noexcept;

[[nodiscard]] bool is_manual(const Clock& clock) noexcept;

/// For a call that starts now on behalf of `context`, whose deadline is a time of `clock`. Fails if
/// that is stopped or out of time. The result is a time of the steady clock.
[[nodiscard]] Answer<TimePoint> deadline_for(const Context& context, Duration timeout,
                                             const Clock& clock);

/// Rounded up. `off` is over a century, and can still be added to a time.
[[nodiscard]] std::int64_t in_milliseconds(Duration span) noexcept;

/// Rounded up, and capped at what an `int` holds.
[[nodiscard]] int milliseconds_until(TimePoint deadline) noexcept;

/// Whether one of `poll`'s `events`, or an error, came to the socket before the deadline.
[[nodiscard]] bool wait_for(int socket, short events, TimePoint deadline) noexcept;

/// Whether a read would return at once. On an idle connection, that is the server hanging up.
[[nodiscard]] bool readable(int socket) noexcept;

}  // namespace seawall::store
