// What calls and their answers say on the wire, for the proxy and the adapters alike.
#pragma once

#include <algorithm>
#include <chrono>
#include <optional>
#include <string>
#include <string_view>

#include <seawall/outcome.hpp>

#include "base/count.hpp"

namespace seawall::engine {

namespace header {

inline constexpr std::string_view own_prefix = "Seawall-";

inline constexpr std::string_view timeout = "Seawall-Timeout-Ms";
inline constexpr std::string_view criticality = "Seawall-Criticality";
inline constexpr std::string_view attempt = "Seawall-Attempt";
inline constexpr std::string_view attempt_id = "Seawall-Attempt-Id";
inline constexpr std::string_view pressure = "Seawall-Pressure";
inline constexpr std::string_view grpc_timeout = "grpc-timeout";
inline constexpr std::string_view envoy_timeout = "x-envoy-expected-rq-timeout-ms";

inline constexpr std::string_view retry = "Seawall-Retry";
inline constexpr std::string_view outcome = "Seawall-Outcome";
inline constexpr std::string_view not_sent = "Seawall-Not-Sent";
inline constexpr std::string_view degraded = "Seawall-Degraded";

}  // namespace header

inline constexpr int highest_attempt = 1'000'000;

/// Whether two names differ in nothing but the case of their letters.
[[nodiscard]] constexpr bool same_name(std::string_view one, std::string_view other) noexcept {
  const auto small = [](char letter) {
    return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter;
  };
  return std::ranges::equal(one, other, {}, small, small);
}

/// Reads a count as so many of `unit`. Too many is `forever`.
[[nodiscard]] std::optional<Duration> parse_span(std::string_view digits, Duration unit) noexcept;

/// Unset if `text` is not a `grpc-timeout`.
[[nodiscard]] std::optional<Duration> parse_grpc_timeout(std::string_view text) noexcept;

/// The time that the caller allows, if this is a header that tells it and can be understood.
[[nodiscard]] std::optional<Duration> timeout_in(std::string_view name,
                                                 std::string_view value) noexcept;

/// Reads `header::attempt`. What cannot be understood is a first attempt.
[[nodiscard]] int parse_attempt(std::string_view text) noexcept;

[[nodiscard]] RetryHint parse_retry_hint(std::string_view text) noexcept;

/// The value of `header::retry` for a call that ended like this. Empty if there is nothing to say.
[[nodiscard]] std::string_view retry_field(const Error& error) noexcept;

/// The value of `header::outcome`.
[[nodiscard]] std::string_view outcome_field(bool may_have_run) noexcept;

/// The value of `header::not_sent`, by which a server proves that it refused one attempt. It has
/// the attempt's `header::attempt_id`, and the address that the attempt came from: "IP:PORT" with
/// no brackets, "unix:PID", or "unix" from a server that cannot learn the process. An application
/// may pass the id on to a dependency and relay the refusal, but then the address is the
/// application's, and the proof does not match.
[[nodiscard]] std::string not_sent_proof(std::string_view attempt_id, std::string_view sender);
[[nodiscard]] bool proves_not_sent(std::string_view proof, std::string_view attempt_id,
                                   std::string_view sender);

/// The parts of an HTTP response that bear on its verdict.
struct HttpAnswer {
  int status = 200;
  std::optional<Duration> retry_after{};
  RetryHint retry = RetryHint::none;
  /// What the user has said that this status means.
  std::optional<Outcome> configured{};
};

[[nodiscard]] Verdict verdict_on(const HttpAnswer& answer) noexcept;

}  // namespace seawall::engine
