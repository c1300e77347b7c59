#include <atomic>
#include <future>
#include <latch>
#include <memory>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include <gmock/gmock.h>

#include <seawall/fan_out.hpp>

namespace seawall {
namespace {

using namespace std::chrono_literals;

/// A guarded function that returns only once its attempt is asked to stop.
class UntilStopped {
 public:
  int operator()(const Attempt& attempt) const {
    std::latch stop{1};
    const std::stop_callback on_stop{attempt.context().stop, [&] { stop.count_down(); }};
    signals_->started.count_down();
    stop.wait();
    signals_->stopped.count_down();
    throw std::runtime_error{"stopped"};
  }

  void await_start() const { signals_->started.wait(); }
  void await_stop() const { signals_->stopped.wait(); }

 private:
  struct Signals {
    std::latch started{1};
    std::latch stopped{1};
  };
  std::shared_ptr<Signals> signals_ = std::make_shared<Signals>();
};

class FanOutTest : public testing::Test {
 protected:
  static int one() { return 1; }
  static int broken() { throw std::runtime_error{"broken"}; }

  ManualClock clock;
  Guard stock{{.name = "stock", .clock = clock}};
  Guard coupons{{.name = "coupons", .clock = clock}};
  ThreadPool pool{{.threads = 4, .clock = clock}};
};

TEST_F(FanOutTest, CallsRunSideBySideAndKeepTheirTypes) {
  const auto both = std::make_shared<std::latch>(2);
  FanOut fan{pool};
  const auto box = fan.required(stock, [both] {
    both->arrive_and_wait();
    return std::make_unique<int>(3);
  });
  const auto text = fan.optional(
      coupons,
      [both] {
        both->arrive_and_wait();
        return std::string{"live"};
      },
      "none");
  EXPECT_THROW((void)*text, std::logic_error);
  ASSERT_TRUE(fan.wait());
  EXPECT_EQ(**box, 3);
  EXPECT_EQ(text->size(), 4);
  EXPECT_FALSE(text.result().degraded());
}

TEST_F(FanOutTest, NoFailureOfAnOptionalCallFailsIt) {
  const auto as = [](Verdict verdict) { return [verdict](int) { return verdict; }; };
  FanOut fan{pool};
  const std::vector failures{
      fan.optional(coupons, broken, 7),
      fan.optional(coupons, one, 7, {}, as({.outcome = Outcome::permanent, .status = 404})),
      fan.optional(coupons, one, 7, {},
                   as({.outcome = Outcome::permanent, .reason = Reason::rate_limited})),
      fan.optional(coupons, one, 7, {},
                   [](int) -> Outcome { throw std::logic_error{"misjudged"}; }),
      fan.optional(coupons, one, 7, {.deadline = 0s})};
  const auto notice = fan.optional(coupons, [] { broken(); });
  ASSERT_TRUE(fan.wait());
  for (const auto& failure : failures) {
    EXPECT_EQ(*failure, 7);
    EXPECT_EQ(failure.result().error().guard(), "coupons");
  }
  EXPECT_TRUE(failures.front().result().outcome_unknown());
  EXPECT_FALSE(failures.back().result().outcome_unknown());
  EXPECT_FALSE(notice.result());
}

TEST_F(FanOutTest, ARequiredFailureCancelsTheRestBeforeAnybodyWaits) {
  const UntilStopped first;
  const UntilStopped second;
  FanOut fan{pool};
  const auto cancelled = fan.required(coupons, first, {.repeatable = true});
  const auto replaced = fan.optional(coupons, second, 7, {.repeatable = true});
  first.await_start();
  second.await_start();
  fan.required(stock, broken, {.repeatable = true}, catching<std::exception>(Outcome::permanent));
  first.await_stop();
  second.await_stop();

  const Result<void> done = fan.wait();
  ASSERT_FALSE(done);
  EXPECT_EQ(done.error().message(),
            "guard \"stock\": failed (permanent) after 1 attempt, may have run: broken");
  EXPECT_FALSE(done.error().outcome_unknown());
  EXPECT_EQ(cancelled.result().error().reason, Reason::cancelled);
  EXPECT_EQ(*replaced, 7);

  const auto later = fan.required(stock, one);
  EXPECT_EQ(fan.wait().error().reason, Reason::failed);
  EXPECT_EQ(later.result().error().attempts, 0);
}

TEST_F(FanOutTest, ARefusalDoesNotHideAWriteThatWasCancelledBesideIt) {
  const UntilStopped write;
  FanOut fan{pool};
  fan.required(coupons, write);
  write.await_start();
  fan.required(stock, one, {.repeatable = true, .deadline = 0s});
  const Error error = fan.wait().error();
  EXPECT_EQ(error.reason, Reason::expired);
  EXPECT_TRUE(error.outcome_unknown());
}

TEST_F(FanOutTest, ASubstituteThatThrowsDoesNotHideARequiredFailure) {
  FanOut fan{pool};
  fan.optional(coupons, broken, broken);
  const auto needed = fan.required(stock, broken);
  EXPECT_THROW((void)fan.wait(), std::runtime_error);
  EXPECT_FALSE(needed.result());
  EXPECT_FALSE(fan.wait());
}

TEST_F(FanOutTest, OneDeadlineCoversEveryStage) {
  const UntilStopped slow;
  FanOut fan{pool, {.deadline = 300ms}};
  fan.required(stock, one);
  ASSERT_TRUE(fan.wait());
  clock.advance(200ms);
  const auto late = fan.optional(coupons, slow, 7);
  slow.await_start();
  clock.advance(100ms);
  EXPECT_TRUE(fan.wait());
  EXPECT_EQ(late.result().error().reason, Reason::timeout);
}

TEST_F(FanOutTest, CallsInheritTheParentAndOptionalOnesAreSheddable) {
  const auto context = [](const Attempt& attempt) { return attempt.context(); };
  const Context parent{.deadline = clock.now() + 1s, .caller = "acme"};
  FanOut fan{pool, {.parent = parent, .deadline = 5s}};
  const auto needed = fan.required(stock, context);
  const auto extra = fan.optional(coupons, context, {});
  EXPECT_THROW(fan.required(stock, context, {.parent = parent}), std::invalid_argument);
  ASSERT_TRUE(fan.wait());
  EXPECT_EQ(needed->deadline, parent.deadline);
  EXPECT_EQ(needed->criticality, Criticality::critical);
  EXPECT_EQ(extra->criticality, Criticality::sheddable);
  EXPECT_TRUE(extra->caller == "acme");
}

TEST_F(FanOutTest, TheParentsStopAndDestructionEachCancelIt) {
  const UntilStopped first;
  const UntilStopped second;
  std::stop_source stop;
  FanOut stopped{pool, {.parent = Context{.stop = stop.get_token()}}};
  stopped.required(stock, first);
  {
    FanOut dropped{pool};
    dropped.required(stock, second);
    second.await_start();
  }
  second.await_stop();
  first.await_start();
  stop.request_stop();
  EXPECT_EQ(stopped.wait().error().reason, Reason::cancelled);
}

TEST_F(FanOutTest, OptionalCallsThatHangLeaveThreadsAndQueueToRequiredOnes) {
  std::promise<void> release;
  const auto hang = [released = release.get_future().share()] { released.wait(); };
  FanOut crowd{pool};
  for (int i = 0; i < 100; ++i) {
    crowd.optional(coupons, hang);
  }
  FanOut fan{pool};
  fan.required(stock, one);
  EXPECT_TRUE(fan.wait());
  release.set_value();
}

TEST_F(FanOutTest, AnInjectedDelayMovesAManualClockOnlyOnceTheOtherCallsHaveEnded) {
  coupons.reconfigure({.fault = {.delay = 5s}});
  FanOut fan{pool, {.deadline = 300ms}};
  const auto late = fan.optional(coupons, one, 7);
  fan.required(stock, one);
  EXPECT_TRUE(fan.wait());
  EXPECT_EQ(*late, 7);
  EXPECT_EQ(clock.now(), TimePoint{300ms});
}

TEST_F(FanOutTest, ASubmittedCallIsRetried) {
  const auto third_works = [](const Attempt& attempt) {
    return attempt.number() < 3 ? broken() : 3;
  };
  EXPECT_EQ(pool.submit(stock, third_works, {.repeatable = true}).get().value_or(0), 3);
}

TEST_F(FanOutTest, ASubmittedCallQueuesInItsGuardWithoutAThread) {
  stock.reconfigure({.concurrency = {.limit = 1, .max_wait = 10s}});
  auto held = stock.acquire();
  auto cancelled = pool.submit(stock, one);
  auto served = pool.submit(stock, one);
  EXPECT_FALSE(served.ready());
  EXPECT_EQ(pool.stats().running + pool.stats().queued, 0);
  cancelled.cancel();
  EXPECT_FALSE(cancelled.get().error().may_have_run);
  held->settle(Outcome::success);
  EXPECT_EQ(*served.get(), 1);
}

TEST_F(FanOutTest, ShutdownCancelsSubmittedCallsNowAndLater) {
  stock.reconfigure({.concurrency = {.limit = 1, .max_wait = 10s}});
  const auto held = stock.acquire();
  auto queued = pool.submit(stock, one);
  pool.shutdown();
  EXPECT_EQ(queued.get().error().reason, Reason::cancelled);
  EXPECT_EQ(pool.submit(coupons, one).get().error().reason, Reason::cancelled);
}

TEST(FanOutThreads, EveryFanOutEndsAndNoSlotLeaksAmidFailuresHedgesAndTimeouts) {
  constexpr int limit = 6;
  const Guard guard{{.attempt_timeout = 2ms,
                     .retry = {.base = 100us},
                     .hedge = {.after = 200us},
                     .breaker = off,
                     .concurrency = {.limit = limit, .max_wait = 20s}}};
  {
    ThreadPool pool{{.threads = 4}};
    const auto turns = std::make_shared<std::atomic<int>>();
    const auto flaky = [turns] {
      return ++*turns % 3 != 0 ? 1 : throw std::runtime_error{"flaky"};
    };
    std::vector<std::jthread> requests(3);
    for (auto& request : requests) {
      request = std::jthread{[&] {
        for (int i = 0; i < 60; ++i) {
          FanOut fan{pool};
          const auto extra = fan.optional(guard, flaky, 1, {.repeatable = true});
          const auto read = fan.required(guard, flaky, {.repeatable = true});
          const auto write = fan.required(guard, flaky);
          const bool succeeded = fan.wait().ok();
          EXPECT_EQ(succeeded, read.result().ok() && write.result().ok());
          EXPECT_EQ(*extra, 1);
        }
      }};
    }
  }
  std::vector<Result<Permit>> permits;
  for (int i = 0; i < limit; ++i) {
    EXPECT_TRUE(permits.emplace_back(guard.try_acquire()));
  }
}

}  // namespace
}  // namespace seawall
