#include "policy/limit/adaptive/flow_load.hpp"

#include <vector>

#include <gtest/gtest.h>

#include "base/random.hpp"

namespace seawall::engine {
namespace {

constexpr TimePoint zero{1h};

TEST(FlowLoad, AnAbandonedAttemptIsLoadUntilALaterOneIsAnswered) {
  FlowLoad load;
  const auto earlier = load.send(zero);
  const auto abandoned = load.send(zero + 1ms);
  const auto refused = load.send(zero + 2ms);
  const auto later = load.send(zero + 3ms);
  load.abandon(abandoned);
  load.answer(earlier, 1s, zero + 10ms);
  load.reply(refused, zero + 11ms);
  EXPECT_EQ(load.load(), 2);
  load.answer(later, 1s, zero + 12ms);
  EXPECT_EQ(load.load(), 0);
}

TEST(FlowLoad, AnAttemptThatWasOvertakenLongAgoIsInNoQueue) {
  FlowLoad load;
  const auto poll = load.send(zero);
  load.answer(load.send(zero + 50ms), 100ms, zero + 60ms);
  EXPECT_EQ(load.queue_load(), 1);
  EXPECT_TRUE(load.overtaken(poll));
  load.answer(load.send(zero + 150ms), 100ms, zero + 160ms);
  EXPECT_EQ(load.queue_load(), 0);
  EXPECT_EQ(load.sent_before(zero + 1s, false), 1);
  load.abandon(poll);
  EXPECT_EQ(load.load(), 0);
}

TEST(FlowLoad, SilenceCountsFromTheThirdUnansweredAttemptOrTheLastReply) {
  FlowLoad load;
  std::vector<FlowLoad::Sequence> sent;
  for (int i = 0; i < 5; ++i) {
    EXPECT_EQ(load.silent_since(), i < 3 ? never : zero + 2ms);
    sent.push_back(load.send(zero + i * 1ms));
  }
  load.reply(sent[4], zero + 9ms);
  EXPECT_EQ(load.silent_since(), zero + 9ms);
  load.excuse_silence(5ms, zero + 20ms);
  EXPECT_EQ(load.silent_since(), zero + 14ms);
}

TEST(FlowLoad, CountsBalanceWhateverTheOrderAndPastTheLargestLog) {
  Random random{1};
  FlowLoad load;
  std::vector<FlowLoad::Sequence> open{load.send(zero)};
  TimePoint now = zero;
  for (int i = 0; i < 200'000; ++i) {
    now += 1us;
    if (open.size() < 2 || random.chance(0.5)) {
      open.push_back(load.send(now));
      continue;
    }
    // The first attempt stays. For most of the run nothing is answered, so the log fills.
    std::swap(open.back(), open[1 + random.below(static_cast<std::uint32_t>(open.size() - 1))]);
    if (i > 180'000 && random.chance(0.5)) {
      load.answer(open.back(), 1ms, now);
    } else {
      random.chance(0.5) ? load.abandon(open.back()) : load.reply(open.back(), now);
    }
    open.pop_back();
    ASSERT_EQ(load.in_flight(), open.size());
    ASSERT_GE(load.queue_load(), 0);
  }
  for (const auto attempt : open) {
    load.reply(attempt, now);
  }
  load.answer(load.send(now), 1ms, now);
  EXPECT_EQ(load.load(), 0);
}

}  // namespace
}  // namespace seawall::engine
