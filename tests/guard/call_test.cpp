// Deadlines, limits, observe mode and pressure. Times in the transcripts are milliseconds.
#include <gtest/gtest.h>

#include "guard/scene.hpp"
#include "policy/limit/single_limit.hpp"

namespace seawall::engine {
namespace {

using enum Outcome;
using enum Criticality;

Request within(const Scene& scene, Duration span) { return {.deadline = scene.now() + span}; }

TEST(Deadline, TheShorterOfTheCallersAndTheRoutesApplies) {
  Scene scene{{.deadline = 300ms}};
  EXPECT_EQ(scene.call(always(silence), within(scene, 1h)).transcript,
            (Lines{"0 send #1 with 300", "300 cancel #1", "300 finish: timeout"}));
  const Caller& hurried = scene.call(always(silence), within(scene, 50ms));
  EXPECT_EQ(hurried.transcript.back(), "50 finish: timeout");
  EXPECT_TRUE(hurried.error.may_have_run);
  EXPECT_FALSE(hurried.answered);
}

TEST(Deadline, ACallWithTooLittleLeftIsNeverSentAndTakesNoRatePermit) {
  Scene scene{{.min_remaining = 10ms, .rate_limit = {{.rate = {1, 1h}}}}};
  for (const Duration left : {Duration{-1s}, Duration{0}, 10ms - 1ns}) {
    const Caller& caller = scene.call(always(ok()), within(scene, left));
    EXPECT_EQ(caller.transcript, Lines{"0 finish: expired"});
    EXPECT_FALSE(caller.error.may_have_run);
  }
  EXPECT_EQ(scene.call(always(ok()), {.deadline = TimePoint::min()}).ending(), "expired");
  EXPECT_EQ(scene.call(always(ok()), within(scene, 10ms)).ending(), "success");
}

TEST(Deadline, ARetryNeedsTheMinimumRemainingToo) {
  Scene scene{{.deadline = 100ms, .min_remaining = 30ms, .retry = at_once}};
  EXPECT_EQ(scene.call(always(ends(transient, 40ms)), repeatable).transcript,
            (Lines{"0 send #1 with 100", "40 #1 transient", "40 send #2 with 60", "80 #2 transient",
                   "80 finish: failed"}));
}

TEST(Deadline, TheMarginIsKeptBackFromWhatIsPassedOnButIsStillWaitedFor) {
  Scene scene{{.deadline = 100ms, .deadline_margin = 20ms}};
  EXPECT_EQ(scene.call(always(ok(95ms))).transcript,
            (Lines{"0 send #1 with 80", "95 #1 success", "95 finish: success"}));
  EXPECT_EQ(scene.call(always(ok()), within(scene, 20ms)).ending(), "expired");
}

TEST(Deadline, CoversQueueingAndACallLeavesTheQueueWhenItCouldNoLongerFinish) {
  Scene scene{{.concurrency = {.limit = 1}}};
  scene.call(always(ok(20ms)));
  scene.start(always(ok(30ms)));
  EXPECT_EQ(scene.start(always(silence), within(scene, 100ms)).under_way(), 0);
  const Caller& late = scene.call(always(ok()), within(scene, 100ms));
  EXPECT_EQ(late.transcript, Lines{"80 finish: bulkhead_full"});
  EXPECT_EQ(scene.stats().queued, 0);
}

/// Shows at once whether a timeout counted against the breaker and the limit.
struct Blame {
  bool breaker = false;
  bool limit = false;
  bool operator==(const Blame&) const = default;
};

constexpr Blame nobody{};
constexpr Blame everybody{.breaker = true, .limit = true};

GuardOptions quick_to_blame() {
  return {.breaker = {.failure_rate = 1_pct, .min_calls = 1},
          .concurrency = {.algorithm = LimitAlgorithm::aimd}};
}

Blame blame(Scene& scene) {
  const Stats stats = scene.stats();
  const auto open =
      std::ranges::count(stats.operations, BreakerState::open, &OperationStats::breaker);
  return {.breaker = open > 0, .limit = stats.limit < usual_first_limit};
}

TEST(FairTime, IsOneSecondBeforeAnySample) {
  Scene scene{quick_to_blame()};
  scene.call(always(silence), within(scene, 999ms));
  EXPECT_EQ(blame(scene), nobody);
  scene.call(always(silence), within(scene, 1s));
  EXPECT_EQ(blame(scene), everybody);
}

TEST(FairTime, IsFourTypicalLatenciesOfTheRoute) {
  Scene scene{quick_to_blame()};
  Route& reports = scene.add_route({});
  scene.call(always(ok(2s)), {}, &reports);
  scene.call(always(ok(5ms)));
  scene.call(always(silence), within(scene, 5s), &reports);
  scene.call(always(silence), within(scene, 19ms));
  EXPECT_EQ(blame(scene), nobody);
  scene.call(always(silence), within(scene, 20ms));
  EXPECT_EQ(blame(scene), everybody);
}

TEST(FairTime, AConfiguredTimeoutOrDeadlineIsAlwaysFair) {
  for (const bool whole_call : {false, true}) {
    GuardOptions options = quick_to_blame();
    options.attempt_timeout = whole_call ? forever : 2ms;
    options.deadline = whole_call ? 2ms : 30s;
    Scene scene{options};
    scene.call(always(silence));
    EXPECT_EQ(blame(scene), everybody);
  }
}

TEST(FairTime, TimeSpentWaitingForTheCallersUploadIsNotCounted) {
  Scene scene{quick_to_blame()};
  Caller& caller = scene.start(always(silence), within(scene, 5s));
  caller.engine().set_waiting_on_caller(0, true, scene.now());
  scene.run_for(4500ms);
  caller.engine().set_waiting_on_caller(0, false, scene.now());
  scene.run_for(500ms);
  EXPECT_EQ(caller.ending(), "timeout");
  EXPECT_EQ(blame(scene), nobody);
}

TEST(HangUp, AfterAFairTimeIsATimeoutToTheLimitButNotTheBreaker) {
  Scene scene{quick_to_blame()};
  const auto hang_up_after = [&](Duration span) {
    Caller& caller = scene.start(always(silence));
    scene.run_for(span);
    caller.hang_up();
    EXPECT_EQ(caller.ending(), "cancelled");
    EXPECT_EQ(caller.under_way(), 0);
    EXPECT_TRUE(caller.error.may_have_run);
    return blame(scene);
  };
  EXPECT_EQ(hang_up_after(999ms), nobody);
  EXPECT_EQ(hang_up_after(1s), Blame{.limit = true});
}

TEST(HangUp, TakesASilentReplicaOutThoughNoCallerSendsADeadline) {
  Scene scene{{.endpoints = {{.address = "a"}, {.address = "b"}}}};
  const Script a_hangs = [](const Plan& plan) { return plan.endpoint == "a" ? silence : ok(5ms); };
  for (int i = 0; i < 2000 && scene.events(EventKind::endpoint_ejected).empty(); ++i) {
    Caller& caller = scene.start(i < 50 ? always(ok(5ms)) : a_hangs);
    scene.run_for(200ms);
    caller.hang_up();
  }
  EXPECT_FALSE(scene.stats().endpoints.at(0).available);
  EXPECT_TRUE(scene.events(EventKind::breaker_opened).empty());
}

TEST(HangUp, InTheQueueFreesThePlaceAndTheCallNeverRuns) {
  Scene scene{{.concurrency = {.limit = 1, .queue = 1}}};
  Caller& holder = scene.start(always(silence));
  Caller& leaver = scene.start(always(ok()));
  leaver.hang_up();
  const Caller& next = scene.start(always(ok()));
  holder.answer(success);
  EXPECT_EQ(leaver.transcript, Lines{"0 finish: cancelled"});
  EXPECT_FALSE(leaver.error.may_have_run);
  EXPECT_EQ(next.ending(), "success");
}

TEST(FixedLimit, ServesTheMostCriticalFirst) {
  Scene scene{{.concurrency = {.limit = 1}}};
  scene.start(always(ok(10ms)));
  std::vector<const Caller*> callers;
  for (const Criticality level : {sheddable, sheddable_plus, critical, critical_plus}) {
    callers.push_back(&scene.start(always(ok(10ms)), {.criticality = level}));
  }
  scene.run_for(1s);
  EXPECT_EQ(callers[3]->transcript.back(), "20 finish: success");
  EXPECT_EQ(callers[2]->transcript.back(), "30 finish: success");
  EXPECT_EQ(callers[1]->transcript.back(), "40 finish: success");
  EXPECT_EQ(callers[0]->transcript.back(), "50 finish: success");
}

TEST(FixedLimit, AFullQueueShedsTheLeastCritical) {
  Scene scene{{.concurrency = {.limit = 1, .queue = 1}}};
  scene.start(always(silence));
  const Caller* waiting = &scene.start(always(ok()), {.criticality = sheddable});
  for (const Criticality level : {sheddable_plus, critical, critical_plus}) {
    const Caller& newcomer = scene.start(always(ok()), {.criticality = level});
    EXPECT_EQ(waiting->ending(), "bulkhead_full");
    EXPECT_FALSE(newcomer.over());
    waiting = &newcomer;
  }
  EXPECT_EQ(scene.start(always(ok())).ending(), "bulkhead_full");
}

TEST(FixedLimit, UnderLastingOverloadWhatIsShedIsTheLeastCritical) {
  Scene scene{{.concurrency = {.limit = 5}}};  // Room for half of the calls.
  std::array<std::vector<const Caller*>, 4> callers;
  for (std::size_t i = 0; i < 6000; ++i) {
    const Request request{.criticality = static_cast<Criticality>(i % 4)};
    callers.at(i % 4).push_back(&scene.start(always(ok(10ms)), request));
    scene.run_for(1ms);
  }
  const auto served = [&](Criticality level) {
    const auto& all = callers.at(static_cast<std::size_t>(level));
    return std::ranges::count(all, "success", &Caller::ending);
  };
  EXPECT_GT(served(critical_plus), 1490);
  EXPECT_GT(served(critical), 1490);
  EXPECT_LT(served(sheddable_plus) + served(sheddable), 20);
}

TEST(FixedLimit, MaxWaitBoundsTheWait) {
  Scene scene{{.concurrency = {.limit = 1, .max_wait = 70ms}}};
  scene.start(always(silence));
  EXPECT_EQ(scene.call(always(ok())).transcript, Lines{"70 finish: bulkhead_full"});
}

TEST(FixedLimit, RaisingItServesTheQueueAndLoweringItTakesNoSlotAway) {
  Scene scene{{.concurrency = {.limit = 1}}};
  Caller& first = scene.start(always(silence));
  Caller& second = scene.start(always(silence));
  scene.reconfigure({.concurrency = {.limit = 2}});
  EXPECT_EQ(second.under_way(), 1);
  scene.reconfigure({.concurrency = {.limit = 1}});
  const Caller& third = scene.start(always(ok()));
  first.answer(success);
  EXPECT_FALSE(third.over());
  second.answer(success);
  EXPECT_EQ(third.ending(), "success");
}

TEST(Route, CapsTheCriticalityThatACallClaims) {
  Scene scene;
  Route& batch = scene.add_route({.criticality = sheddable_plus});
  const auto level = [&](std::optional<Criticality> claimed) {
    return scene.call(always(ok()), {.criticality = claimed}, &batch).sent.at(0).criticality;
  };
  EXPECT_EQ(level({}), sheddable_plus);
  EXPECT_EQ(level(critical_plus), sheddable_plus);
  EXPECT_EQ(level(sheddable), sheddable);
}

TEST(Bulkhead, OneRouteCannotTakeAllOfTheDependencysSlots) {
  Scene scene{{.concurrency = {.limit = 2, .queue = 0}}};
  Route& reports = scene.add_route({.concurrency = {.limit = 1}});
  scene.start(always(silence), {}, &reports);
  EXPECT_EQ(scene.start(always(silence), {}, &reports).under_way(), 0);
  EXPECT_EQ(scene.stats().queued, 1);
  EXPECT_EQ(scene.call(always(ok())).ending(), "success");
}

TEST(Bulkhead, OneKeyCannotTakeAnothersShareOfARouteOrADependency) {
  for (const bool on_route : {false, true}) {
    const std::optional<int> none;
    Scene scene{{.concurrency = {.per_key = on_route ? none : 1}}};
    Route& route = scene.add_route({.concurrency = {.per_key = on_route ? 1 : none}});
    Caller& greedy = scene.start(always(silence), {.key = "greedy"}, &route);
    EXPECT_EQ(scene.call(always(ok()), {.key = "greedy"}, &route).ending(), "bulkhead_full");
    EXPECT_EQ(scene.call(always(ok()), {.key = "modest"}, &route).ending(), "success");
    EXPECT_EQ(scene.call(always(ok()), {.key = "greedy"}).sent.size(), on_route ? 1 : 0);
    greedy.answer(success);
    EXPECT_EQ(scene.call(always(ok()), {.key = "greedy"}, &route).ending(), "success");
  }
}

TEST(RuleLimit, AimdBacksOffOnOverloadAndGrowsWhileItIsUsed) {
  Scene scene{{.throttle = off, .concurrency = {.queue = 0, .algorithm = LimitAlgorithm::aimd}}};
  scene.call(always(ends(overload)));
  EXPECT_EQ(scene.stats().limit, 18);
  for (int i = 0; i < 18; ++i) {
    scene.start(always(ok(10ms)));
  }
  EXPECT_EQ(scene.start(always(ok())).ending(), "shed");
  scene.run_for(10ms);
  EXPECT_EQ(scene.stats().limit, 28);
}

TEST(RuleLimit, VegasGrowsWhileLatencyIsFlatAndShrinksWhenItRises) {
  Scene scene{{.concurrency = {.algorithm = LimitAlgorithm::vegas}}};
  const auto fill = [&](Duration latency) {
    for (int left = scene.stats().limit.value_or(0); left > 0; --left) {
      scene.start(always(ok(latency)));
    }
    scene.run_for(latency);
    return scene.stats().limit;
  };
  const auto flat = fill(10ms);
  EXPECT_GT(flat, usual_first_limit);
  EXPECT_LT(fill(50ms), flat);
}

TEST(RateLimit, ARefusalSaysWhenToComeBackOrThatItNeverFits) {
  Scene scene{{.rate_limit = {{.rate = {2, 1s}}}}};
  EXPECT_EQ(scene.call(always(ok()), {.weight = 2}).ending(), "success");
  const Caller& refused = scene.call(always(ok()));
  EXPECT_EQ(refused.ending(), "rate_limited");
  EXPECT_EQ(refused.error.retry_after, 500ms);
  const Caller& heavy = scene.call(always(ok()), {.weight = 3});
  EXPECT_EQ(heavy.ending(), "never_fits");
  EXPECT_EQ(heavy.error.retry_after, std::nullopt);
}

TEST(RateLimit, RetriesTakeNoPermit) {
  Scene scene{{.rate_limit = {{.rate = {1, 1h}}}}};
  EXPECT_EQ(scene.call(in_turn({ends(transient), ok()}), repeatable).ending(), "success");
}

TEST(RateLimit, ACallThatTheDependencysRuleRefusesCostsItsRouteNothing) {
  Scene scene{{.rate_limit = {{.rate = {1, 1s}}}}};
  Route& route = scene.add_route({.rate_limit = {{.rate = {1, 1h}}}});
  scene.call(always(ok()));
  EXPECT_EQ(scene.call(always(ok()), {}, &route).ending(), "rate_limited");
  scene.run_for(1s);
  EXPECT_EQ(scene.call(always(ok()), {}, &route).ending(), "success");
}

TEST(RateLimit, PacingSpacesCallsWithinTheirDeadlinesAndALeaverGivesItsTurnBack) {
  Scene scene{{.deadline = off,
               .rate_limit = {{.algorithm = RateAlgorithm::leaky_bucket, .rate = {10, 1s}}}}};
  scene.start(always(ok()));
  const Caller& second = scene.start(always(ok()));
  EXPECT_EQ(scene.start(always(ok()), within(scene, 150ms)).ending(), "rate_limited");
  EXPECT_EQ(scene.start(always(ok()), {.can_wait = false}).ending(), "rate_limited");
  scene.start(always(ok())).hang_up();
  EXPECT_EQ(scene.call(always(ok())).transcript.front(), "200 send #1");
  EXPECT_EQ(second.transcript.front(), "100 send #1");
}

TEST(Observe, EachMechanismCountsWhatItWouldRefuseAndRefusesNothing) {
  struct Row {
    GuardOptions options;
    Answer answer;
    Reason reason;
  };
  const std::vector<Row> rows{
      {{.rate_limit = {{.rate = {1, 1h}}}}, ok(), Reason::rate_limited},
      {{}, ends(transient), Reason::breaker_open},
      {{.concurrency = off}, ends(overload), Reason::throttled},
      {{.concurrency = {.limit = 1}}, silence, Reason::bulkhead_full},
      {{.concurrency = {.per_key = 1}}, silence, Reason::bulkhead_full},
      {{.concurrency = {.algorithm = LimitAlgorithm::aimd}}, silence, Reason::shed},
  };
  for (Row row : rows) {
    SCOPED_TRACE(to_string(row.reason));
    row.options.observe = true;
    Scene scene{row.options};
    for (int i = 0; i < 50; ++i) {
      EXPECT_EQ(scene.start(always(row.answer)).sent.size(), 1);
    }
    const Stats stats = scene.stats();
    EXPECT_GE(stats.would_refuse[row.reason], 30);
    EXPECT_EQ(stats.would_refuse.total(), stats.would_refuse[row.reason]);
    EXPECT_EQ(scene.events(EventKind::would_refuse).size(), stats.would_refuse.total());
    EXPECT_TRUE(scene.events(EventKind::refused).empty());
  }
}

TEST(Observe, TheAdaptiveLimitCountsWhatASwampedDependencyFallsBehindBy) {
  Scene scene{{.observe = true}};
  TimePoint free_at{};
  const Script one_worker = [&](const Plan& /*plan*/) {
    free_at = std::max(free_at, scene.now()) + 5ms;
    return ok(free_at - scene.now());
  };
  for (int i = 0; i < 2500; ++i) {
    ASSERT_EQ(scene.start(one_worker).sent.size(), 1);
    scene.run_for(i < 500 ? 10ms : 1ms);
  }
  EXPECT_GT(scene.stats().would_refuse[Reason::shed], 1000);
}

TEST(Observe, PacesNothingKeepsDeadlinesAndCanBeSetForOneRoute) {
  Scene scene{{.rate_limit = {{.algorithm = RateAlgorithm::leaky_bucket, .rate = {10, 1s}}}}};
  Route& watched = scene.add_route({.observe = true});
  scene.start(always(ok()));
  EXPECT_EQ(scene.start(always(ok()), {}, &watched).ending(), "success");
  EXPECT_EQ(scene.start(always(ok()), within(scene, 0s), &watched).ending(), "expired");
  EXPECT_FALSE(scene.start(always(ok())).over());
}

TEST(Pressure, ShowsWhenAFixedLimitIsNearlyFullThoughItHasNoQueue) {
  Scene scene{{.concurrency = {.limit = 10, .queue = 0}}};
  for (int i = 0; i < 8; ++i) {
    EXPECT_FALSE(scene.start(always(silence)).sent.at(0).under_pressure);
  }
  Caller& ninth = scene.start(always(silence));
  EXPECT_TRUE(ninth.sent.at(0).under_pressure);
  EXPECT_TRUE(scene.stats().under_pressure);
  ninth.answer(success);
  EXPECT_FALSE(scene.stats().under_pressure);
}

TEST(Pressure, FromARoutesQueueConcernsThatRouteAlone) {
  Scene scene;
  Route& narrow = scene.add_route({.concurrency = {.limit = 1}});
  EXPECT_FALSE(scene.start(always(silence), {}, &narrow).sent.at(0).under_pressure);
  Caller& queued = scene.start(always(ok()), {}, &narrow);
  EXPECT_TRUE(narrow.under_pressure(scene.now()));
  EXPECT_FALSE(scene.route().under_pressure(scene.now()));
  queued.hang_up();
  EXPECT_FALSE(narrow.under_pressure(scene.now()));
}

TEST(Pressure, LastsASecondAfterTheDependencySaysThatItIsOverloaded) {
  Scene scene{{.concurrency = off}};
  scene.call(always(ends(overload)));
  scene.run_for(999ms);
  EXPECT_TRUE(scene.stats().under_pressure);
  scene.run_for(1ms);
  EXPECT_FALSE(scene.stats().under_pressure);
}

}  // namespace
}  // namespace seawall::engine
