#include "policy/limit/wait_queue.hpp"

#include <array>
#include <deque>

#include <gtest/gtest.h>

namespace seawall::engine {
namespace {

class WaitQueueTest : public testing::Test {
 protected:
  WaitQueueTest() {
    queue.configure(10'000, std::nullopt);
    queue.set_capacity({.slots = 2, .latency = 10ms});
  }

  WaitQueue::Node* join(Criticality criticality = Criticality::critical, double share = 1) {
    queue.push(nodes.emplace_back(WaitQueue::Node{criticality, share}), now);
    return &nodes.back();
  }
  WaitQueue::Node* serve() {
    WaitQueue::Node* node = queue.next(now);
    if (node != nullptr) {
      queue.serve(*node, now);
    }
    return node;
  }
  /// Four callers give up, beside one that stays.
  WaitQueue::Node* overload() {
    WaitQueue::Node* stayer = join();
    const std::array leavers{join(), join(), join(), join()};
    now += 20ms;
    for (WaitQueue::Node* node : leavers) {
      EXPECT_FALSE(queue.overloaded(now));
      queue.withdraw(*node, now);
    }
    return stayer;
  }

  WaitQueue queue;
  std::deque<WaitQueue::Node> nodes;
  TimePoint now{1h};
};

TEST_F(WaitQueueTest, ServesTheMostCriticalThenTheLightestThenInOrder) {
  const auto* low = join(Criticality::sheddable, 0);
  const auto* first = join();
  const auto* second = join();
  const auto* light = join(Criticality::critical, 0.1);
  for (const auto* expected : {light, first, second, low}) {
    EXPECT_EQ(serve(), expected);
  }
  EXPECT_EQ(serve(), nullptr);
}

TEST_F(WaitQueueTest, OneThatFailsFastRefusesWhenNothingHasBeenServedForLong) {
  queue.set_capacity({.slots = 2, .latency = 10ms, .fails_fast = true});
  join();
  const auto* second = join();
  now += 400ms;
  serve();
  EXPECT_EQ(queue.pop_refused(now + 499ms), nullptr);
  EXPECT_EQ(queue.pop_refused(now + 500ms), second);
}

TEST_F(WaitQueueTest, OneThatGrowsSlowlyForLongIsOverloadedBeforeItHoldsASecondOfWork) {
  queue.set_capacity({.slots = 100, .latency = 50ms});
  for (; !queue.overloaded(now) && queue.size() < 2000; now += 10ms) {
    join();
  }
  EXPECT_GT(queue.size(), 500);
  EXPECT_LT(queue.size(), 1200);
}

TEST_F(WaitQueueTest, AFullQueueRefusesTheLeastCritical) {
  queue.configure(2, std::nullopt);
  join(Criticality::sheddable_plus);
  const auto* lowest = join(Criticality::sheddable);
  join(Criticality::critical_plus);
  EXPECT_EQ(queue.pop_refused(now), lowest);
  EXPECT_EQ(queue.pop_refused(now), nullptr);
}

TEST_F(WaitQueueTest, OnceCallersGiveUpTheNewIsServedAndTheOldRefused) {
  const auto* old = overload();
  const auto* earlier = join();
  const auto* later = join();
  EXPECT_EQ(serve(), later);
  EXPECT_EQ(queue.pop_refused(now + 9ms), nullptr);
  EXPECT_EQ(queue.pop_refused(now + 10ms), old);
  EXPECT_EQ(queue.expiry(*earlier, now), now + 30ms);
}

TEST_F(WaitQueueTest, ALightCallerMayWaitLongerThanThoseAtTheBack) {
  overload();
  EXPECT_EQ(queue.expiry(*join(Criticality::critical, 0.1), now), now + 500ms);
}

TEST_F(WaitQueueTest, AnOverloadedQueueHoldsNoMoreThanCouldBeServedInTime) {
  queue.set_capacity({.slots = 10, .latency = 10ms});
  overload();
  for (int i = 0; i < 100; ++i) {
    join();
  }
  while (queue.pop_refused(now) != nullptr) {
  }
  EXPECT_NEAR(queue.size(), 30, 1);
}

TEST_F(WaitQueueTest, CallersWhoGiveUpJustAfterBeingServedCountToo) {
  join();
  for (int i = 0; i < 4; ++i) {
    queue.note_late_service(400ms, now);
  }
  EXPECT_TRUE(queue.overloaded(now));
}

TEST_F(WaitQueueTest, PatientCallersOverloadItOnlyIfItKeepsGrowing) {
  for (int i = 0; i < 1000; ++i) {
    join();
  }
  for (int i = 0; i < 1000; ++i) {
    now += 5ms;
    serve();
    join();
    ASSERT_FALSE(queue.overloaded(now));
  }
  bool overloaded = false;
  for (int i = 0; i < 500; ++i) {
    now += 5ms;
    join();
    overloaded = overloaded || queue.overloaded(now);
  }
  EXPECT_TRUE(overloaded);
}

TEST_F(WaitQueueTest, MaxWaitIsTheOnlyBoundOnceItIsSet) {
  queue.configure(100, 5s);
  const auto* node = overload();
  EXPECT_EQ(queue.expiry(*node, now), node->since + 5s);
}

}  // namespace
}  // namespace seawall::engine
