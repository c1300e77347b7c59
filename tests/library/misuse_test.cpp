// Code that looks right either is right, does not compile, or says what is wrong.
#include <csignal>
#include <functional>
#include <string>
#include <vector>

#include <gmock/gmock.h>

#include <seawall/seawall.hpp>

#include "support/signal_masks.hpp"

namespace seawall {
namespace {

using namespace std::chrono_literals;

template <class T>
constexpr bool is_condition = std::is_constructible_v<bool, T>;
template <class T>
constexpr bool has_ok = requires {
  std::declval<T>().ok();
};

template <class Held>
constexpr bool needs_a_name = is_condition<Result<Held>&>&& has_ok<Result<Held>&> &&
                              !is_condition<Result<Held>> && !has_ok<Result<Held>>;

static_assert(needs_a_name<Permit> && needs_a_name<Pacer::Turn> && needs_a_name<Ticket>);
static_assert(is_condition<Result<int>> && is_condition<Result<void>>);

static_assert(TimeLimit{1.5s} == 1500ms && TimeLimit{std::chrono::hours::max()} == Duration{off});
static_assert(BreakerOptions{.failure_rate = 0.5}.failure_rate == 50_pct && Ratio{1} == 100_pct);
static_assert(1s / DurationOption{250ms} == 4);

TEST(EmptyBraces, AreTheDefaultDeadlineAndNotOneThatHasPassed) {
  const Guard guard{{.deadline = {}, .attempt_timeout = {}, .clock = ManualClock{}}};
  const auto timeout = [](const Attempt& attempt) { return attempt.timeout(); };
  EXPECT_EQ(*guard.call(timeout, {.parent = Context{.deadline = {}}, .deadline = {}}), 30s);
  EXPECT_EQ(guard.call(timeout, {.deadline = 0s}).error().reason, Reason::expired);
}

TEST(CallOptions, KeepTheirKeyWhenTheStringIsGoneOrChanged) {
  std::string tenant(40, 'a');
  const CallOptions from_temporary{.key = std::string(40, 'a')};
  const CallOptions from_view{.key = std::string_view{tenant}};
  tenant.assign(40, 'b');
  CallOptions copy;
  copy = from_view;

  const RateLimiter limiter{RateLimitOptions{.rate = {1, 1h}, .keyed = true}};
  EXPECT_TRUE(limiter.try_acquire(from_temporary));
  EXPECT_FALSE(limiter.try_acquire(copy));
  EXPECT_TRUE(limiter.try_acquire({.key = tenant}));
}

TEST(ThreadPoolThreads, TakeNoSignalThatIsSentToTheProcess) {
  const int before = test::threads_that_take(SIGTERM);
  ThreadPool pool{{.threads = 1}};
  EXPECT_EQ(*pool.call([] { return test::threads_that_take(SIGTERM); }), before);
  EXPECT_EQ(test::threads_that_take(SIGTERM), before);
}

extern const Guard later_guard;
extern const RateLimiter later_limiter;
extern const Pacer later_pacer;
extern const RetryBudget later_budget;
extern const LastGood<int> later_values;
extern ThreadPool later_pool;

std::string complaint_of(const std::function<void()>& use) {
  try {
    use();
  } catch (const std::logic_error& error) {
    return error.what();
  }
  return "";
}

const std::vector<std::string> early_complaints{
    complaint_of([] { (void)later_guard.call([] {}); }),
    complaint_of([] { (void)later_guard.try_acquire(); }),
    complaint_of([] { (void)later_guard.operation({}); }),
    complaint_of([] { (void)later_limiter.try_acquire(); }),
    complaint_of([] { (void)later_pacer.acquire(); }),
    complaint_of([] { later_budget.deposit(); }),
    complaint_of([] { later_values.forget("key"); }),
    complaint_of([] { (void)later_pool.call([] {}); })};

const Guard later_guard;
const RateLimiter later_limiter{RateLimitOptions{.rate = {1, 1s}}};
const Pacer later_pacer{{}};
const RetryBudget later_budget;
const LastGood<int> later_values;
ThreadPool later_pool{{.threads = 1}};

TEST(GlobalHandles, SaySoWhenUsedBeforeTheirConstructorsRan) {
  EXPECT_THAT(early_complaints, testing::Each(testing::HasSubstr("before its constructor ran")));
}

}  // namespace
}  // namespace seawall
