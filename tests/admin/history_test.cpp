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

  const Sample& sample = history.of("app").samples().back();
  EXPECT_EQ(sample.rates.goodput, 50);
  EXPECT_EQ(sample.rates.refused, 200);
  EXPECT_NEAR(engine::in_seconds(sample.p50.value_or(0s)), 0.050, 1e-6);
  EXPECT_NEAR(engine::in_seconds(sample.p99.value_or(0s)), 0.099, 1e-6);
}

TEST(History, ForgetsOldRefusalsAndOldSamples) {
  engine::TrafficMeter meter;
  History history;
  history.add(snapshot_of(meter, 0s));
  refuse(meter, Reason::shed, 1);
  for (int second = 1; second < 500; ++second) {
    history.add(snapshot_of(meter, second * 1s));
    EXPECT_EQ(requests(history.of("app").current().total), second <= 5 ? 1U : 0U) << second;
    EXPECT_EQ(requests(history.of("app").recent().total), second <= 30 ? 1U : 0U) << second;
  }
  EXPECT_EQ(history.of("app").samples().size(), UpstreamHistory::most_samples);
  EXPECT_FALSE(history.of("app").samples().back().p50);
}

TEST(History, TakesCountsThatFellForANewRoutesOwn) {
  engine::TrafficMeter old;
  engine::TrafficMeter fresh;
  refuse(old, Reason::shed, 1000);
  refuse(fresh, Reason::shed, 7);
  History history;
  history.add(snapshot_of(old, 0s));
  history.add(snapshot_of(fresh, 1s));
  EXPECT_EQ(history.of("app").samples().back().rates.refused, 7);
}

}  // namespace
}  // namespace seawall::admin
