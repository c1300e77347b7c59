#include "proxy/resources/worker_load.hpp"

#include <vector>

#include <gmock/gmock.h>

namespace seawall::proxy {
namespace {

/// How many connections each worker has after `count` more have come at once.
std::vector<std::size_t> after_arrivals(std::vector<WorkerReading> workers, std::size_t count) {
  for (std::size_t turn = 0; turn < count; ++turn) {
    ++workers[least_busy(workers, turn)].connections;
  }
  std::vector<std::size_t> counts;
  counts.reserve(workers.size());
  for (const WorkerReading& worker : workers) {
    counts.push_back(worker.connections);
  }
  return counts;
}

TEST(LeastBusy, AmongQuietWorkersItIsTheOneWithFewestConnectionsWhoseverTurnItIs) {
  const std::vector<WorkerReading> workers{{0.001, 3, 3}, {0.02, 1, 1}, {0, 2, 2}};
  for (std::size_t turn = 0; turn < workers.size(); ++turn) {
    EXPECT_EQ(least_busy(workers, turn), 1U);
  }
}

TEST(LeastBusy, OneHeavyConnectionOutweighsManyIdleOnes) {
  EXPECT_THAT(after_arrivals({{0.95, 1, 1}, {0.05, 200, 200}}, 20), testing::ElementsAre(1, 220));
}

TEST(LeastBusy, ABurstIsNotAllGivenToTheWorkerThatWasLeastBusy) {
  EXPECT_THAT(after_arrivals({{0.62, 10, 10}, {0.42, 10, 10}}, 100),
              testing::Each(testing::Ge(55U)));
}

TEST(LeastBusy, LoadThatHasLeftDoesNotCount) {
  EXPECT_EQ(least_busy(std::vector<WorkerReading>{{0.3, 5, 5}, {0.9, 5, 0}}, 0), 1U);
}

}  // namespace
}  // namespace seawall::proxy
