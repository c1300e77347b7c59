#include "proxy/request/local_replies.hpp"

#include <algorithm>
#include <cmath>

#include "base/time.hpp"
#include "proxy/request/grpc.hpp"

namespace seawall::proxy {
namespace {

namespace header = engine::header;

template <class... Parts>
std::string_view compose(std::string& text, const Parts&... parts) {
  text.clear();
  (text.append(std::string_view{parts}), ...);
  return text;
}

std::uint64_t whole_seconds(Duration span) {
  return std::chrono::ceil<std::chrono::seconds>(std::max(span, Duration::zero())).count();
}

Problem problem_of(http::StreamError failure) {
  const auto failed = [](int status, std::string_view error, std::string_view detail) {
    return Problem{status, error, to_string(Reason::failed), detail};
  };
  // The codes are those of gRPC's PROTOCOL-HTTP2.md.
  const auto reset = [&failed](engine::GrpcCode code) {
    Problem problem = failed(502, "connection_terminated", "The upstream reset the stream.");
    problem.grpc_code = code;
    return problem;
  };
  switch (failure) {
    case http::StreamError::reset_cancelled:
      return reset(engine::GrpcCode::cancelled);
    case http::StreamError::reset_overloaded:
      return reset(engine::GrpcCode::resource_exhausted);
    case http::StreamError::reset_insecure:
      return reset(engine::GrpcCode::permission_denied);
    case http::StreamError::reset_internal:
      return reset(engine::GrpcCode::internal);
    case http::StreamError::no_ports:
      return failed(503, "connection_limit_reached", "No port is free for the upstream.");
    case http::StreamError::refused:
      return failed(502, "connection_refused", "The upstream cannot be connected to.");
    case http::StreamError::connect_timeout:
      return failed(504, "connection_timeout", "Connecting to the upstream took too long.");
    case http::StreamError::tls_certificate:
      return failed(502, "tls_certificate_error", "The upstream's certificate is not trusted.");
    case http::StreamError::tls_alert:
      return failed(502, "tls_alert_received", "The upstream refused the TLS handshake.");
    case http::StreamError::tls_protocol:
      return failed(502, "tls_protocol_error", "The TLS handshake with the upstream failed.");
    case http::StreamError::no_http2:
      return failed(502, "http_protocol_error", "The upstream does not speak HTTP/2.");
    case http::StreamError::no_http1:
      // Not 502, which a hop above would hold against this one.
      return failed(501, "http_upgrade_failed",
                    "The upstream turned away HTTP/1.1, which an upgrade needs.");
    case http::StreamError::bad_request:
      return failed(502, "http_protocol_error",
                    "The upstream does not take this request over HTTP/2.");
    case http::StreamError::stream_refused:
      return failed(502, "connection_refused", "The upstream refused the stream.");
    case http::StreamError::incomplete:
      return failed(502, "http_response_incomplete", "The upstream's response was cut short.");
    case http::StreamError::malformed:
      return failed(502, "http_protocol_error", "The upstream's response is not valid HTTP.");
    case http::StreamError::head_too_large:
      return failed(502, "http_response_header_section_size",
                    "The upstream's response head is too large.");
    case http::StreamError::read_timeout:
      return failed(504, "connection_read_timeout", "The upstream stopped sending its response.");
    case http::StreamError::write_timeout:
      return failed(504, "connection_write_timeout", "The upstream stopped reading the request.");
    default:
      return failed(502, "connection_terminated", "The upstream closed without answering.");
  }
}

/// What the engine did not decide has only its HTTP form to go by.
engine::GrpcCode grpc_code_of(const Problem& problem, const Error& error) {
  using enum engine::GrpcCode;
  if (problem.grpc_code) {
    return *problem.grpc_code;
  }
  if (problem.error == "http_protocol_error" || problem.error == "proxy_loop_detected") {
    return engine::GrpcCode::internal;
  }
  switch (problem.status) {
    case 400:
    case 422:
      return invalid_argument;
    case 404:
    case 501:
      return unimplemented;
    case 408:
      return deadline_exceeded;
    case 409:
      return aborted;
    case 413:
    case 431:
      return resource_exhausted;
    default:
      return engine::grpc_code_for(error);
  }
}

}  // namespace

// The proxy's own application is no proxy, so the id that it sends is one that it was given.
std::string not_sent_proof_for(const http::ServerStream& client) {
  const http::Peer& peer = client.peer();
  const auto id = http::find(client.request().fields, header::attempt_id);
  if (!id || peer.own_application) {
    return {};
  }
  return engine::not_sent_proof(*id, peer.port == 0 ? "unix:" + std::to_string(peer.process)
                                                    : peer.ip + ':' + std::to_string(peer.port));
}

Problem problem_of(const Error& error, std::optional<http::StreamError> failure) {
  const bool timed_out = error.reason == Reason::failed && error.outcome == Outcome::timeout;
  const Reason reason = timed_out && !failure ? Reason::timeout : error.reason;
  const auto because = [reason](int status, std::string_view type, std::string_view detail) {
    return Problem{status, type, to_string(reason), detail};
  };
  switch (reason) {
    case Reason::timeout:
      return because(504, "http_response_timeout", "The upstream did not answer in time.");
    case Reason::expired:
      return because(504, internal_response, "Too little time was left to send the request.");
    case Reason::rate_limited:
    case Reason::never_fits:
      return because(429, request_error, "The rate limit has been reached.");
    case Reason::missing_key:
      return because(400, request_error, "The header that names the caller is missing.");
    case Reason::bulkhead_full:
      return because(503, "connection_limit_reached", "Too many requests are under way.");
    case Reason::shed:
      return because(503, internal_response, "The upstream is overloaded.");
    case Reason::throttled:
      return because(503, internal_response, "The upstream has been refusing requests.");
    case Reason::breaker_open:
      return because(503, "destination_unavailable", "The upstream's circuit breaker is open.");
    case Reason::no_endpoint:
      return because(503, "destination_unavailable", "The upstream has no replica to try.");
    case Reason::held_back:
      return because(503, internal_response, "Only a share of the requests is being admitted.");
    case Reason::failed:
    case Reason::cancelled:
      break;
  }
  return failure ? problem_of(*failure) : because(503, internal_response, "A fault was injected.");
}

std::optional<std::chrono::seconds> retry_after_of(const Error& error) {
  const Duration wait = error.retry_after.value_or(engine::forever);
  if (wait == engine::forever) {
    return std::nullopt;
  }
  return std::chrono::seconds(std::max<std::uint64_t>(whole_seconds(wait), 1));
}

void LocalReplies::fail(http::ServerStream& client, const Problem& problem, const Error& error,
                        Earlier earlier, const std::optional<engine::Quota>& quota) {
  client.note_refusal(problem.reason);
  const bool grpc = is_grpc(client.request());
  fields_.assign({{"Content-Type", grpc ? "application/grpc" : "application/problem+json"}});
  add_outcome(client, error.may_have_run, earlier);
  add_status(problem.error);
  if (const std::string_view retry = engine::retry_field(error); !retry.empty()) {
    fields_.push_back({header::retry, retry});
  }
  if (grpc) {
    add_grpc_status(problem, error);
    client.send_head({.fields = fields_});
    client.send_end({});
    return;
  }
  const auto wait = retry_after_of(error);
  const std::uint64_t seconds = wait ? wait->count() : whole_seconds(engine::forever);
  const http::Digits retry_after{seconds};
  if (wait) {
    fields_.push_back({"Retry-After", retry_after});
  }
  if (quota) {
    add_quota(*quota, seconds);
  }
  send(client, problem.status,
       compose(body_, R"({"title":")", http::reason_phrase(problem.status), R"(","status":)",
               http::Digits(problem.status), R"(,"detail":")", problem.detail, R"(","reason":")",
               problem.reason, "\"}\n"));
}

