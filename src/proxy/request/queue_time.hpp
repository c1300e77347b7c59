// How long a request has waited in front of the proxy, by its `X-Request-Start`.
#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string_view>

#include <seawall/units.hpp>

#include "net/address.hpp"

namespace seawall::proxy {

/// A Unix time in seconds, milliseconds, microseconds or nanoseconds, with or without "t=". Its
/// size tells the unit. Unset for anything else.
[[nodiscard]] std::optional<std::chrono::system_clock::time_point> parse_request_start(
    std::string_view text) noexcept;

/// A request's age is its wait plus the difference between two clocks. That difference is taken to
/// be the least age that the same peer's requests have lately had.
///
/// Each worker has its own, so that requests share no lock. One that sees only some of a peer's
/// requests can find a wait too short, but never too long.
class QueueTimes {
 public:
  /// `allowed` is the wait at which the request will be refused.
  [[nodiscard]] Duration wait_of(const net::Ip& peer, Duration age, Duration allowed,
                                 TimePoint now);

 private:
  struct Skew {
    /// The least ages of the present period and of the one before.
    Duration least{};
    Duration least_before{};
    TimePoint period_began{};
    /// Every request since then has waited for `late_by` or more.
    std::optional<TimePoint> late_since{};
    Duration late_by{};
  };

  std::map<net::Ip, Skew> skews_;
};

}  // namespace seawall::proxy
