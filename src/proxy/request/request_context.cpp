#include "proxy/request/request_context.hpp"

#include <algorithm>

#include "config/routes.hpp"
#include "policy/identify/caller_id.hpp"
#include "proxy/request/caller.hpp"
#include "proxy/request/grpc.hpp"
#include "proxy/request/identity.hpp"
#include "wire/grpc.hpp"

namespace seawall::proxy {
namespace {

namespace header = engine::header;

std::string_view key_in(http::Fields fields, std::string_view name) noexcept {
  return name.empty() ? "" : http::find(fields, name).value_or("");
}

}  // namespace

bool repeats_a_key(const http::RequestHead& head, const Route& route) {
  const auto repeated = [&head](std::string_view name) {
    const auto named = [name](const http::Field& field) { return http::same(field.name, name); };
    return !name.empty() && std::ranges::count_if(head.fields, named) > 1;
  };
  return route.config.guarded &&
         (repeated(route.config.concurrency_key_header) ||
          std::ranges::any_of(route.config.rate_key_headers, repeated) ||
          std::ranges::any_of(route.upstream.config.rate_key_headers, repeated));
}

engine::Request read_request_context(const http::RequestHead& head, const http::Peer& peer,
                                     const Route& route, TimePoint now,
                                     std::vector<std::string_view>& rate_keys) {
  engine::Request context;
  for (const http::Field& field : head.fields) {
    if (const auto timeout = engine::timeout_in(field.name, field.value)) {
      context.deadline = std::min(context.deadline, engine::after(now, *timeout));
    } else if (http::same(field.name, header::criticality)) {
      context.criticality = parse_criticality(field.value);
    } else if (http::same(field.name, header::attempt)) {
      // Anybody may say that its request is a retry, which only forgoes the proxy's own.
      context.attempt = std::max(context.attempt, engine::parse_attempt(field.value));
    } else if (http::same(field.name, header::grpc_previous_attempts)) {
      context.attempt = std::max(context.attempt, engine::parse_grpc_attempt(field.value));
    }
  }
  if (context.criticality && peer.trust != http::Trust::full) {
    context.criticality = config::untrusted_criticality(route.config, *context.criticality);
  }
  context.repeatable = config::is_repeatable(route.config, head.method);
  if (!route.config.guarded) {
    return context;
  }
  context.key = key_in(head.fields, route.config.concurrency_key_header);
  rate_keys.clear();
  for (const auto* names :
       {&route.config.rate_key_headers, &route.upstream.config.rate_key_headers}) {
    for (const std::string& name : *names) {
      rate_keys.push_back(key_in(head.fields, name));
    }
  }
  context.rate_keys = rate_keys;
  route.guard.recognize({head.method, head.target, is_grpc(head)}, context, now);
  // Tenants may differ in nothing but their host name.
  context.resource ^= std::hash<std::string_view>{}(head.authority);
  const engine::HashKey& key = engine::process_hash_key();
  context.caller = named_caller(context, head.fields, key);
  if (context.caller == engine::anonymous_caller) {
    context.caller = engine::caller_id(key, nearest_client_address(head.fields, peer));
  }
  return context;
}

}  // namespace seawall::proxy
