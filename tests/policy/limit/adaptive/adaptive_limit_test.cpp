#include "policy/limit/adaptive/adaptive_limit.hpp"

#include <vector>

#include <gtest/gtest.h>

namespace seawall::engine {
namespace {

/// Imposes a limit, and keeps calls waiting for it for five seconds, while the dependency answers
/// every second attempt with `refusal`. Returns whether the limit is still there.
bool stays_limited(LoadSignal refusal) {
  AdaptiveLimit limit;
  TimePoint now{1h};
  const auto attempt = [&](LoadSignal signal) {
    limit.arrive({}, now);
    const Limiter::Entry entry = limit.admit({}, now);
    now += 20ms;
    limit.release(entry, {.signal = signal, .latency = 20ms}, now);
  };
  for (int i = 0; i < 200; ++i) {
    attempt(LoadSignal::answered);
  }
  std::vector<Limiter::Entry> stuck(20);
  for (Limiter::Entry& entry : stuck) {
    entry = limit.admit({}, now);
  }
  now += 1s;
  for (const Limiter::Entry& entry : stuck) {
    limit.release(entry, {.signal = LoadSignal::timed_out, .latency = 1s}, now);
  }
  EXPECT_TRUE(limit.partition_of({}));

  for (int i = 0; i < 250; ++i) {
    attempt(i % 2 == 0 ? LoadSignal::answered : refusal);
    limit.note_demand(0, {.waiting = 10}, now);
  }
  return limit.partition_of({}).has_value();
}

TEST(AdaptiveLimit, LeavesTheQueueToASeawallThatShedsOnTheDependencysSide) {
  EXPECT_FALSE(stays_limited(LoadSignal::shed));
  EXPECT_TRUE(stays_limited(LoadSignal::overloaded));
}

}  // namespace
}  // namespace seawall::engine