void LocalReplies::end_grpc(http::ServerStream& client, const Problem& problem,
                            const Error& error) {
  client.note_refusal(problem.reason);
  fields_.assign({{header::outcome, engine::outcome_field(true)}});
  add_grpc_status(problem, error);
  client.send_end(fields_);
}

void LocalReplies::fall_back(http::ServerStream& client, const config::StaticReply& reply,
                             bool may_have_run) {
  // No cache above may keep the stand-in for after the upstream is back.
  fields_.assign({{header::degraded, "static"}, {"Cache-Control", "no-store"}});
  if (!reply.content_type.empty()) {
    fields_.push_back({"Content-Type", reply.content_type});
  }
  if (reply.status >= 400) {
    add_outcome(client, may_have_run, Earlier::none);
  }
  add_status(internal_response);
  send(client, reply.status, reply.body);
}

void LocalReplies::fall_back(http::ServerStream& client, const CacheEntry& answer, TimePoint now) {
  const Duration age = engine::between(answer.made_at, now);
  const http::Digits seconds{std::max<std::uint64_t>(whole_seconds(age), 1)};
  fields_.assign({{header::degraded, "stale"}, {"Age", seconds}});
  std::ranges::copy_if(answer.fields.view(), std::back_inserter(fields_),
                       [](const http::Field& field) { return !http::same(field.name, "Age"); });
  send(client, answer.status, answer.body);
}

