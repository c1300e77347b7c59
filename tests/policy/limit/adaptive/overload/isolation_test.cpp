// One operation's or caller's trouble stays its own, and a fleet shares a service evenly.
#include <algorithm>
#include <filesystem>
#include <vector>

#include "policy/limit/adaptive/overload/playback.hpp"

namespace seawall::rehearsal {
namespace {

using testing::AllOf;
using testing::HasSubstr;

std::vector<std::string> isolation_stories() {
  std::vector<std::string> names;
  for (const auto& file : std::filesystem::directory_iterator{SEAWALL_SCENARIOS "/isolation"}) {
    names.push_back(file.path().stem());
  }
  std::ranges::sort(names);
  return names;
}

using Isolation = testing::TestWithParam<std::string>;
INSTANTIATE_TEST_SUITE_P(Stories, Isolation, testing::ValuesIn(isolation_stories()));

TEST_P(Isolation, TheHypothesisHolds) {
  for (const std::uint64_t seed : {1, 2, 3}) {
    SCOPED_TRACE(seed);
    Playback{"isolation/" + GetParam(), seed}.expect_hypothesis();
  }
}

TEST(Explanations, NameTheOperationAndTheEvidence) {
  Scenario scenario = load_scenario(SEAWALL_SCENARIOS "/isolation/slow-operation.yaml");
  std::vector<std::string> imposed;
  scenario.variants[0].guards[0].config.upstreams[0].guard.on_event = [&](const Event& event) {
    if (event.kind == EventKind::limit_imposed) {
      imposed.push_back(std::string{event.operation}.append(": ").append(event.cause));
    }
  };
  Playback playback{scenario, 1};
  const Stats stats = playback.run_until(20s).stats();
  ASSERT_FALSE(imposed.empty());
  EXPECT_THAT(imposed.front(), AllOf(HasSubstr("GET /vouchers/{}: it has stopped answering"),
                                     HasSubstr(" ms, baseline 2"), HasSubstr("usually 1.")));
  for (const OperationStats& operation : stats.operations) {
    EXPECT_EQ(operation.limit.has_value(), operation.name == "GET /vouchers/{}") << operation.name;
  }
}

TEST(Explanations, LeaveOutTheAnswersThatBypassTheQueue) {
  Scenario scenario = load_scenario(SEAWALL_SCENARIOS "/isolation/one-path.yaml");
  std::string cause;
  scenario.variants[0].guards[0].config.upstreams[0].guard.on_event = [&](const Event& event) {
    if (event.kind == EventKind::limit_imposed) {
      cause = event.cause;
    }
  };
  Playback{scenario, 1}.run_until(10s);
  EXPECT_THAT(cause, testing::ContainsRegex("latency [6-9].. ms, baseline [34].. ms"));
}

TEST(AFloor, HoldsUnderTheAdaptiveLimit) {
  Scenario scenario = load_scenario(SEAWALL_SCENARIOS "/isolation/hot-operation.yaml");
  scenario.variants[0].guards[0].config.upstreams[0].guard.concurrency.min_limit = 60;
  Playback playback{scenario, 1};
  const Stats stats = playback.run_until(12s).stats();
  const auto hot = std::ranges::find(stats.operations, "GET /products/{}", &OperationStats::name);
  ASSERT_NE(hot, stats.operations.end());
  EXPECT_EQ(hot->limit, 60);
  EXPECT_GE(hot->in_flight, 59);
}

/// The worst-off proxy's share of calls served, over the best-off one's, once the fleet has
/// settled.
double evenness(const std::string& name, std::uint64_t seed) {
  Playback playback{"fleets/" + name, seed};
  const std::vector<Stats> before = playback.run_until(15s).fleet_stats();
  playback.expect_hypothesis();
  const std::vector<Stats> after = playback.fleet_stats();
  std::vector<double> shares;
  for (std::size_t proxy = 0; proxy < after.size(); ++proxy) {
    if (const auto calls = static_cast<double>(after[proxy].calls - before[proxy].calls);
        calls > 0) {
      shares.push_back(static_cast<double>(after[proxy].successes - before[proxy].successes) /
                       calls);
    }
  }
  const double ratio = std::ranges::min(shares) / std::ranges::max(shares);
  testing::Test::RecordProperty(name + std::to_string(seed), std::to_string(ratio));
  return ratio;
}

using Fleets = testing::TestWithParam<std::uint64_t>;
INSTANTIATE_TEST_SUITE_P(Seeds, Fleets, testing::Values(1, 2, 3));

TEST_P(Fleets, EightProxiesShareAServiceEvenly) { EXPECT_GT(evenness("eight", GetParam()), 0.5); }

TEST_P(Fleets, ProxiesThatStartDuringAnOverloadDoToo) {
  EXPECT_GT(evenness("rollout", GetParam()), 0.5);
}

TEST_P(Fleets, NoneOfFiftyProxiesStarvesThoughTheyOutnumberTheWorkers) {
  EXPECT_GT(evenness("fifty", GetParam()), 0.25);
}

}  // namespace
}  // namespace seawall::rehearsal
