
#include <gtest/gtest.h>

#include "base/time.hpp"
#include "policy/limit/single_limit.hpp"

namespace seawall::engine {
namespace {

TEST(Aimd, AddsOneForASuccessAndTakesATenthForADropOrAVerySlowCall) {
  const auto aimd = make_aimd(20);
  aimd->record({.latency = 5s, .in_flight = 20});
  EXPECT_EQ(aimd->limit(), 21);
  aimd->record({.latency = 1ms, .in_flight = 20, .dropped = true});
  EXPECT_EQ(aimd->limit(), 18);
  aimd->record({.latency = 5'001ms, .in_flight = 18});
  EXPECT_EQ(aimd->limit(), 16);
}

}  // namespace
}  // namespace seawall::engine
