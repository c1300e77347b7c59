#include "guard/attempt_state.hpp"

#include <gtest/gtest.h>

namespace seawall::engine {
namespace {

/// The breaker's state once one attempt in `locality` has succeeded and many have timed out.
BreakerState after_timeouts_on(Locality locality) {
  const TimePoint now{1h};
  const GuardOptions options{
      .breaker = {.min_calls = 4},
      .endpoints = {{.address = "a", .zone = "here"}, {.address = "b", .zone = "there"}},
      .zone = "here"};
  const auto dependency = std::make_shared<Dependency>(options, now - 1min);
  Route route{dependency, {}, now - 1min};
  Random random{1};
  for (int i = 0; i < 10; ++i) {
    AttemptState state;
    state.locality = locality;
    // The spillover limit comes into force with its first use.
    if (locality == Locality::remote && i == 0) {
      EXPECT_TRUE(dependency->spillover_limit().try_acquire(state.spillover_permit, {}, now));
    }
    state.started = now - (i == 0 ? 10ms : 2s);
    if (!dependency->gate().admit(state.gate_permit, {route.operation()}, Criticality::critical,
                                  random, now)) {
      state.settle(route, dependency->operations()[route.operation()],
                   {.outcome = i == 0 ? Outcome::success : Outcome::timeout},
                   AttemptState::End::reported, 0, random, now);
    }
  }
  return dependency->stats(now).breaker;
}

TEST(AttemptState, TimeoutsUnderTheSpilloverLimitAreOverloadAndSpareTheBreaker) {
  EXPECT_EQ(after_timeouts_on(Locality::remote), BreakerState::closed);
  EXPECT_EQ(after_timeouts_on(Locality::local), BreakerState::open);
}

/// The breaker's state after one attempt that took a second, in which the driver stalled so.
BreakerState after_stalls(Outcome outcome, const std::vector<Duration>& stalls) {
  const TimePoint start{1h};
  const GuardOptions options{.attempt_timeout = 1s,
                             .breaker = {.slow_call = 500ms, .min_calls = 1}};
  const auto dependency = std::make_shared<Dependency>(options, start);
  Route route{dependency, {}, start};
  Random random{1};
  AttemptState state;
  state.started = start;
  EXPECT_FALSE(dependency->gate().admit(state.gate_permit, {route.operation()},
                                        Criticality::critical, random, start));
  TimePoint now = start;
  for (const Duration stall : stalls) {
    dependency->driver_lagged(stall, now += stall);
  }
  state.settle(route, dependency->operations()[route.operation()], {.outcome = outcome},
               AttemptState::End::reported, 0, random, start + 1s);
  return dependency->stats(start + 1s).breaker;
}

TEST(AttemptState, TimeInWhichTheDriverStalledIsNotHeldAgainstTheDependency) {
  for (const Outcome outcome : {Outcome::success, Outcome::timeout}) {
    EXPECT_EQ(after_stalls(outcome, {}), BreakerState::open);
    EXPECT_EQ(after_stalls(outcome, {900ms}), BreakerState::closed);
    EXPECT_EQ(after_stalls(outcome, {900ms, 6ms}), BreakerState::closed);
  }
}

TEST(AttemptState, ADriverThatIsAlwaysALittleLateStillNoticesAHang) {
  EXPECT_EQ(after_stalls(Outcome::timeout, std::vector<Duration>(100, 10ms)), BreakerState::open);
}

}  // namespace
}  // namespace seawall::engine
