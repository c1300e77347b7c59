// One line of the proxy's access log, read back.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <seawall/units.hpp>

namespace seawall::rehearsal {

struct LoggedRequest {
  enum class Ending : std::uint8_t {
    success,
    client_error,
    server_error,
    timeout,
    hung_up,
    shed,
    refused,  ///< For a reason other than the upstream's state, such as a rate limit.
  };

  std::chrono::sys_time<Duration> ended_at{};
  Ending ending = Ending::success;
  /// Empty if the request was for no upstream, or was answered from the store of idempotency keys.
  std::string upstream{};
  std::string route{};
  std::string method{};
  std::string path{};
  std::string endpoint{};
  bool grpc = false;
  /// How long the caller waited, and how long the upstream took to answer.
  Duration duration{};
  Duration latency{};
};

/// The line may have the prefix or the JSON wrapper that a log collector adds. Unset if it is some
/// other kind of line. Throws `config::BadValue` if it is of the access log, and damaged.
[[nodiscard]] std::optional<LoggedRequest> parse_log_line(std::string_view line);

}  // namespace seawall::rehearsal
