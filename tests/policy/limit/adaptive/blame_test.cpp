#include "policy/limit/adaptive/blame.hpp"

#include <array>

#include <gmock/gmock.h>

namespace seawall::engine {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

/// Lookups, reports and long polls that have each had ten ordinary seconds.
class Blame : public testing::Test {
 protected:
  Blame() {
    teach(lookups, 200, 0.02);
    teach(reports, 2, 1);
    teach(polls, 20, 10);
  }

  void teach(FlowState& flow, int rate, double latency) {
    flow.baseline.restart(latency);
    for (int second = 1; second <= 10; ++second) {
      for (int i = 0; i < rate; ++i) {
        flow.usual.add_arrival();
      }
      flow.usual.pass_time(static_cast<int>(rate * latency), true, start + second * 1s);
    }
  }
  /// Evenly over the next half second, with no answer.
  void send(FlowState& flow, int count) const {
    for (int i = 0; i < count; ++i) {
      static_cast<void>(flow.load.send(now + i * 500ms / count));
    }
  }

  const TimePoint start{1h};
  const TimePoint now = start + 10s;
  FlowState lookups{{0}, start, start};
  FlowState reports{{1}, start, start};
  FlowState polls{{2}, start, start};
  std::array<FlowState*, 3> flows{&lookups, &reports, &polls};
};

TEST_F(Blame, FallsOnWhatHasGrownAndNotOnWhatHasMostInFlight) {
  send(lookups, 100);
  send(reports, 20);
  send(polls, 10);
  EXPECT_THAT(find_surging(flows, now + 500ms), ElementsAre(&reports));
}

TEST_F(Blame, FallsOnNobodyWhenCallsComeAsUsualAndOnlyWait) {
  send(lookups, 100);
  send(reports, 1);
  send(polls, 10);
  EXPECT_THAT(find_surging(flows, now + 500ms), IsEmpty());
  EXPECT_EQ(find_hog(flows, lookups, now + 500ms), nullptr);
}

TEST_F(Blame, FallsOnAFlowWhoseAttemptsAnotherHasOvertaken) {
  send(lookups, 100);
  send(polls, 10);
  reports.load.answer(reports.load.send(now + 400ms), 1s, now + 500ms);
  EXPECT_EQ(find_hog(flows, reports, now + 500ms), &lookups);
  EXPECT_EQ(find_hog(flows, lookups, now + 500ms), nullptr);
}

TEST_F(Blame, AQueueExplainsTheSameDelayButNotAHundredTimesTheLatency) {
  reports.recent.assume(1.3);
  EXPECT_FALSE(is_unexplained(0.35, lookups, reports, now));
  EXPECT_TRUE(is_unexplained(2, lookups, reports, now));
}

}  // namespace
}  // namespace seawall::engine
