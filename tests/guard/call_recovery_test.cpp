// Retries, resends, hedges and injected faults. Times in the transcripts are milliseconds.
#include <gtest/gtest.h>

#include "guard/scene.hpp"

namespace seawall::engine {
namespace {

using enum Outcome;

const std::vector<EndpointOptions> two_replicas{{.address = "a"}, {.address = "b"}};

/// Replica "a" ends its attempts like this, and any other works.
Script a_is_broken(const Answer& answer) {
  return [answer](const Plan& plan) { return plan.endpoint == "a" ? answer : ok(); };
}

Answer stale(Outcome outcome = transient) {
  return {.report = {.verdict = {.outcome = outcome}, .stale_connection = true}};
}

TEST(Retry, FollowsTheOutcomeAndWhetherTheCallIsRepeatable) {
  struct Row {
    Outcome outcome;
    std::size_t attempts_if_repeatable;
    std::size_t attempts_if_not;
  };
  for (const Row& row :
       {Row{success, 1, 1}, Row{permanent, 1, 1}, Row{not_sent, 3, 3}, Row{transient, 3, 1},
        Row{overload, 3, 1}, Row{timeout, 3, 1}, Row{ignored, 1, 1}}) {
    SCOPED_TRACE(to_string(row.outcome));
    Scene scene{{.throttle = off}};
    const Script script = always(ends(row.outcome));
    EXPECT_EQ(scene.call(script, repeatable).sent.size(), row.attempts_if_repeatable);
    const Caller& once = scene.call(script);
    EXPECT_EQ(once.sent.size(), row.attempts_if_not);
    EXPECT_EQ(once.error.may_have_run, row.outcome != not_sent && row.outcome != success);
  }
}

TEST(Retry, AnUnsentLastAttemptDoesNotHideAnEarlierOneThatMayHaveRun) {
  Scene scene;
  const Caller& caller = scene.call(in_turn({ends(transient), ends(not_sent)}), repeatable);
  EXPECT_EQ(caller.error.outcome, not_sent);
  EXPECT_TRUE(caller.error.may_have_run);
}

TEST(Retry, AWaitThatWouldOutlastTheDeadlineIsNotBegun) {
  Scene scene{{.deadline = 100ms, .retry = {.base = 1h, .cap = 1h}}};
  const Caller& caller = scene.call(always(ends(transient, 10ms)), repeatable);
  EXPECT_EQ(caller.transcript,
            (Lines{"0 send #1 with 100", "10 #1 transient", "10 finish: failed"}));
  EXPECT_TRUE(caller.answered);
}

TEST(Retry, EachAttemptAdvertisesOnlyTheTimeThatIsLeft) {
  Scene scene{{.deadline = 250ms, .attempt_timeout = 100ms, .retry = at_once}};
  EXPECT_EQ(scene.call(always(silence), repeatable).transcript,
            (Lines{"0 send #1 with 100", "100 cancel #1", "100 send #2 with 100", "200 cancel #2",
                   "200 send #3 with 50", "250 cancel #3", "250 finish: timeout"}));
}

TEST(Retry, RetryAfterIsObeyedOrPassedOnIfItIsTooLong) {
  Scene scene{{.deadline = 5s, .retry = {.cap = 10s}, .throttle = off}};
  const auto busy_for = [](Duration wait) {
    return in_turn({ends({.outcome = overload, .retry_after = wait}), ok()});
  };
  EXPECT_EQ(scene.call(busy_for(2s), repeatable).transcript,
            (Lines{"0 send #1 with 5000", "0 #1 overload", "2000 send #2 with 3000",
                   "2000 #2 success", "2000 finish: success"}));
  const Caller& impatient = scene.call(busy_for(6s), repeatable);
  EXPECT_EQ(impatient.transcript.back(), "0 finish: failed");
  EXPECT_EQ(impatient.error.retry_after, 6s);

  scene.reconfigure({.deadline = off, .throttle = off});
  EXPECT_EQ(scene.call(busy_for(1s), repeatable).transcript.back(), "1000 finish: success");
  EXPECT_EQ(scene.call(busy_for(1001ms), repeatable).transcript.back(), "0 finish: failed");
  EXPECT_EQ(scene.call(busy_for(forever), repeatable).transcript.back(), "0 finish: failed");
}

TEST(Retry, ANoFromBelowIsObeyedAndPassedOn) {
  Scene scene;
  const Caller& caller =
      scene.call(always(ends({.outcome = transient, .retry = RetryHint::no})), repeatable);
  EXPECT_EQ(caller.sent.size(), 1);
  EXPECT_TRUE(caller.error.retries_spent);
}

TEST(Retry, ElsewhereGetsOneTryOnAnotherReplicaAndNoneOnTheSame) {
  const Script shedding = always(ends({.outcome = overload, .retry = RetryHint::elsewhere}));
  Scene alone{{.throttle = off}};
  EXPECT_EQ(alone.call(shedding, repeatable).sent.size(), 1);

  Scene three{
      {.throttle = off, .endpoints = {{.address = "a"}, {.address = "b"}, {.address = "c"}}}};
  const Caller& caller = three.call(shedding, repeatable);
  ASSERT_EQ(caller.sent.size(), 2);
  EXPECT_NE(caller.sent[0].replica, caller.sent[1].replica);
  EXPECT_EQ(caller.transcript.back(), "0 finish: failed");
  EXPECT_TRUE(caller.error.retries_spent);
}

TEST(Retry, ARetryFromAboveIsNotRetriedAndKeepsItsNumber) {
  Scene scene;
  const Caller& caller = scene.call(always(ends(transient)), {.repeatable = true, .attempt = 3});
  ASSERT_EQ(caller.sent.size(), 1);
  EXPECT_EQ(caller.sent[0].number, 3);
}

TEST(Retry, NoSlotIsHeldDuringBackoff) {
  Scene scene{{.concurrency = {.limit = 1, .per_key = 1, .queue = 0}}};
  const Caller& backoff =
      scene.start(in_turn({ends({.outcome = transient, .retry_after = 1s}), ok()}), repeatable);
  EXPECT_EQ(scene.call(always(ok())).ending(), "success");
  scene.run_for(1s);
  EXPECT_EQ(backoff.ending(), "success");
}

TEST(Retry, ARefusedRetryLeavesTheLastRealErrorAndTellsCallersNotToRetry) {
  Scene scene{{.concurrency = {.limit = 1, .queue = 0}}};
  const Caller& caller =
      scene.start(always(ends({.outcome = transient, .retry_after = 1s})), repeatable);
  scene.start(always(silence));
  scene.run_for(1s);
  EXPECT_EQ(caller.ending(), "failed");
  EXPECT_TRUE(caller.answered);
  EXPECT_TRUE(caller.error.retries_spent);
}

TEST(Retry, ARequestWhoseBodyIsGoneIsNotSentAgain) {
  Scene scene{{.endpoints = two_replicas}};
  Caller& caller = scene.start(always(silence), repeatable);
  caller.engine().forbid_resending();
  caller.answer(not_sent);
  EXPECT_EQ(caller.ending(), "failed");
}

TEST(Retry, ADriverWithNoRoomRefusesTheCallAndBlamesNobody) {
  Scene scene{{.breaker = {.min_calls = 1}}};
  const Caller& caller =
      scene.call(always({.report = {.refusal = Reason::bulkhead_full}}), repeatable);
  EXPECT_EQ(caller.ending(), "bulkhead_full");
  EXPECT_EQ(caller.error.attempts, 0);
  EXPECT_FALSE(caller.error.may_have_run);
  EXPECT_EQ(scene.stats().breaker, BreakerState::closed);
}

TEST(StaleConnection, ARepeatableCallIsResentOnAFreshOneFreeOfBudgetAndBlame) {
  Scene scene{{.retry = off, .breaker = {.min_calls = 1}}};
  const Caller& caller = scene.call(in_turn({stale(), ok()}), repeatable);
  EXPECT_EQ(caller.transcript.back(), "0 finish: success");
  EXPECT_TRUE(caller.sent.at(1).fresh_connection);
  EXPECT_EQ(caller.sent.at(1).number, 1);
  EXPECT_EQ(scene.call(always(stale()), repeatable).sent.size(), 2);
}

TEST(StaleConnection, AnyOtherCallIsResentOnlyIfNothingWasWritten) {
  Scene scene;
  const Caller& written = scene.call(in_turn({stale(), ok()}));
  EXPECT_EQ(written.ending(), "failed");
  EXPECT_TRUE(written.error.may_have_run);
  EXPECT_EQ(scene.call(in_turn({stale(not_sent), ok()})).ending(), "success");
}

TEST(StaleConnection, ACallThatWasNotSentMayMeetAFewBeforeAnybodyIsBlamed) {
  Scene scene{{.retry = off, .breaker = {.min_calls = 1}}};
  EXPECT_EQ(scene.call(in_turn({stale(not_sent), stale(not_sent), ok()})).ending(), "success");
  EXPECT_EQ(scene.stats().breaker, BreakerState::closed);
  EXPECT_EQ(scene.call(always(stale(not_sent))).sent.size(), 5);
  EXPECT_EQ(scene.stats().breaker, BreakerState::open);
}

TEST(Replicas, ACallThatOneRefusesRunsOnceOnAnotherFreeOfBudgetAttemptsAndBlame) {
  Scene scene{{.retry = {.attempts = 1, .budget = 0_pct, .budget_floor = 0},
               .breaker = {.failure_rate = 1_pct, .min_calls = 1},
               .endpoints = two_replicas,
               .ejection = off}};
  for (int i = 0; i < 20; ++i) {
    const Caller& caller = scene.call(a_is_broken(ends(not_sent)));
    EXPECT_EQ(caller.transcript.back(), "0 finish: success");
    EXPECT_EQ(caller.possible_runs, 1);
  }
  EXPECT_GT(scene.stats().retries, 0);
}

TEST(Replicas, WhenAllRefuseConnectionsTheBreakerHearsOfIt) {
  Scene scene{{.breaker = {.min_calls = 1}, .endpoints = two_replicas}};
  EXPECT_FALSE(scene.call(always(ends(not_sent))).error.may_have_run);
  EXPECT_EQ(scene.stats().breaker, BreakerState::open);
}

TEST(Replicas, ARetryGoesToOneThatHasNotBeenTried) {
  Scene scene{{.retry = {.attempts = 2, .budget = off},
               .breaker = off,
               .endpoints = two_replicas,
               .ejection = off}};
  for (int i = 0; i < 50; ++i) {
    EXPECT_EQ(scene.call(a_is_broken(ends(transient)), repeatable).ending(), "success");
  }
  EXPECT_GT(scene.stats().retries, 0);
}

TEST(Replicas, OneThatKeepsFailingCallsIsEjected) {
  Scene scene{{.retry = off, .breaker = off, .endpoints = two_replicas}};
  for (int i = 0; i < 200; ++i) {
    scene.call(a_is_broken(ends(transient)));
  }
  EXPECT_LE(scene.stats().errors[Reason::failed], 5);
  EXPECT_FALSE(scene.stats().endpoints.at(0).available);
}

TEST(Zones, ACallStaysLocalAndItsRetrySpillsOverUnderAnyKindOfLimit) {
  for (const std::optional<int> limit : {std::optional<int>{}, std::optional{1}}) {
    Scene scene{{.deadline = off,
                 .retry = at_once,
                 .concurrency = {.limit = limit},
                 .endpoints = {{.address = "a", .zone = "here"}, {.address = "b", .zone = "there"}},
                 .zone = "here"}};
    EXPECT_EQ(scene.call(a_is_broken(ends(transient)), repeatable).transcript,
              (Lines{"0 send #1 to a", "0 #1 transient", "0 send #2 to b", "0 #2 success",
                     "0 finish: success"}));
  }
}

TEST(Hedge, FourAttemptsHalfASecondApartLeaveOneTwoThreeAndFourOutstanding) {
  Scene scene{{.hedge = {.after = 500ms, .attempts = 4}}};
  const Caller& caller = scene.start(always(silence), repeatable);
  scene.run_for(1ms);
  for (const int outstanding : {1, 2, 3, 4, 4}) {
    EXPECT_EQ(caller.under_way(), outstanding);
    scene.run_for(500ms);
  }
}

TEST(Hedge, TheFirstSuccessWinsAndTheLoserIsCancelledWithoutBlame) {
  Scene scene{{.deadline = off, .hedge = {.after = 2s}, .breaker = {.min_calls = 1}}};
  EXPECT_EQ(scene.call(in_turn({silence, ok(10ms)}), repeatable).transcript,
            (Lines{"0 send #1", "2000 send #2", "2010 #2 success", "2010 cancel #1",
                   "2010 finish: success"}));
  EXPECT_EQ(scene.stats().breaker, BreakerState::closed);
  EXPECT_EQ(scene.stats().in_flight, 0);
  EXPECT_EQ(scene.events(EventKind::hedge).size(), 1);
}

TEST(Hedge, GoesToAnotherReplica) {
  Scene scene{{.hedge = {.after = 50ms}, .endpoints = two_replicas}};
  const Caller& caller = scene.call(always(ok(80ms)), repeatable);
  EXPECT_NE(caller.sent.at(0).replica, caller.sent.at(1).replica);
}

TEST(Hedge, IsSkippedWithoutBudgetOrASlotAndTheFirstAttemptGoesOn) {
  const GuardOptions no_budget{
      .deadline = off, .retry = {.budget = 0_pct, .budget_floor = 0}, .hedge = {.after = 50ms}};
  const GuardOptions no_slot{
      .deadline = off, .hedge = {.after = 50ms}, .concurrency = {.limit = 1}};
  for (const GuardOptions& options : {no_budget, no_slot}) {
    Scene scene{options};
    EXPECT_EQ(scene.call(always(ok(200ms)), repeatable).transcript,
              (Lines{"0 send #1", "200 #1 success", "200 finish: success"}));
  }
}

TEST(Hedge, IsNotMadeForAnUnrepeatableCallARetryOrAnOverloadedDependency) {
  Scene scene{{.hedge = {.after = 50ms}, .throttle = off}};
  scene.call(always(ok(200ms)), {.can_hedge = true});
  scene.call(always(ok(200ms)), {.repeatable = true, .attempt = 2, .can_hedge = true});
  scene.call(always(ends(overload)));
  scene.call(always(ok(200ms)), repeatable);
  EXPECT_EQ(scene.stats().hedges, 0);
}

TEST(Hedge, OneAttemptsTimeoutCancelsOnlyThatAttempt) {
  Scene scene{{.attempt_timeout = 100ms, .retry = off, .hedge = {.after = 60ms}}};
  EXPECT_EQ(scene.call(in_turn({silence, ok(70ms)}), repeatable).transcript,
            (Lines{"0 send #1 with 100", "60 send #2 with 100", "100 cancel #1", "130 #2 success",
                   "130 finish: success"}));
}

TEST(Hedge, AFailureBesideASilentAttemptStartsTheNextAtOnce) {
  Scene scene{{.deadline = off, .hedge = {.after = 500ms}}};
  scene.call(always(ok()));
  scene.call(always(ok()));
  EXPECT_EQ(scene.call(in_turn({silence, ends(transient, 10ms), ok(10ms)}), repeatable).transcript,
            (Lines{"0 send #1", "500 send #2", "510 #2 transient", "510 send #3", "520 #3 success",
                   "520 cancel #1", "520 finish: success"}));
}

TEST(Hedge, ANoFromOneAttemptBindsTheOthers) {
  Scene scene{{.hedge = {.after = 50ms}}};
  const Answer no = ends({.outcome = transient, .retry = RetryHint::no});
  const Caller& caller = scene.call(in_turn({ends(transient, 100ms), no}), repeatable);
  EXPECT_EQ(caller.sent.size(), 2);
  EXPECT_TRUE(caller.error.retries_spent);
}

TEST(Hedge, APercentileWaitsForSamplesAndThenFollowsThem) {
  Scene scene{{.hedge = {.after = Percentile{95}}}};
  EXPECT_EQ(scene.call(always(ok(1s)), repeatable).sent.size(), 1);
  for (int i = 0; i < 100; ++i) {
    scene.call(always(ok(10ms)), repeatable);
  }
  EXPECT_EQ(scene.stats().hedges, 0);
  EXPECT_EQ(scene.call(in_turn({silence, ok(10ms)}), repeatable).transcript.back(),
            "21 finish: success");
}

TEST(Fault, ADelayComesBeforeTheSendAndCountsAgainstTheTimeout) {
  Scene scene{{.deadline = 100ms, .fault = {.delay = 30ms}}};
  EXPECT_EQ(scene.call(always(ok())).transcript,
            (Lines{"30 send #1 with 70", "30 #1 success", "30 finish: success"}));
  scene.reconfigure({.deadline = 100ms, .fault = {.delay = 1s}});
  EXPECT_EQ(scene.call(always(ok())).transcript, Lines{"100 finish: timeout"});
}

TEST(Fault, AnErrorIsRetriedAndOpensTheBreakerThoughNothingIsSent) {
  Scene scene{{.retry = at_once, .breaker = {.min_calls = 1}, .fault = {.error = transient}}};
  const Caller& caller = scene.call(always(ok()), repeatable);
  EXPECT_EQ(caller.transcript, Lines{"0 finish: failed"});
  EXPECT_FALSE(caller.answered);
  EXPECT_EQ(scene.events(EventKind::fault_injected).size(), 3);
  EXPECT_EQ(scene.stats().breaker, BreakerState::open);
}

TEST(Fault, AffectsItsShareOfTheAttempts) {
  Scene scene{{.fault = {.error = permanent, .share = 25_pct}}};
  for (int i = 0; i < 1000; ++i) {
    scene.call(always(ok()));
  }
  EXPECT_NEAR(static_cast<double>(scene.stats().successes), 750, 45);
}

TEST(Fault, ExpiresAndOnlyAChangeToItBringsItBack) {
  GuardOptions options{.fault = {.error = permanent, .expires_after = 1min}};
  Scene scene{options};
  scene.run_for(59s);
  EXPECT_EQ(scene.call(always(ok())).ending(), "failed");
  scene.run_for(1s);
  options.deadline = 1s;
  scene.reconfigure(options);
  EXPECT_EQ(scene.call(always(ok())).ending(), "success");
  EXPECT_EQ(scene.call(always(ok()), {}, &scene.add_route({})).ending(), "success");
  options.fault.expires_after = 2min;
  scene.reconfigure(options);
  EXPECT_EQ(scene.call(always(ok())).ending(), "failed");
}

TEST(Fault, OnOneRouteLeavesTheOthersAlone) {
  Scene scene;
  Route& faulty = scene.add_route({.fault = FaultOptions{.error = permanent}});
  EXPECT_EQ(scene.call(always(ok()), {}, &faulty).ending(), "failed");
  EXPECT_EQ(scene.call(always(ok())).ending(), "success");
}

TEST(Resend, ARefusedConnectionOutranksAnEjection) {
  Scene scene{{.endpoints = {{"a"}, {"b"}}, .ejection = {.base = 1h, .cap = 1h}}};
  const auto refused_by = [](std::string_view down) {
    return
        [down](const Plan& plan) { return plan.endpoint == down ? ends(Outcome::not_sent) : ok(); };
  };
  for (const std::string_view down : {"a", "b", "a"}) {
    for (int i = 0; i < 200; ++i) {
      const Caller& caller = scene.call(refused_by(down));
      ASSERT_EQ(caller.ending(), "success");
      ASSERT_LE(caller.sent.size(), 2);
    }
    EXPECT_FALSE(scene.events(EventKind::endpoint_ejected).empty());
  }
}

}  // namespace
}  // namespace seawall::engine
