#include "wire/http.hpp"

#include <algorithm>
#include <array>

#include "base/time.hpp"

namespace seawall::engine {
namespace {

constexpr std::string_view retry_no = "no";
constexpr std::string_view retry_elsewhere = "elsewhere";

Outcome usual_outcome(int status) noexcept {
  if (status < 400) {
    return Outcome::success;
  }
  return status >= 502 && status <= 504 ? Outcome::transient : Outcome::permanent;
}

}  // namespace

std::optional<Duration> parse_span(std::string_view digits, Duration unit) noexcept {
  const auto most = static_cast<std::uint64_t>(forever / unit);
  const auto count = parse_count(digits, most);
  if (!count) {
    return std::nullopt;
  }
  return *count < most ? static_cast<Duration::rep>(*count) * unit : forever;
}

std::optional<Duration> parse_grpc_timeout(std::string_view text) noexcept {
  constexpr std::string_view letters = "HMSmun";
  constexpr std::array<Duration, letters.size()> units{1h, 1min, 1s, 1ms, 1us, 1ns};
  constexpr std::size_t most_digits = 8;
  const std::size_t unit = text.empty() ? letters.size() : letters.find(text.back());
  if (unit >= letters.size() || text.size() > most_digits + 1) {
    return std::nullopt;
  }
  return parse_span(text.substr(0, text.size() - 1), units[unit]);
}

std::optional<Duration> timeout_in(std::string_view name, std::string_view value) noexcept {
  if (same_name(name, header::timeout)) {
    return parse_span(value, 1ms);
  }
  if (same_name(name, header::grpc_timeout)) {
    return parse_grpc_timeout(value);
  }
  if (same_name(name, header::envoy_timeout)) {
    // To Envoy, 0 means no limit.
    const auto span = parse_span(value, 1ms);
    return span == Duration::zero() ? std::nullopt : span;
  }
  return std::nullopt;
}

int parse_attempt(std::string_view text) noexcept {
  return std::max(static_cast<int>(parse_count(text, highest_attempt).value_or(1)), 1);
}

RetryHint parse_retry_hint(std::string_view text) noexcept {
  if (same_name(text, retry_no)) {
    return RetryHint::no;
  }
  return same_name(text, retry_elsewhere) ? RetryHint::elsewhere : RetryHint::none;
}

std::string_view retry_field(const Error& error) noexcept {
  if (error.retries_spent) {
    return retry_no;
  }
  switch (error.reason) {
    // These are about this hop's way to the service, so another hop may do better.
    case Reason::shed:
    case Reason::bulkhead_full:
    case Reason::throttled:
    case Reason::breaker_open:
    case Reason::no_endpoint:
      return retry_elsewhere;
    // Each retry would be another draw, and so more than the share would get in.
    case Reason::held_back:
      return retry_no;
    default:
      return {};
  }
}

std::string_view outcome_field(bool may_have_run) noexcept {
  return may_have_run ? "unknown" : "not-sent";
}

std::string not_sent_proof(std::string_view attempt_id, std::string_view sender) {
  constexpr std::size_t longest_id = 64;
  return std::string{attempt_id.substr(0, longest_id)}.append(" ").append(sender);
}

bool proves_not_sent(std::string_view proof, std::string_view attempt_id, std::string_view sender) {
  return proof == not_sent_proof(attempt_id, sender) ||
         (sender.starts_with("unix:") && proof == not_sent_proof(attempt_id, "unix"));
}

Verdict verdict_on(const HttpAnswer& answer) noexcept {
  const Outcome outcome = answer.configured.value_or(usual_outcome(answer.status));
  if (outcome == Outcome::success) {
    return {.status = answer.status};
  }
  const bool shed = answer.status == 503 && outcome == Outcome::transient &&
                    (answer.retry_after || answer.retry == RetryHint::elsewhere);
  return {.outcome = shed ? Outcome::overload : outcome,
          .retry_after = answer.retry_after,
          .retry = answer.retry,
          .server_fault = outcome == Outcome::permanent && answer.status >= 500,
          .status = answer.status};
}

}  // namespace seawall::engine
