// Tells callers apart, so that one caller's load or failures need not cost the others.
#pragma once

#include <string_view>

#include "base/keyed_hash.hpp"
#include "guard/step.hpp"
#include "http/message.hpp"

namespace seawall::proxy {

/// By the first of these that the request has: a configured key, which `context` holds; a
/// credential, a tenant header or both; a session cookie. Otherwise the anonymous caller. Nothing
/// is verified, so the result must never decide who may see an answer.
[[nodiscard]] engine::CallerId named_caller(const engine::Request& context, http::Fields fields,
                                            const engine::HashKey& key) noexcept;

}  // namespace seawall::proxy
