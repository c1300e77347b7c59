// A program of its own, because it replaces the global allocation functions.
#include <cstdlib>
#include <new>

#include <gtest/gtest.h>

#include <seawall/guard.hpp>

namespace {

thread_local int allocations = 0;

[[gnu::noinline]] void* allocate(std::size_t size, std::size_t alignment) {
  ++allocations;
  void* memory = std::aligned_alloc(alignment, (size / alignment + 1) * alignment);
  if (memory == nullptr) {
    std::abort();
  }
  return memory;
}

[[gnu::noinline]] void release(void* memory) noexcept { std::free(memory); }

}  // namespace

void* operator new(std::size_t size) { return allocate(size, alignof(std::max_align_t)); }
void* operator new(std::size_t size, const std::nothrow_t& /*tag*/) noexcept {
  return allocate(size, alignof(std::max_align_t));
}
void* operator new(std::size_t size, std::align_val_t alignment) {
  return allocate(size, std::max(static_cast<std::size_t>(alignment), alignof(std::max_align_t)));
}
void operator delete(void* memory) noexcept { release(memory); }
void operator delete(void* memory, std::size_t /*size*/) noexcept { release(memory); }
void operator delete(void* memory, std::align_val_t /*alignment*/) noexcept { release(memory); }
void operator delete(void* memory, std::size_t /*size*/, std::align_val_t /*alignment*/) noexcept {
  release(memory);
}

namespace seawall {
namespace {

using namespace std::chrono_literals;

class Allocation : public testing::Test {
 protected:
  Guard make(GuardOptions options) {
    options.clock = clock_;
    return Guard{options};
  }

  /// Makes calls over a virtual second, and expects nine in ten at least to end as `refusal` says.
  /// An operation's first call, which makes room for what is learned of it, is not counted.
  int during_calls(const Guard& guard, std::optional<Reason> refusal = {},
                   const CallOptions& options = {.repeatable = true},
                   Outcome outcome = Outcome::success) {
    int as_meant = 0;
    int before = 0;
    for (int i = 0; i < 1000; ++i) {
      const auto result = guard.call([] { return 1; }, options, [=](int) { return outcome; });
      before = i == 0 ? static_cast<int>(allocations) : before;
      as_meant += (result ? std::nullopt : std::optional{result.error().reason}) == refusal ? 1 : 0;
      clock_.advance(1ms);
    }
    const int made = allocations - before;
    EXPECT_GE(as_meant, 900);
    return made;
  }

 private:
  ManualClock clock_;
};

TEST_F(Allocation, ALongKeyIsCopiedIntoMemoryThatIsReused) {
  const Guard guard = make({});
  const std::string tenant(1000, 't');
  EXPECT_TRUE(guard.call([] {}, {.key = tenant}));
  const int before = allocations;
  const bool succeeded = guard.call([] {}, {.key = tenant}).ok();
  EXPECT_EQ(allocations, before);
  EXPECT_TRUE(succeeded);
}

TEST_F(Allocation, IsCounted) {
  const int before = allocations;
  const Guard guard;
  EXPECT_GT(allocations, before);
}

TEST_F(Allocation, NoneForASuccessThroughADefaultGuard) { EXPECT_EQ(during_calls(make({})), 0); }

TEST_F(Allocation, NoneForASuccessThroughRetryBreakerRateLimitAndBulkhead) {
  EXPECT_EQ(during_calls(make({.concurrency = {.limit = 8}, .rate_limit = {{.rate = {1e6, 1s}}}})),
            0);
}

TEST_F(Allocation, NoneForASuccessOnOneOfSeveralReplicas) {
  EXPECT_EQ(during_calls(make({.endpoints = {{.address = "a"}, {.address = "b"}}})), 0);
}

TEST_F(Allocation, NoneForARefusalByTheBreakerEvenWithAListener) {
  const Guard guard = make(
      {.breaker = {.min_calls = 1, .open_for = 1h}, .on_event = [](const Event& /*event*/) {}});
  guard.acquire()->settle(Outcome::transient);
  EXPECT_EQ(during_calls(guard, Reason::breaker_open), 0);
}

TEST_F(Allocation, NoneForARefusalByTheThrottle) {
  const Guard guard = make({.concurrency = off});
  EXPECT_EQ(during_calls(guard, Reason::throttled, {}, Outcome::overload), 0);
}

TEST_F(Allocation, NoneForARefusalByARateLimit) {
  const Guard guard = make({.rate_limit = {{.rate = {1, 1h}}}});
  EXPECT_EQ(during_calls(guard, Reason::rate_limited), 0);
  EXPECT_EQ(during_calls(guard, Reason::never_fits, {.weight = 2}), 0);
  const Guard keyed =
      make({.rate_limit = {{.rate = {1, 1h}, .keyed = true, .missing_key = MissingKey::refuse}}});
  EXPECT_EQ(during_calls(keyed, Reason::missing_key), 0);
}

TEST_F(Allocation, NoneForARefusalByAConcurrencyLimit) {
  const auto when_full = [this](const ConcurrencyOptions& options, Reason reason) {
    const Guard guard = make({.concurrency = options});
    std::vector<Permit> held;
    while (auto permit = guard.try_acquire()) {
      held.push_back(*std::move(permit));
    }
    return during_calls(guard, reason);
  };
  EXPECT_EQ(when_full({.limit = 1, .queue = 0}, Reason::bulkhead_full), 0);
  EXPECT_EQ(when_full({.per_key = 1}, Reason::bulkhead_full), 0);
  EXPECT_EQ(when_full({.queue = 0, .algorithm = LimitAlgorithm::vegas}, Reason::shed), 0);
}

TEST_F(Allocation, NoneForAThousandPermitsOnceAsManyHaveBeenSettled) {
  const Guard guard = make({});
  std::vector<Permit> held;
  const auto take_and_settle = [&] {
    const int before = allocations;
    while (held.size() < 1000) {
      held.push_back(*guard.try_acquire());
    }
    for (; !held.empty(); held.pop_back()) {
      held.back().settle(Outcome::success);
    }
    return allocations - before;
  };
  take_and_settle();
  EXPECT_EQ(take_and_settle(), 0);
}

TEST_F(Allocation, NoneForACallThatIsExpiredOrCancelledAlready) {
  std::stop_source source;
  source.request_stop();
  const Context stopped{.stop = source.get_token()};
  EXPECT_EQ(during_calls(make({}), Reason::expired, {.deadline = 0s}), 0);
  EXPECT_EQ(during_calls(make({}), Reason::cancelled, {.parent = stopped}), 0);
}

}  // namespace
}  // namespace seawall
