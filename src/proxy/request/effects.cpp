#include "proxy/request/effects.hpp"

#include <algorithm>

#include "config/routes.hpp"
#include "proxy/request/grpc.hpp"
#include "wire/asks_again.hpp"

namespace seawall::proxy {
namespace {

namespace header = engine::header;

/// OAuth challenges with a 400 or a 403 too. Any other `WWW-Authenticate` beside those may be the
/// last step of Negotiate, on the answer to a request that ran.
bool is_oauth_challenge(const FinalStatus& answer) {
  const std::string_view challenge = http::find(answer.fields, "WWW-Authenticate").value_or("");
  return (answer.code == 400 || answer.code == 403) &&
         (http::begins_with(challenge, "Bearer") || http::begins_with(challenge, "DPoP"));
}

bool proves_nothing_ran(const FinalStatus& answer, const config::Idempotency& settings) {
  if (std::ranges::count(settings.release_on, answer.code) > 0) {
    return true;
  }
  // gRPC also says RESOURCE_EXHAUSTED of a reply that is too large, and a handler passes on its
  // dependency's. Only one that names a time to come back is a refusal of this call.
  if (answer.code == 429 && http::find(answer.fields, header::grpc_status)) {
    return engine::parse_count(http::find(answer.fields, header::grpc_pushback).value_or(""), 1)
        .has_value();
  }
  return is_oauth_challenge(answer) || engine::asks_again(answer.code);
}

int status_like(engine::GrpcCode code) {
  switch (code) {
    case engine::GrpcCode::unauthenticated:
      return 401;
    case engine::GrpcCode::aborted:
      return 409;
    default:
      return engine::as_http(code);
  }
}

}  // namespace

FinalStatus final_status_in(const http::ResponseHead& head) {
  return is_trailers_only(head) ? grpc_final_status(head.fields, false)
                                : FinalStatus{head.status, head.fields};
}

FinalStatus grpc_final_status(http::Fields trailers, bool after_messages) {
  return {status_like(grpc_status_in(trailers)), trailers, after_messages};
}

Evidence evidence_in(const FinalStatus& answer, bool proven, const config::Route& route) {
  if (answer.code < 300) {
    return Evidence::ran;
  }
  if (http::find(answer.fields, header::outcome)) {
    return proven && !answer.after_messages ? Evidence::not_run : Evidence::not_known;
  }
  const bool refused =
      route.idempotency && !answer.after_messages && proves_nothing_ran(answer, *route.idempotency);
  return refused ? Evidence::not_run : Evidence::ran;
}

bool fails_if_repeated(std::string_view method, int status) {
  return !config::is_safe_method(method) && method != "POST" &&
         (status == 404 || status == 409 || status == 410 || status == 412);
}

}  // namespace seawall::proxy
