// What `run_once` answered, as the response to the request that carried the key.
#pragma once

#include <seawall/http.hpp>
#include <seawall/store/answer.hpp>
#include <seawall/store/idempotency.hpp>

namespace seawall::store {

/// 200 with the result as its body if the work is done, and `Idempotent-Replayed: true` if an
/// earlier request did it. Otherwise a problem, with the proxy's status and reason for the same
/// case, or the response to the error of the guarded call that was the effect.
[[nodiscard]] HttpResponse http_response_to(const Answer<Once>& answer);

}  // namespace seawall::store
