#include "policy/limit/adaptive/slots.hpp"

#include <gtest/gtest.h>

namespace seawall::engine {
namespace {

TEST(Slots, AQuarterOfOneRestsThreeTimesAsLongAsItWasUsedEvenAfterThereWasNoLimit) {
  Slots slots;
  const TimePoint start{1h};
  slots.pass_time(HUGE_VAL, 0, 10, start - 1s);
  ASSERT_TRUE(slots.has_room(0.25, 0, start));
  slots.pass_time(0.25, 0, 10, start);
  slots.pass_time(0.25, 1, 10, start + 1s);
  EXPECT_FALSE(slots.has_room(0.25, 0, start + 3900ms));
  EXPECT_TRUE(slots.has_room(0.25, 0, start + 4100ms));
}

}  // namespace
}  // namespace seawall::engine
