// A service that is coping is refused nothing, whatever its traffic looks like.
#include "policy/limit/adaptive/overload/shape.hpp"

namespace seawall::rehearsal {
namespace {

class Coping : public RandomShape {
 protected:
  /// Few workers queue for long at a load that many handle with no queue.
  [[nodiscard]] double busy() const { return shape.workers > 4 ? 0.75 : 0.5; }
  [[nodiscard]] double long_time() const { return std::max(10.0, 200 * shape.service_time); }
  [[nodiscard]] CallerOptions patient(CallerOptions callers = {}) const {
    callers.timeout = 10 * long_time();
    return callers;
  }
  [[nodiscard]] CallerOptions long_calls(double sigma) const {
    return patient({.work = lognormal(long_time(), sigma), .holds_worker = false});
  }
  void TearDown() override { EXPECT_EQ(refusals(), 0); }
};
INSTANTIATE_TEST_SUITE_P(Shapes, Coping, testing::Range(0, quick_shapes));

TEST_P(Coping, SteadyLoad) {
  offer(steady(busy()));
  run(40);
}

TEST_P(Coping, CheapAndCostlyRequestsOnOneRoute) {
  offer(steady(0.05 * 0.6 * busy()), patient({.cost = 10}));
  offer(steady(0.95 * 0.6 * busy()), patient({.cost = 0.53}));
  run(30);
}

TEST_P(Coping, LongCallsThatJoinQuickOnes) {
  const auto quick = offer(steady(busy() / 2), patient());
  offer(step(4, 0, busy() / 2), long_calls(0));
  run(8 + 2 * long_time() / beat);
  EXPECT_LT(median(quick, 4), 2);
}

TEST_P(Coping, LongCallsOnARouteOfTheirOwnThatOutnumberTheQuickOnes) {
  CallerOptions reports = long_calls(0.5);
  reports.own_route = true;
  const auto quick = offer(steady(0.03), patient());
  offer(step(4, 0, 0.3), reports);
  run(8 + 2 * long_time() / beat);
  EXPECT_LT(median(quick, 4), 2);
}

TEST_P(Coping, ASpellOfNothingButLongCalls) {
  const double spell = 2 * long_time() / beat;
  const auto quick = offer(steady(busy() / 2), patient());
  scale_load(quick, 4, 4 + spell / 3, 0);
  const auto slow = offer(step(4, 0, 0.1), long_calls(0));
  run(4 + spell);
  EXPECT_LT(median(quick, 4), 2);
  EXPECT_LT(latency(slow, 100), 1.01 * long_time());
}

TEST_P(Coping, NothingButLongPolls) {
  const Distribution wait{.mean = engine::from_seconds(long_time()),
                          .shape = Distribution::Shape::exponential,
                          .most = engine::from_seconds(3 * long_time())};
  const auto polls = offer(steady(0.2), patient({.work = wait, .holds_worker = false}));
  run(5 * long_time() / beat);
  EXPECT_LT(latency(polls, 50), long_time());
}

TEST_P(Coping, LongPollsWhoseCallersOftenLeave) {
  CallerOptions polls = long_calls(0.5);
  polls.timeout = long_time() / 2;
  offer(steady(busy() / 2), patient());
  offer(steady(busy() / 4), polls);
  run(8 + 2 * long_time() / beat);
}

TEST_P(Coping, AServiceThatMerelyGotSlower) {
  const double slowdown = std::pow(50, random.fraction());
  const auto callers = offer(steady(busy()), patient());
  change_service(4, shape.workers * 1000, slowdown);
  run(16 + slowdown);
  EXPECT_LT(median(callers, 4), 1.3 * slowdown);
}

TEST_P(Coping, ABurstAfterIdleness) {
  const auto callers = offer(steady(0.3), patient());
  scale_load(callers, 3, 8, 0);
  at(8, [&] {
    for (int i = 0; i < 20 * shape.workers; ++i) {
      playback->model().sources[callers].start_journey();
    }
  });
  run(16);
}

TEST_P(Coping, PausesOfAFifthOfASecond) {
  offer(steady(0.5), patient());
  for (const double when : {4, 8, 12, 16}) {
    pause(when, 200ms);
  }
  run(20);
}

TEST_P(Coping, OneCallAMinute) {
  const double rate = 1 / (60 * shape.capacity());
  const auto callers = offer(steady(rate));
  run(24 * 3600 / beat);
  EXPECT_GT(requests(callers).success(), 0.995);
}

TEST_P(Coping, CallersWithHopelessDeadlinesBesideOthers) {
  const auto others = offer(steady(busy() / 2), patient());
  offer(steady(busy() / 2), {.timeout = shape.service_time / 20});
  run(20);
  EXPECT_EQ(requests(others).success(), 1);
}

TEST(AVeryQuickService, IsNotHeldBelowItsLoadOnceAHiccupHasPassed) {
  Playback playback{"quick-service-hiccup"};
  EXPECT_TRUE(playback.run_until(2s).stats().limit);
  playback.expect_hypothesis();
  EXPECT_FALSE(playback.stats().limit);
}

TEST(ALimitLeftByABurst, DoesNotHoldBackAServiceThatThenTurnsSlower) {
  for (const std::uint64_t seed : {1, 2, 3}) {
    SCOPED_TRACE(seed);
    Playback playback{"slower-after-a-burst", seed};
    EXPECT_TRUE(playback.run_until(6s).stats().limit);
    playback.expect_hypothesis();
  }
}

}  // namespace
}  // namespace seawall::rehearsal
