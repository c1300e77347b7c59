#include "proxy/request/caller.hpp"

#include <algorithm>

#include "policy/identify/caller_id.hpp"
#include "wire/caller.hpp"

namespace seawall::proxy {
namespace {

std::string_view configured_key(const engine::Request& context) {
  const auto given = std::ranges::find_if_not(context.rate_keys,
                                              [](std::string_view each) { return each.empty(); });
  return context.key.empty() && given != context.rate_keys.end() ? *given : context.key;
}

}  // namespace

engine::CallerId named_caller(const engine::Request& context, http::Fields fields,
                              const engine::HashKey& key) noexcept {
  if (const std::string_view configured = configured_key(context); !configured.empty()) {
    return engine::caller_id(key, configured);
  }
  // A sum does not depend on the order of the fields.
  engine::CallerId caller = engine::anonymous_caller;
  std::string_view session;
  for (const auto& [name, value] : fields) {
    const engine::CallerEvidence evidence = engine::caller_evidence(name, value);
    if (evidence.is_session) {
      session = session.empty() ? evidence.text : session;
    } else {
      caller += engine::caller_id(key, evidence.text);
    }
  }
  return caller != engine::anonymous_caller ? caller : engine::caller_id(key, session);
}

}  // namespace seawall::proxy
