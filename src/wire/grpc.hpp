// What gRPC's statuses mean, for the proxy and the adapter alike.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include <seawall/outcome.hpp>

#include "wire/http.hpp"

namespace seawall::engine {

namespace header {

inline constexpr std::string_view grpc_status = "grpc-status";
inline constexpr std::string_view grpc_message = "grpc-message";
inline constexpr std::string_view grpc_pushback = "grpc-retry-pushback-ms";
inline constexpr std::string_view grpc_previous_attempts = "grpc-previous-rpc-attempts";

}  // namespace header

/// Only those that are told apart here have names.
enum class GrpcCode : std::uint8_t {
  ok = 0,
  cancelled = 1,
  unknown = 2,
  invalid_argument = 3,
  deadline_exceeded = 4,
  permission_denied = 7,
  resource_exhausted = 8,
  aborted = 10,
  unimplemented = 12,
  internal = 13,
  unavailable = 14,
  data_loss = 15,
  unauthenticated = 16,
};

/// What is no status is `unknown`.
[[nodiscard]] GrpcCode parse_grpc_status(std::string_view text) noexcept;

/// Reads `header::grpc_previous_attempts`, which counts from 0, as an attempt's number.
[[nodiscard]] int parse_grpc_attempt(std::string_view text) noexcept;

/// The HTTP status that is judged alike.
[[nodiscard]] int as_http(GrpcCode code) noexcept;

/// The parts of a call's trailers that bear on its verdict.
struct GrpcAnswer {
  GrpcCode code = GrpcCode::ok;
  std::optional<std::string_view> pushback{};
  RetryHint retry = RetryHint::none;
  /// What the user has said that `as_http(code)` means.
  std::optional<Outcome> configured{};
};

[[nodiscard]] Verdict verdict_on_grpc(const GrpcAnswer& answer) noexcept;

/// The status of a call that ended like this.
[[nodiscard]] GrpcCode grpc_code_for(const Error& error) noexcept;

/// The value of `header::grpc_pushback`, if there is one to give. Negative means "do not retry".
[[nodiscard]] std::optional<std::int64_t> grpc_pushback_for(const Error& error) noexcept;

}  // namespace seawall::engine
