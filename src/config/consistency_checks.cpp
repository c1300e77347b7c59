#include "config/consistency_checks.hpp"

#include <algorithm>
#include <cmath>
#include <string_view>
#include <variant>

#include <fmt/core.h>

#include "base/time.hpp"
#include "config/http_text.hpp"
#include "config/quantities.hpp"
#include "config/routes.hpp"
#include "net/address.hpp"

namespace seawall::config {
namespace {

using engine::forever;
using engine::in_seconds;
using Warning = std::optional<std::string>;

/// A route with what it inherits from its upstream.
struct EffectiveRoute {
  EffectiveRoute(const Config& config, const Listener& its_listener, const Route& route)
      : listener(its_listener),
        settings(route),
        upstream(config.upstreams[route.upstream]),
        guard(upstream.guard),
        operation(route.operation),
        deadline(operation.deadline.value_or(guard.deadline)),
        attempt_timeout(operation.attempt_timeout.value_or(guard.attempt_timeout)),
        attempts(retries_of(config, route, "GET").attempts),
        limit(fixed_limit(config, route)) {}

  const Listener& listener;
  const Route& settings;
  const Upstream& upstream;
  const GuardOptions& guard;
  const OperationOptions& operation;
  Duration deadline;
  Duration attempt_timeout;
  int attempts;
  std::optional<int> limit;
};

Warning attempts_outlast_deadline(const EffectiveRoute& effective) {
  if (effective.attempts == 1 || effective.attempt_timeout == forever ||
      engine::scaled(effective.attempt_timeout, effective.attempts) <= effective.deadline) {
    return {};
  }
  const auto fitting = effective.deadline / effective.attempt_timeout;
  return fmt::format(
      "{} attempts of {} cannot fit its deadline of {}: {} can run {} full time; shorten "
      "\"attempt_timeout\" to {} or less, or make fewer attempts",
      effective.attempts, format_duration(effective.attempt_timeout),
      format_duration(effective.deadline), fitting == 0 ? "none" : fmt::format("only {}", fitting),
      fitting > 1 ? "their" : "its",
      format_duration(
          std::chrono::floor<std::chrono::milliseconds>(effective.deadline / effective.attempts)));
}

Warning hedge_comes_too_late(const EffectiveRoute& effective) {
  const HedgeOptions hedge = effective.operation.hedge.value_or(effective.guard.hedge);
  const auto* after = std::get_if<Duration>(&hedge.after);
  const Duration allowed = std::min(effective.deadline, effective.attempt_timeout);
  if (!hedge.enabled || after == nullptr || *after == forever || *after < allowed) {
    return {};
  }
  return fmt::format("a hedge after {} never starts, since an attempt is given up after {}",
                     format_duration(*after), format_duration(allowed));
}

/// Calls a second, by the strictest rule that counts all keys together.
std::optional<double> allowed_rate(const EffectiveRoute& effective) {
  std::optional<double> least;
  for (const auto* rules : {&effective.operation.rate_limit, &effective.guard.rate_limit}) {
    for (const RateLimitOptions& rule : *rules) {
      if (!rule.keyed) {
        const double rate = rule.rate.count / in_seconds(rule.rate.per);
        least = std::min(rate, least.value_or(rate));
      }
    }
  }
  return least;
}

// Little's law. The file does not say how long calls take, only how long they may, and a bulkhead
// is meant to fill before they take that long. So this warns only if it fills at a quarter of that
// time.
Warning bulkhead_below_rate(const EffectiveRoute& effective) {
  const auto rate = allowed_rate(effective);
  if (!rate || !effective.limit) {
    return {};
  }
  const Duration tolerated =
      std::min<Duration>({effective.deadline, effective.attempt_timeout,
                          effective.guard.breaker.slow_call, std::chrono::seconds{1}});
  const Duration sustainable = engine::from_seconds(*effective.limit / *rate);
  if (sustainable >= tolerated / 4) {
    return {};
  }
  return fmt::format(
      "a concurrency limit of {} passes the {:.6g}/s that its rate limit allows only while calls "
      "average under {}; at {} they would need {:.0f}",
      *effective.limit, *rate, format_duration(sustainable), format_duration(tolerated / 4),
      std::ceil(*rate * in_seconds(tolerated / 4) - 1e-9));
}

Warning key_can_be_forged(const EffectiveRoute& effective) {
  for (const std::string_view header : {"X-Forwarded-For", "Forwarded"}) {
    if (is_keyed_by(effective.settings, effective.upstream, header)) {
      return fmt::format(
          R"("key_header: {}" gives a client a new allowance for each value that it makes up; )"
          R"(use "key: client_address", and list the front proxy in "trusted_peers")",
          header);
    }
  }
  return {};
}

bool is_for_this_host(const Address& address) {
  const auto ip = net::parse_ip(address.host);
  return !address.path.empty() || address.host == "localhost" || address.host == "::1" ||
         (ip && net::Network{"127.0.0.0/8"}.contains(*ip));
}

Warning address_tells_no_clients_apart(const EffectiveRoute& effective) {
  const Listener& listener = effective.listener;
  if (!is_keyed_by(effective.settings, effective.upstream, client_address_key)) {
    return {};
  }
  if (!trusts_anybody(listener) && is_for_this_host(listener.address)) {
    return R"(all clients of a front proxy on this host share one "client_address"; list that )"
           R"(proxy in "trusted_peers")";
  }
  const auto is_everybody = [](const std::string& network) { return network.ends_with("/0"); };
  if (std::ranges::any_of(trusted_networks(listener), is_everybody) &&
      !client_address_headers(listener).empty()) {
    return R"(any client can choose its "client_address", because "trusted_peers" covers every )"
           "address; list only the front proxies";
  }
  return {};
}

Warning parameter_is_literal(const Route& route) {
  for (const std::string& segment : segments_of(route.prefix)) {
    if (segment.starts_with('{') || segment.starts_with(':') || segment.starts_with('<')) {
      return fmt::format(R"("{}" in the prefix matches only itself; "*" matches any segment)",
                         segment);
    }
  }
  return {};
}

}  // namespace

std::vector<std::string> warnings_on(const Config& config) {
  std::vector<std::string> warnings;
  for (const Listener& listener : config.listeners) {
    for (const Route& route : listener.routes) {
      if (const Warning warning = parameter_is_literal(route)) {
        warnings.push_back(describe(config, route) + ": " + *warning);
      }
      const EffectiveRoute effective{config, listener, route};
      for (const auto check : {attempts_outlast_deadline, hedge_comes_too_late, bulkhead_below_rate,
                               key_can_be_forged, address_tells_no_clients_apart}) {
        if (const Warning warning = route.guarded ? check(effective) : Warning{}) {
          warnings.push_back(describe(config, route) + ": " + *warning);
        }
      }
    }
  }
  return warnings;
}

}  // namespace seawall::config
