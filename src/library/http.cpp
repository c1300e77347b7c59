#include "wire/http.hpp"

#include <algorithm>
#include <span>

#include <seawall/http.hpp>

#include "base/time.hpp"
#include "library/problem.hpp"
#include "policy/rate/sha256.hpp"
#include "wire/caller.hpp"

namespace seawall {
namespace {

/// Enough that no two callers meet by chance, or by trying.
constexpr std::size_t caller_digest_bytes = 16;

/// The same in every process, so that a fleet-wide limit counts a caller once.
std::string caller_digest(std::string_view identity) {
  constexpr std::string_view digits = "0123456789abcdef";
  const auto digest = engine::sha256(identity);
  std::string text;
  for (const std::uint8_t byte : std::span{digest}.first(caller_digest_bytes)) {
    text += {digits[byte / 16], digits[byte % 16]};
  }
  return text;
}

struct StatusLine {
  int status;
  std::string_view title;
};

StatusLine status_line_for(const Error& error) {
  switch (error.reason) {
    case Reason::timeout:
    case Reason::expired:
      return {504, "Gateway Timeout"};
    case Reason::rate_limited:
    case Reason::never_fits:
      return {429, "Too Many Requests"};
    case Reason::missing_key:
      return {400, "Bad Request"};
    case Reason::failed:
      if (error.outcome == Outcome::overload) {
        break;
      }
      // A client retries a 502, and neither of these would end otherwise a second time.
      if (error.outcome == Outcome::permanent || error.outcome == Outcome::ignored) {
        return {500, "Internal Server Error"};
      }
      return {502, "Bad Gateway"};
    case Reason::cancelled:
    case Reason::bulkhead_full:
    case Reason::shed:
    case Reason::throttled:
    case Reason::breaker_open:
    case Reason::no_endpoint:
    case Reason::held_back:
      break;
  }
  return {503, "Service Unavailable"};
}

}  // namespace

void detail::HttpContextReader::read(std::string_view name, std::string_view value) {
  if (const auto timeout = engine::timeout_in(name, value)) {
    context_.deadline = std::min<TimePoint>(context_.deadline, engine::after(now_, *timeout));
  } else if (engine::same_name(name, engine::header::criticality)) {
    const Criticality claimed = parse_criticality(value).value_or(Criticality::critical);
    context_.criticality = options_.trusted ? claimed : std::min(claimed, Criticality::critical);
  } else if (engine::same_name(name, engine::header::attempt)) {
    context_.attempt = std::max(context_.attempt, engine::parse_attempt(value));
  } else if (!options_.caller_header.empty()) {
    if (engine::same_name(name, options_.caller_header) && !value.empty()) {
      caller_parts_.emplace_back(value);
    }
  } else if (const auto [text, is_session] = engine::caller_evidence(name, value); is_session) {
    session_ = session_.empty() ? text : session_;
  } else if (!text.empty()) {
    caller_parts_.emplace_back(text);
  }
}

Context detail::HttpContextReader::finish() && {
  std::ranges::sort(caller_parts_);
  std::string identity = caller_parts_.empty() ? session_ : "";
  for (const std::string& part : caller_parts_) {
    identity.append(identity.empty() ? "" : ", ").append(part);
  }
  if (identity.empty()) {
    context_.caller = options_.client_address;
  } else {
    context_.caller = options_.caller_header.empty() ? caller_digest(identity) : identity;
  }
  return std::move(context_);
}

HttpResponse library::response_to(const Problem& problem, const Error& error) {
  const auto [status, title, reason] = problem;
  HttpResponse response{.status = status};
  HttpHeaders& headers = response.headers;
  headers.emplace_back("Content-Type", "application/problem+json");
  headers.emplace_back(engine::header::outcome, engine::outcome_field(!error.refused_on_arrival));
  if (const std::string_view hint = engine::retry_field(error); !hint.empty()) {
    headers.emplace_back(engine::header::retry, hint);
  }
  if (const Duration wait = error.retry_after.value_or(engine::forever); wait != engine::forever) {
    const auto seconds = std::chrono::ceil<std::chrono::seconds>(std::max(wait, Duration{1}));
    headers.emplace_back("Retry-After", std::to_string(seconds.count()));
  }
  response.body.append(R"({"title":")").append(title);
  response.body.append(R"(","status":)").append(std::to_string(status));
  response.body.append(R"(,"reason":")").append(reason).append("\"}\n");
  return response;
}

HttpResponse http_response_to(const Error& error) {
  const auto [status, title] = status_line_for(error);
  return library::response_to({status, title, to_string(error.reason)}, error);
}

}  // namespace seawall
