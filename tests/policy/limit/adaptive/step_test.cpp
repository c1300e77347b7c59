#include "policy/limit/adaptive/step.hpp"

#include <cmath>

#include <gtest/gtest.h>

namespace seawall::engine {
namespace {

/// A precise window at this stretch, for a limit of that size.
QueueWindow window_at(double stretch, double limit) {
  return {.stretch = std::log(stretch),
          .error = 0.02,
          .samples = 100,
          .target = std::log(target_stretch(limit))};
}

/// Behind `workers` that are all busy, latency is in proportion to the attempts in flight.
double settled_limit(double workers, double limit) {
  QueueLimit state{.limit = limit};
  for (int i = 0; i < 50; ++i) {
    state = step(state, window_at(std::max(state.limit / workers, 1.0), state.limit)).next;
  }
  return state.limit;
}

TEST(QueueStep, SettlesJustAboveTheWorkersFromAboveAndFromBelow) {
  for (const double workers : {1.0, 16.0, 1000.0}) {
    const double limit = settled_limit(workers, 1);
    EXPECT_NEAR(limit / workers, target_stretch(limit), 0.02) << workers;
    EXPECT_NEAR(settled_limit(workers, 50 * workers), limit, 0.02 * limit) << workers;
  }
}

TEST(QueueStep, GuardsThatSeeOneLatencyEvenOut) {
  QueueLimit large{.limit = 20};
  QueueLimit small{.limit = 0.5};
  for (int i = 0; i < 300; ++i) {
    const double stretch = std::max((large.limit + small.limit) / 8, 1.0);
    large = {.limit = step(large, window_at(stretch, large.limit)).next.limit};
    small = {.limit = step(small, window_at(stretch, small.limit)).next.limit};
  }
  EXPECT_NEAR(large.limit, small.limit, 0.1);
}

TEST(QueueStep, ALimitThatIsNotReachedDoesNotRise) {
  QueueWindow window = window_at(1, 20);
  window.reached = false;
  const auto [next, reason] = step({.limit = 20}, window);
  EXPECT_EQ(next.limit, 20);
  EXPECT_EQ(reason, LimitReason::no_evidence);
}

TEST(QueueStep, ACutThatDoesNotLowerLatencyStopsAtHalf) {
  LimitStep<QueueLimit> result{{.limit = 40}};
  for (int i = 0; i < 10; ++i) {
    result = step(result.next, window_at(4, result.next.limit));
  }
  EXPECT_EQ(result.next.limit, 20);
  EXPECT_EQ(result.reason, LimitReason::no_effect);
}

TEST(QueueStep, ANewLimitAcceptsALevelLatencyAsSlownessUnlessCallersGiveUp) {
  const QueueLimit held{.limit = 20, .cut_from = 80, .stretch_then = std::log(4), .held = true};
  QueueWindow window = window_at(4, 20);
  window.may_accept_slower = true;
  EXPECT_EQ(step(held, window).reason, LimitReason::slower);
  EXPECT_EQ(step(held, window).next.limit, 80);
  window.timeouts = 0.05;
  EXPECT_EQ(step(held, window).reason, LimitReason::no_effect);
}

TEST(QueueStep, FailuresStopItRisingAndThenHalveItDownToAFraction) {
  QueueWindow window = window_at(1, 20);
  window.refusals = 0.2;
  EXPECT_EQ(step({.limit = 20}, window).next.limit, 20);
  window.refusals = 0.6;
  EXPECT_EQ(step({.limit = 20}, window).next.limit, 10);
  EXPECT_EQ(step({.limit = 0.1}, window).next.limit, 1.0 / 16);
}

TEST(QueueStep, AGuessedBaselineThatProvesTooHighIsLookedBelow) {
  QueueWindow window = window_at(0.5, 20);
  EXPECT_EQ(step({.limit = 20}, window).reason, LimitReason::quicker);
  EXPECT_EQ(step({.limit = 20}, window).next.limit, 20);
  window.baseline_trusted = false;
  EXPECT_EQ(step({.limit = 20}, window).next.limit, 10);
}

/// Of a slow partition that is asked for far more than it may have.
ProtectiveWindow others_at(double stretch, double load) {
  return {.length = 0.05,
          .slot_time = 1,
          .stretch = stretch,
          .slow = true,
          .load = load,
          .usual_load = 2,
          .demand = 100};
}

TEST(ProtectiveStep, TheFirstCutOfASlowFlowGoesToItsUsualLoad) {
  const auto [next, reason] = step(ProtectiveLimit{.limit = 30}, others_at(3, 30));
  EXPECT_EQ(next.limit, 2);
  EXPECT_EQ(next.harmful_load, 30);
  EXPECT_EQ(reason, LimitReason::others_delayed);
}

TEST(ProtectiveStep, RisesQuicklyExceptNearWhereItDidHarm) {
  EXPECT_DOUBLE_EQ(step({.limit = 4, .harmful_load = 10}, others_at(1, 4)).next.limit, 4.14);
  EXPECT_NEAR(step({.limit = 9, .harmful_load = 10}, others_at(1, 9)).next.limit, 9.0135, 1e-9);
}

TEST(ProtectiveStep, OthersWaitLongerIfThatLetsEveryCallBeServed) {
  ProtectiveWindow window = others_at(3, 8);
  window.demand = 9;
  EXPECT_EQ(step(ProtectiveLimit{.limit = 8}, window).reason, LimitReason::others_well);
  window.severe = true;
  EXPECT_EQ(step(ProtectiveLimit{.limit = 8}, window).reason, LimitReason::others_delayed);
}

TEST(ProtectiveStep, OnlySevereHarmTakesItBelowOne) {
  const ProtectiveLimit one{.limit = 1, .harmful_load = 3};
  ProtectiveWindow window = others_at(20, 1);
  EXPECT_EQ(step(one, window).next.limit, 1);
  window.severe = true;
  EXPECT_LT(step(one, window).next.limit, 1);
}

}  // namespace
}  // namespace seawall::engine
