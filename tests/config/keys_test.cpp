#include <string>
#include <vector>

#include <gtest/gtest.h>

#include "config/address.hpp"
#include "config/files.hpp"

namespace seawall::config {
namespace {

using namespace std::chrono_literals;
using Strings = std::vector<std::string>;

Route route_with(const std::string& keys, const std::string& upstream = "") {
  return read(file_with(keys, upstream)).listeners.at(0).routes.at(0);
}

Upstream upstream_with(const std::string& keys, const Environment& environment = {}) {
  return read(file_with("", keys), environment).upstreams.at(0);
}

TEST(ConfigKeys, WhatIsLeftOutKeepsTheLibrarysDefault) {
  const auto config = read(file_with(""));
  const auto& guard = config.upstreams.at(0).guard;
  EXPECT_EQ(guard.name, "shop");
  EXPECT_EQ(guard.deadline, GuardOptions{}.deadline);
  EXPECT_EQ(guard.health.interval, Duration{off});
  EXPECT_EQ(guard.endpoints.at(0).address, "127.0.0.1:9000");
  const auto& listener = config.listeners.at(0);
  EXPECT_EQ(to_string(listener.address), "127.0.0.1:8080");
  EXPECT_EQ(listener.trusted_peers, Listener{}.trusted_peers);
  EXPECT_EQ(listener.routes.at(0).prefix, "/");
  EXPECT_FALSE(listener.routes.at(0).operation.retry);
  EXPECT_FALSE(config.threads);
}

TEST(ConfigKeys, TopLevelKeysReachTheirFields) {
  const auto config = read(on_top(R"(
name: edge-1
threads: 3
zone: east
limits: {head_size: 8KiB, head_fields: 50, replay_size: 1MB, stale_size: 1Gi, head_timeout: 3s,
         idle_timeout: 2min})"));
  EXPECT_EQ(config.name, "edge-1");
  EXPECT_EQ(config.threads, 3);
  EXPECT_EQ(config.upstreams.at(0).guard.zone, "east");
  EXPECT_EQ(config.limits.head_size, 8192);
  EXPECT_EQ(config.limits.head_fields, 50);
  EXPECT_EQ(config.limits.replay_size, 1'000'000);
  EXPECT_EQ(config.limits.stale_size, 1U << 30);
  EXPECT_EQ(config.limits.head_timeout, 3s);
  EXPECT_EQ(config.limits.idle_timeout, 2min);
}

TEST(ConfigKeys, UpstreamKeysReachTheirFields) {
  const auto upstream = upstream_with(R"(host: Shop.Example:81
    set_headers: {X-One: a, X-Two: "b c"}
    external: true
    outcomes: {success: 404, permanent: [503], transient: [500, 501], overload: [429]}
    connect_timeout: 1s
    deadline: 2s
    min_remaining: 3ms
    deadline_margin: 4ms
    attempt_timeout: 5ms
    zone: west
    slow_start: 6s
    observe: true)");
  EXPECT_EQ(upstream.host, "shop.example:81");
  EXPECT_EQ(upstream.set_headers,
            (decltype(upstream.set_headers){{"X-One", "a"}, {"X-Two", "b c"}}));
  EXPECT_TRUE(upstream.external);
  EXPECT_EQ(upstream.outcomes.success, std::vector{404});
  EXPECT_EQ(upstream.outcomes.permanent, std::vector{503});
  EXPECT_EQ(upstream.outcomes.transient, (std::vector{500, 501}));
  EXPECT_EQ(upstream.outcomes.overload, std::vector{429});
  EXPECT_EQ(upstream.connect_timeout, 1s);
  const auto& guard = upstream.guard;
  EXPECT_EQ((std::vector<Duration>{guard.deadline, guard.min_remaining, guard.deadline_margin,
                                   guard.attempt_timeout, guard.slow_start}),
            (std::vector<Duration>{2s, 3ms, 4ms, 5ms, 6s}));
  EXPECT_EQ(guard.zone, "west");
  EXPECT_TRUE(guard.observe);
}

TEST(ConfigKeys, RetryHedgeAndBreakerKeysReachTheirFields) {
  const auto guard = upstream_with(R"(
    retry: {attempts: 4, base: 1ms, cap: 2ms, budget: 12.5%, budget_floor: 7}
    hedge: {after: p99.9, attempts: 3}
    breaker: {failure_rate: 30%, slow_call: 3ms, slow_call_rate: 40%, window: 4s, min_calls: 5,
              open_for: 6s, max_open_for: 7s, probes: 9, probes_required: 8, probe_timeout: 10s,
              ramp: 11s, force: closed})")
                         .guard;
  const auto& retry = guard.retry;
  const auto& breaker = guard.breaker;
  EXPECT_EQ((std::vector{retry.attempts, retry.budget_floor, guard.hedge.attempts,
                         breaker.min_calls, breaker.probes, breaker.probes_required}),
            (std::vector{4, 7, 3, 5, 9, 8}));
  EXPECT_EQ((std::vector<Duration>{retry.base, retry.cap, breaker.slow_call, breaker.window,
                                   breaker.open_for, breaker.max_open_for, breaker.probe_timeout,
                                   breaker.ramp}),
            (std::vector<Duration>{1ms, 2ms, 3ms, 4s, 6s, 7s, 10s, 11s}));
  EXPECT_EQ((std::vector{retry.budget, breaker.failure_rate, breaker.slow_call_rate}),
            (std::vector{12.5_pct, 30_pct, 40_pct}));
  EXPECT_EQ(std::get<Percentile>(guard.hedge.after), Percentile{99.9});
  EXPECT_EQ(breaker.force, BreakerForce::closed);
}

TEST(ConfigKeys, LimitReplicaAndFaultKeysReachTheirFields) {
  const auto upstream = upstream_with(R"(
    throttle: {k: 1.5, window: 1s}
    concurrency: {limit: 20, queue: 30, max_wait: 2s}
    health: {path: '/up?deep=1', interval: 3s, phi: 12}
    ejection: {failures: 2, base: 4s, cap: 5s, max_ejected: 25%}
    fault: {delay: 6s, error: overload, share: 1%, expires_after: 7s})");
  const auto& guard = upstream.guard;
  EXPECT_EQ((std::vector<Duration>{guard.throttle.window, *guard.concurrency.max_wait,
                                   guard.health.interval, guard.ejection.base, guard.ejection.cap,
                                   guard.fault.delay, guard.fault.expires_after}),
            (std::vector<Duration>{1s, 2s, 3s, 4s, 5s, 6s, 7s}));
  EXPECT_EQ(
      (std::vector{*guard.concurrency.limit, guard.concurrency.queue, guard.ejection.failures}),
      (std::vector{20, 30, 2}));
  EXPECT_EQ((std::vector{guard.throttle.k, guard.health.phi}), (std::vector{1.5, 12.0}));
  EXPECT_EQ((std::vector{guard.ejection.max_ejected, guard.fault.share}),
            (std::vector{25_pct, 1_pct}));
  EXPECT_EQ(guard.fault.error, Outcome::overload);
  EXPECT_EQ(upstream.health_path, "/up?deep=1");
}

TEST(ConfigKeys, RouteKeysReachTheirFields) {
  const auto route = route_with(R"(host: "*.Shop.Example"
        prefix: /api/
        strip_prefix: yes
        repeatable: false
        deadline: 1s
        criticality: sheddable_plus
        attempt_timeout: 2ms
        hedge: {after: 3ms}
        concurrency: {limit: 4, per_key: 2, key_header: X-Tenant}
        outcomes: {transient: [500]}
        fallback: {stale: 10m, status: 203, content_type: application/json, body: '{"a": 0}'}
        fault: {error: not_sent}
        observe: true)");
  EXPECT_EQ((Strings{route.host, route.prefix, route.operation.name, route.concurrency_key_header}),
            (Strings{"*.shop.example", "/api", "*.shop.example/api", "X-Tenant"}));
  EXPECT_TRUE(route.strip_prefix);
  EXPECT_EQ(route.repeatable, false);
  const auto& operation = route.operation;
  EXPECT_EQ(operation.deadline, 1s);
  EXPECT_EQ(operation.criticality, Criticality::sheddable_plus);
  EXPECT_EQ(operation.attempt_timeout, 2ms);
  EXPECT_EQ(std::get<Duration>(operation.hedge.value().after), 3ms);
  EXPECT_EQ(operation.concurrency.limit, 4);
  EXPECT_EQ(operation.concurrency.per_key, 2);
  EXPECT_EQ(operation.fault.value().error, Outcome::not_sent);
  EXPECT_EQ(operation.observe, true);
  EXPECT_EQ(route.outcomes.value().transient, std::vector{500});
  EXPECT_EQ(route.fallback.value().stale, 10min);
  const auto reply = route.fallback.value().reply.value();
  EXPECT_EQ(reply.status, 203);
  EXPECT_EQ((Strings{reply.content_type, reply.body}),
            (Strings{"application/json", R"({"a": 0})"}));
}

TEST(ConfigKeys, ARateLimitIsOneRuleOrAListAndAKeyHeaderMakesARulePerKey) {
  EXPECT_EQ(upstream_with("rate_limit: {rate: 5/s}").rate_key_headers, Strings{""});
  const auto route = route_with(R"(rate_limit:
          - {algorithm: sliding_counter, rate: 600/min, max_wait: 1s}
          - {rate: 5/s, burst: 9, key_header: X-Key, overrides: {a.b: 20/10s}, missing_key: refuse,
             max_keys: 77})");
  EXPECT_EQ(route.rate_key_headers, (Strings{"", "X-Key"}));
  const auto& shared = route.operation.rate_limit.at(0);
  EXPECT_EQ(shared.algorithm, RateAlgorithm::sliding_counter);
  EXPECT_EQ(shared.rate, (Rate{600, 1min}));
  EXPECT_EQ(shared.max_wait, 1s);
  EXPECT_FALSE(shared.keyed);
  const auto& keyed = route.operation.rate_limit.at(1);
  EXPECT_TRUE(keyed.keyed);
  EXPECT_EQ(keyed.burst, 9);
  EXPECT_EQ(keyed.overrides.at(0).key, "a.b");
  EXPECT_EQ(keyed.overrides.at(0).rate, (Rate{20, 10s}));
  EXPECT_EQ(keyed.missing_key, MissingKey::refuse);
  EXPECT_EQ(keyed.max_keys, 77);
}

TEST(ConfigKeys, EveryMechanismCanBeOff) {
  const auto guard = upstream_with(R"(
    retry: off
    hedge: off
    breaker: Off
    throttle: false
    concurrency: "off"
    rate_limit: off
    health: off
    ejection: off
    fault: off
    slow_start: off
    deadline: off)")
                         .guard;
  EXPECT_EQ((std::vector{guard.retry.enabled, guard.hedge.enabled, guard.breaker.enabled,
                         guard.throttle.enabled, guard.concurrency.enabled, guard.health.enabled,
                         guard.ejection.enabled, guard.fault.enabled}),
            std::vector<bool>(8, false));
  EXPECT_TRUE(guard.rate_limit.empty());
  EXPECT_EQ(guard.slow_start, 0s);
  EXPECT_EQ(guard.deadline, Duration{off});
  EXPECT_FALSE(route_with("guard: off").guarded);
  EXPECT_FALSE(route_with("fallback: off").fallback);
  EXPECT_EQ(route_with("attempt_timeout: off").operation.attempt_timeout, Duration{off});
}

TEST(ConfigKeys, AHealthPathAloneIsCheckedEverySecond) {
  EXPECT_EQ(upstream_with("health: {path: /up}").guard.health.interval, 1s);
}

TEST(ConfigKeys, ARoutesPartialOverrideTakesTheRestFromItsUpstream) {
  const auto retry = route_with("retry: {attempts: 2}", "retry: {base: 7ms}").operation.retry;
  EXPECT_EQ(retry.value().attempts, 2);
  EXPECT_EQ(retry.value().base, 7ms);
  EXPECT_TRUE(route_with("retry: on", "retry: off").operation.retry.value().enabled);
}

TEST(ConfigKeys, AnUpstreamsKeyHeaderReachesItsRoutes) {
  const auto route = route_with("", "concurrency: {per_key: 2, key_header: X-Tenant}");
  EXPECT_EQ(route.concurrency_key_header, "X-Tenant");
}

TEST(ConfigKeys, EndpointsAndPeersTakeTheirShortForms) {
  const auto upstream =
      read(with_endpoints("[9001, {address: 'http://b', zone: z}]")).upstreams.at(0);
  EXPECT_EQ(upstream.addresses.at(1).port, 80);
  EXPECT_EQ(upstream.guard.endpoints.at(0).address, "127.0.0.1:9001");
  EXPECT_EQ(upstream.guard.endpoints.at(1).zone, "z");
  const auto peers = [](const std::string& value) {
    return read(with_listeners("  {address: 1, routes: {upstream: shop}, trusted_peers: " + value +
                               "}"))
        .listeners.at(0)
        .trusted_peers.value();
  };
  EXPECT_EQ(peers("[10.0.0.0/8, 10.1.2.3]"), (Strings{"10.0.0.0/8", "10.1.2.3/32"}));
  EXPECT_EQ(peers("[]"), Strings{});
}

TEST(ConfigKeys, TheExampleMeansWhatItsCommentsSay) {
  const auto config = load(SEAWALL_SOURCE_DIR "/examples/seawall.yaml");
  const auto& routes = config.listeners.at(0).routes;
  EXPECT_FALSE(routes.at(1).guarded);
  EXPECT_EQ(config.upstreams.at(routes.at(4).upstream).guard.name, "suggestions");
  EXPECT_EQ(routes.at(4).fallback.value().reply.value().body, "[]");
}

TEST(ConfigVariables, AreExpandedOnceAndStayText) {
  const Environment environment{{"A", "x: ${B} # y\n"}, {"WAIT", "7s"}};
  const auto upstream = upstream_with(R"(deadline: ${WAIT}
    set_headers: {One: "Bearer ${A}", Two: "$${A} costs $5 or $$6"})",
                                      environment);
  EXPECT_EQ(upstream.guard.deadline, 7s);
  EXPECT_EQ(upstream.set_headers.at(0).second, "Bearer x: ${B} # y");
  EXPECT_EQ(upstream.set_headers.at(1).second, "${A} costs $5 or $$6");
}

}  // namespace
}  // namespace seawall::config
