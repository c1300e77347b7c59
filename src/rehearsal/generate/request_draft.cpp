#include "rehearsal/generate/request_draft.hpp"

#include <algorithm>
#include <span>
#include <string_view>

#include "rehearsal/scenario/request_text.hpp"
#include "rehearsal/scenario/wiring.hpp"

namespace seawall::rehearsal {
namespace {

/// A segment that a scenario's path cannot hold as it is counts as a parameter.
std::vector<std::string> template_segments(std::string_view path) {
  const auto is_plain = [](char each) {
    return each > ' ' && each <= '~' && each != '{' && each != '}' && each != '#';
  };
  std::vector<std::string> segments;
  while (!path.empty()) {
    const std::string_view segment = path.substr(0, path.find('/'));
    path.remove_prefix(std::min(segment.size() + 1, path.size()));
    if (!segment.empty()) {
      segments.emplace_back(std::ranges::all_of(segment, is_plain) ? segment : "{id}");
    }
  }
  return segments;
}

std::string path_of(std::span<const std::string> segments) {
  std::string path;
  for (const std::string& segment : segments) {
    path += '/' + segment;
  }
  return path.empty() ? "/" : path;
}

/// The request, made to fit the route. A part of its prefix, such as "2024", may have been taken
/// for a parameter, and is put back.
CallSpec fitted_to(const config::Route& route, const RequestDraft& request) {
  if (!request.segments) {
    return {.method = route.methods.empty() ? request.method : route.methods.front()};
  }
  std::vector<std::string> segments = *request.segments;
  const std::vector<std::string> prefix = template_segments(route.prefix);
  for (std::size_t index = 0; index < std::min(prefix.size(), segments.size()); ++index) {
    if (segments[index] == "{id}" && prefix[index] != "*") {
      segments[index] = prefix[index];
    }
  }
  return {.method = request.method, .path = path_of(segments)};
}

/// A route's name, or its number where the name shows a host or a header's value, as a tenant's.
std::string reference_to(const config::Route& route, int number) {
  const std::string& name = route.operation.name;
  const bool shows_id = (route.header.value && name.find('=') != std::string::npos) ||
                        (!route.host.empty() && name.find(route.host) != std::string::npos);
  return shows_id ? std::to_string(number) : name;
}

/// The request as the first route takes it that is `wanted`. Unset if none does.
std::optional<CallSpec> call_through(const config::Config& config, std::size_t upstream,
                                     const RequestDraft& request, const auto& wanted) {
  int number = 0;
  for (const config::Listener& listener : config.listeners) {
    for (const config::Route& route : listener.routes) {
      ++number;
      if (route.upstream != upstream || !wanted(route)) {
        continue;
      }
      CallSpec call = fitted_to(route, request);
      const auto takes_it = [&] {
        const auto place = find_route_in(config, upstream, call);
        return place && &config.listeners[place->listener].routes[place->route] == &route;
      };
      if (takes_it()) {
        return call;
      }
      call.route = reference_to(route, number);
      if (takes_it()) {
        return call;
      }
    }
  }
  return std::nullopt;
}

RequestDraft parse_operation_name(const std::string& name) {
  const std::size_t slash = name.find('/');
  if (slash == std::string::npos) {
    return {};
  }
  // The name of a gRPC operation is its path alone.
  const std::vector<std::string> segments = template_segments(name.substr(slash));
  return {.method = slash > 0 ? name.substr(0, slash - 1) : "POST",
          .path = path_of(segments),
          .segments = segments,
          .grpc = slash == 0};
}

/// The call that takes the route named `route`. The file may have changed since, or the operation
/// may stand for those of several routes, and then it is the nearest call that any route takes.
CallSpec routed_call(const config::Config& config, std::size_t upstream,
                     const RequestDraft& request, const std::string& route) {
  const auto took_it = [&route](const config::Route& it) { return it.operation.name == route; };
  if (const auto call = call_through(config, upstream, request, took_it)) {
    return *call;
  }
  CallSpec as_seen{.method = request.method, .path = request.path};
  if (find_route_in(config, upstream, as_seen)) {
    return as_seen;
  }
  const auto any = [](const config::Route&) { return true; };
  const auto call = call_through(config, upstream, request, any);
  return call ? *call : call_through(config, upstream, {}, any).value_or(as_seen);
}

std::optional<std::string> key_header_of(const config::Route& route,
                                         const config::Upstream& upstream) {
  std::vector<std::string> headers = route.rate_key_headers;
  headers.insert(headers.end(), upstream.rate_key_headers.begin(), upstream.rate_key_headers.end());
  headers.push_back(route.concurrency_key_header);
  std::erase(headers, "");
  if (!route.guarded || headers.empty()) {
    return std::nullopt;
  }
  // In a simulation, identities have addresses of their own, whichever header they send.
  std::erase(headers, config::client_address_key);
  std::erase_if(headers, [](const std::string& it) { return !can_name_identities(it); });
  return headers.empty() ? IdentitySpec{}.header : headers.front();
}

}  // namespace

RequestDraft draft_request(const workload::OperationWorkload& seen, const std::string& upstream,
                           const config::Config* config) {
  RequestDraft request = parse_operation_name(seen.name);
  const auto index = config != nullptr ? find_upstream(*config, upstream) : std::nullopt;
  if (!index) {
    return request;
  }
  const CallSpec call = routed_call(*config, *index, request, seen.route);
  request.method = call.method;
  request.path = call.path;
  request.route = call.route;
  if (const auto place = find_route_in(*config, *index, call)) {
    request.key_header = key_header_of(config->listeners[place->listener].routes[place->route],
                                       config->upstreams[*index]);
  }
  return request;
}

}  // namespace seawall::rehearsal
