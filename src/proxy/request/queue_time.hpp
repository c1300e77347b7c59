// How long a request has waited in front of the proxy, by its `X-Request-Start`.
#pragma once

#include <chrono>
#include <cstdint>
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
  /// The least age of the present period and of the one before.
  class LeastAge {
   public:
    LeastAge(Duration age, TimePoint now) : least_(age), least_before_(age), period_began_(now) {}

    /// Takes note of `age`, and returns by how much it exceeds the least.
    Duration excess_of(Duration age, TimePoint now);

   private:
    Duration least_;
    Duration least_before_;
    TimePoint period_began_;
  };

  /// Requests that are too late, with no sign of a queue. If they keep coming, they have a clock of
  /// their own: the peer's has been set, or its address is that of several machines.
  struct LateRun {
    LeastAge ages;
    TimePoint first;
    TimePoint last;
    std::uint64_t requests = 0;
  };

  struct PeerClock {
    LeastAge ages;
    std::optional<LateRun> late{};
  };

  std::map<net::Ip, PeerClock> peers_;
};

}  // namespace seawall::proxy