void LocalReplies::add_outcome(const http::ServerStream& client, bool may_have_run,
                               Earlier earlier) {
  fields_.push_back(
      {header::outcome, engine::outcome_field(may_have_run || earlier == Earlier::may_have_run)});
  proof_ = may_have_run ? "" : not_sent_proof_for(client);
  if (!proof_.empty()) {
    fields_.push_back({header::not_sent, proof_});
  }
}

void LocalReplies::add_grpc_status(const Problem& problem, const Error& error) {
  code_ = http::Digits{static_cast<std::uint64_t>(grpc_code_of(problem, error))};
  fields_.push_back({header::grpc_status, code_});
  fields_.push_back({header::grpc_message, compose(body_, problem.reason, ": ", problem.detail)});
  if (const auto wait = engine::grpc_pushback_for(error)) {
    fields_.push_back({header::grpc_pushback, pushback_ = std::to_string(*wait)});
  }
}

// The draft's fields hold whole numbers, so the window grows until it has a whole permit.
void LocalReplies::add_quota(const engine::Quota& quota, std::uint64_t wait) {
  constexpr double largest = 999'999'999'999'999;
  // A whole number that arithmetic has left a hair too high must not be rounded up.
  constexpr double shaved = 1 - 1e-12;
  const double period = engine::in_seconds(quota.rate.per);
  const double count = quota.rate.count;
  const double window = std::ceil(shaved * (count > 0 && count < 1 ? period / count : period));
  const auto whole = [largest](double number) {
    return http::Digits{static_cast<std::uint64_t>(std::clamp(number, 0.0, largest))};
  };
  const double permits = std::floor(count * window / period + 1e-6);
  const http::Digits reset{std::min(whole_seconds(quota.reset), wait)};
  fields_.push_back({"RateLimit-Policy",
                     compose(policy_, "\"", name_, "\";q=", whole(permits), ";w=", whole(window))});
  fields_.push_back(
      {"RateLimit", compose(limit_, "\"", name_, "\";r=", whole(quota.remaining), ";t=", reset)});
}

void LocalReplies::add_status(std::string_view error) {
  // A Token of RFC 9651 begins with a letter. Any other name has to be a String.
  const char first = http::to_lower(name_.front());
  const std::string_view quote = first >= 'a' && first <= 'z' ? "" : "\"";
  fields_.push_back({"Proxy-Status", compose(status_, quote, name_, quote, "; error=", error)});
}

void LocalReplies::send(http::ServerStream& client, int status, std::string_view body) {
  client.send_head({.status = status,
                    .reason = http::reason_phrase(status),
                    .fields = fields_,
                    .length = body.size(),
                    .has_body = true});
  client.send_body(body);
  client.send_end({});
}

}  // namespace seawall::proxy
