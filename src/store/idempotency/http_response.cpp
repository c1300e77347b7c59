#include <chrono>

#include <seawall/store/http.hpp>

#include "library/problem.hpp"

namespace seawall::store {
namespace {

HttpResponse response_to_failure(const Failure& failure) {
  if (failure.bad_key) {
    return library::response_to({400, "Bad Request", "idempotency_key_invalid"});
  }
  if (failure.cause == Cause::refused) {
    return library::response_to({500, "Internal Server Error", "store_refused"});
  }
  return library::response_to({503, "Service Unavailable", "store_unavailable"},
                              {.retry_after = std::chrono::seconds{1}});
}

}  // namespace

HttpResponse http_response_to(const Answer<Once>& answer) {
  if (!answer.ok()) {
    return response_to_failure(answer.error());
  }
  const Once& once = *answer;
  if (!once.done() && once.error) {
    return seawall::http_response_to(*once.error);
  }
  switch (once.status) {
    case KeyStatus::ran:
      return {.status = 200, .body = once.result};
    case KeyStatus::replayed:
      return {.status = 200, .headers = {{"Idempotent-Replayed", "true"}}, .body = once.result};
    case KeyStatus::in_flight:
      return library::response_to({409, "Conflict", "idempotency_key_in_flight"},
                                  {.retry_after = std::chrono::seconds{1}});
    case KeyStatus::unknown:
      return library::response_to({409, "Conflict", "idempotency_outcome_unknown"});
    case KeyStatus::mismatch:
      return library::response_to({422, "Unprocessable Content", "idempotency_key_reused"});
    case KeyStatus::not_done:
      break;
  }
  return library::response_to({503, "Service Unavailable", "failed"});
}

}  // namespace seawall::store
