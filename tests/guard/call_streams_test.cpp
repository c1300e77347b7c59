#include <gtest/gtest.h>

#include "guard/scene.hpp"

namespace seawall::engine {
namespace {

constexpr ConcurrencyOptions learning{.queue = 0, .algorithm = LimitAlgorithm::aimd};

TEST(Streams, HoldNoSlotOfALimitThatLearns) {
  Scene scene{{.concurrency = learning}};
  const int limit = scene.stats().limit.value_or(0);
  for (int i = 0; i < 3 * limit; ++i) {
    Caller& upload = scene.start(always(silence));
    ASSERT_FALSE(upload.over());
    upload.engine().treat_as_stream(0, never, scene.now());
    scene.start(always(silence)).engine().commit(0, scene.now());
  }
  EXPECT_EQ(scene.call(always(ok())).ending(), "success");
}

TEST(Streams, KeepTheirPlaceInABulkhead) {
  Scene scene{{.concurrency = {.limit = 2, .queue = 0}}};
  scene.start(always(silence)).engine().treat_as_stream(0, never, scene.now());
  scene.start(always(silence)).engine().commit(0, scene.now());
  EXPECT_EQ(scene.call(always(ok())).ending(), "bulkhead_full");
}

TEST(Streams, AnUploadOutlivesTheDeadlineAndIsNotSentAgain) {
  Scene scene{{.deadline = 2s}};
  Caller& upload = scene.start(always(ends(Outcome::transient, 1min)), repeatable);
  upload.engine().treat_as_stream(0, never, scene.now());
  scene.run_for(59s);
  EXPECT_FALSE(upload.over());
  scene.run_for(1min);
  EXPECT_EQ(upload.ending(), "failed");
  EXPECT_EQ(upload.sent.size(), 1);
}

TEST(Uploads, OneThatMovesRestartsTheRoutesDeadlineButNotItsCallers) {
  Scene scene{{.deadline = 2s}};
  Caller& patient = scene.start(always(silence));
  Caller& hasty = scene.start(always(silence), {.deadline = scene.now() + 2500ms});
  scene.run_for(1900ms);
  patient.engine().restart_time(0, scene.now());
  hasty.engine().restart_time(0, scene.now());
  scene.run_for(1900ms);
  EXPECT_FALSE(patient.over());
  EXPECT_EQ(hasty.ending(), "timeout");
  scene.run_for(100ms);
  EXPECT_EQ(patient.ending(), "timeout");
}

TEST(KeptSlots, OutlastACallerUnderAFixedLimitForTheRoutesDeadline) {
  Scene scene{{.deadline = 2s, .concurrency = {.limit = 1, .queue = 0}}};
  Caller& leaver = scene.start(always(silence));
  auto kept = leaver.engine().keep_slots(0, scene.now());
  EXPECT_EQ(kept ? kept->until : never, scene.now() + 2s);
  leaver.hang_up();
  EXPECT_EQ(leaver.ending(), "cancelled");
  EXPECT_EQ(scene.call(always(ok())).ending(), "bulkhead_full");
  kept.reset();
  EXPECT_EQ(scene.call(always(ok())).ending(), "success");
}

TEST(Streams, AreTimedToTheStartOfTheirAnswer) {
  Scene scene{{.breaker = {.slow_call = 100ms, .min_calls = 1}}};
  Caller& stream = scene.start(always(ok(900ms)));
  scene.run_for(10ms);
  stream.engine().commit(0, scene.now());
  scene.run_for(1s);
  EXPECT_EQ(stream.ending(), "success");
  EXPECT_EQ(scene.stats().breaker, BreakerState::closed);
  scene.call(always(ok(900ms)));
  EXPECT_EQ(scene.stats().breaker, BreakerState::open);
}

TEST(Streams, ALateFailureCountsButIsNotRetried) {
  Scene scene{{.breaker = {.min_calls = 2}}};
  for (int i = 0; i < 2; ++i) {
    Caller& stream = scene.start(always(ends(Outcome::transient, 10ms)), repeatable);
    stream.engine().commit(0, scene.now());
    scene.run_for(100ms);
    EXPECT_EQ(stream.sent.size(), 1);
  }
  EXPECT_EQ(scene.stats().breaker, BreakerState::open);
}

}  // namespace
}  // namespace seawall::engine
