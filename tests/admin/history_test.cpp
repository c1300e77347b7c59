// From counts to what the page shows, in virtual time.
#include "admin/history.hpp"

#include <gtest/gtest.h>

#include "guard/traffic_meter.hpp"

namespace seawall::admin {
namespace {

using namespace std::chrono_literals;

Snapshot snapshot_of(const engine::TrafficMeter& meter, Duration at) {
  Snapshot snapshot{.at = TimePoint{at}, .upstreams = {{.name = "app"}}};
  meter.read_into(snapshot.upstreams.front().routes[{"8080", "/"}]);
  return snapshot;
}

void refuse(engine::TrafficMeter& meter, Reason reason, unsigned requests) {
  for (unsigned lane = 0; lane < requests; ++lane) {
    meter.add_error(lane, {.reason = reason}, false, 0s);
  }
}

TEST(History, GivesRatesAndLatenciesThatRefusalsDoNotFlatter) {
  engine::TrafficMeter meter;
  History history;
  meter.add_success(0, 10s);
  history.add(snapshot_of(meter, 0s));
  for (unsigned number = 1; number <= 100; ++number) {
    meter.add_success(number, number * 1ms);
  }
  refuse(meter, Reason::rate_limited, 100);
  refuse(meter, Reason::shed, 300);
  history.add(snapshot_of(meter, 2s));

  const Sample& sample = history.samples("app").back();
  EXPECT_EQ(sample.goodput, 50);
  EXPECT_EQ(sample.refused, 200);
  EXPECT_NEAR(engine::in_seconds(sample.p50.value_or(0s)), 0.050, 1e-6);
  EXPECT_NEAR(engine::in_seconds(sample.p99.value_or(0s)), 0.099, 1e-6);
  const auto refusals = history.refusals();
  ASSERT_EQ(refusals.size(), 2U);
  EXPECT_EQ(refusals.front().reason, "shed");
  EXPECT_EQ(refusals.front().per_second, 150);
  EXPECT_EQ(refusals.front().share, 0.6);
}

TEST(History, ForgetsOldRefusalsAndOldSamples) {
  engine::TrafficMeter meter;
  History history;
  history.add(snapshot_of(meter, 0s));
  refuse(meter, Reason::shed, 1);
  for (int second = 1; second < 500; ++second) {
    history.add(snapshot_of(meter, second * 1s));
    EXPECT_EQ(history.refusals().size(), second <= 3 ? 1U : 0U) << second;
  }
  EXPECT_EQ(history.samples("app").size(), History::most_samples);
  EXPECT_FALSE(history.samples("app").back().p50);
}

TEST(History, TakesCountsThatFellForANewRoutesOwn) {
  engine::TrafficMeter old;
  engine::TrafficMeter fresh;
  refuse(old, Reason::shed, 1000);
  refuse(fresh, Reason::shed, 7);
  History history;
  history.add(snapshot_of(old, 0s));
  history.add(snapshot_of(fresh, 1s));
  EXPECT_EQ(history.samples("app").back().refused, 7);
}

}  // namespace
}  // namespace seawall::admin
