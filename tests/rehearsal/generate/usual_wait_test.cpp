#include "rehearsal/generate/usual_wait.hpp"

#include <vector>

#include <gtest/gtest.h>

namespace seawall::rehearsal {
namespace {

// The figures are like those of a few seconds of gunicorn with two workers.
TEST(FitWorkers, AWaitThatTheoryOverratesCostsNoWorker) {
  const std::vector<workload::OperationWorkload> operations{
      {.rate = 18.4, .work_seconds = 0.030, .spread = 0.8},
      {.rate = 7, .work_seconds = 0.074, .spread = 0.4},
      {.rate = 4, .work_seconds = 0.175, .spread = 0.25}};
  EXPECT_EQ(fit_workers(operations, 1, {.answers = 48, .busy_workers = 2.4}).workers, 2);
}

TEST(FitWorkers, ManyWorkersWithNoQueueAreThoseThatWereBusy) {
  const std::vector<workload::OperationWorkload> operations{
      {.rate = 40, .work_seconds = 0.1, .spread = 1}};
  const WorkerFit fit = fit_workers(operations, 2, {.answers = 122, .busy_workers = 12.2});
  EXPECT_EQ(fit.workers, 12);
  EXPECT_LT(fit.wait, 0.003);
}

TEST(FitWorkers, ACapacityBelowTheUsualLoadStillHasAWorker) {
  const std::vector<workload::OperationWorkload> operations{{.rate = 40, .work_seconds = 0.1}};
  EXPECT_EQ(fit_workers(operations, 1, {.answers = 1, .busy_workers = 0.1}).workers, 1);
}

}  // namespace
}  // namespace seawall::rehearsal
