#include "proxy/request/classify.hpp"

#include "config/routes.hpp"
#include "proxy/request/grpc.hpp"

namespace seawall::proxy {
namespace {

namespace header = engine::header;

std::string_view believed(http::Fields fields, const Route& route, std::string_view name) {
  return route.upstream.config.external ? "" : http::find(fields, name).value_or("");
}

}  // namespace

std::optional<Duration> parse_retry_after(std::string_view text,
                                          std::chrono::system_clock::time_point now) {
  if (const auto wait = engine::parse_span(text, std::chrono::seconds{1})) {
    return wait;
  }
  if (const auto date = http::parse_date(text)) {
    using Seconds = std::chrono::duration<double>;
    const Seconds wait = Seconds{date->time_since_epoch()} - Seconds{now.time_since_epoch()};
    return engine::from_seconds(wait.count());
  }
  return std::nullopt;
}

Verdict classify(const ReplySummary& reply, const config::Route& route,
                 const config::Upstream& upstream) {
  const auto configured = config::configured_outcome(route, upstream, reply.status);
  Verdict verdict = engine::verdict_on({.status = reply.status,
                                        .retry_after = reply.retry_after,
                                        .retry = upstream.external ? RetryHint::none : reply.retry,
                                        .configured = configured});
  // Time ran out at the next hop, which is its fault only if it was given enough.
  if (reply.status == 504 && !configured && reply.not_sent && !upstream.external) {
    verdict.outcome = Outcome::timeout;
  }
  return verdict;
}

Verdict classify(const http::ResponseHead& head, const Route& route) {
  if (is_trailers_only(head)) {
    return classify_grpc(head.fields, route);
  }
  ReplySummary reply{.status = head.status};
  if (const auto wait = http::find(head.fields, "Retry-After")) {
    reply.retry_after = parse_retry_after(*wait, std::chrono::system_clock::now());
  }
  if (const auto hint = http::find(head.fields, header::retry)) {
    reply.retry = engine::parse_retry_hint(*hint);
  }
  reply.not_sent = head.status == 504 &&
                   http::find(head.fields, header::outcome) == engine::outcome_field(false);
  return classify(reply, route.config, route.upstream.config);
}

Verdict classify_grpc(http::Fields trailers, const Route& route) {
  const engine::GrpcCode code = grpc_status_in(trailers);
  return engine::verdict_on_grpc(
      {.code = code,
       .pushback = http::find(trailers, header::grpc_pushback),
       .retry = engine::parse_retry_hint(believed(trailers, route, header::retry)),
       .configured =
           config::configured_outcome(route.config, route.upstream.config, engine::as_http(code))});
}

std::optional<Verdict> classify_grpc(http::StreamError failure) {
  switch (failure) {
    case http::StreamError::reset_cancelled:
      return Verdict{.outcome = Outcome::ignored};
    case http::StreamError::reset_overloaded:
    case http::StreamError::reset_insecure:
      return Verdict{.outcome = Outcome::permanent};
    case http::StreamError::reset_internal:
      return Verdict{.outcome = Outcome::permanent, .server_fault = true};
    default:
      return std::nullopt;
  }
}

engine::Report classify(http::StreamError failure, bool sent, bool replicas_left) {
  using enum http::StreamError;
  if (failure == no_resources || (failure == no_ports && !replicas_left)) {
    return {.refusal = Reason::bulkhead_full};
  }
  // Any client can bring these about, so none may open the breaker for the others.
  if (failure == no_http1) {
    return {.verdict = {.outcome = Outcome::ignored}};
  }
  if (failure == head_too_large || failure == bad_request) {
    return {.verdict = {.outcome = Outcome::permanent, .server_fault = true}};
  }
  const bool timed_out = failure == read_timeout || failure == write_timeout;
  const Outcome if_sent = timed_out ? Outcome::timeout : Outcome::transient;
  return {.verdict = {.outcome = sent ? if_sent : Outcome::not_sent},
          .stale_connection = failure == stale};
}

}  // namespace seawall::proxy
