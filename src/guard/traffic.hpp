// What became of a route's requests.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include <seawall/stats.hpp>

#include "base/ids.hpp"

namespace seawall::engine {

/// How a request that was not refused came to nothing.
enum class FailureCause : std::uint8_t {
  unreachable,        ///< No connection could be made.
  disconnected,       ///< The connection broke before an answer, or the answer was not valid.
  server_error,       ///< The upstream answered with an error of its own.
  too_many_requests,  ///< The upstream answered 429. This is the only one that is a client error.
  timeout,
  injected,  ///< An injected fault ended it, and the upstream never saw it.
  hung_up,   ///< The caller left.
};
inline constexpr std::size_t failure_causes = static_cast<std::size_t>(FailureCause::hung_up) + 1;

/// One request that failed or was refused. A few of these show whom the errors fall on.
struct ErrorSample {
  TimePoint at{};
  CallerId caller = anonymous_caller;
  OperationId operation = 0;
  /// Of the upstream's answer, or 0.
  std::uint16_t status = 0;
  /// Unset if it was refused, for `reason`.
  std::optional<FailureCause> cause{};
  Reason reason = Reason::failed;
};

/// A route's totals. Each request is in exactly one of the first six.
struct Traffic {
  std::uint64_t successes = 0;
  /// The upstream answered, and found fault with the request.
  std::uint64_t client_errors = 0;
  std::uint64_t failures = 0;
  std::uint64_t timeouts = 0;
  std::uint64_t cancellations = 0;
  ReasonCounts refusals{};
  std::uint64_t fallbacks = 0;
  /// Of all but the refusals, which would make an overload look quick.
  Latencies latencies{};

  /// The same requests again, for each `FailureCause`.
  std::array<std::uint64_t, failure_causes> causes{};
  /// How long the callers who left had waited, in all.
  std::uint64_t cancelled_microseconds = 0;
  /// In no order.
  std::vector<ErrorSample> recent_errors{};
  /// The last that each worker served.
  std::vector<CallerId> served_callers{};
};

}  // namespace seawall::engine
