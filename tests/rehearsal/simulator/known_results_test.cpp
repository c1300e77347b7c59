// The simulator against results from elsewhere, and the scenarios that come with it.
#include <cmath>
#include <sstream>

#include <fmt/format.h>
#include <gtest/gtest.h>

#include "rehearsal/play.hpp"
#include "rehearsal/verdict/format.hpp"
#include "rehearsal/verdict/print.hpp"

namespace seawall::rehearsal {
namespace {

using namespace std::chrono_literals;
using namespace test_support;

/// Also keeps both figures for `--gtest_output`.
void expect_within_2_percent(const std::string& what, double measured, double exact) {
  testing::Test::RecordProperty(what, std::to_string(measured) + " for " + std::to_string(exact));
  EXPECT_NEAR(measured / exact, 1, 0.02) << what << ": " << measured << " for " << exact;
}

/// The share of requests that must wait, with `busy` of `servers` at work on average.
double erlang_c(int servers, double busy) {
  double blocking = 1;
  for (int count = 1; count <= servers; ++count) {
    blocking = busy * blocking / (count + busy * blocking);
  }
  return blocking / (1 - busy / servers * (1 - blocking));
}

TEST(KnownResults, QueuesAtHalfLoadFollowErlangC) {
  for (const int servers : {5, 10}) {
    const auto run =
        play(fmt::format("duration: 2h\nnetwork: 0s\nservices:\n  db:\n    workers: {0}\n"
                         "    work: {{mean: 10ms, distribution: exponential}}\n"
                         "load: {{to: db, rate: {0}/20ms}}",
                         servers));
    double waited = 0;
    for (const Slice& slice : run.recording.slices) {
      waited += static_cast<double>(slice.services[0].waited);
    }
    const double exact = erlang_c(servers, servers / 2.0);
    expect_within_2_percent(fmt::format("waited_{}", servers), waited / attempts_on(run, 0), exact);
    expect_within_2_percent(fmt::format("latency_{}", servers),
                            mean_seconds(run.evaluation.requests),
                            0.01 + exact * 0.01 / (servers / 2.0));
  }
}

// Bronson et al., "Metastable Failures in Distributed Systems" (HotOS 2021): a database that can
// answer 300 a second, under 280 a second from clients that retry once after a second.
std::string bronson(const std::string& database, const std::string& clients) {
  return "duration: 300s\nservices: {db: {workers: 15, work: 50ms, " + database +
         "}}\nload: {to: db, rate: 280/s, " + clients +
         "}\nfaults: {kind: pause, service: db, at: 20s, for: 10s}";
}

/// Holds 1.5 s of work, so that a backlog is soon gone once the load allows it.
constexpr auto short_queue = "queue: 450";
constexpr auto retry_once = "timeout: 1s, attempts: 2";

TEST(KnownResults, BronsonsDatabaseStaysDownUnderTwiceItsLoad) {
  const auto run = play(bronson(short_queue, retry_once));
  EXPECT_LT(mean_seconds(run.recording.total(0s, 20s)), 0.1);
  EXPECT_EQ(run.evaluation.recovery.state, Recovery::metastable);
  EXPECT_EQ(run.recording.total(30s, 300s).succeeded, 0);
  expect_within_2_percent("attempts", attempts_on(run, 0, 40s, 300s) / 260, 560);
}

TEST(KnownResults, BronsonsDatabaseRecoversOnlyBelowHalfItsCapacity) {
  expect_within_2_percent("highest",
                          highest_load(scenario_of(bronson(short_queue, retry_once)), 0, 1), 150);
}

TEST(KnownResults, ARetryBudgetRescuesBronsonsDatabaseOnlyIfItFitsTheSpareCapacity) {
  const auto with_budget = [](const std::string& budget) {
    return play(bronson("", "timeout: 3s"),
                guarding_db("breaker: off, throttle: off, concurrency: off, attempt_timeout: 1s,"
                            "retry: {attempts: 2, budget: " +
                            budget + "}"));
  };
  const auto generous = with_budget("10%");
  EXPECT_EQ(generous.evaluation.recovery.state, Recovery::metastable);
  expect_within_2_percent("attempts", attempts_on(generous, 0, 40s, 300s) / 260, 308);
  EXPECT_EQ(with_budget("1%").evaluation.recovery.state, Recovery::recovered);
}

TEST(KnownResults, DroppingAbandonedWorkOrTheDefaultGuardRescuesBronsonsDatabase) {
  const auto dropping = play(bronson("queue: 450, drops_abandoned: true", retry_once));
  EXPECT_GT(dropping.recording.total(40s, 300s).success(), 0.5);
  const auto guarded = play(bronson(short_queue, retry_once), guarding_db(""));
  EXPECT_EQ(guarded.evaluation.recovery.state, Recovery::recovered);
}

// Brooker's model of a collapse: each request takes 1 s, and 10 ms more for each beside it.
TEST(KnownResults, AShortSurgeMostlyTipsBrookersServiceOverForGood) {
  const std::string system = R"(
network: {mean: 100ms, distribution: exponential}
services: {db: {work: {mean: 1s, distribution: constant}, contention: {per_request: 10ms}}}
load: {to: db, rate: 40/s, timeout: 3s, attempts: 3}
)";
  // By Little's law s = 1 + 0.01 x (40 s + 1), and the network adds 0.2 s.
  const auto first_fault = play("duration: 1000s" + system);
  expect_within_2_percent("latency", mean_seconds(first_fault.evaluation.requests),
                          1.01 / 0.6 + 0.2);

