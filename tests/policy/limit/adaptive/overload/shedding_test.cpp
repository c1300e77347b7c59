// Told nothing about a service, the default guard keeps it useful under overload.
#include "policy/limit/adaptive/overload/shape.hpp"

namespace seawall::rehearsal {
namespace {

using Overload = RandomShape;
INSTANTIATE_TEST_SUITE_P(Shapes, Overload, testing::Range(0, quick_shapes));

// One worker needs a second slot to stay busy, and whole slots are coarse.
double slowest_median(int workers) { return workers > 2 ? 3 : 4.5; }

TEST_P(Overload, ASurgeLeavesGoodputAtCapacityAndLatencyLow) {
  const auto callers = offer(step(3, 0.5, 8));
  run(13);
  EXPECT_GT(goodput(callers, 6, 13), 0.92);
  EXPECT_LT(median(callers, 6), slowest_median(shape.workers));
}

TEST_P(Overload, OverloadFromTheFirstCallIsNotMistakenForNormal) {
  const auto callers = offer(steady(4));
  run(12);
  EXPECT_GT(goodput(callers, 4, 12), 0.92);
  EXPECT_LT(median(callers, 4), slowest_median(shape.workers));
}

TEST_P(Overload, TheLimitFollowsCapacityDown) {
  const int left = std::max(1, shape.workers / 4);
  const auto callers = offer(steady(2));
  change_service(4, left);
  run(24);
  EXPECT_GT(goodput(callers, 8, 24), 0.88 * left / shape.workers);
  EXPECT_LT(median(callers, 8), slowest_median(left));
}

TEST_P(Overload, TheLimitFollowsCapacityUpAndIsThenLifted) {
  const auto callers = offer(step(2, 0.5, 2.5));
  change_service(6, shape.workers * 4);
  at(15.9, [&] { EXPECT_EQ(stats().limit, std::nullopt); });
  run(16);
  EXPECT_GT(requests(callers, 9).success(), 0.995);
}

TEST_P(Overload, AServiceThatTurnsSlowerWhileLimitedGetsTheSlotsItNeeds) {
  const auto callers = offer(step(2, 0.5, 2));
  change_service(6, shape.workers * 3, 3);
  run(24);
  EXPECT_GT(goodput(callers, 16, 24), 0.88);
}

TEST_P(Overload, AServiceThatItsQueueSlowsDownIsKeptOutOfThatState) {
  // Work takes a tenth longer for each request that waits for each worker.
  service.contention = {engine::from_seconds(0.1 * shape.service_time / shape.workers),
                        shape.workers};
  const auto callers = offer(step(3, 0.5, 3));
  run(16);
  EXPECT_GT(goodput(callers, 8, 16), 0.87);
}

TEST_P(Overload, AServiceThatSharesItsTimeAmongAllRequestsIsProtectedToo) {
  service.cores = shape.workers;
  change_service(0, 1'000'000);
  const auto callers = offer(step(3, 0.5, std::pow(6, 0.2 + 0.8 * random.fraction())));
  run(20);
  EXPECT_GT(goodput(callers, 12, 20), 0.88);
  EXPECT_LT(median(callers, 12), slowest_median(shape.workers));
}

TEST_P(Overload, CriticalCallsAreServedWhileTheRestAreShed) {
  const auto critical = offer(step(3, 0.03, 0.3), {.criticality = Criticality::critical_plus});
  const auto rest = offer(step(3, 0.45, 4.5), {.criticality = Criticality::sheddable});
  run(13);
  EXPECT_GT(requests(critical, 6).success(), 0.99);
  EXPECT_GT(goodput(critical, 6, 13) + goodput(rest, 6, 13), 0.9);
}

TEST_P(Overload, ARetryStormEndsSoonAfterTheStallThatCausedIt) {
  const auto callers = offer(steady(shape.workers > 4 ? 0.85 : 0.7), {.attempts = 3});
  pause(3, engine::from_seconds(4 * beat));
  run(18);
  EXPECT_GT(requests(callers, 13).success(), 0.99);
}

TEST_P(Overload, DeadlinesThatPassUnderOverloadDoNotOpenTheBreaker) {
  guard.listeners.front().routes.back().operation.deadline = engine::from_seconds(shape.timeout());
  const auto callers = offer(step(3, 0.5, 8), {.timeout = 2 * shape.timeout(), .own_route = true});
  run(10);
  EXPECT_EQ(breaker_openings, 0);
  EXPECT_GT(goodput(callers, 6, 10), 0.9);
}

TEST_P(Overload, ALatencyThatCreepsUpIsAQueueAndIsNeverLearned) {
  const auto callers = offer(steady(1));
  for (int quarter = 0; quarter < 200; ++quarter) {
    const double now = quarter / 4.0;
    scale_load(callers, now, now + 0.25, 0.8 + (now + 0.125) / 100);
  }
  run(50);
  EXPECT_GT(goodput(callers, 40, 50), 0.92);
  EXPECT_LT(engine::in_seconds(stats().unloaded_latency.value_or(off)), 2.5 * shape.service_time);
}

TEST_P(Overload, TheEstimateHoldsWhileCapacityAndCostDrift) {
  const auto callers = offer(steady(2.5));
  double possible = 0;
  for (int now = 0; now < 60; ++now) {
    const double slowdown = 1.25 + 0.6 * std::sin(now / 7.0);
    const int workers = static_cast<int>(std::ceil(shape.workers * (1 + std::sin(now / 5.0) / 3)));
    possible += now >= 5 ? std::min(2.5, workers / slowdown / shape.workers) / 55 : 0;
    change_service(now, workers, slowdown);
  }
  run(60);
  EXPECT_GT(goodput(callers, 5, 60), 0.85 * possible);
  EXPECT_LT(median(callers, 5), 1.25 * slowest_median(shape.workers));
}

TEST_P(Overload, LongPollsBesideAnOverloadDoNotHideIt) {
  const double poll = std::max(10.0, 100 * shape.service_time);
  const auto callers = offer(step(3, 0.5, 4));
  offer(steady(0.02), {.work = lognormal(poll, 0), .holds_worker = false, .timeout = 3 * poll});
  run(14);
  EXPECT_GT(goodput(callers, 7, 14), 0.88);
}

TEST_P(Overload, CacheHitsBesideAnOverloadDoNotHideIt) {
  const auto misses = offer(step(4, 0.5, 4));
  offer(step(4, 0.5, 4), {.work = lognormal(shape.service_time / 50, 0), .holds_worker = false});
  run(14);
  EXPECT_GT(goodput(misses, 8, 14), 0.85);
}

TEST(EveryCallTimingOut, LowersTheLimitThoughLatencyIsFlat) {
  Playback playback{"every-call-times-out"};
  EXPECT_LE(playback.run_until(59s).stats().limit.value_or(1000), 8);
  playback.expect_hypothesis();
}

TEST(VeryQuickCalls, NeverGetALimitBelowOne) {
  Playback playback{"quick-calls-pause"};
  EXPECT_GE(playback.run_until(1900ms).stats().limit.value_or(0), 1);
  playback.expect_hypothesis();
}

TEST(OverloadForAnHour, TheEstimateStaysNearTheTrueServiceTime) {
  Playback playback{"overload-for-an-hour"};
  for (auto time = 1min; time < 60min; ++time) {
    const auto estimate = playback.run_until(time).stats().unloaded_latency;
    EXPECT_NEAR(engine::in_seconds(estimate.value_or(off)), 0.4, 0.15) << time.count();
  }
  playback.expect_hypothesis();
}

}  // namespace
}  // namespace seawall::rehearsal
