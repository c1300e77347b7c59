#include "proxy/request/queue_time.hpp"

#include <gtest/gtest.h>

namespace seawall::proxy {
namespace {

using namespace std::chrono_literals;

TEST(RequestStart, TheUnitFollowsFromTheSize) {
  const std::chrono::system_clock::time_point start{1'700'000'000'250ms};
  for (const char* text : {"t=1700000000.250", "1700000000.25", "1700000000250",
                           "t=1700000000250000", "1700000000250000000"}) {
    EXPECT_LE(std::chrono::abs(parse_request_start(text).value() - start), 1ms) << text;
  }
}

TEST(RequestStart, AWholeSecondCountsFromItsEnd) {
  EXPECT_EQ(parse_request_start("t=1700000000").value().time_since_epoch(), 1'700'000'001s);
}

TEST(RequestStart, WhatIsNoPlausibleTimeIsAbsent) {
  for (const char* text : {"", "t=", "0", "12.5", "17000000000", "-1700000000", "1.7e9", "nan",
                           "inf", "1700000000 ms", "99999999999999999999999"}) {
    EXPECT_FALSE(parse_request_start(text)) << text;
  }
}

class QueueTime : public testing::Test {
 protected:
  /// Of a request that comes `later` than the last.
  Duration wait_of(Duration age, Duration later = 10ms, std::uint8_t peer = 0,
                   Duration allowed = 2s) {
    return times_.wait_of({peer}, age, allowed, now_ += later);
  }

 private:
  QueueTimes times_;
  TimePoint now_{1h};
};

TEST_F(QueueTime, AClockThatIsBehindIsNoQueue) {
  EXPECT_EQ(wait_of(1h), 0s);
  EXPECT_EQ(wait_of(1h + 300ms), 300ms);
}

TEST_F(QueueTime, EachPeerHasItsOwnClock) {
  EXPECT_EQ(wait_of(0s, 10ms, 1), 0s);
  EXPECT_EQ(wait_of(1min, 10ms, 2), 0s);
}

TEST_F(QueueTime, ATimeFromTheFutureMakesNoOtherRequestLate) {
  EXPECT_EQ(wait_of(-1h), 0s);
  EXPECT_EQ(wait_of(1ms), 1ms);
}

TEST_F(QueueTime, AQueueThatBuildsUpIsCounted) {
  for (Duration age = 0s; age < 2s; age += 10ms) {
    ASSERT_EQ(wait_of(age, 100ms), age);
  }
}

TEST_F(QueueTime, AStallDoesNotEraseWhatWasLearnedBeforeIt) {
  wait_of(0s);
  EXPECT_EQ(wait_of(5min, 5min), 5min);
}

TEST_F(QueueTime, AnOccasionalLateRequestStaysLate) {
  for (int i = 0; i < 100; ++i) {
    ASSERT_EQ(wait_of(0s, 30s), 0s);
    ASSERT_EQ(wait_of(3s, 1s), 3s);
  }
}

TEST_F(QueueTime, AQueueThatHoversAtTheDeadlineGoesOnBeingRefused) {
  wait_of(0s);
  for (int i = 0; i < 100; ++i) {
    ASSERT_EQ(wait_of(2100ms, 100ms), 2100ms);
    ASSERT_EQ(wait_of(1900ms, 100ms), 1900ms);
  }
}

TEST_F(QueueTime, ASecondClockBehindOneAddressCostsTenRequests) {
  for (int i = 0; i < 1000; ++i) {
    ASSERT_EQ(wait_of(0s, 100ms), 0s);
    ASSERT_EQ(wait_of(3s, 100ms), i < 10 ? 3s : 0s) << i;
  }
}

TEST_F(QueueTime, ACallerWithAShortTimeoutHidesNoWaitOfTheOthers) {
  wait_of(0s);
  for (int i = 0; i < 100; ++i) {
    wait_of(800ms, 100ms, 0, 500ms);
    ASSERT_EQ(wait_of(800ms, 100ms), 800ms);
  }
}

TEST_F(QueueTime, AClockThatIsSetBackStopsCostingRequestsAfterASecond) {
  wait_of(0s);
  for (int i = 0; i < 100; ++i) {
    ASSERT_EQ(wait_of(1min), 1min);
  }
  EXPECT_EQ(wait_of(1min), 0s);
  EXPECT_EQ(wait_of(1min + 50ms), 50ms);
}

TEST_F(QueueTime, ASmallerChangeOfAClockIsLearnedWithinTwoPeriods) {
  wait_of(0s);
  wait_of(1s, 30s);
  EXPECT_EQ(wait_of(1s, 30s), 0s);
}

}  // namespace
}  // namespace seawall::proxy
