
#include <gtest/gtest.h>

#include "base/time.hpp"
#include "policy/limit/single_limit.hpp"

namespace seawall::engine {
namespace {

/// The limit after `sample`, from a limit of 10 and a baseline of 10 ms.
int vegas_after(const SingleLimit::Sample& sample) {
  const auto vegas = make_vegas(10, Random{1});
  vegas->record({.latency = 10ms, .in_flight = 10});
  vegas->record(sample);
  return vegas->limit();
}

TEST(Vegas, MovesByTheQueueThatItEstimates) {
  EXPECT_EQ(vegas_after({.latency = 10ms, .in_flight = 11}), 16);
  EXPECT_EQ(vegas_after({.latency = 12ms, .in_flight = 11}), 11);
  EXPECT_EQ(vegas_after({.latency = 14ms, .in_flight = 14}), 10);
  EXPECT_EQ(vegas_after({.latency = 50ms, .in_flight = 11}), 9);
}

TEST(Vegas, AQuickRefusalDoesNotBecomeTheBaseline) {
  const auto vegas = make_vegas(10, Random{1});
  vegas->record({.latency = 10ms, .in_flight = 10});
  vegas->record({.latency = 1us, .in_flight = 10, .dropped = true});
  vegas->record({.latency = 10ms, .in_flight = 10});
  EXPECT_EQ(vegas->limit(), 15);
}

TEST(Vegas, RecoversFromOneFreakishlyFastSample) {
  const auto vegas = make_vegas(usual_first_limit, Random{1});
  vegas->record({.latency = 0ns, .in_flight = 1});
  for (int i = 0; i < 700; ++i) {
    vegas->record({.latency = 10ms, .in_flight = vegas->limit()});
  }
  EXPECT_GT(vegas->limit(), 20);
}

}  // namespace
}  // namespace seawall::engine
