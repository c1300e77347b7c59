// What holds for a route once its upstream's settings are taken into account.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/config.hpp"

namespace seawall::config {

/// Whether a request of this method only reads.
[[nodiscard]] inline bool is_safe_method(std::string_view method) noexcept {
  return method == "GET" || method == "HEAD" || method == "OPTIONS" || method == "TRACE";
}

/// Whether a request may be sent twice: as the route says, or else as its method does.
[[nodiscard]] inline bool is_repeatable(const Route& route, std::string_view method) {
  return route.repeatable.value_or(is_safe_method(method) || method == "PUT" || method == "DELETE");
}

/// The route's static fallback, if it may answer this method. A write is never told of a success
/// that the upstream did not report.
[[nodiscard]] const StaticReply* static_fallback(const Route& route, std::string_view method);

/// Whether the listener trusts the criticality that any of its clients claims.
[[nodiscard]] inline bool trusts_anybody(const Listener& listener) {
  return listener.trusted_peers ? !listener.trusted_peers->empty() : listener.outbound;
}

/// The listener's `trusted_peers`, or else their default.
[[nodiscard]] std::vector<std::string> trusted_networks(const Listener& listener);

/// Of these, the first that a trusted peer's request has names its client.
[[nodiscard]] std::vector<std::string> client_address_headers(const Listener& listener);

/// Whether one of the route's limits, or of its upstream's, takes its key from `header`.
[[nodiscard]] bool is_keyed_by(const Route& route, const Upstream& upstream,
                               std::string_view header);

/// What an untrusted client's claim comes to: it may only lower the route's usual criticality.
[[nodiscard]] inline Criticality untrusted_criticality(const Route& route, Criticality claim) {
  return std::min(claim, route.operation.criticality.value_or(Criticality::critical));
}

/// `attempts` is 1 if such a request is not retried.
[[nodiscard]] RetryOptions retries_of(const Config& config, const Route& route,
                                      std::string_view method);

/// The tighter of the route's bulkhead and its upstream's fixed limit. Unset if there is neither.
[[nodiscard]] std::optional<int> fixed_limit(const Config& config, const Route& route);

/// For `guard: off`: the options of a dependency of the route's own, which only keeps the deadline.
[[nodiscard]] GuardOptions deadline_only(const Route& route, const Upstream& upstream);

/// With `guard: off`, only the criticality is left.
[[nodiscard]] OperationOptions operation_of(const Route& route);

/// What the route's `outcomes`, or else its upstream's, say that a status means.
[[nodiscard]] std::optional<Outcome> configured_outcome(const Route& route,
                                                        const Upstream& upstream, int status);

/// For a message: `route "/stock" to "inventory"`.
[[nodiscard]] std::string describe(const Config& config, const Route& route);

}  // namespace seawall::config
