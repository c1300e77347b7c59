#include "proxy/workload/workload_estimator.hpp"

#include <cmath>
#include <initializer_list>
#include <string>

#include <gtest/gtest.h>

#include "base/time.hpp"

namespace seawall::workload {
namespace {

/// One operation in one second. What is neither answered nor failed is shed.
struct Flowing {
  std::string name;
  int calls;
  int answers;
  double seconds;
  int errors = 0;
};

class Estimating : public testing::Test {
 protected:
  void pass(int seconds, std::initializer_list<Flowing> flows, double hang_ups = 0) {
    for (int second = 0; second < seconds; ++second) {
      Interval interval{.began = now_++,
                        .seconds = 1,
                        .replica_seconds = replicas_,
                        .hang_ups = hang_ups,
                        .hang_up_seconds = hang_ups * 1.5};
      for (const Flowing& flow : flows) {
        OperationCounts& counts = interval.operations[{flow.name}];
        counts.calls = flow.calls;
        counts.successes = flow.answers;
        counts.refusals = flow.calls - flow.answers - flow.errors;
        interval.shed += counts.refusals;
        for (int answer = 0; answer < flow.answers; ++answer) {
          counts.latency.add(engine::from_seconds(flow.seconds));
        }
      }
      estimator_.add(std::move(interval));
    }
  }

  /// It keeps 4 workers busy.
  void calm(int seconds) { pass(seconds, {{"GET /a", 100, 100, 0.02}, {"GET /b", 10, 10, 0.2}}); }
  /// It keeps 10 busy, behind a queue of 20 ms.
  void overload(int seconds, double hang_ups = 0) {
    pass(seconds, {{"GET /a", 100, 100, 0.04}, {"GET /b", 90, 40, 0.22}}, hang_ups);
  }

  [[nodiscard]] UpstreamWorkload estimate() const { return estimator_.estimate("shop"); }

  double replicas_ = 1;
  std::chrono::sys_seconds now_{};
  WorkloadEstimator estimator_;
};

TEST_F(Estimating, CalmTrafficGivesRatesAndWorkButNoCapacity) {
  calm(10);
  const UpstreamWorkload seen = estimate();
  ASSERT_EQ(seen.operations.size(), 2);
  EXPECT_DOUBLE_EQ(seen.operations[1].rate, 10);
  EXPECT_NEAR(seen.operations[1].work_seconds, 0.2, 1e-6);
  EXPECT_FALSE(seen.capacity);
  EXPECT_FALSE(seen.patience_seconds);
}

TEST_F(Estimating, AnOverloadGivesTheCapacityOfEachReplicaAndLeavesTheUsualAlone) {
  replicas_ = 2;
  calm(10);
  overload(6, 3);
  calm(5);
  const UpstreamWorkload seen = estimate();
  EXPECT_EQ(seen.replicas, 2);
  EXPECT_NEAR(seen.capacity.value().busy_workers, 5, 1e-3);
  EXPECT_DOUBLE_EQ(seen.operations[1].rate, 10);
  EXPECT_NEAR(seen.operations[0].work_seconds, 0.02, 1e-6);
  EXPECT_EQ(seen.patience_seconds, 1.5);
  EXPECT_TRUE(seen.operations[0].holds_worker);
}

TEST_F(Estimating, ASecondInWhichTheLimitDrainsTheQueueDoesNotLowerTheCapacity) {
  calm(10);
  overload(2);
  pass(1, {{"GET /a", 100, 100, 0.04}, {"GET /b", 90, 5, 0.22}});
  overload(4);
  EXPECT_NEAR(estimate().capacity.value().busy_workers, 10, 1e-3);
}

TEST_F(Estimating, AnOverloadIsRememberedThroughLaterTroubles) {
  overload(200);
  for (int round = 0; round < 30; ++round) {
    calm(100);
    pass(20, {{"GET /a", 100, 50, 0.1}, {"GET /b", 10, 5, 2}});
  }
  EXPECT_NEAR(estimate().capacity.value().busy_workers, 10, 1e-3);
}

TEST_F(Estimating, AnOperationThatTurnsSlowRevealsNoCapacity) {
  calm(20);
  pass(10, {{"GET /a", 100, 100, 0.04}, {"GET /b", 10, 4, 2}});
  EXPECT_FALSE(estimate().capacity);
  EXPECT_NEAR(estimate().operations[1].work_seconds, 0.2, 1e-6);
}

TEST_F(Estimating, AFixedLimitThatShedsBeforeTheServiceQueuesRevealsNoCapacity) {
  calm(20);
  pass(10, {{"GET /a", 100, 100, 0.02}, {"GET /b", 90, 15, 0.2}});
  EXPECT_FALSE(estimate().capacity);
}

TEST_F(Estimating, AQueueThatNothingShedsRevealsTheCapacity) {
  calm(20);
  pass(10, {{"GET /a", 250, 250, 0.5}, {"GET /b", 25, 25, 0.7}});
  EXPECT_NEAR(estimate().capacity.value().busy_workers, 10, 1e-3);
}

TEST_F(Estimating, OverloadAloneGivesNoOperations) {
  overload(20);
  EXPECT_TRUE(estimate().operations.empty());
}

TEST_F(Estimating, AnOperationThatStaysPromptNeedsNoWorker) {
  pass(10, {{"GET /a", 100, 100, 0.04}, {"GET /cached", 300, 300, 0.001}});
  pass(10, {{"GET /a", 500, 200, 0.08}, {"GET /cached", 300, 300, 0.002}});
  EXPECT_FALSE(estimate().operations[1].holds_worker);
  EXPECT_NEAR(estimate().capacity.value().busy_workers, 8, 1e-3);
}

TEST_F(Estimating, TimeWithOnlyHealthChecksDoesNotLowerTheRates) {
  pass(50, {{"GET /health", 1, 1, 0.001}});
  calm(10);
  pass(400, {{"GET /health", 1, 1, 0.001}});
  EXPECT_DOUBLE_EQ(estimate().operations[0].rate, 100);
}

TEST_F(Estimating, AnHourOfOnlyHealthChecksBeforeTheTrafficDoesNotChangeTheMix) {
  pass(3600, {{"GET /health", 1, 1, 0.001}});
  calm(60);
  EXPECT_NEAR(estimate().operations[0].rate, 100, 1);
}

TEST_F(Estimating, TheRateIsThatOfTheBusiestCalmMinutes) {
  calm(1200);
  pass(240, {{"GET /a", 200, 200, 0.02}, {"GET /b", 20, 20, 0.2}});
  calm(1200);
  EXPECT_NEAR(estimate().operations[0].rate, 200, 1e-6);
}

TEST_F(Estimating, SparseTrafficCountsItsSilentSeconds) {
  for (int round = 0; round < 120; ++round) {
    pass(1, {{"GET /a", 1, 1, 0.02}});
    pass(9, {});
  }
  EXPECT_NEAR(estimate().operations[0].rate, 0.1, 0.01);
}

TEST_F(Estimating, UsualErrorsAreKept) {
  pass(10, {{"GET /a", 100, 80, 0.02, 20}});
  EXPECT_NEAR(estimate().operations[0].errors, 0.2, 1e-9);
}

}  // namespace
}  // namespace seawall::workload
