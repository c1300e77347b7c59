// The breaker's own arithmetic. tests/guard/gate_test.cpp has it among whole calls.
#include "policy/breaker.hpp"

#include <gtest/gtest.h>

namespace seawall::engine {
namespace {

using enum BreakerState;

class BreakerRule : public testing::Test {
 protected:
  /// Returns the state afterwards.
  BreakerState record(int times, Outcome outcome, Duration latency = 1ms) {
    for (int i = 0; i < times; ++i) {
      const auto permit = breaker.admit(random, now);
      if (permit) {
        breaker.record(*permit, outcome, latency, random, now);
      }
    }
    return breaker.state();
  }

  Duration sit_out_cool_down() {
    const Duration length = breaker.open_until() - now;
    now += length;
    return length;
  }

  Random random{1};
  TimePoint now{1h};
  Breaker breaker{{.ramp = 0s}};
};

TEST_F(BreakerRule, OpensAtTheFailureRateOnceThereAreEnoughCalls) {
  EXPECT_EQ(record(10, Outcome::success), closed);
  EXPECT_EQ(record(9, Outcome::transient), closed);
  EXPECT_EQ(record(1, Outcome::transient), open);
}

TEST_F(BreakerRule, FailuresFromBeforeARecoveryDoNotOpenIt) {
  record(19, Outcome::transient);
  EXPECT_EQ(record(10, Outcome::success), closed);
  EXPECT_EQ(record(1, Outcome::transient), closed);
  EXPECT_EQ(record(4, Outcome::transient), open);
}

TEST_F(BreakerRule, CallsThatHungBeforeARecoveryDoNotOpenItWhenTheyTimeOut) {
  record(1, Outcome::success);
  now += 5s;
  record(4, Outcome::success);
  EXPECT_EQ(record(100, Outcome::timeout, 3s), closed);
  now += 4s;
  EXPECT_EQ(record(20, Outcome::timeout, 3s), open);
}

TEST_F(BreakerRule, StaysClosedJustBelowTheFailureRate) {
  record(11, Outcome::success);
  EXPECT_EQ(record(10, Outcome::transient), closed);
}

TEST_F(BreakerRule, ForgetsWhatIsOlderThanItsWindow) {
  record(19, Outcome::transient);
  now += 10s;
  EXPECT_EQ(record(19, Outcome::transient), closed);
  now += 8999ms;
  EXPECT_EQ(record(1, Outcome::transient), open);
}

TEST_F(BreakerRule, SlowMeansOverTheThresholdAndFailsProbesToo) {
  breaker.configure({.slow_call = 100ms}, now);
  EXPECT_EQ(record(20, Outcome::success, 100ms), closed);
  EXPECT_EQ(record(20, Outcome::success, 101ms), open);
  sit_out_cool_down();
  EXPECT_EQ(record(2, Outcome::success, 101ms), open);
}

TEST_F(BreakerRule, TheCoolDownDoublesWithJitterToItsCapAndStartsOverAfterARecovery) {
  record(20, Outcome::transient);
  for (const Duration least : {500ms, 1000ms, 1666ms, 1666ms}) {
    const Duration length = sit_out_cool_down();
    EXPECT_GT(length, least);
    EXPECT_LE(length, std::min<Duration>(least * 121 / 100, 2s));
    record(2, Outcome::transient);
  }
  sit_out_cool_down();
  EXPECT_EQ(record(4, Outcome::success), closed);
  now += 10s;
  record(20, Outcome::transient);
  EXPECT_LE(sit_out_cool_down(), 600ms);
}

TEST_F(BreakerRule, ClosingClearsTheWindow) {
  record(20, Outcome::transient);
  sit_out_cool_down();
  record(4, Outcome::success);
  EXPECT_EQ(record(19, Outcome::transient), closed);
}

TEST_F(BreakerRule, AForcedStateHoldsUntilItIsReleased) {
  breaker.configure({.force = BreakerForce::open}, now);
  now += 24h;
  EXPECT_FALSE(breaker.admit(random, now));
  breaker.configure({.force = BreakerForce::closed}, now);
  EXPECT_EQ(record(100, Outcome::transient), closed);
  breaker.configure({}, now);
  EXPECT_EQ(record(20, Outcome::transient), open);
  breaker.configure({.min_calls = 50}, now);
  EXPECT_EQ(breaker.state(), open);
}

}  // namespace
}  // namespace seawall::engine
