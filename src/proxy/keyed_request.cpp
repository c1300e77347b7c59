#include "proxy/keyed_request.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <map>
#include <stdexcept>

#include <fmt/core.h>
#include <openssl/sha.h>

#include "config/diagnostics.hpp"
#include "policy/wire.hpp"
#include "proxy/grpc.hpp"
#include "proxy/terms.hpp"
#include "proxy/verdicts.hpp"

namespace seawall::proxy {
namespace {

constexpr Duration usual_finish = std::chrono::seconds{60};
constexpr std::size_t longest_plain_caller = 128;
constexpr std::size_t longest_note = 200;

std::string hash(std::string_view text) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  if (SHA256(reinterpret_cast<const unsigned char*>(text.data()), text.size(), digest.data()) ==
      nullptr) {
    throw std::runtime_error{"OpenSSL has no SHA-256"};
  }
  return {digest.begin(), digest.end()};
}

/// Every field of that name counts, since the upstream may believe any of them.
std::string all_of(http::Fields fields, std::string_view name) {
  std::string values;
  for (const http::Field& field : fields) {
    if (http::same(field.name, name)) {
      values.append(values.empty() ? "" : "\n").append(field.value);
    }
  }
  return values;
}

bool suggests_credential(std::string_view header) {
  const std::string name = config::lower_case(header);
  return std::ranges::any_of(
      std::array{"auth", "cookie", "credential", "jwt", "key", "password", "secret", "session",
                 "token"},
      [&name](const char* word) { return name.find(word) != std::string::npos; });
}

/// The same whatever the order of the fields, and the case of their names.
std::string credentials_in(http::Fields fields) {
  std::multimap<std::string, std::string_view> sorted;
  for (const http::Field& field : fields) {
    if (suggests_credential(field.name) && !http::same(field.name, key_field)) {
      sorted.emplace(config::lower_case(field.name), field.value);
    }
  }
  std::string text;
  for (const auto& [name, value] : sorted) {
    text.append(name).append(":").append(value).append("\n");
  }
  return text;
}

/// An operator should see which account a key belongs to, but never a credential.
std::string as_stored(const std::string& caller, std::string_view header) {
  if (caller.empty() || (!suggests_credential(header) && caller.size() <= longest_plain_caller)) {
    return '/' + caller;
  }
  std::string text = "#";
  for (const unsigned char byte : hash(caller)) {
    text += fmt::format("{:02x}", byte);
  }
  return text;
}

std::optional<std::string> unquote(std::string_view text) {
  std::string plain;
  for (std::size_t i = 1; i < text.size(); ++i) {
    if (text[i] == '"') {
      return i + 1 == text.size() ? std::optional{plain} : std::nullopt;
    }
    if (text[i] == '\\' && i + 1 < text.size()) {
      ++i;
    }
    plain += text[i];
  }
  return std::nullopt;
}

// A name can tell tenants apart. An address or a port only says which proxy a repeat came through.
std::string site_of(std::string_view authority) {
  const std::string_view host = authority.substr(0, authority.find(':'));
  const bool address =
      host.starts_with('[') || host.find_first_not_of("0123456789.") == std::string_view::npos;
  return address ? "" : config::lower_case(host);
}

}  // namespace

bool concerns_keys(const http::RequestHead& head, const Route& route) {
  const auto& idempotency = route.config.idempotency;
  return idempotency && !is_safe_method(head.method) &&
         (idempotency->required || http::find(head.fields, key_field));
}

std::optional<std::string> read_key(http::Fields fields) {
  // Two fields are joined by a line break, and so are not printable.
  const std::string text = all_of(fields, key_field);
  std::string key = text.starts_with('"') ? unquote(text).value_or("") : text;
  const bool printable = std::ranges::all_of(key, [](char c) { return c >= ' ' && c <= '~'; });
  // In a status query, a dot segment would name some other resource.
  if (!printable || key.empty() || key.size() > store::longest_key || key == "." || key == "..") {
    return std::nullopt;
  }
  return key;
}

const config::Idempotency& idempotency_of(const Route& route) {
  return *route.config.idempotency;  // NOLINT(bugprone-unchecked-optional-access)
}

store::Claim claim_for(std::string key, const http::RequestHead& head, std::string_view body,
                       const Route& route) {
  const config::Idempotency& settings = idempotency_of(route);
  const std::string caller = all_of(head.fields, settings.scope_header);
  // With no caller named, other credentials must get neither this reply nor a second forward, for
  // they may be a stranger's or the same caller's renewed.
  const std::string credentials = caller.empty() ? credentials_in(head.fields) : "";
  const std::string site = site_of(head.authority);
  std::string request;
  for (const std::string_view part :
       {head.method, std::string_view{site}, head.target, std::string_view{credentials}, body}) {
    request += hash(part);
  }
  const Duration deadline = route.deadline();
  const std::string_view path = head.target.substr(0, head.target.find('?'));
  return {
      .key = {std::move(key),
              route.upstream.config.guard.name + as_stored(caller, settings.scope_header)},
      .fingerprint = hash(request),
      .note = fmt::format("{} {}", head.method, path).substr(0, longest_note),
      .keep = settings.keep,
      .finish_within = settings.finish_within.value_or(
          deadline == engine::forever ? usual_finish : std::max(usual_finish, deadline)),
      .reconciles = settings.upstream_deduplicates || settings.status_query,
  };
}

std::optional<std::string> status_target(std::string_view key, const Route& route) {
  const auto& query = idempotency_of(route).status_query;
  if (!query) {
    return std::nullopt;
  }
  std::string target = query->before_key;
  for (const unsigned char c : key) {
    const bool plain = std::isalnum(c) != 0 || c == '-' || c == '.' || c == '_' || c == '~';
    target += plain ? std::string(1, static_cast<char>(c)) : fmt::format("%{:02X}", c);
  }
  return target + query->after_key;
}

bool is_result(const http::ResponseHead& head, const Route& route) {
  const config::Idempotency& settings = idempotency_of(route);
  // A refusal of the last attempt says nothing about an earlier one.
  if (says_not_sent(head, route) ||
      (is_error(head) && http::find(head.fields, engine::header::outcome))) {
    return false;
  }
  if (settings.upstream_deduplicates) {
    // Asking again is safe, and 409 is how such an upstream says that it is not finished.
    const Outcome outcome = judge(head, route).outcome;
    return outcome != Outcome::transient && outcome != Outcome::overload && head.status != 409;
  }
  const bool lost_by_a_gateway = head.status == 502 || head.status == 504;
  return !(lost_by_a_gateway && settings.status_query);
}

store::Finding::Kind finding_of_query(int status) {
  using enum store::Finding::Kind;
  if (status == 404) {
    return did_not_happen;
  }
  return status >= 200 && status < 300 && status != 202 ? happened : unknown;
}

}  // namespace seawall::proxy
