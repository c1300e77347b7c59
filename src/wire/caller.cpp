#include "wire/caller.hpp"

#include <algorithm>
#include <array>
#include <span>

#include "wire/http.hpp"

namespace seawall::engine {
namespace {

using Words = std::span<const std::string_view>;

/// How the names of headers end.
constexpr auto credential_endings = std::to_array<std::string_view>(
    {"api-key", "apikey", "api_key", "api-token", "auth-token", "access-token", "private-token",
     "session-token", "access-key", "auth-key", "app-key", "subscription-key"});
constexpr auto tenant_endings = std::to_array<std::string_view>(
    {"tenant", "tenant-id", "tenantid", "org-id", "orgid", "organization", "organization-id",
     "account-id", "customer-id", "workspace-id", "project-id", "client-id", "consumer-id",
     "user-id", "-user", "session-id"});
/// What stays the same in an `Authorization` that is signed anew for each request.
constexpr auto signer_parameters = std::to_array<std::string_view>(
    {"Credential=", "username=", "keyId=", "oauth_token=", "oauth_consumer_key="});
/// How the names of session cookies end.
constexpr auto session_endings =
    std::to_array<std::string_view>({"session", "sessionid", "session_id", "session-id", "sessid",
                                     "sess", "sid", "auth", "token", "jwt"});
/// How the names of cookies begin that end like those, and belong to analytics or to one form.
constexpr auto not_session_beginnings = std::to_array<std::string_view>(
    {"_ga", "_hj", "_uet", "_dd", "_pk", "ai_", "amp_", "mp_", "ph_", "csrf", "_csrf", "xsrf"});

bool ends_with_any(std::string_view name, Words endings) {
  return std::ranges::any_of(endings, [name](std::string_view ending) {
    return name.size() >= ending.size() &&
           same_name(name.substr(name.size() - ending.size()), ending);
  });
}

std::string_view signer_of(std::string_view authorization) {
  if (authorization.find(',') != std::string_view::npos) {
    for (const std::string_view parameter : signer_parameters) {
      if (const auto at = authorization.find(parameter); at != std::string_view::npos) {
        return authorization.substr(at, authorization.find(',', at) - at);
      }
    }
  }
  return authorization;
}

std::string_view session_in(std::string_view cookies) {
  while (!cookies.empty()) {
    std::string_view cookie = cookies.substr(0, cookies.find(';'));
    cookies.remove_prefix(std::min(cookie.size() + 1, cookies.size()));
    cookie.remove_prefix(std::min(cookie.find_first_not_of(' '), cookie.size()));
    const std::string_view name = cookie.substr(0, cookie.find('='));
    const auto begins_name = [name](auto beginning) {
      return same_name(name.substr(0, beginning.size()), beginning);
    };
    if (ends_with_any(name, session_endings) &&
        std::ranges::none_of(not_session_beginnings, begins_name)) {
      return cookie;
    }
  }
  return {};
}

}  // namespace

CallerEvidence caller_evidence(std::string_view name, std::string_view value) noexcept {
  if (same_name(name, "Authorization")) {
    return {.text = signer_of(value)};
  }
  if (same_name(name, "Cookie")) {
    return {.text = session_in(value), .is_session = true};
  }
  const bool names_caller =
      !same_name(name.substr(0, 4), "Sec-") &&
      (ends_with_any(name, credential_endings) || ends_with_any(name, tenant_endings));
  return {.text = names_caller ? value : std::string_view{}};
}

}  // namespace seawall::engine
