#include <stdexcept>

#include <gtest/gtest.h>

#include <seawall/guard.hpp>

namespace seawall {
namespace {

using namespace std::chrono_literals;

/// How long the backoffs of a call take, if all of its attempts fail.
Duration backoffs_on(const ManualClock& clock, Duration deadline = 30s) {
  const Guard guard{{.deadline = deadline, .clock = clock}};
  const auto result = guard.call([] { throw std::runtime_error{"down"}; }, {.repeatable = true});
  EXPECT_EQ(result.error().attempts, 3);
  return clock.now().time_since_epoch();
}

TEST(ManualClockSeed, DecidesTheJitter) {
  EXPECT_EQ(backoffs_on(ManualClock{}), backoffs_on(ManualClock{}));
  EXPECT_EQ(backoffs_on(ManualClock{1}), backoffs_on(ManualClock{1}));
  EXPECT_NE(backoffs_on(ManualClock{1}), backoffs_on(ManualClock{2}));
}

TEST(ManualClockSeed, ByDefaultLetsThreeAttemptsFitAShortDeadline) {
  EXPECT_LT(backoffs_on(ManualClock{}, 100ms), 50ms);
}

}  // namespace
}  // namespace seawall
