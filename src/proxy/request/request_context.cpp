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

using namespace std::chrono_literals;
using engine::parse_span;

std::optional<Duration> timeout_in(const http::Field& field) noexcept {
  if (http::same(field.name, header::timeout)) {
    return parse_span(field.value, 1ms);
  }
  if (http::same(field.name, header::grpc_timeout)) {
    return parse_grpc_timeout(field.value);
  }
  if (http::same(field.name, header::envoy_timeout)) {
    // To Envoy, 0 means no limit.
    const auto span = parse_span(field.value, 1ms);
    return span == Duration::zero() ? std::nullopt : span;
  }
  return std::nullopt;
}

std::string_view key_in(http::Fields fields, std::string_view name) noexcept {
  return name.empty() ? "" : http::find(fields, name).value_or("");
}

}  // namespace

std::optional<Duration> parse_grpc_timeout(std::string_view text) noexcept {
  constexpr std::string_view letters = "HMSmun";
  constexpr std::array<Duration, letters.size()> units{1h, 1min, 1s, 1ms, 1us, 1ns};
  constexpr std::size_t most_digits = 8;
  const std::size_t unit = text.empty() ? letters.size() : letters.find(text.back());
  if (unit >= letters.size() || text.size() > most_digits + 1) {
    return std::nullopt;
  }
  return parse_span(text.substr(0, text.size() - 1), units[unit]);
}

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
    if (const auto timeout = timeout_in(field)) {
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