  // The surge brings latency just to the timeout, so chance decides; there is no middle way.
  const Scenario surge =
      scenario_of("duration: 600s" + system + "faults: {kind: surge, factor: 2, at: 20s, for: 5s}");
  int collapses = 0;
  double attempts = 0;
  for (std::uint64_t seed = 1; seed <= 10; ++seed) {
    const auto run = simulate(surge, 0, seed);
    const bool collapsed = run.evaluation.recovery.state == Recovery::metastable;
    EXPECT_EQ(run.recording.total(100s, 600s).success(), collapsed ? 0 : 1);
    collapses += collapsed ? 1 : 0;
    attempts += collapsed ? attempts_on(run, 0, 100s, 600s) / 500 : 0;
  }
  ASSERT_GT(collapses, 5);
  expect_within_2_percent("attempts", attempts / collapses, 120);
}

TEST(KnownResults, RetriesAmplifyLoadAsAGeometricSeries) {
  const std::string system =
      "duration: 300s\nservices: {db: {errors: 60%}}\nload: {to: db, rate: 1000/s";
  const auto own = play(system + ", attempts: 4}");
  const auto engine = play(system + "}", guarding_db("breaker: off, ejection: off,"
                                                     "retry: {attempts: 4, budget: off}"));
  const double all_fail = std::pow(0.6, 4);
  for (const auto& [name, run] : {std::pair{"own_", &own}, std::pair{"engine_", &engine}}) {
    const Evaluation& evaluation = run->evaluation;
    expect_within_2_percent(name + std::string{"failed"}, 1 - evaluation.requests.success(),
                            all_fail);
    expect_within_2_percent(name + std::string{"load"}, evaluation.amplification,
                            (1 - all_fail) / 0.4);
  }
}

Scenario shipped(const std::string& name) {
  return load_scenario(SEAWALL_SCENARIOS "/" + name + ".yaml");
}

std::string as_json(const Scenario& scenario, std::uint64_t seed) {
  std::ostringstream out;
  print_json({.scenario = scenario, .runs = {simulate(scenario, 1, seed)}}, out);
  return out.str();
}

class Shipped : public testing::TestWithParam<const char*> {};

TEST_P(Shipped, CollapsesUnguardedAndHoldsGuarded) {
  const Scenario scenario = shipped(GetParam());
  for (const std::uint64_t seed : {1, 2}) {
    EXPECT_EQ(simulate(scenario, 0, seed).evaluation.verdict, RunVerdict::collapsed) << seed;
    EXPECT_EQ(simulate(scenario, 1, seed).evaluation.verdict, RunVerdict::held) << seed;
  }
}

TEST_P(Shipped, DoesNotCollapseWithoutItsFault) {
  Scenario scenario = shipped(GetParam());
  scenario.faults.clear();
  const Evaluation evaluation = simulate(scenario, 0, 1).evaluation;
  EXPECT_GT(evaluation.requests.success(), 0.99);
  EXPECT_LT(evaluation.amplification, 1.01);
}

INSTANTIATE_TEST_SUITE_P(Scenarios, Shipped,
                         testing::Values("checkout", "retry-storm", "amplification", "death-spiral",
                                         "zone-failover", "cold-start", "repair-storm",
                                         "cache-loss", "overload", "slow-endpoint"));

TEST(ShippedScenarios, ThreeLayersOfFourAttemptsMakeSixtyFour) {
  const Evaluation evaluation = simulate(shipped("amplification"), 0, 1).evaluation;
  expect_within_2_percent("amplification", evaluation.checks[0].measured.value_or(0), 64);
}

TEST(ShippedScenarios, ASeedFixesTheOutput) {
  const Scenario scenario = shipped("zone-failover");
  EXPECT_TRUE(as_json(scenario, 7) == as_json(scenario, 7));
  EXPECT_FALSE(as_json(scenario, 7) == as_json(scenario, 8));
}

}  // namespace
}  // namespace seawall::rehearsal
