#include <memory>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include <gtest/gtest.h>

#include <seawall/guard.hpp>

namespace seawall {
namespace {

using namespace std::chrono_literals;

class GuardTest : public testing::Test {
 protected:
  Guard make(GuardOptions options = {}) {
    options.clock = clock;
    return Guard{options};
  }

  ManualClock clock;
};

int fail() { throw std::runtime_error("down"); }

TEST_F(GuardTest, ReturnsTheValueOfAFunctionWithOrWithoutTheAttempt) {
  const Guard guard = make({.name = "inventory", .deadline = 300ms});
  EXPECT_EQ(*guard.call([] { return 7; }), 7);
  EXPECT_EQ(*guard.call([](const Attempt& attempt) { return attempt.timeout_ms(); }), 300);
  EXPECT_EQ(**guard.call([] { return std::make_unique<int>(3); }), 3);
  EXPECT_TRUE(guard.call([] {}));
}

TEST_F(GuardTest, TimeoutsThatAReportedLagExplainsDoNotOpenTheBreaker) {
  const auto breaker_after = [this](Duration lag) {
    const Guard guard = make({.breaker = {.min_calls = 1}});
    auto permit = guard.try_acquire();
    clock.advance(2s);
    guard.report_lag(lag);
    permit->settle(Outcome::timeout);
    return guard.stats().breaker;
  };
  EXPECT_EQ(breaker_after(0s), BreakerState::open);
  EXPECT_EQ(breaker_after(-1s), BreakerState::open);
  EXPECT_EQ(breaker_after(1900ms), BreakerState::closed);
}

TEST_F(GuardTest, AnAnswerAfterTheDeadlineIsReturnedAndCountsAsATimeout) {
  const Guard guard = make({.deadline = 10ms, .breaker = {.min_calls = 5}});
  for (int i = 0; i < 5; ++i) {
    EXPECT_TRUE(guard.call([this] { clock.advance(100ms); }));
  }
  EXPECT_EQ(guard.stats().breaker, BreakerState::open);
  EXPECT_EQ(guard.stats().successes, 5U);
  EXPECT_EQ(guard.stats().in_flight, 0);
}

TEST_F(GuardTest, APermitThatIsSettledAfterItsDeadlineCountsAsATimeout) {
  const Guard guard = make({.deadline = 10ms, .breaker = {.min_calls = 1}});
  auto permit = guard.acquire();
  clock.advance(100ms);
  permit->settle(Outcome::success);
  EXPECT_EQ(guard.stats().breaker, BreakerState::open);
}

TEST_F(GuardTest, AUsualAnswerToAnImpatientCallerIsNoTimeout) {
  const Guard guard = make({.breaker = {.min_calls = 5}});
  for (int i = 0; i < 50; ++i) {
    ASSERT_TRUE(guard.call([this] { clock.advance(20ms); }, {.deadline = 1ms}));
  }
  EXPECT_EQ(guard.stats().breaker, BreakerState::closed);
}

TEST_F(GuardTest, RetriesARepeatableCallAndReportsTheLastRealError) {
  int runs = 0;
  const auto result =
      make().call([&]() -> int { throw std::runtime_error("down " + std::to_string(++runs)); },
                  {.repeatable = true});
  EXPECT_EQ(result.error().message(), "failed (transient) after 3 attempts, may have run: down 3");
  EXPECT_TRUE(result.error().retries_spent);
  EXPECT_THROW((void)result.value(), std::runtime_error);
}

TEST_F(GuardTest, DoesNotRepeatWhatWasNotDeclaredRepeatable) {
  const auto result = make().call(fail);
  EXPECT_EQ(result.error().attempts, 1);
  EXPECT_TRUE(result.error().may_have_run);
}

TEST_F(GuardTest, ARefusalThrowsCallFailedOnlyWhenTheValueIsDemanded) {
  const auto result = make({.breaker = {.force = BreakerForce::open}}).call([] { return 1; });
  EXPECT_EQ(result.error().reason, Reason::breaker_open);
  EXPECT_FALSE(result.error().may_have_run);
  EXPECT_EQ(result.returned(), nullptr);
  EXPECT_THROW((void)*result, CallFailed);
}

TEST_F(GuardTest, ACallInheritsItsParentsDeadlineCriticalityAndAttemptNumber) {
  const Context parent{
      .deadline = clock.now() + 80ms, .criticality = Criticality::sheddable, .attempt = 2};
  const auto seen =
      *make().call([](const Attempt& attempt) { return attempt; }, {.parent = parent});
  EXPECT_EQ(seen.timeout(), 80ms);
  EXPECT_EQ(seen.context().deadline, parent.deadline);
  EXPECT_EQ(seen.context().criticality, Criticality::sheddable);
  EXPECT_EQ(seen.number(), 2);
}

TEST_F(GuardTest, TimeoutInMillisecondsIsNeverZeroAndNeverOverflows) {
  const auto timeout_ms = [](const Attempt& attempt) { return attempt.timeout_ms(); };
  EXPECT_EQ(*make({.deadline = 200us}).call(timeout_ms), 1);
  EXPECT_EQ(*make({.deadline = off}).call(timeout_ms), std::numeric_limits<int>::max());
}

TEST_F(GuardTest, ALateSuccessIsStillASuccess) {
  EXPECT_TRUE(make({.deadline = 10ms}).call([&] { clock.advance(1s); }));
}

TEST_F(GuardTest, ASlowCallAmongInstantOnesIsStillTimed) {
  const Guard guard = make({.breaker = {.slow_call = 80ms, .min_calls = 2}});
  EXPECT_TRUE(guard.call([] {}));
  EXPECT_TRUE(guard.call([&] { clock.advance(1s); }));
  EXPECT_EQ(guard.stats().breaker, BreakerState::open);
}

TEST_F(GuardTest, AFailureAtTheAdvertisedTimeoutIsATimeout) {
  const auto result = make({.deadline = 10500us}).call([&](const Attempt& attempt) {
    clock.advance(attempt.timeout_ms() * 1ms);
    fail();
  });
  EXPECT_EQ(result.error().reason, Reason::timeout);
  EXPECT_NE(result.error().exception, nullptr);
}

TEST_F(GuardTest, AStopRequestEndsTheRetrying) {
  std::stop_source source;
  const auto result = make().call(
      [&] {
        source.request_stop();
        fail();
      },
      {.parent = Context{.stop = source.get_token()}, .repeatable = true});
  EXPECT_EQ(result.error().reason, Reason::cancelled);
  EXPECT_EQ(result.error().attempts, 1);
  EXPECT_TRUE(result.error().may_have_run);
}

TEST_F(GuardTest, NestedGuardsDoNotMultiplyRetries) {
  const Guard outer = make();
  const Guard inner = make();
  int runs = 0;
  const auto result = outer.call(
      [&](const Attempt& attempt) {
        const auto failing = [&] { return ++runs + fail(); };
        return inner.call(failing, {.parent = attempt.context(), .repeatable = true});
      },
      {.repeatable = true});
  EXPECT_FALSE(result);
  EXPECT_EQ(runs, 3);
}

TEST_F(GuardTest, ThreeLayersOfFourAttemptsBarelyAmplifyTheLoadOnADeadBackend) {
  const GuardOptions options{.retry = {.attempts = 4, .cap = 1ms}, .breaker = off, .throttle = off};
  const auto layer = [&](const auto& below) {
    return [guard = make(options), below](const Attempt& attempt) {
      return guard.call(below, {.parent = attempt.context(), .repeatable = true});
    };
  };
  int load = 0;
  const auto top = layer(layer(layer([&] {
    ++load;
    return std::errc::connection_reset;
  })));
  for (int i = 0; i < 3000; ++i) {
    EXPECT_FALSE(top(Attempt{}));
    clock.advance(10ms);
  }
  EXPECT_GT(load, 3000);
  EXPECT_LE(load, 3000 * 1.15);
}

TEST_F(GuardTest, EventsTellTheStoryOfAnOutage) {
  std::vector<std::string> heard;
  const auto listener = [&](const Event& event) {
    heard.push_back(std::string{to_string(event.kind)} + " " + std::string{event.operation});
  };
  const Guard guard =
      make({.breaker = {.min_calls = 1, .probes = 1, .probes_required = 1}, .on_event = listener});
  const Operation lookup = guard.operation({.name = "lookup"});
  EXPECT_FALSE(lookup.call(fail, {.repeatable = true}));
  EXPECT_FALSE(lookup.call([] {}));
  clock.advance(1s);
  EXPECT_TRUE(lookup.call([] {}));
  EXPECT_EQ(heard, (std::vector<std::string>{
                       "retry lookup", "retry lookup", "breaker_opened lookup", "refused lookup",
                       "breaker_half_opened lookup", "breaker_closed lookup"}));
}

TEST_F(GuardTest, AnOperationHasItsOwnBreakerAndDeadline) {
  const Guard guard = make({.deadline = 300ms, .breaker = {.min_calls = 2}});
  const Operation report = guard.operation({.name = "report", .deadline = 20s});
  EXPECT_EQ(*report.call([](const Attempt& attempt) { return attempt.timeout(); }), 20s);
  EXPECT_FALSE(report.call(fail));
  EXPECT_EQ(report.call([] {}).error().reason, Reason::breaker_open);
  EXPECT_EQ(guard.operation({.name = "report"}).call([] {}).error().reason, Reason::breaker_open);
  EXPECT_TRUE(guard.call([] {}));
}

TEST_F(GuardTest, ReconfiguringReachesOperationsAndABadOptionChangesNothing) {
  const Guard guard = make({.deadline = 300ms});
  const Operation lookup = guard.operation({.retry = off});
  GuardOptions options = guard.options();
  options.deadline = 50ms;
  guard.reconfigure(options);
  EXPECT_THROW(guard.reconfigure({.retry = {.attempts = 0}}), std::invalid_argument);
  EXPECT_EQ(*lookup.call([](const Attempt& attempt) { return attempt.timeout(); }), 50ms);
}

TEST_F(GuardTest, StatisticsAddUp) {
  const Guard guard = make({.rate_limit = {{.rate = {2, 1h}}}});
  EXPECT_TRUE(guard.call([&] { EXPECT_EQ(guard.stats().in_flight, 1); }));
  EXPECT_FALSE(guard.call(fail, {.repeatable = true}));
  EXPECT_FALSE(guard.call([] {}));
  const Stats stats = guard.stats();
  EXPECT_EQ(stats.calls, 3);
  EXPECT_EQ(stats.successes, 1);
  EXPECT_EQ(stats.errors[Reason::failed], 1);
  EXPECT_EQ(stats.errors[Reason::rate_limited], 1);
  EXPECT_EQ(stats.attempts, 4);
  EXPECT_EQ(stats.retries, 2);
  EXPECT_EQ(stats.in_flight, 0);
}

TEST_F(GuardTest, AListenerMayUseTheGuard) {
  std::optional<Guard> guard;
  std::vector<std::string> heard;
  guard =
      make({.name = "pay", .breaker = {.min_calls = 1}, .on_event = [&](const Event& event) {
              heard.push_back(std::string{event.guard} + " " + std::string{to_string(event.kind)} +
                              " " + std::string{to_string(guard->stats().breaker)});
            }});
  EXPECT_FALSE(guard->call(fail));
  EXPECT_FALSE(guard->call(fail));
  EXPECT_EQ(heard, (std::vector<std::string>{"pay breaker_opened open", "pay refused open"}));
}

TEST_F(GuardTest, APermitHoldsItsSlotUntilSettledOrDropped) {
  const Guard guard = make({.concurrency = {.limit = 1}});
  auto first = guard.try_acquire();
  ASSERT_TRUE(first);
  EXPECT_EQ(guard.try_acquire().error().reason, Reason::bulkhead_full);
  first->settle(Outcome::success);
  first->settle(Outcome::transient);
  EXPECT_TRUE(guard.try_acquire());
  EXPECT_TRUE(guard.try_acquire());
  EXPECT_EQ(guard.stats().successes, 1);
  EXPECT_EQ(guard.stats().in_flight, 0);
}

TEST_F(GuardTest, APermitMayOutliveItsGuard) {
  auto permit = make({.endpoints = {{.address = "a:1"}}}).acquire();
  EXPECT_EQ(permit->attempt().endpoint(), "a:1");
  permit->settle(Outcome::timeout);
  EXPECT_EQ(permit->attempt().endpoint(), "");
}

TEST_F(GuardTest, AQueuedCallGoesOnWhenASlotIsFreedTimeRunsOutOrItIsStopped) {
  const Guard guard = make({.concurrency = {.limit = 1, .max_wait = 1s}});
  auto held = guard.acquire();
  const auto queued_until = [&](const auto& release, const std::stop_token& stop = {}) {
    std::optional<Result<void>> result;
    std::jthread caller{[&] { result = guard.call([] {}, {.parent = Context{.stop = stop}}); }};
    while (guard.stats().queued == 0) {
      std::this_thread::yield();
    }
    release();
    caller.join();
    return *result;
  };
  std::stop_source source;
  EXPECT_EQ(queued_until([&] { source.request_stop(); }, source.get_token()).error().reason,
            Reason::cancelled);
  EXPECT_EQ(queued_until([&] { clock.advance(1s); }).error().reason, Reason::bulkhead_full);
  EXPECT_TRUE(queued_until([&] { held->settle(Outcome::success); }));
}

TEST_F(GuardTest, ReconfiguringDropsOverridesThatWereSetThroughItsOperation) {
  const Guard guard = make();
  const auto timeout = [](const Attempt& attempt) { return attempt.timeout_ms(); };
  static_cast<const Operation&>(guard).reconfigure({.deadline = 100ms});
  EXPECT_EQ(*guard.call(timeout), 100);
  guard.reconfigure({.deadline = 300ms});
  EXPECT_EQ(*guard.call(timeout), 300);
}

TEST_F(GuardTest, ADestructorThatRunsAsItsThreadEndsCanStillWaitAndTakePermits) {
  const Guard guard{{.concurrency = {.limit = 1}}};
  const auto use = [&guard] {
    auto permit = guard.acquire();
    ASSERT_TRUE(permit);
    EXPECT_FALSE(guard.call([] {}, {.deadline = 5ms}));
    permit->settle(Outcome::success);
  };
  std::jthread{[&] {
    // Made before the thread's first call, so destroyed after all that the library keeps for it.
    thread_local const std::shared_ptr<void> last{nullptr, [use](void* /*none*/) { use(); }};
    use();
  }}.join();
  EXPECT_EQ(guard.stats().successes, 2U);
}

}  // namespace
}  // namespace seawall
