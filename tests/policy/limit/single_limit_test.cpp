#include "policy/limit/single_limit.hpp"

#include <gtest/gtest.h>

#include "base/time.hpp"

namespace seawall::engine {
namespace {

/// The limit after many samples like this.
int settled(LimitAlgorithm algorithm, const SingleLimit::Sample& sample, int floor = 0) {
  const auto rule = algorithm == LimitAlgorithm::vegas ? make_vegas(20, Random{1}) : make_aimd(20);
  rule->set_floor(floor);
  for (int i = 0; i < 2'000; ++i) {
    rule->record(sample);
  }
  return rule->limit();
}

TEST(Limiters, TimeoutsOfFlatLatencyLowerTheLimitButNeverBelowOneOrTheFloor) {
  for (const auto algorithm : {LimitAlgorithm::vegas, LimitAlgorithm::aimd}) {
    EXPECT_EQ(settled(algorithm, {.latency = 5s, .in_flight = 20, .dropped = true}), 1);
    EXPECT_EQ(settled(algorithm, {.latency = 5s, .in_flight = 20, .dropped = true}, 6), 6);
  }
}

TEST(Limiters, ALimitGrowsOnlyWhileHalfOfItIsUsedAndOnlyToItsCeiling) {
  for (const auto algorithm : {LimitAlgorithm::vegas, LimitAlgorithm::aimd}) {
    EXPECT_EQ(settled(algorithm, {.latency = 25us, .in_flight = 9}), 20);
    EXPECT_EQ(settled(algorithm, {.latency = 25us, .in_flight = 1'000}), 1'000);
  }
}

}  // namespace
}  // namespace seawall::engine
