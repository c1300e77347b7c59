#include "proxy/request/identity.hpp"

#include <algorithm>
#include <array>
#include <map>

#include "config/diagnostics.hpp"
#include "wire/grpc.hpp"

namespace seawall::proxy {
namespace {

namespace header = engine::header;

constexpr auto harmless_fields = std::to_array<std::string_view>(
    {// The client and its way here
     "User-Agent", "Referer", "Via", "CDN-Loop", "Date", "Priority", "Expect", "X-Request-Start",
     "X-Queue-Start",
     // Caches
     "Cache-Control", "Pragma", "If-None-Match", "If-Modified-Since",
     // What follows from the key and the body
     "Idempotency-Key", "Content-Digest", "Repr-Digest", "Digest", "Content-MD5",
     // Request and trace ids
     "Request-Id", "X-Request-Id", "X-Correlation-Id", "X-Ms-Client-Request-Id", "X-Amz-Cf-Id",
     "CF-Ray", "X-Azure-Ref", "Fly-Request-Id", "traceparent", "tracestate", "b3", "uber-trace-id",
     "sentry-trace", "newrelic", "grpc-trace-bin", "X-Amzn-Trace-Id", "X-Cloud-Trace-Context",
     // Timeouts and counts of retries
     "X-Retry-Count", "X-Stainless-Retry-Count", "amz-sdk-request", "amz-sdk-invocation-id",
     "x-envoy-attempt-count", header::envoy_timeout, header::grpc_timeout,
     header::grpc_previous_attempts, header::timeout, header::criticality, header::attempt,
     header::attempt_id, header::pressure});
constexpr auto harmless_prefixes =
    std::to_array<std::string_view>({"X-B3-", "X-Datadog-", "Sec-Fetch-"});
constexpr auto address_fields =
    std::to_array<std::string_view>({"X-Forwarded-For", "X-Real-IP", "True-Client-IP",
                                     "CF-Connecting-IP", "X-Envoy-External-Address"});

bool is_among(std::span<const std::string_view> names, std::string_view name) {
  return std::ranges::any_of(names, [name](auto each) { return http::same(name, each); });
}

bool is_harmless(std::string_view name) {
  return is_among(harmless_fields, name) ||
         std::ranges::any_of(harmless_prefixes,
                             [name](auto prefix) { return http::begins_with(name, prefix); });
}

/// Calls `visit` with each "name=value" of `Forwarded`, which mixes addresses with the site.
void for_each_pair(std::string_view forwarded, const auto& visit) {
  while (!forwarded.empty()) {
    const std::string_view pair = forwarded.substr(0, forwarded.find_first_of(",;"));
    forwarded.remove_prefix(std::min(pair.size() + 1, forwarded.size()));
    visit(pair.substr(std::min(pair.find_first_not_of(" \t"), pair.size())));
  }
}

/// Some proxies add the client's port, which is another on each connection.
std::string_view without_port(std::string_view address) {
  address.remove_prefix(address.starts_with('"') ? 1 : 0);
  address.remove_suffix(address.ends_with('"') ? 1 : 0);
  const bool bare_ipv6 = !address.starts_with('[') && std::ranges::count(address, ':') > 1;
  return bare_ipv6 ? address : http::host_of(address);
}

}  // namespace

// No part of a head holds a line feed, so with those between them no two fields run together.
std::string identity_of(http::Fields request) {
  std::multimap<std::string, std::string_view> sorted;
  for (const auto& [name, value] : request) {
    if (http::same(name, "Forwarded")) {
      for_each_pair(value, [&sorted](std::string_view pair) {
        if (!http::begins_with(pair, "for=") && !http::begins_with(pair, "by=")) {
          sorted.emplace("forwarded", pair);
        }
      });
    } else if (http::same(name, "Content-Type") && http::begins_with(value, "multipart/")) {
      sorted.emplace("content-type", value.substr(0, value.find(';')));  // Each boundary is new.
    } else if (!is_harmless(name) && !is_among(address_fields, name)) {
      sorted.emplace(config::lower_case(name), value);
    }
  }
  std::string identity;
  for (const auto& [name, value] : sorted) {
    identity.append(name).append(":").append(value).append("\n");
  }
  return identity;
}

std::string client_address_of(http::Fields request, const http::Peer& peer) {
  std::string addresses;
  const auto add = [&addresses](std::string_view name, std::string_view address) {
    addresses.append(config::lower_case(name))
        .append(":")
        .append(without_port(address))
        .append("\n");
  };
  for (const http::Field& field : request) {
    if (http::same(field.name, "Forwarded")) {
      for_each_pair(field.value, [&](std::string_view pair) {
        if (http::begins_with(pair, "for=")) {
          add(field.name, pair.substr(pair.find('=') + 1));
        }
      });
    } else if (is_among(address_fields, field.name)) {
      for (const std::string_view address : http::members({&field, 1}, field.name)) {
        add(field.name, address);
      }
    }
  }
  if (addresses.empty() || peer.trust != http::Trust::full) {
    add("", peer.ip);
  }
  return addresses;
}

bool may_be_shared(http::Fields response) {
  return http::has_directive(response, "Cache-Control", {"public"}) &&
         !http::has_directive(response, "Cache-Control", {"private"}) &&
         std::ranges::none_of(http::members(response, "Vary"), [](std::string_view name) {
           return name == "*" || http::same(name, "Forwarded") || is_among(address_fields, name);
         });
}

}  // namespace seawall::proxy
