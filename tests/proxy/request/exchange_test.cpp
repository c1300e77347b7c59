// The engine's decisions, as clients and upstreams see them over HTTP.
#include <algorithm>
#include <array>
#include <atomic>
#include <deque>
#include <future>
#include <latch>
#include <thread>

#include "proxy/sidecar.hpp"

namespace seawall::test {
namespace {

using namespace std::chrono_literals;

const std::string ok = response(200, "ok");

/// Fails each first attempt with `failure`.
Origin::Script second_time_lucky(std::string failure) {
  return [text = std::move(failure)](Wire& wire, const Message& request) {
    wire.send(request.field("Seawall-Attempt") == "1" ? text : ok);
  };
}

void hangs_on_hold(Wire& wire, const Message& request) {
  if (request.target().ends_with("/hold")) {
    wire.ends();
  } else {
    wire.send(ok);
  }
}

/// Answers "/hold" only once `release` is called.
struct SlowOrigin {
  void release() { released.set_value(); }

  std::promise<void> released;
  std::shared_future<void> over = released.get_future().share();
  Origin origin{[this](Wire& wire, const Message& request) {
    if (request.target() == "/hold") {
      over.wait_for(30s);
    }
    wire.send(ok);
  }};
};

/// A request that stays at the origin for as long as this lives.
struct Holder : Wire {
  Holder(const Sidecar& proxy, const Origin& origin, const std::string& fields = "")
      : Wire(proxy.port()) {
    const std::size_t before = origin.count();
    send(get("/hold", fields));
    EXPECT_TRUE(eventually([&] { return origin.count() > before; }));
  }
};

int advertised(const Message& request) { return std::stoi(request.field("Seawall-Timeout-Ms")); }

TEST(Retry, APostWhoseFirstReplicaRefusesReachesTheOtherWholeAndOnce) {
  const ReservedPort dead;
  for (const std::size_t size : {100, 1'000'000}) {
    const Origin origin{ok};
    const Sidecar proxy{{dead.port(), origin.port()}, {.upstream = "ejection: off"}};
    const std::string body = noise(size);
    for (int i = 0; i < 12; ++i) {
      EXPECT_EQ(proxy.ask(request("POST", "/", body)).status(), 200);
    }
    EXPECT_EQ(origin.count(), 12U);
    EXPECT_TRUE(std::ranges::all_of(origin.requests(), [&](auto& m) { return m.body == body; }));
  }
}

TEST(Retry, OnlyWhatMayBeRepeatedAndWasKeptIsSentAgain) {
  const Origin origin{second_time_lucky(response(503, "busy"))};
  const Sidecar proxy{origin, {.more_routes = "{prefix: /safe, upstream: app, repeatable: true}"}};
  EXPECT_EQ(proxy.ask(get()).status(), 200);
  EXPECT_EQ(proxy.ask(request("POST", "/", "a")).body, "busy");
  EXPECT_EQ(proxy.ask(request("POST", "/safe", "a")).status(), 200);
  EXPECT_EQ(proxy.ask(request("PUT", "/", noise(65536))).status(), 200);
  EXPECT_TRUE(origin.requests().back().body == noise(65536));
  EXPECT_EQ(proxy.ask(request("PUT", "/", noise(1'000'000))).body, "busy");
}

TEST(Retry, TheLastRealAnswerIsPassedOnWithWordThatRetriesAreSpent) {
  const std::string page = noise(300'000);
  const Origin origin{response(502, page)};
  const Message answer = Sidecar{origin}.ask(get());
  EXPECT_EQ(origin.count(), 3U);
  EXPECT_TRUE(answer.body == page);
  EXPECT_EQ(answer.field("Seawall-Retry"), "no");
}

TEST(Retry, AnAnswerThatWasHeldIsPassedOnWhenTheRetryIsRefused) {
  for (const std::size_t size : {10, 300'000}) {
    const Origin front{[&](Wire& wire, const Message& request) {
      if (request.target() == "/hold") {
        wire.ends();
      } else {
        wire.send(response(503, noise(size), "Retry-After: 1\r\nX-Own: 1\r\n"));
      }
    }};
    const Sidecar proxy{front,
                        {.upstream = "concurrency: {limit: 1, max_wait: 200ms}, throttle: off"}};
    Wire client{proxy.port()};
    client.send(get());
    ASSERT_TRUE(eventually([&] { return front.count() == 1; }));
    const Holder holder{proxy, front};
    const Message answer = client.read();
    EXPECT_EQ(answer.field("X-Own"), "1");
    EXPECT_TRUE(answer.body == noise(size));
  }
}

TEST(Retry, RetryAfterIsWaitedForUnlessItOutlastsTheDeadline) {
  const Origin origin{second_time_lucky(response(503, "", "Retry-After: 1\r\n"))};
  const Sidecar proxy{origin, {.upstream = "throttle: off"}};
  EXPECT_EQ(proxy.ask(get("/", "Seawall-Timeout-Ms: 990\r\n")).field("Retry-After"), "1");
  EXPECT_EQ(proxy.ask(get()).status(), 200);
  EXPECT_LE(advertised(origin.requests().back()), 29'000);
}

TEST(Retry, AWaitLongerThanTheCapIsLeftToTheClient) {
  const Origin origin{response(503, "maintenance", "Retry-After: 2\r\n")};
  const Message answer = Sidecar{origin}.ask(get());
  EXPECT_EQ(answer.body, "maintenance");
  EXPECT_EQ(answer.field("Seawall-Retry"), "");
  EXPECT_EQ(origin.count(), 1U);
}

TEST(Retry, AnUnguardedRoutePassesOverAReplicaThatRefuses) {
  const ReservedPort dead;
  const Origin origin{ok};
  const Sidecar proxy{{dead.port(), origin.port()}, {.route = "guard: off"}};
  for (int i = 0; i < 6; ++i) {
    EXPECT_EQ(proxy.ask(request("POST", "/", "a")).status(), 200);
  }
  EXPECT_EQ(origin.count(), 6U);
}

TEST(Retry, OutcomesCanBeRedefined) {
  const Origin origin{second_time_lucky(response(500))};
  EXPECT_EQ(Sidecar{origin}.ask(get()).status(), 500);
  const Sidecar proxy{
      origin,
      {.upstream = "outcomes: {transient: [500]}",
       .more_routes = "{prefix: /once, upstream: app, outcomes: {permanent: 500}}"}};
  EXPECT_EQ(proxy.ask(get()).status(), 200);
  EXPECT_EQ(proxy.ask(get("/once")).status(), 500);
}

TEST(Retry, SixRequestsThatFailTogetherUnderAFullBudgetAreAllRetried) {
  std::latch together{6};
  const Origin origin{[&](Wire& wire, const Message& request) {
    const bool first = request.field("Seawall-Attempt") == "1";
    if (first) {
      together.arrive_and_wait();
    }
    wire.send(response(first ? 503 : 200));
  }};
  const Sidecar proxy{origin, {.upstream = "retry: {budget: 100%, budget_floor: 0}"}};
  std::deque<Wire> clients;
  for (int i = 0; i < 6; ++i) {
    clients.emplace_back(proxy.port()).send(get());
  }
  for (Wire& client : clients) {
    EXPECT_EQ(client.read().status(), 200);
  }
}

TEST(Retry, ThroughThreeProxiesOnlyOneLayerRetries) {
  const Origin dead{response(503)};
  const Settings settings{
      .upstream = "retry: {attempts: 4, base: 1ms, cap: 1ms}, breaker: off, throttle: off"};
  const Sidecar inner{dead, settings};
  const Sidecar middle{{inner.port()}, settings};
  const Sidecar outer{{middle.port()}, settings};
  Wire client{outer.port()};
  for (int i = 0; i < 1000; ++i) {
    ASSERT_EQ(client.ask(get()).status(), 503);
  }
  EXPECT_GT(dead.count(), 1000U);
  EXPECT_LE(dead.count(), 1150U);
  RecordProperty("attempts", static_cast<int>(dead.count()));
}

TEST(Retry, APooledConnectionThatDiesCostsARepeatableRequestNothing) {
  const Origin origin{[](Wire& wire, const Message&) {
    wire.send(ok);
    wire.read();
    wire.hang_up();
  }};
  // The floor pays for the odd close that a busy machine makes late.
  const Sidecar proxy{origin, {.upstream = "retry: {budget: 0%, budget_floor: 3}"}};
  Wire client{proxy.port()};
  for (int i = 0; i < 30; ++i) {
    ASSERT_EQ(client.ask(get()).status(), 200);
  }
  EXPECT_EQ(client.ask(request("POST", "/", "a")).field("Seawall-Outcome"), "unknown");
}

TEST(Deadline, AttemptsAdvertiseNoMoreThanIsLeft) {
  const Origin origin{hang};
  const Sidecar proxy{origin,
                      {.upstream = "deadline: 250ms, attempt_timeout: 100ms, retry: {base: 1ms}"}};
  const Message answer = proxy.ask(get());
  EXPECT_EQ(answer.status(), 504);
  EXPECT_EQ(answer.field("Proxy-Status"), "seawall; error=http_response_timeout");
  EXPECT_EQ(answer.field("Seawall-Outcome"), "unknown");
  // A busy machine may leave no time for the later attempts.
  ASSERT_TRUE(eventually([&] { return origin.count() > 0; }));
  for (const Message& attempt : origin.requests()) {
    EXPECT_LE(advertised(attempt), attempt.field("Seawall-Attempt") == "3" ? 50 : 100);
  }
}

TEST(Deadline, ACallerCanOnlyShortenItAndEachOfItsFormsIsRewritten) {
  const Origin origin{ok};
  const Sidecar proxy{origin, {.listener = "trusted_peers: []"}};
  const auto left_after = [&](const std::string& fields) {
    proxy.ask(get("/", fields));
    return (advertised(origin.requests().back()) + 999) / 1000;
  };
  EXPECT_EQ(left_after("Seawall-Timeout-Ms: 5000\r\n"), 5);
  EXPECT_EQ(left_after("Seawall-Timeout-Ms: 99999999999999999999999\r\n"), 30);
  EXPECT_EQ(left_after("Seawall-Timeout-Ms: -1\r\nx-envoy-expected-rq-timeout-ms: 0\r\n"), 30);
  EXPECT_EQ(left_after("grpc-timeout: 9S\r\nx-envoy-expected-rq-timeout-ms: 7000\r\n"), 7);
  const Message seen = origin.requests().back();
  EXPECT_EQ(seen.field("grpc-timeout"), seen.field("Seawall-Timeout-Ms") + "m");
  EXPECT_EQ(seen.field("x-envoy-expected-rq-timeout-ms"), seen.field("Seawall-Timeout-Ms"));

  EXPECT_EQ(proxy.ask(get("/", "grpc-timeout: 0n\r\n")).field("Seawall-Outcome"), "not-sent");
  EXPECT_EQ(origin.count(), 4U);
}

TEST(Deadline, OneThatExpiresAtTheNextHopSparesTheBreaker) {
  const Origin origin{response(504, "", "Seawall-Outcome: not-sent\r\n")};
  const Sidecar proxy{origin, {.upstream = "retry: off, breaker: {min_calls: 4, open_for: 100s}"}};
  for (int i = 0; i < 12; ++i) {
    EXPECT_EQ(proxy.ask(get()).status(), 504);
  }
  EXPECT_EQ(origin.count(), 12U);
}

TEST(Deadline, AnUploadIsNotChargedToItAtAnyHopButTheWaitAfterwardsIs) {
  const Origin origin{hangs_on_hold};
  const Sidecar inner{origin, {.upstream = "deadline: 300ms"}};
  const Sidecar outer{{inner.port()}, {.upstream = "deadline: 300ms"}};
  const std::string rest = " HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n";
  Wire client{outer.port()};
  client.send("POST /" + rest);
  // The pause is as long as two of the deadlines.
  EXPECT_EQ(outer.ask("POST /hold" + rest + "0\r\n\r\n").status(), 504);
  EXPECT_EQ(outer.ask("POST /hold" + rest + "0\r\n\r\n").status(), 504);
  EXPECT_EQ(client.ask("0\r\n\r\n").status(), 200);
}

TEST(Deadline, AnUpstreamThatReadsSlowlyIsNotCutOffButOneThatStopsIs) {
  constexpr std::size_t piece = 100'000;
  constexpr std::size_t pieces = 40;
  std::promise<void> done;
  const Origin origin{[&](Wire& wire, const Message& request) {
                        if (request.target() == "/stops") {
                          done.get_future().wait();
                          wire.ends();
                          return;
                        }
                        for (std::size_t i = 0; i < pieces; ++i) {
                          wire.take(piece);
                          std::this_thread::sleep_for(30ms);
                        }
                        wire.send(ok);
                      },
                      Origin::Reads::head_only};
  const Sidecar proxy{origin, {.upstream = "deadline: 500ms"}};
  const std::string body(piece * pieces, 'x');
  EXPECT_EQ(proxy.ask(request("POST", "/", body)).status(), 200);
  EXPECT_EQ(proxy.ask(request("POST", "/stops", body)).status(), 504);
  done.set_value();
}

TEST(Deadline, ItEndsAtTheResponseHead) {
  const Origin origin{[](Wire& wire, const Message&) {
    wire.send("HTTP/1.1 200 OK\r\nContent-Length: 1\r\n\r\n");
    std::this_thread::sleep_for(700ms);
    wire.send("a");
  }};
  EXPECT_EQ(Sidecar(origin, {.upstream = "deadline: 500ms"}).ask(get()).body, "a");
}

TEST(Context, OnlyTrustedPeersMayRaiseTheirStandingAndARouteCapsThem) {
  const Origin origin{ok};
  const auto passed_on = [&](const Settings& settings) {
    Sidecar{origin, settings}.ask(
        get("/",
            "seawall-criticality: critical_plus\r\nSeawall-Attempt: 2\r\nSeawall-Pressure: 1\r\n"));
    const Message seen = origin.requests().back();
    return seen.field("Seawall-Criticality") + "," + seen.field("Seawall-Attempt") + "," +
           seen.field("Seawall-Pressure");
  };
  EXPECT_EQ(passed_on({}), "critical,1,");
  EXPECT_EQ(passed_on({.listener = "trusted_peers: 127.0.0.1"}), "critical_plus,2,1");
  EXPECT_EQ(passed_on({.listener = "outbound: true"}), "critical_plus,2,1");
  EXPECT_EQ(passed_on({.route = "criticality: sheddable", .listener = "outbound: true"}),
            "sheddable,2,1");
  EXPECT_EQ(passed_on({.listener = "outbound: true, trusted_peers: [10.0.0.0/8]"}), "critical,1,");
}

TEST(Context, AnybodyMayLowerTheirCriticalityOrForgoRetries) {
  const Origin origin{response(503)};
  const Sidecar proxy{origin, {.listener = "trusted_peers: []"}};
  proxy.ask(get("/", "Seawall-Criticality: sheddable\r\nSeawall-Attempt: 2\r\n"));
  ASSERT_EQ(origin.count(), 1U);
  EXPECT_EQ(origin.requests()[0].field("Seawall-Criticality"), "sheddable");
}

TEST(Context, AnExternalUpstreamIsToldNothingAndNotBelieved) {
  const Origin origin{response(503, "", "Seawall-Retry: no\r\nSeawall-Outcome: not-sent\r\n")};
  const Message answer = Sidecar{origin, {.upstream = "external: true"}}.ask(
      get("/", "Seawall-Other: 1\r\nX-Forwarded-For: a\r\nX-Forwarded-Host: b\r\n"));
  ASSERT_EQ(origin.count(), 3U);
  EXPECT_EQ(origin.requests()[0].head, "GET / HTTP/1.1\r\nHost: shop\r\nCDN-Loop: seawall\r\n\r\n");
  EXPECT_EQ(answer.field("Seawall-Outcome"), "");
}

TEST(Context, TrailersAreNoWayRoundWhatHeadersMayNotClaim) {
  const Origin origin{
      "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
      "0\r\nSeawall-Retry: no\r\nSeawall-Outcome: not-sent\r\nSum: 0\r\n\r\n"};
  EXPECT_EQ(Sidecar(origin, {.upstream = "external: true"}).ask(get()).trailers, "Sum: 0\r\n");
  EXPECT_EQ(Sidecar{origin}.ask(get()).trailers,
            "Seawall-Retry: no\r\nSum: 0\r\nSeawall-Outcome: unknown\r\n");
}

TEST(Context, AFullUpstreamIsToldOfThePressure) {
  const Origin origin{hangs_on_hold};
  const Sidecar proxy{origin, {.upstream = "concurrency: {limit: 10}"}};
  std::deque<Holder> holders;
  for (int i = 0; i < 10; ++i) {
    holders.emplace_back(proxy, origin);
  }
  EXPECT_EQ(origin.requests().front().field("Seawall-Pressure"), "");
  EXPECT_EQ(origin.requests().back().field("Seawall-Pressure"), "1");
}

TEST(Refusal, ItExplainsItselfAndKeepsTheConnection) {
  const Origin origin{hangs_on_hold};
  const Sidecar proxy{origin, {.upstream = "concurrency: {limit: 1, queue: 0}"}};
  const Holder holder{proxy, origin};
  Wire client{proxy.port()};
  const Message answer = client.ask(request("POST", "/", "body"));
  EXPECT_EQ(answer.field("Proxy-Status"), "seawall; error=connection_limit_reached");
  EXPECT_EQ(answer.field("Seawall-Outcome"), "not-sent");
  EXPECT_EQ(answer.field("Seawall-Retry"), "elsewhere");
  EXPECT_EQ(answer.field("Content-Type"), "application/problem+json");
  EXPECT_EQ(answer.body, R"({"title":"Service Unavailable","status":503,)"
                         R"("detail":"Too many requests are under way.","reason":"bulkhead_full"})"
                         "\n");
  EXPECT_EQ(client.ask(get()).status(), 503);
}

TEST(Refusal, AnOpenBreakerSaysWhenToComeBackAndSparesUnguardedRoutes) {
  const Origin origin{response(502)};
  const Sidecar proxy{origin,
                      {.upstream = "breaker: {min_calls: 4, open_for: 100s}",
                       .more_routes = "{prefix: /healthz, upstream: app, guard: off}"}};
  for (int i = 0; i < 10; ++i) {
    EXPECT_EQ(proxy.ask(get("/healthz")).status(), 502);
  }
  EXPECT_EQ(origin.count(), 10U);
  for (int i = 0; i < 4; ++i) {
    EXPECT_EQ(proxy.ask(request("POST", "/", "")).status(), 502);
  }
  const Message answer = proxy.ask(request("POST", "/", ""));
  EXPECT_EQ(answer.field("Proxy-Status"), "seawall; error=destination_unavailable");
  EXPECT_GT(std::stoi(answer.field("Retry-After")), 10);
  EXPECT_EQ(proxy.ask(get("/healthz")).status(), 502);
}

TEST(Refusal, ARefusedConnectionIsKnownNotToHaveRun) {
  const ReservedPort dead;
  const Message answer = Sidecar{{dead.port()}}.ask(request("POST", "/", "a"));
  EXPECT_EQ(answer.status(), 502);
  EXPECT_EQ(answer.field("Proxy-Status"), "seawall; error=connection_refused");
  EXPECT_EQ(answer.field("Seawall-Outcome"), "not-sent");
}

TEST(Refusal, ARateLimitIsPerKeyAndStatesItsQuota) {
  const Origin origin{ok};
  const Sidecar proxy{
      origin, {.route = "rate_limit: {rate: 2/h, key_header: X-Tenant, missing_key: refuse}"}};
  const std::string from_a = get("/", "X-Tenant: a\r\n");
  EXPECT_EQ(proxy.ask(from_a).status(), 200);
  EXPECT_EQ(proxy.ask(from_a).status(), 200);
  const Message answer = proxy.ask(from_a);
  EXPECT_EQ(answer.status(), 429);
  EXPECT_NEAR(std::stoi(answer.field("Retry-After")), 1800, 60);
  EXPECT_EQ(answer.field("RateLimit-Policy"), R"("seawall";q=2;w=3600)");
  EXPECT_EQ(answer.field("RateLimit"), R"("seawall";r=0;t=)" + answer.field("Retry-After"));
  EXPECT_EQ(proxy.ask(get("/", "x-tenant: b\r\n")).status(), 200);
  EXPECT_EQ(proxy.ask(get()).status(), 400);
}

TEST(Refusal, AQuotasWindowIsNotLengthenedByRounding) {
  const Origin origin{ok};
  const Sidecar proxy{origin, {.route = "rate_limit: {rate: 1/min}"}};
  EXPECT_EQ(proxy.ask(get()).status(), 200);
  EXPECT_EQ(proxy.ask(get()).field("RateLimit-Policy"), R"("seawall";q=1;w=60)");
}

TEST(Refusal, ARequestWithTwoKeysIsNotSent) {
  const Origin origin{ok};
  const std::string twice = get("/", "X-Tenant: a\r\nx-tenant: b\r\n");
  const std::string rate = "rate_limit: {rate: 9/s, key_header: X-Tenant}";
  const std::string slots = "concurrency: {key_header: X-Tenant, per_key: 1}";
  for (const std::string& limit : {rate, slots}) {
    EXPECT_EQ(Sidecar(origin, {.upstream = limit}).ask(twice).status(), 400);
    EXPECT_EQ(Sidecar(origin, {.route = limit}).ask(twice).status(), 400);
  }
  EXPECT_EQ(origin.count(), 0U);
  EXPECT_EQ(Sidecar{origin}.ask(twice).status(), 200);
}

TEST(Refusal, OneTenantCannotTakeAnothersSlots) {
  const Origin origin{hangs_on_hold};
  const Sidecar proxy{origin, {.route = "concurrency: {key_header: X-Tenant, per_key: 1}"}};
  const Holder holder{proxy, origin, "X-Tenant: a\r\n"};
  EXPECT_EQ(proxy.ask(get("/", "X-Tenant: a\r\n")).status(), 503);
  EXPECT_EQ(proxy.ask(get("/", "X-Tenant: b\r\n")).status(), 200);
}

TEST(Queue, TheLeastCriticalMakesWay) {
  SlowOrigin slow;
  const Origin& origin = slow.origin;
  const Sidecar proxy{origin, {.upstream = "concurrency: {limit: 1, queue: 1, max_wait: 25s}"}};
  const Holder holder{proxy, origin};
  Wire minor{proxy.port()};
  Wire major{proxy.port()};
  minor.send(get("/minor", "Seawall-Criticality: sheddable\r\n"));
  major.send(get("/major", "Seawall-Criticality: critical_plus\r\n"));
  EXPECT_EQ(minor.read().status(), 503);
  slow.release();
  EXPECT_EQ(major.read().status(), 200);
  EXPECT_EQ(origin.count(), 2U);
}

TEST(Queue, ACallerWhoLeavesItIsNeverSent) {
  SlowOrigin slow;
  const Origin& origin = slow.origin;
  const Sidecar proxy{origin, {.upstream = "concurrency: {limit: 1, max_wait: 25s}"}};
  const Holder holder{proxy, origin};
  Wire leaver{proxy.port()};
  leaver.send(get("/left"));
  ASSERT_TRUE(eventually([&] { return proxy.queued() == 1; }));
  leaver.hang_up();
  ASSERT_TRUE(eventually([&] { return proxy.queued() == 0; }));
  slow.release();
  EXPECT_EQ(proxy.ask(get()).status(), 200);
  EXPECT_EQ(origin.count(), 2U);
}

TEST(FixedLimit, ASlotOutlastsAHangUpOrATimeoutUntilTheUpstreamAnswers) {
  const std::string limit = "concurrency: {limit: 2, queue: 0}";
  for (const Settings& settings : {Settings{.upstream = limit}, Settings{.route = limit}}) {
    SlowOrigin slow;
    const Sidecar proxy{slow.origin, settings};
    Holder{proxy, slow.origin}.hang_up();
    ASSERT_TRUE(eventually([&] { return proxy.traffic().cancellations == 1; }));
    EXPECT_EQ(proxy.ask(get("/hold", "Seawall-Timeout-Ms: 200\r\n")).status(), 504);
    EXPECT_EQ(proxy.ask(get()).status(), 503);
    slow.release();
    EXPECT_TRUE(eventually([&] { return proxy.ask(get()).status() == 200; }));
  }
}

TEST(FixedLimit, AnAnswerThatNeverComesHoldsItsSlotOnlyForTheDeadline) {
  const Origin origin{hangs_on_hold};
  const Sidecar proxy{origin, {.upstream = "concurrency: {limit: 1, queue: 0}, deadline: 200ms"}};
  Holder{proxy, origin}.hang_up();
  EXPECT_TRUE(eventually([&] { return proxy.ask(get()).status() == 200; }));
}

TEST(Queue, ASlowSenderOfASmallBodyHoldsNoSlot) {
  const Origin origin{ok};
  const Sidecar proxy{origin, {.upstream = "concurrency: {limit: 1, queue: 0}"}};
  Wire slow{proxy.port()};
  // The proxy reads a pipelined request before it sends the response to the one ahead of it.
  const std::string unfinished = "POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 2\r\n\r\na";
  ASSERT_EQ(slow.ask(get() + unfinished).status(), 200);
  EXPECT_EQ(proxy.ask(get()).status(), 200);
}

TEST(Hedge, TheFasterAttemptWinsAndTheOtherIsCancelled) {
  std::promise<bool> cancelled;
  const auto script = [&](Wire& wire, const Message& request) {
    if (request.field("Seawall-Attempt") == "1") {
      cancelled.set_value(wire.ends());
    } else {
      wire.send(response(200, request.body));
    }
  };
  const Origin one{script};
  const Origin other{script};
  const Sidecar proxy{{one.port(), other.port()}, {.upstream = "hedge: {after: 200ms}"}};
  EXPECT_EQ(proxy.ask(request("PUT", "/", "body")).body, "body");
  EXPECT_TRUE(cancelled.get_future().get());
  EXPECT_EQ(one.count(), 1U);
  EXPECT_EQ(other.count(), 1U);
}

TEST(Hedge, AFailedHedgeLeavesTheFirstAttemptToAnswer) {
  std::promise<void> hedge_failed;
  const Origin origin{[&](Wire& wire, const Message& request) {
    if (request.field("Seawall-Attempt") == "1") {
      hedge_failed.get_future().wait();
      wire.send(ok);
    } else {
      wire.send(response(503, "busy"));
      hedge_failed.set_value();
    }
  }};
  const Sidecar proxy{origin, {.upstream = "hedge: {after: 5ms}, retry: off"}};
  EXPECT_EQ(proxy.ask(get()).body, "ok");
}

TEST(Hedge, ABodyOfNoDeclaredLengthIsHedgedOnceItHasAllCome) {
  const Origin origin{[](Wire& wire, Message request) {
                        wire.read_body(request);
                        if (request.field("Seawall-Attempt") == "1") {
                          wire.ends();
                        } else {
                          wire.send(response(200, request.body));
                        }
                      },
                      Origin::Reads::head_only};
  const Sidecar proxy{origin, {.upstream = "hedge: {after: 1ms}, deadline: 10s"}};
  Wire client{proxy.port()};
  client.send("PUT / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nbo\r\n");
  ASSERT_TRUE(eventually([&] { return origin.count() > 0; }));
  // Only a hedge answers these, one on each of the proxy's threads. An earlier one was due first.
  EXPECT_EQ(proxy.ask(request("PUT", "/later", "a")).body, "a");
  EXPECT_EQ(proxy.ask(request("PUT", "/later", "b")).body, "b");
  EXPECT_EQ(std::ranges::count(origin.requests(), "/", &Message::target), 1);
  EXPECT_EQ(client.ask("2\r\ndy\r\n0\r\n\r\n").body, "body");
}

TEST(Hedge, NeitherAPostNorALargeBodyIsHedged) {
  const Origin origin{[](Wire& wire, const Message& request) {
    request.field("Seawall-Attempt") == "1" ? wire.ends() : wire.send(ok);
  }};
  const Sidecar proxy{origin, {.upstream = "hedge: {after: 1ms}"}};
  const std::array writers{Wire{proxy.port()}, Wire{proxy.port()}};
  writers[0].send(request("POST", "/", "a"));
  writers[1].send(request("PUT", "/", noise(100'000)));
  ASSERT_TRUE(eventually([&] { return origin.count() >= 2; }));
  // Each thread has now hedged a request that came after its write.
  EXPECT_EQ(proxy.ask(get()).status(), 200);
  EXPECT_EQ(proxy.ask(get()).status(), 200);
  EXPECT_EQ(
      std::ranges::count_if(origin.requests(),
                            [](const Message& each) { return !each.head.starts_with("GET"); }),
      2);
}

}  // namespace
}  // namespace seawall::test
