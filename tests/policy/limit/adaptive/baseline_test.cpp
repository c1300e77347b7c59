#include "policy/limit/adaptive/baseline.hpp"

#include <gtest/gtest.h>

namespace seawall::engine {
namespace {

class BaselineTest : public testing::Test {
 protected:
  BaselineTest() {
    answer_for(5, [](double) { return 0.020; });
  }

  /// 500 answers a second, whose latency depends on the seconds since they began.
  void answer_for(double seconds, const auto& latency, bool may_rise = true) {
    for (int i = 0; i < seconds * 500; ++i) {
      now += 2ms;
      baseline.learn(std::log(latency(i / 500.0)), 10, may_rise, now);
    }
  }

  Baseline baseline;
  TimePoint now{1h};
};

TEST_F(BaselineTest, FallsAtOnce) {
  answer_for(0.1, [](double) { return 0.005; });
  EXPECT_NEAR(baseline.latency(), 0.005, 0.002);
}

TEST_F(BaselineTest, RisesToALatencyThatStaysLevelAndCanTakeThatBack) {
  answer_for(1.5, [](double) { return 0.080; });
  EXPECT_NEAR(baseline.latency(), 0.020, 0.001);
  answer_for(1, [](double) { return 0.080; });
  EXPECT_NEAR(baseline.latency(), 0.080, 0.004);
  baseline.retract();
  EXPECT_NEAR(baseline.latency(), 0.020, 0.001);
}

TEST_F(BaselineTest, DoesNotFollowALatencyThatKeepsRising) {
  answer_for(4, [](double time) { return 0.040 + time / 2; });
  EXPECT_NEAR(baseline.latency(), 0.020, 0.001);
}

TEST_F(BaselineTest, DoesNotRiseWhenToldNotTo) {
  answer_for(
      10, [](double) { return 0.080; }, false);
  EXPECT_NEAR(baseline.latency(), 0.020, 0.001);
}

TEST_F(BaselineTest, IsMovedLittleByLongPollsAmongQuickCalls) {
  int count = 0;
  answer_for(60, [&count](double) { return ++count % 100 == 0 ? 30 : 0.020; });
  EXPECT_LT(baseline.latency(), 0.025);
}

}  // namespace
}  // namespace seawall::engine
