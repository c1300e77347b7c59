#include "policy/limit/adaptive/queue_detector.hpp"

#include <gtest/gtest.h>

namespace seawall::engine {
namespace {

constexpr TimePoint first_answer{1h};
constexpr double usual = 0.020;

/// Late answers at 800 a second, for two seconds. Both functions take the seconds so far.
std::optional<QueueFinding> watch(const auto& latency, const auto& load) {
  QueueDetector detector;
  for (int i = 0; i < 1600; ++i) {
    const double time = i / 800.0;
    if (const auto found = detector.add_late_answer(
            {.latency = latency(time), .baseline = usual, .load = static_cast<int>(load(time))},
            first_answer + from_seconds(time))) {
      return found;
    }
  }
  return std::nullopt;
}

TEST(QueueDetector, AnswersThatGetLaterAtOneRateShowAQueueAndItsCapacity) {
  const auto found = watch([](double time) { return 0.05 + time / 2; },
                           [](double time) { return 80 + 800 * time; });
  ASSERT_TRUE(found);
  EXPECT_LT(found->latency, 0.12);
  EXPECT_NEAR(found->capacity, 16, 0.5);
}

TEST(QueueDetector, AServiceThatIsOnlySlowerOrABurstThatDrainsIsNoQueue) {
  EXPECT_FALSE(watch([](double) { return 0.5; }, [](double) { return 400; }));
  EXPECT_FALSE(watch([](double time) { return 0.05 + time; },
                     [](double time) { return 1700 - 800 * time; }));
}

TEST(QueueDetector, ABaselineThatRisesWithTheShareOfSlowAnswersDoesNotHideTheirQueue) {
  QueueDetector detector;
  std::optional<QueueFinding> found;
  for (int i = 0; i < 64 && !found; ++i) {
    const double latency = 0.75 + i / 48.0;
    found = detector.add_late_answer(
        {.latency = latency, .baseline = latency / 250, .bypassed = true, .load = 70 + 2 * i},
        first_answer + i * 31ms);
  }
  ASSERT_TRUE(found);
  EXPECT_LT(found->latency, 1.5);
}

TEST(QueueDetector, ABacklogThatGrowsFromAnswerToAnswerShowsAQueueWithinAFewAnswers) {
  for (const int growth : {0, 10}) {
    QueueDetector detector;
    std::optional<QueueFinding> found;
    for (int i = 0; i < 6 && !found; ++i) {
      const int backlog = 20 + growth * i;
      found = detector.add_late_answer({.latency = 1 + i / 4.0,
                                        .baseline = 0.25,
                                        .backlog = backlog,
                                        .usual_load = 1,
                                        .load = backlog},
                                       first_answer + i * 500ms);
    }
    EXPECT_EQ(found.has_value(), growth > 0);
  }
}

TEST(QueueDetector, FourTimeoutsShowAQueueUnlessTheirFlowIsAnsweredBetweenThem) {
  for (const std::size_t answered_flow : {1, 2}) {
    QueueDetector detector;
    std::optional<QueueFinding> found;
    for (int i = 0; i < 4; ++i) {
      EXPECT_FALSE(found);
      detector.note_answer(answered_flow);
      found = detector.add_timeout(1, 1, first_answer + i * 10ms);
    }
    EXPECT_EQ(found.has_value(), answered_flow == 2);
  }
}

}  // namespace
}  // namespace seawall::engine
