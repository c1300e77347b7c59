#include "policy/limit/usage_table.hpp"

#include <gtest/gtest.h>

namespace seawall::engine {
namespace {

class UsageTableTest : public testing::Test {
 protected:
  /// Returns the caller, so that a new one can be named afterwards.
  CallerId serve(CallerId caller, Duration span, OperationId operation = 0) {
    table.charge(caller, operation, !table.knows(caller), span, now);
    return caller;
  }
  [[nodiscard]] double share(CallerId caller) const { return table.share_of(caller, 0); }
  CallerId stranger() { return random.next(); }

  UsageTable table;
  Random random{1};
  TimePoint now{1h};
};

TEST_F(UsageTableTest, NamesACallerOnlyWhileItHasMostOfTheTimeAmongSeveral) {
  const CallerId noisy = serve(stranger(), 3s);
  EXPECT_EQ(table.dominant_caller(), anonymous_caller);
  serve(stranger(), 2s);
  EXPECT_EQ(table.dominant_caller(), noisy);
  serve(stranger(), 2s);
  EXPECT_EQ(table.dominant_caller(), anonymous_caller);
}

TEST_F(UsageTableTest, RanksBySlotTimeAndNotByCalls) {
  const CallerId frequent = stranger();
  for (int i = 0; i < 50; ++i) {
    serve(frequent, 1ms);
  }
  const CallerId costly = serve(stranger(), 1s);
  EXPECT_LT(share(frequent), share(costly));
}

TEST_F(UsageTableTest, ACheapOperationGoesBeforeACostlyOne) {
  serve(anonymous_caller, 1s, 1);
  serve(anonymous_caller, 1ms, 2);
  EXPECT_LT(table.share_of(anonymous_caller, 2), table.share_of(anonymous_caller, 1));
}

TEST_F(UsageTableTest, AFloodOfNewIdentitiesNeitherBeatsNorEvictsACallerWithAHistory) {
  const CallerId regular = serve(stranger(), 100ms);
  for (int i = 0; i < 100'000; ++i) {
    serve(stranger(), 10ms);
  }
  EXPECT_TRUE(table.knows(regular));
  EXPECT_LT(1000 * share(regular), share(stranger()));
}

TEST_F(UsageTableTest, NewcomersGoFirstWhileTheyHaveHadAlmostNothing) {
  const CallerId regular = serve(stranger(), 1ms);
  serve(regular, 1s);
  EXPECT_EQ(share(stranger()), 0);
}

TEST_F(UsageTableTest, OldUsageIsForgiven) {
  const CallerId once_heavy = serve(stranger(), 100s);
  now += 1min;
  const CallerId light = serve(stranger(), 10ms);
  EXPECT_LT(share(once_heavy), share(light));
}

}  // namespace
}  // namespace seawall::engine
