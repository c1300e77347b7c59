// The breaker, the throttle and the budget, as whole calls meet them.
#include <gtest/gtest.h>

#include "guard/scene.hpp"

namespace seawall::engine {
namespace {

using enum Outcome;

/// Opens on two failures, for 1 to 1.2 s. Two probes must both pass, and there is no ramp.
constexpr BreakerOptions touchy{
    .min_calls = 2, .open_for = 1s, .probes = 2, .probes_required = 2, .ramp = 0s};

void trip(Scene& scene) {
  for (int i = 0; i < 100 && scene.stats().breaker == BreakerState::closed; ++i) {
    scene.call(always(ends(transient)));
  }
  ASSERT_EQ(scene.stats().breaker, BreakerState::open);
}

Duration open_for(Scene& scene) {
  return scene.dependency().gate().open_for({scene.route().operation()}, scene.now());
}

void cool_down(Scene& scene) { scene.run_for(open_for(scene)); }

void trip_and_cool_down(Scene& scene) {
  trip(scene);
  cool_down(scene);
}

/// Starts a call every `gap`, and returns the share of them that were sent.
double offer(Scene& scene, Duration span, Duration gap, const Script& script,
             Request request = {}) {
  int sent = 0;
  const auto calls = span / gap;
  for (int i = 0; i < calls; ++i) {
    sent += scene.start(script, request).sent.empty() ? 0 : 1;
    scene.run_for(gap);
  }
  return sent / static_cast<double>(calls);
}

TEST(Breaker, ARefusalNamesItsReasonAndWhenToComeBack) {
  Scene scene{{.breaker = touchy}};
  trip(scene);
  const Duration cool_down = scene.events(EventKind::breaker_opened).at(0).wait;
  scene.run_for(300ms);
  const Caller& refused = scene.call(always(ok()));
  EXPECT_EQ(refused.transcript, Lines{"0 finish: breaker_open"});
  EXPECT_EQ(refused.error.retry_after, cool_down - 300ms);
  EXPECT_FALSE(refused.error.may_have_run);
}

TEST(Breaker, OnlyUnsentTransientAndTimedOutAttemptsCountAgainstIt) {
  for (const Outcome outcome :
       {success, permanent, not_sent, transient, overload, timeout, ignored}) {
    Scene scene{{.retry = off, .breaker = touchy, .throttle = off}};
    scene.call(always(ends(outcome, 2s)));
    scene.call(always(ends(outcome, 2s)));
    const bool counts = outcome == not_sent || outcome == transient || outcome == timeout;
    EXPECT_EQ(scene.stats().breaker == BreakerState::open, counts) << to_string(outcome);
  }
}

TEST(Breaker, ProbesThatNeverReportMakeRoomForNewOnes) {
  Scene scene{{.deadline = off, .breaker = touchy}};
  trip_and_cool_down(scene);
  scene.start(always(silence));
  scene.start(always(silence));
  scene.run_for(1999ms);
  EXPECT_EQ(scene.call(always(ok())).ending(), "breaker_open");
  scene.run_for(1ms);
  EXPECT_EQ(scene.call(always(ok())).ending(), "success");
  EXPECT_EQ(scene.call(always(ok())).ending(), "success");
  EXPECT_EQ(scene.stats().breaker, BreakerState::closed);
}

TEST(Breaker, AnswersLaterThanTheProbeTimeoutStillCloseIt) {
  Scene scene{{.breaker = touchy}};
  trip_and_cool_down(scene);
  offer(scene, 5100ms, 100ms, always(ok(5s)));
  EXPECT_EQ(scene.stats().breaker, BreakerState::closed);
}

TEST(Breaker, AnIgnoredLastProbeFreesItsPlaceAndDecidesNothing) {
  Scene scene{{.breaker = touchy}};
  trip_and_cool_down(scene);
  scene.call(always(ok()));
  scene.call(always(ends(ignored)));
  EXPECT_EQ(scene.stats().breaker, BreakerState::half_open);
  EXPECT_EQ(scene.call(always(ok())).ending(), "success");
  EXPECT_EQ(scene.stats().breaker, BreakerState::closed);
}

TEST(Breaker, ACallAdmittedWhileClosedIsNoProbeWhenItEnds) {
  for (const Outcome outcome : {success, transient}) {
    Scene scene{{.breaker = touchy}};
    Caller& late = scene.start(always(silence));
    trip_and_cool_down(scene);
    scene.call(always(ok()));
    scene.start(always(silence));
    late.answer(outcome);
    EXPECT_EQ(scene.stats().breaker, BreakerState::half_open);
    EXPECT_EQ(scene.call(always(ok())).ending(), "breaker_open");
  }
}

TEST(Breaker, FailuresAfterItOpenedNeitherOpenItAgainNorExtendTheCoolDown) {
  Scene scene{{.breaker = touchy}};
  std::array<Caller*, 5> in_flight{};
  for (Caller*& caller : in_flight) {
    caller = &scene.start(always(ends(transient, 500ms)));
  }
  trip(scene);
  const Duration cool_down = open_for(scene);
  scene.run_for(500ms);
  EXPECT_EQ(scene.events(EventKind::breaker_opened).size(), 1);
  EXPECT_EQ(open_for(scene), cool_down - 500ms);
  for (const Caller* caller : in_flight) {
    EXPECT_EQ(caller->ending(), "failed");
    EXPECT_TRUE(caller->answered);
  }
}

TEST(Breaker, ReadingTheStateHasNoEffectAndAnUnusedPlaceComesBack) {
  Scene scene{{.breaker = touchy}};
  trip_and_cool_down(scene);
  EXPECT_EQ(scene.stats().breaker, BreakerState::half_open);
  EXPECT_TRUE(scene.events(EventKind::breaker_half_opened).empty());
  for (int i = 0; i < 10; ++i) {
    Caller& probe = scene.start(always(silence));
    EXPECT_EQ(probe.under_way(), 1);
    probe.vanish();
  }
}

TEST(Breaker, OneFailedProbeOfFiveStillClosesItAndTwoReopenIt) {
  const auto after_probes = [](std::initializer_list<Outcome> outcomes) {
    Scene scene;
    trip_and_cool_down(scene);
    for (const Outcome outcome : outcomes) {
      scene.call(always(ends(outcome)));
    }
    return scene.stats().breaker;
  };
  EXPECT_EQ(after_probes({transient, success, success, success}), BreakerState::half_open);
  EXPECT_EQ(after_probes({transient, success, success, success, success}), BreakerState::closed);
  EXPECT_EQ(after_probes({success, success, transient, success, transient}), BreakerState::open);
}

TEST(Breaker, AProbeThatALaterMechanismRefusesGivesItsPlaceBack) {
  Scene scene{{.breaker = touchy, .concurrency = {.limit = 1, .queue = 0}}};
  trip_and_cool_down(scene);
  Caller& first = scene.start(always(silence));
  for (int i = 0; i < 3; ++i) {
    EXPECT_EQ(scene.call(always(ok())).ending(), "bulkhead_full");
  }
  first.answer(success);
  scene.call(always(ok()));
  EXPECT_EQ(scene.stats().breaker, BreakerState::closed);
}

TEST(Breaker, ACallThatQueuedWhileItOpenedIsNotSent) {
  Scene scene{{.breaker = {.min_calls = 1}, .concurrency = {.limit = 1}}};
  scene.start(always(ends(transient, 10ms)));
  EXPECT_EQ(scene.call(always(ok())).transcript, Lines{"10 finish: breaker_open"});
}

TEST(Breaker, SuccessesThatWereOnlyTalliedCountInItsWindowAndExpire) {
  for (const auto& [idle, failures_needed] : {std::pair{1s, 100}, std::pair{11s, 20}}) {
    Scene scene;
    offer(scene, 10ms, 100us, always(ok()));
    scene.run_for(idle);
    trip(scene);
    EXPECT_EQ(scene.stats().errors[Reason::failed], failures_needed);
  }
}

TEST(Breaker, TimeoutsOfADependencyThatStillAnswersUnderALimitDoNotOpenIt) {
  const auto after_timeouts = [](bool limited, bool answering) {
    Counters counters;
    Gate gate{counters, [](auto... /*event*/) {}};
    gate.configure({}, {});
    Random random{1};
    TimePoint now{};
    for (int i = 0; i < 40; ++i) {
      now += 10ms;
      Gate::Permit pass;
      if (!gate.admit(pass, {}, Criticality::critical, random, now)) {
        const Outcome outcome = answering && i % 4 == 0 ? success : timeout;
        gate.settle(pass, {.outcome = outcome, .latency = 1s, .limited = limited}, 0, random, now);
      }
    }
    return gate.status(now).breaker;
  };
  EXPECT_EQ(after_timeouts(true, true), BreakerState::closed);
  EXPECT_EQ(after_timeouts(true, false), BreakerState::open);
  EXPECT_EQ(after_timeouts(false, true), BreakerState::open);
}

TEST(Breaker, TrafficIsFullyBackWithinThreeSecondsOfARecovery) {
  for (Duration outage = 10s; outage < 13s; outage += 370ms) {
    Scene scene;
    EXPECT_LT(offer(scene, outage, 10ms, always(ends(transient, 1ms))), 0.05);
    offer(scene, 3s, 10ms, always(ok(1ms)));
    EXPECT_EQ(offer(scene, 1s, 10ms, always(ok(1ms))), 1);
  }
}

TEST(Breaker, TrafficReturnsGraduallyAfterItCloses) {
  Scene scene{{.breaker = {.ramp = 1s}, .concurrency = off}};
  trip_and_cool_down(scene);
  offer(scene, 4ms, 1ms, always(ok()));
  EXPECT_NEAR(offer(scene, 500ms, 1ms, always(ok(200ms))), 0.27, 0.07);
  EXPECT_NEAR(offer(scene, 500ms, 1ms, always(ok(200ms))), 0.77, 0.07);
  EXPECT_EQ(offer(scene, 500ms, 1ms, always(ok(200ms))), 1);
}

/// Accepts 100 calls a second, and refuses the rest as overload.
Script limited_capacity(const Scene& scene) {
  auto next_free = std::make_shared<TimePoint>();
  return [&scene, next_free](const Plan& /*plan*/) {
    if (*next_free > scene.now()) {
      return ends(overload);
    }
    *next_free = std::max(*next_free, scene.now() - 100ms) + 10ms;
    return ok();
  };
}

TEST(Throttle, SendsAboutTwiceTheCapacityAtTenTimesTheLoad) {
  Scene scene{{.concurrency = off}};
  const Script dependency = limited_capacity(scene);
  offer(scene, 3s, 1ms, dependency);
  EXPECT_NEAR(offer(scene, 5s, 1ms, dependency), 0.2, 0.025);
  EXPECT_GT(scene.stats().errors[Reason::throttled], 0);
  EXPECT_TRUE(scene.events(EventKind::breaker_opened).empty());
}

TEST(Throttle, TrafficIsFullyBackWithinThreeSecondsOfARecovery) {
  for (const bool limit : {false, true}) {
    Scene scene{{.concurrency = {.enabled = limit}}};
    EXPECT_LT(offer(scene, 5s, 2ms, always(ends(overload, 1ms))), 0.05);
    offer(scene, 3s, 2ms, always(ok(1ms)));
    EXPECT_EQ(offer(scene, 1s, 2ms, always(ok(1ms))), 1);
  }
}

TEST(Throttle, EachCriticalityHasItsOwn) {
  Scene scene{{.concurrency = off}};
  const Request sheddable{.criticality = Criticality::sheddable};
  EXPECT_LT(offer(scene, 1s, 2ms, always(ends(overload)), sheddable), 0.1);
  EXPECT_EQ(offer(scene, 100ms, 2ms, always(ok())), 1);
}

TEST(Throttle, RefusalsByOtherMechanismsDoNotFeedIt) {
  Scene scene{{.concurrency = {.limit = 1, .queue = 0}}};
  offer(scene, 2s, 1ms, always(ok(100ms)));
  EXPECT_GT(scene.stats().errors[Reason::bulkhead_full], 1900);
  EXPECT_EQ(scene.stats().errors[Reason::throttled], 0);
}

TEST(Throttle, StartsAfreshWhenTheBreakerCloses) {
  GuardOptions options{.throttle = {.window = 1min}, .concurrency = off};
  Scene scene{options};
  offer(scene, 1s, 2ms, always(ends(overload)));
  options.breaker.force = BreakerForce::open;
  scene.reconfigure(options);
  options.breaker.force = BreakerForce::none;
  scene.reconfigure(options);
  EXPECT_EQ(offer(scene, 100ms, 2ms, always(ok())), 1);
}

TEST(Budget, AThousandFailingCallsInARowMakeATenthAsManyRetries) {
  Scene scene{{.retry = at_once, .breaker = off}};
  for (int i = 0; i < 1000; ++i) {
    scene.call(always(ends(transient, 1ms)), repeatable);
  }
  EXPECT_EQ(scene.stats().retries, 100);
  EXPECT_GT(scene.stats().over_budget, 900);
}

TEST(Budget, SixCallsThatFailTogetherAreAllRetriedUnderAFullBudget) {
  Scene scene{{.retry = {.budget = 100_pct, .budget_floor = 0}}};
  for (int i = 0; i < 6; ++i) {
    scene.start(in_turn({ends(transient, 10ms), ok()}), repeatable);
  }
  scene.run_for(1s);
  EXPECT_EQ(scene.stats().successes, 6);
}

TEST(Budget, ABurstBeforeAnIdleSpellFundsNoRetriesAfterIt) {
  Scene scene{{.retry = {.budget_floor = 0}}};
  offer(scene, 10ms, 10us, always(ok()));
  scene.run_for(1min);
  const Caller& caller = scene.call(always(ends(transient)), repeatable);
  EXPECT_EQ(caller.sent.size(), 1);
  EXPECT_TRUE(caller.error.retries_spent);
}

TEST(Budget, CallsAfterAnIdleSpellFundRetriesBeforeAnyHasEnded) {
  Scene scene{{.retry = {.budget_floor = 0}}};
  scene.run_for(1min);
  offer(scene, 9ms, 1ms, always(silence));
  EXPECT_EQ(scene.call(in_turn({ends(transient), ok()}), repeatable).ending(), "success");
}

TEST(Budget, HedgesStayWithinItWhenEveryCallIsSlowForSeveralWindows) {
  Scene scene{{.hedge = {.after = 5ms}, .concurrency = off}};
  offer(scene, 10s, 10ms, always(ok(1ms)), repeatable);
  for (int second = 0; second < 25; ++second) {
    offer(scene, 1s, 10ms, always(ok(20ms)), repeatable);
    EXPECT_LE(scene.stats().hedges, scene.stats().calls / 10);
  }
  EXPECT_GT(scene.stats().hedges, 250);
}

}  // namespace
}  // namespace seawall::engine
