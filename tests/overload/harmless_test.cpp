// A service that is coping is refused nothing, whatever its traffic looks like.
#include "overload/shape.hpp"

namespace seawall::model {
namespace {

class Coping : public RandomShape {
 protected:
  /// Few workers queue for long at a load that many take in their stride.
  [[nodiscard]] double busy() const { return shape.workers > 4 ? 0.75 : 0.5; }
  [[nodiscard]] double long_time() const { return std::max(10.0, 200 * shape.service_time); }
  [[nodiscard]] Callers patient(Callers callers = {}) const {
    callers.patience = 10 * long_time();
    return callers;
  }
  [[nodiscard]] Callers long_calls(double sigma) {
    return patient({.job = [this, sigma] {
      return Job{.time = world.lognormal(long_time(), sigma), .bypasses = true};
    }});
  }
  void TearDown() override { EXPECT_EQ(refusals(), 0); }
};
INSTANTIATE_TEST_SUITE_P(Shapes, Coping, testing::Range(0, quick_shapes));

TEST_P(Coping, SteadyLoad) {
  offer(steady(busy()));
  run(40);
}

TEST_P(Coping, CheapAndCostlyRequestsOnOneRoute) {
  offer(steady(0.6 * busy()), patient({.job = [this] {
          return Job{.time = work().time * (world.random.chance(0.05) ? 10 : 0.53)};
        }}));
  run(30);
}

TEST_P(Coping, LongCallsThatJoinQuickOnes) {
  const Callers& quick = offer(steady(busy() / 2), patient());
  offer(step(4, 0, busy() / 2), long_calls(0));
  run(8 + 2 * long_time() / beat);
  EXPECT_LT(median(quick, 4), 2);
}

TEST_P(Coping, LongCallsOnARouteOfTheirOwnThatOutnumberTheQuickOnes) {
  Callers reports = long_calls(0.5);
  reports.route = &world.route(route);
  const Callers& quick = offer(steady(0.03), patient());
  offer(step(4, 0, 0.3), reports);
  run(8 + 2 * long_time() / beat);
  EXPECT_LT(median(quick, 4), 2);
}

TEST_P(Coping, ASpellOfNothingButLongCalls) {
  const double spell = 2 * long_time() / beat;
  const Callers& quick =
      offer([&](double now) { return now < 4 || now > 4 + spell / 3 ? busy() / 2 : 0; }, patient());
  const Callers& slow = offer(step(4, 0, 0.1), long_calls(0));
  run(4 + spell);
  EXPECT_LT(median(quick, 4), 2);
  EXPECT_LT(slow.latency_at(1), 1.01 * long_time());
}

TEST_P(Coping, NothingButLongPolls) {
  const Callers& polls =
      offer(steady(0.2), patient({.job = [this] {
              const double event = -std::log(1 - world.random.fraction());
              return Job{.time = long_time() * std::min(event, 3.0), .bypasses = true};
            }}));
  run(5 * long_time() / beat);
  EXPECT_LT(polls.latency_at(0.5), long_time());
}

TEST_P(Coping, LongPollsWhoseCallersOftenLeave) {
  Callers polls = long_calls(0.5);
  polls.patience = long_time() / 2;
  offer(steady(busy() / 2), patient());
  offer(steady(busy() / 4), polls);
  run(8 + 2 * long_time() / beat);
}

TEST_P(Coping, AServiceThatMerelyGotSlower) {
  const double slowdown = std::pow(50, world.random.fraction());
  const Callers& callers = offer(steady(busy()), patient());
  at(4, [&] {
    service.resize(shape.workers * 1000);
    service.slowdown = slowdown;
  });
  run(16 + slowdown);
  EXPECT_LT(median(callers, 4), 1.3 * slowdown);
}

TEST_P(Coping, ABurstAfterIdleness) {
  Callers& callers = offer([](double now) { return now < 3 || now > 8 ? 0.3 : 0; }, patient());
  at(8, [&] {
    for (int i = 0; i < 20 * shape.workers; ++i) {
      world.call(callers);
    }
  });
  run(16);
}

TEST_P(Coping, PausesOfAFifthOfASecond) {
  offer(steady(0.5), patient());
  for (int pause = 1; pause < 5; ++pause) {
    at(4 * pause, [this] { service.stall(0.2); });
  }
  run(20);
}

TEST_P(Coping, OneCallAMinute) {
  const double rate = 1 / (60 * shape.capacity());
  const Callers& callers = offer(steady(rate));
  world.run(24 * 3600);
  EXPECT_GT(callers.success_share(), 0.995);
}

TEST_P(Coping, CallersWithHopelessDeadlinesBesideOthers) {
  const Callers& others = offer(steady(busy() / 2), patient());
  offer(steady(busy() / 2), {.patience = shape.service_time / 20});
  run(20);
  EXPECT_EQ(others.success_share(), 1);
}

// Requests share its wake-ups, so it is slower with more at once and yet serves more: 10,000 a
// second one at a time, and 25,000 ten at a time.
TEST(AVeryQuickService, IsNotHeldBelowItsLoadOnceAHiccupHasPassed) {
  World world{1};
  Service& service = world.service(100);
  engine::Route& route = world.guard({.deadline = off});
  const auto stats = [&] { return route.dependency().stats(world.time()); };
  const auto job = [&] {
    const double company = std::clamp<double>(stats().in_flight, 1, 100);
    return Job{.time = world.lognormal(0.0001 * std::pow(company, 0.6), 0.3)};
  };
  const Callers& callers = world.callers({.route = &route,
                                          .services = {&service},
                                          .rate = [](double /*now*/) { return 25'000; },
                                          .job = job,
                                          .patience = 1});
  world.at(1, [&] { service.slowdown = 5; });
  world.at(2, [&] {
    EXPECT_TRUE(stats().limit);
    service.slowdown = 1;
  });
  world.run(7);
  EXPECT_EQ(callers.success_share(3), 1);
  EXPECT_FALSE(stats().limit);
}

}  // namespace
}  // namespace seawall::model
