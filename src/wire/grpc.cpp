#include "wire/grpc.hpp"

#include <algorithm>
#include <array>
#include <limits>

#include "base/time.hpp"

namespace seawall::engine {
namespace {

constexpr std::uint64_t code_count = 17;
constexpr std::array<const char*, code_count> causes{nullptr,
                                                     "status CANCELLED",
                                                     "status UNKNOWN",
                                                     "status INVALID_ARGUMENT",
                                                     "status DEADLINE_EXCEEDED",
                                                     "status NOT_FOUND",
                                                     "status ALREADY_EXISTS",
                                                     "status PERMISSION_DENIED",
                                                     "status RESOURCE_EXHAUSTED",
                                                     "status FAILED_PRECONDITION",
                                                     "status ABORTED",
                                                     "status OUT_OF_RANGE",
                                                     "status UNIMPLEMENTED",
                                                     "status INTERNAL",
                                                     "status UNAVAILABLE",
                                                     "status DATA_LOSS",
                                                     "status UNAUTHENTICATED"};

/// For a call that was shed with no wait known. Zero would ask for the retry at once.
constexpr Duration usual_pushback = 100ms;
constexpr std::chrono::milliseconds longest_pushback{std::numeric_limits<std::int32_t>::max()};

}  // namespace

GrpcCode parse_grpc_status(std::string_view text) noexcept {
  const std::uint64_t code = parse_count(text, code_count).value_or(code_count);
  return code < code_count ? static_cast<GrpcCode>(code) : GrpcCode::unknown;
}

int parse_grpc_attempt(std::string_view text) noexcept {
  return static_cast<int>(parse_count(text, highest_attempt).value_or(0)) + 1;
}

int as_http(GrpcCode code) noexcept {
  switch (code) {
    case GrpcCode::ok:
      return 200;
    case GrpcCode::resource_exhausted:
      return 429;
    case GrpcCode::unavailable:
      return 503;
    case GrpcCode::unknown:
    case GrpcCode::internal:
    case GrpcCode::data_loss:
    case GrpcCode::unimplemented:
      return 500;
    default:
      return 400;
  }
}

Verdict verdict_on_grpc(const GrpcAnswer& answer) noexcept {
  const auto code = static_cast<std::size_t>(answer.code);
  const char* cause = code < code_count ? causes[code] : nullptr;
  if (answer.code == GrpcCode::cancelled) {
    return {.outcome = Outcome::ignored, .cause = cause};
  }
  HttpAnswer alike{
      .status = as_http(answer.code), .retry = answer.retry, .configured = answer.configured};
  if (answer.code == GrpcCode::deadline_exceeded) {
    alike.configured = Outcome::timeout;
  }
  if (answer.pushback) {
    alike.retry_after = parse_span(*answer.pushback, 1ms);
    alike.retry = alike.retry_after ? alike.retry : RetryHint::no;
  }
  Verdict verdict = verdict_on(alike);
  if (answer.code == GrpcCode::resource_exhausted) {
    verdict.reason = Reason::rate_limited;
  }
  verdict.status = 0;
  verdict.cause = cause;
  return verdict;
}

GrpcCode grpc_code_for(const Error& error) noexcept {
  switch (error.reason) {
    case Reason::timeout:
    case Reason::expired:
      return GrpcCode::deadline_exceeded;
    case Reason::cancelled:
      return GrpcCode::cancelled;
    case Reason::rate_limited:
    case Reason::never_fits:
      return GrpcCode::resource_exhausted;
    case Reason::missing_key:
      return GrpcCode::invalid_argument;
    case Reason::failed:
      return error.outcome == Outcome::permanent ? GrpcCode::internal : GrpcCode::unavailable;
    case Reason::bulkhead_full:
    case Reason::shed:
    case Reason::throttled:
    case Reason::breaker_open:
    case Reason::no_endpoint:
    case Reason::held_back:
      break;
  }
  return GrpcCode::unavailable;
}

std::optional<std::int64_t> grpc_pushback_for(const Error& error) noexcept {
  const RetryHint hint = parse_retry_hint(retry_field(error));
  if (hint == RetryHint::no || error.reason == Reason::never_fits) {
    return -1;
  }
  Duration wait = error.retry_after.value_or(forever);
  if (wait == forever) {
    if (hint != RetryHint::elsewhere) {
      return std::nullopt;
    }
    wait = usual_pushback;
  }
  return std::chrono::ceil<std::chrono::milliseconds>(
             std::clamp<Duration>(wait, 0s, longest_pushback))
      .count();
}

}  // namespace seawall::engine
