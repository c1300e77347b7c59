#include "config/routes.hpp"

#include <algorithm>

#include "config/diagnostics.hpp"

namespace seawall::config {
namespace {

std::optional<Outcome> listed(const Outcomes& outcomes, int status) {
  for (const auto& [statuses, outcome] : {std::pair{&outcomes.success, Outcome::success},
                                          {&outcomes.permanent, Outcome::permanent},
                                          {&outcomes.overload, Outcome::overload},
                                          {&outcomes.transient, Outcome::transient}}) {
    if (std::ranges::find(*statuses, status) != statuses->end()) {
      return outcome;
    }
  }
  return std::nullopt;
}

}  // namespace

const StaticReply* static_fallback(const Route& route, std::string_view method) {
  if (!route.fallback || !route.fallback->reply) {
    return nullptr;
  }
  const StaticReply& reply = *route.fallback->reply;
  return is_safe_method(method) || reply.status >= 400 ? &reply : nullptr;
}

std::vector<std::string> trusted_networks(const Listener& listener) {
  using Networks = std::vector<std::string>;
  return listener.trusted_peers.value_or(listener.outbound ? Networks{"127.0.0.0/8", "::1/128"}
                                                           : Networks{});
}

std::vector<std::string> client_address_headers(const Listener& listener) {
  if (!listener.client_address_header && !listener.proxy_protocol) {
    return {"X-Forwarded-For", "X-Real-IP", "Forwarded"};
  }
  const std::string named = listener.client_address_header.value_or("");
  return named.empty() ? std::vector<std::string>{} : std::vector{named};
}

bool is_keyed_by(const Route& route, const Upstream& upstream, std::string_view header) {
  const auto is_it = [wanted = lower_case(header)](const std::string& name) {
    return lower_case(name) == wanted;
  };
  return route.guarded && (is_it(route.concurrency_key_header) ||
                           std::ranges::any_of(route.rate_key_headers, is_it) ||
                           std::ranges::any_of(upstream.rate_key_headers, is_it));
}

RetryOptions retries_of(const Config& config, const Route& route, std::string_view method) {
  RetryOptions retry = route.operation.retry.value_or(config.upstreams[route.upstream].guard.retry);
  if (!route.guarded || !retry.enabled || !is_repeatable(route, method)) {
    retry.attempts = 1;
  }
  return retry;
}

std::optional<int> fixed_limit(const Config& config, const Route& route) {
  const ConcurrencyOptions& shared = config.upstreams[route.upstream].guard.concurrency;
  const BulkheadOptions& own = route.operation.concurrency;
  std::optional<int> limit = route.guarded && shared.enabled ? shared.limit : std::nullopt;
  if (route.guarded && own.enabled && own.limit) {
    limit = std::min(*own.limit, limit.value_or(*own.limit));
  }
  return limit;
}

GuardOptions deadline_only(const Route& route, const Upstream& upstream) {
  return {.name = upstream.guard.name,
          .deadline = route.operation.deadline.value_or(upstream.guard.deadline),
          .retry = off,
          .breaker = off,
          .throttle = off,
          .concurrency = off};
}

OperationOptions operation_of(const Route& route) {
  return route.guarded ? route.operation
                       : OperationOptions{.criticality = route.operation.criticality};
}

std::optional<Outcome> configured_outcome(const Route& route, const Upstream& upstream,
                                          int status) {
  const auto own = route.outcomes ? listed(*route.outcomes, status) : std::nullopt;
  return own ? own : listed(upstream.outcomes, status);
}

std::string describe(const Config& config, const Route& route) {
  return "route " + quote(route.operation.name) + " to " +
         quote(config.upstreams[route.upstream].guard.name);
}

}  // namespace seawall::config
