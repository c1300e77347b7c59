
#include <gtest/gtest.h>

#include "policy/rate/limited.hpp"

namespace seawall::engine {
namespace {

TEST(SlidingCounter, ThePreviousWindowsCallsExpireOneByOne) {
  Limited limited{{.algorithm = sliding_counter, .rate = {50, 1min}}};
  for (int second = 0; second < 42; ++second, limited.now += 1s) {
    EXPECT_FALSE(limited.take().refusal);
  }
  limited.now += 33s;
  // At 75 s, those of seconds 16 to 41 still count.
  EXPECT_EQ(limited.drain(), 50 - 26);
}

TEST(SlidingCounter, ABatchCountsForExactlyOnePeriod) {
  Limited limited{{.algorithm = sliding_counter, .rate = {50, 1min}}};
  limited.take();
  limited.now += 1min;
  EXPECT_EQ(limited.drain(), 50);
  limited.now += 1min - 1ns;
  EXPECT_EQ(limited.drain(), 0);
  limited.now += 1ns;
  EXPECT_EQ(limited.drain(), 50);
}

}  // namespace
}  // namespace seawall::engine
