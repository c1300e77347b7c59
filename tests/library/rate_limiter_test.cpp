#include <stdexcept>
#include <thread>

#include <gtest/gtest.h>

#include <seawall/rate_limiter.hpp>

namespace seawall {
namespace {

using namespace std::chrono_literals;

class RateLimiterTest : public testing::Test {
 protected:
  ManualClock clock;
  const TimePoint start = clock.now();
  RateLimiter limiter{{.rules = {{.rate = {10, 1s}, .burst = 2}}, .clock = clock}};
};

TEST_F(RateLimiterTest, ARefusalSaysExactlyWhenToComeBack) {
  EXPECT_TRUE(limiter.try_acquire({.weight = 2}));
  const auto refused = limiter.try_acquire();
  ASSERT_FALSE(refused);
  EXPECT_EQ(refused.error().reason, Reason::rate_limited);
  EXPECT_EQ(refused.error().retry_after, 100ms);
  EXPECT_FALSE(refused.error().may_have_run);
  clock.advance(100ms);
  EXPECT_TRUE(limiter.try_acquire());
}

TEST_F(RateLimiterTest, AcquireWaitsForItsPermits) {
  for (int i = 0; i < 12; ++i) {
    EXPECT_TRUE(limiter.acquire());
  }
  EXPECT_EQ(clock.now() - start, 1s);
}

TEST_F(RateLimiterTest, AWaitThatWouldOutlastTheDeadlineIsRefusedAtOnceAndTakesNothing) {
  EXPECT_TRUE(limiter.acquire({.weight = 2}));
  EXPECT_EQ(limiter.acquire({.deadline = 99ms}).error().reason, Reason::rate_limited);
  EXPECT_FALSE(limiter.acquire({.parent = Context{.deadline = start + 99ms}}));
  EXPECT_EQ(clock.now(), start);
  EXPECT_TRUE(limiter.acquire({.deadline = 100ms}));
}

TEST_F(RateLimiterTest, AWeightBeyondTheBurstIsRefusedWithNoTimeToComeBack) {
  const auto refused = limiter.acquire({.weight = 5});
  EXPECT_EQ(refused.error().reason, Reason::never_fits);
  EXPECT_FALSE(refused.error().retry_after);
}

TEST_F(RateLimiterTest, ACallThatIsStoppedOrOutOfTimeTakesNothing) {
  std::stop_source stop;
  stop.request_stop();
  const CallOptions stopped{.parent = Context{.stop = stop.get_token()}};
  EXPECT_EQ(limiter.try_acquire(stopped).error().reason, Reason::cancelled);
  EXPECT_EQ(limiter.try_acquire({.deadline = -1ms}).error().reason, Reason::expired);
  EXPECT_EQ(limiter.acquire({.deadline = -1ms}).error().reason, Reason::expired);
  EXPECT_TRUE(limiter.try_acquire({.weight = 2}));
}

TEST_F(RateLimiterTest, CopiesShareOneAllowanceAndItsReconfiguration) {
  const RateLimiter copy = limiter;
  copy.reconfigure({.rules = {{.rate = {1, 1min}, .keyed = true}}});
  EXPECT_TRUE(limiter.try_acquire({.key = "a"}));
  EXPECT_FALSE(copy.try_acquire({.key = "a"}));
  EXPECT_TRUE(copy.try_acquire({.key = "b"}));
}

TEST_F(RateLimiterTest, ABadRuleIsRejectedAndChangesNothing) {
  EXPECT_THROW(limiter.reconfigure({.rules = {{.rate = {1, 1s}}, {.rate = {0, 1s}}}}),
               std::invalid_argument);
  const std::vector<RateLimitOptions> too_many(17, {.rate = {1, 1s}});
  EXPECT_THROW(limiter.reconfigure({.rules = too_many}), std::invalid_argument);
  EXPECT_TRUE(limiter.try_acquire({.weight = 2}));
}

TEST(RateLimiter, AStopRequestEndsTheWaitAndFreesTheTurn) {
  const RateLimiter limiter{
      {.algorithm = RateAlgorithm::leaky_bucket, .rate = {1, 1h}, .max_wait = 2h}};
  EXPECT_TRUE(limiter.try_acquire());
  std::jthread waiter{[&](const std::stop_token& stop) {
    EXPECT_EQ(limiter.acquire({.parent = Context{.stop = stop}}).error().reason, Reason::cancelled);
  }};
  while (limiter.try_acquire().error().retry_after <= 1h) {
    std::this_thread::yield();
  }
  waiter = {};
  EXPECT_LE(limiter.try_acquire().error().retry_after, 1h);
}

}  // namespace
}  // namespace seawall
