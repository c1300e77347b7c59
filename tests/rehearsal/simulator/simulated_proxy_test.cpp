// What a Seawall file does in a simulation.
#include <gmock/gmock.h>

#include "rehearsal/play.hpp"
#include "rehearsal/simulator/omissions.hpp"

namespace seawall::rehearsal {
namespace {

using namespace test_support;

TEST(SimulatedProxy, CriticalityFollowsTheMixAndDecidesWhoIsShed) {
  const auto run = play(system_of("db: {" + std::string{steady_work} + "}",
                                  "to: db, criticality: {critical: 25%, sheddable: 75%}"),
                        guarding_db("concurrency: {limit: 10}"));
  const RequestCounts critical = run.recording.total(0s, 30s, {Criticality::critical});
  EXPECT_NEAR(static_cast<double>(critical.offered), 1500, 150);
  EXPECT_GT(critical.success(), 0.99);
  EXPECT_NEAR(run.recording.total(0s, 30s, {Criticality::sheddable}).success(), 1 / 3.0, 0.04);
  EXPECT_EQ(run.recording.slices.back().guards.at(0).limit, 10);
}

TEST(SimulatedProxy, AFixedLimitBoundsTheWorkOfCallersWhoHangUp) {
  // Callers wait for 2 s, so 150 would be sent if a hang-up freed the slot.
  const auto run = play(system_of("db: {work: {mean: 10s, distribution: constant}}"),
                        guarding_db("concurrency: {limit: 10, queue: 0}"));
  EXPECT_EQ(run.recording.total(0s, 30s).timed_out, 30);
}

TEST(SimulatedProxy, ALostReplyIsRetriedOnlyIfTheCallMayBeRepeated) {
  const auto success = [](const std::string& route) {
    return during(with_fault("kind: lost_reply, service: db, share: 5%", "", guarding_db("", route),
                             "to: db, method: POST"))
        .success();
  };
  EXPECT_NEAR(success(""), 0.95, 0.02);
  EXPECT_GT(success("repeatable: true"), 0.998);
  EXPECT_GT(success("idempotency: {upstream_deduplicates: true}"), 0.998);
}

TEST(SimulatedProxy, AServiceLeavesRetryingToItsGuard) {
  const auto run =
      play(system_of("web: {calls: {to: db, attempts: 5}}, db: {errors: 50%}", "to: web"),
           guarding_db("", "guard: off"));
  EXPECT_NEAR(run.evaluation.amplification, 1, 0.001);
}

TEST(SimulatedProxy, TheBreakerOpensAndAFallbackAnswers) {
  const auto with = [](const std::string& fallback) {
    return with_fault("kind: error, service: db", "", guarding_db("", "fallback: " + fallback));
  };
  auto run = with("{status: 200}");
  EXPECT_EQ(during(run).success(), 1);
  EXPECT_NE(run.recording.at(18s).guards.at(0).breaker, BreakerState::closed);
  EXPECT_NEAR(during(with("{stale: 4s}")).success(), 0.4, 0.04);
}

TEST(SimulatedProxy, NoStaleAnswerStandsInForAWrite) {
  const auto run = with_fault("kind: error, service: db", "",
                              guarding_db("", "fallback: {stale: 1min}"), "to: db, method: PUT");
  EXPECT_EQ(during(run).succeeded, 0);
}

TEST(SimulatedProxy, AKeyedRequestIsRepeatedOnlyForAnUpstreamThatDeduplicates) {
  const auto run =
      with_fault("kind: lost_reply, service: db, share: 5%", "",
                 guarding_db("", "idempotency: {required: true}"), "to: db, method: PUT");
  EXPECT_NEAR(during(run).success(), 0.95, 0.02);
}

TEST(SimulatedProxy, AnAttemptThatTheProxyGivesUpOnIsATimeout) {
  const RequestCounts counts =
      during(with_fault("kind: black_hole, service: db, share: 5%", "",
                        guarding_db("attempt_timeout: 300ms, retry: off")));
  EXPECT_GT(counts.timed_out, 50);
  EXPECT_EQ(counts.failed, 0);
}

TEST(SimulatedProxy, AListenerThatTrustsNobodyLetsNoCallerRaiseItsCriticality) {
  const auto run = play(system_of("db: {" + std::string{steady_work} + "}",
                                  "to: db, criticality: {critical: 25%, critical_plus: 75%}"),
                        R"(
    listeners: {address: 8080, trusted_peers: [], routes: {upstream: db}}
    upstreams: {db: {endpoints: [9000], concurrency: {limit: 10}}})");
  EXPECT_NEAR(run.recording.total(0s, 30s, {Criticality::critical}).success(), 0.5, 0.06);
}

TEST(SimulatedProxy, ADelayHoldsUpHealthChecksToo) {
  const auto run = with_fault("kind: delay, delay: 5s, service: db, replicas: 1", "replicas: 2",
                              guarding_db("ejection: off, health: {interval: 100ms}"));
  EXPECT_EQ(run.recording.total(12s, 20s).success(), 1);
}

TEST(SimulatedProxy, WhatASimulationLeavesOutIsNamed) {
  const auto with = [](const std::string& route) {
    return omissions(scenario_of(system_of("db: {}"), guarding_db("", route)));
  };
  EXPECT_THAT(with(""), testing::IsEmpty());
  EXPECT_THAT(with("idempotency: {required: true}"),
              testing::ElementsAre(testing::HasSubstr("keeps no idempotency keys")));
  EXPECT_THAT(with("rate_limit: {rate: 5/s, key_header: X-Tenant}"),
              testing::ElementsAre(testing::HasSubstr("carry no key")));
}

TEST(SimulatedProxy, OutcomesDecideWhatIsRetried) {
  const auto success = [](const std::string& upstream) {
    return during(with_fault("kind: error, status: 500, service: db, share: 5%", "",
                             guarding_db(upstream)))
        .success();
  };
  EXPECT_NEAR(success(""), 0.95, 0.02);
  EXPECT_GT(success("outcomes: {transient: [500]}"), 0.998);
}

TEST(SimulatedProxy, TheThrottleSparesAServiceThatRefusesWithRetryAfter) {
  const auto attempts = [](const std::string& keys) {
    return attempts_on(
        play(system_of("db: {workers: 2, queue: 0, " + std::string{steady_work} + keys + "}"),
             guarding_db("concurrency: off, breaker: off, retry: off, ejection: off")),
        0, 20s, 30s);
  };
  EXPECT_NEAR(attempts(""), 2000, 150);
  EXPECT_LT(attempts(", retry_after: 1s"), 600);
}

TEST(SimulatedProxy, AHedgeCutsOffTheTail) {
  const auto p99 = [](const std::string& upstream) {
    return during(with_fault("kind: delay, delay: 1s, service: db, share: 3%", "",
                             guarding_db(upstream)))
        .latency.at({99});
  };
  EXPECT_GT(p99(""), 1s);
  EXPECT_LT(p99("hedge: {after: 150ms}"), 260ms);
}

TEST(SimulatedProxy, ADeadlineReachesTheCallsThatAServiceMakes) {
  const auto run = play(system_of("web: {work: 200ms, calls: db}, db: {}", "to: web"), R"(
    listeners: [{address: 8080, routes: [{prefix: /web, upstream: web}, {prefix: /db, upstream: db}]}]
    upstreams:
      web: {endpoints: [9000], deadline: 10ms, breaker: off, concurrency: off}
      db: {endpoints: [9001]})");
  EXPECT_GT(attempts_on(run, 0), 100);
  EXPECT_EQ(attempts_on(run, 1), 0);
}

TEST(SimulatedProxy, ALimitForEachKeyTellsIdentitiesApart) {
  const auto goodput = [](const std::string& identities, const std::string& limit) {
    return play(system_of("db: {" + std::string{steady_work} + "}",
                          "to: db, identities: " + identities),
                guarding_db("", limit))
        .evaluation.goodput;
  };
  const std::string rate = "rate_limit: {rate: 5/s, key_header: authorization}";
  EXPECT_NEAR(goodput("4", rate), 20, 2);
  EXPECT_NEAR(goodput("unlimited", rate), 200, 8);
  EXPECT_NEAR(
      goodput("{count: 2, header: X-Tenant}", "concurrency: {per_key: 1, key_header: X-Tenant}"),
      18, 2);
}

TEST(SimulatedProxy, EachOfManyProxiesHasALimitOfItsOwn) {
  Scenario scenario = scenario_of(system_of("db: {}"), guarding_db("rate_limit: {rate: 10/s}"));
  scenario.variants[0].guards[0].proxies = 3;
  const VariantRun run = simulate(scenario, 0, 1);
  EXPECT_NEAR(run.evaluation.goodput, 30, 2);
  EXPECT_THAT(run.recording.guards, testing::ElementsAre("db #1", "db #2", "db #3"));
}

TEST(SimulatedProxy, ARolloutReplacesTheProxiesOneAtATime) {
  Scenario scenario =
      scenario_of(system_of("db: {" + std::string{steady_work} + "}"), guarding_db(""));
  scenario.variants[0].guards[0].proxies = 2;
  scenario.variants[0].guards[0].rollout = {.at = 10s, .every = 10s};
  VariantRun run = simulate(scenario, 0, 1);
  const auto busy_at = [&run](Duration time) {
    std::string busy;
    for (const GuardSlice& proxy : run.recording.at(time).guards) {
      busy += proxy.in_flight > 0 ? '1' : '0';
    }
    return busy;
  };
  EXPECT_EQ(busy_at(5s), "1100");
  EXPECT_EQ(busy_at(15s), "0110");
  EXPECT_EQ(busy_at(25s), "0011");
}

}  // namespace
}  // namespace seawall::rehearsal
