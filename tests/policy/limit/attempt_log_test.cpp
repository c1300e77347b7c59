#include "policy/limit/attempt_log.hpp"

#include <string>
#include <thread>

#include <gtest/gtest.h>

#include "policy/limit/concurrency_limit.hpp"

namespace seawall::engine {
namespace {

class AttemptLogs : public testing::Test {
 protected:
  LogTicket start(CallerId caller, unsigned shard, Duration at) {
    log.make_room(shard);
    return log.write_start({.caller = caller, .shard = shard}, TimePoint{at}).value();
  }

  std::string replay() {
    std::string heard;
    log.replay([&](CallerId& state, const SlotClaim& claim,
                   TimePoint /*at*/) { heard += " +" + std::to_string(state = claim.caller); },
               [&](CallerId state, const LoadSample& /*sample*/, TimePoint /*at*/) {
                 heard += " -" + std::to_string(state);
               });
    return heard;
  }

  AttemptLog<CallerId> log;
};

TEST_F(AttemptLogs, ThreadsAreReplayedTogetherInOrderOfTimeAndOnce) {
  const LogTicket first = start(1, 0, 1ms);
  const LogTicket second = start(2, 1, 2ms);
  ASSERT_TRUE(log.write_end(second, {}, TimePoint{3ms}));
  ASSERT_TRUE(log.write_end(first, {}, TimePoint{4ms}));
  start(3, 1, 5ms);
  EXPECT_EQ(replay(), " +1 +2 -2 -1 +3");
  EXPECT_EQ(replay(), "");
}

TEST_F(AttemptLogs, AnAttemptKeepsItsStateAcrossReplaysWhileNumbersAreReused) {
  const LogTicket lasting = start(1, 0, 1ms);
  for (const CallerId caller : {2, 3, 4}) {
    ASSERT_TRUE(log.write_end(start(caller, 0, 2ms), {}, TimePoint{2ms}));
    EXPECT_TRUE(replay().ends_with(" -" + std::to_string(caller)));
  }
  EXPECT_EQ(log.redeem(lasting), 1);
}

TEST_F(AttemptLogs, AFullLogTakesNoMoreUntilItIsReplayed) {
  int written = 0;
  for (log.make_room(0); log.write_start({}, {}); log.make_room(0)) {
    ASSERT_LT(++written, 1000);
  }
  replay();
  EXPECT_TRUE(log.write_start({}, {}));
}

int in_flight(ConcurrencyLimit& limit, TimePoint now) {
  Stats stats;
  std::array<OperationStats, 1> operations;
  limit.report(stats, operations, now);
  return operations[0].in_flight;
}

TEST(LoggedLimit, CountsEveryAttemptOfEveryThreadHoweverItEnds) {
  ConcurrencyLimit limit;
  const TimePoint now{1h};
  limit.configure({}, now);
  std::array<std::array<ConcurrencyLimit::Permit, 10>, 4> held;
  {
    std::vector<std::jthread> threads;
    threads.reserve(held.size());
    for (unsigned shard = 0; shard < held.size(); ++shard) {
      threads.emplace_back([&, shard] {
        for (int attempt = 0; attempt < 5000; ++attempt) {
          ConcurrencyLimit::Permit& permit = held[shard][attempt % 10];
          attempt % 7 == 0 ? permit.release() : permit.settle({LoadSignal::answered}, now);
          EXPECT_TRUE(limit.try_acquire(permit, {.shard = shard % 3}, now));
        }
      });
    }
  }
  EXPECT_EQ(in_flight(limit, now), 40);
  held = {};
  EXPECT_EQ(in_flight(limit, now), 0);
}

}  // namespace
}  // namespace seawall::engine
