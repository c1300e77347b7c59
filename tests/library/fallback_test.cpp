#include <atomic>
#include <memory>
#include <stdexcept>
#include <string>
#include <thread>

#include <gtest/gtest.h>

#include <seawall/fallback.hpp>

#include "library/access.hpp"
#include "library/manual_time.hpp"

namespace seawall {
namespace {

using namespace std::chrono_literals;

int down() { throw std::runtime_error{"down"}; }

class FallbackTest : public testing::Test {
 protected:
  Served<int> fetch(std::string_view key, int value) {
    return last_good.call(key, guard, [value] { return value; }, {.repeatable = true});
  }
  Served<int> fail(std::string_view key) {
    return last_good.call(key, guard, down, {.repeatable = true});
  }

  /// Runs `followers` while another thread's load of "k" is under way, which then ends with `end`.
  template <class Followers>
  void while_loading(const Result<int>& end, Followers followers) {
    std::atomic<bool> loading = false;
    const std::jthread leader{[&] {
      const auto load = [&](const CallOptions&) {
        loading = true;
        loading.notify_one();
        finished.wait(false);
        return end;
      };
      (void)last_good.get("k", load, {.repeatable = true, .deadline = 1min});
    }};
    loading.wait(false);
    followers();
    finish();
  }

  void finish() {
    finished = true;
    finished.notify_all();
  }

  /// A call for "k" that would load 2. `then` runs once that call waits for the leader.
  template <class Then>
  Served<int> follow(const CallOptions& options, Then then) {
    const std::jthread other{[&] {
      while (!detail::Access::manual(clock)->watched()) {
        std::this_thread::yield();
      }
      then();
    }};
    return last_good.get(
        "k", [](const CallOptions&) { return Result<int>{2}; }, options);
  }

  std::atomic<bool> finished = false;
  ManualClock clock;
  Guard guard{{.retry = off, .clock = clock}};
  LastGood<int> last_good{{.max_age = 1h, .max_keys = 2, .clock = clock}};
};

TEST_F(FallbackTest, ASuccessIsNotDegradedAndAsksForNoSubstitute) {
  const auto served = fall_back(guard.call([] { return 1; }), down);
  EXPECT_EQ(*served, 1);
  EXPECT_FALSE(served.degraded());
}

TEST_F(FallbackTest, ASubstituteIsMarkedAndStillTellsTheError) {
  const auto served = fall_back(guard.call(down, {.repeatable = true}), 5);
  EXPECT_EQ(*served, 5);
  EXPECT_TRUE(served.degraded());
  EXPECT_EQ(served.source(), Source::substitute);
  EXPECT_NE(served.error().message().find("down"), std::string::npos);
}

TEST_F(FallbackTest, ASubstituteMayBeAFunctionOfTheErrorMoveOnlyOrEmptyBraces) {
  const Error open{.reason = Reason::breaker_open};
  const auto name = [](const Error& error) { return std::string{to_string(error.reason)}; };
  EXPECT_EQ(*fall_back(Result<std::string>{open}, name), "breaker_open");
  EXPECT_EQ(*fall_back(Result<std::string>{open}, "none"), "none");
  EXPECT_EQ(*fall_back(Result<std::string>{open}, {}), "");
  EXPECT_EQ(**fall_back(Result<std::unique_ptr<int>>{open}, std::make_unique<int>(3)), 3);
}

TEST_F(FallbackTest, ASubstituteReplacesEveryErrorAndAnUnknownWriteIsToldAsSuch) {
  const auto write = fall_back(guard.call(down), 5);
  EXPECT_EQ(*write, 5);
  EXPECT_TRUE(write.outcome_unknown());
  EXPECT_FALSE(fall_back(guard.call(down, {.repeatable = true}), 5).outcome_unknown());
  EXPECT_FALSE(fall_back(guard.call([] { return 1; }), 5).outcome_unknown());
  for (const Reason reason : {Reason::failed, Reason::rate_limited, Reason::cancelled}) {
    EXPECT_EQ(*fall_back(Result<int>{Error{.reason = reason, .outcome = Outcome::permanent}}, 5),
              5);
  }
}

TEST_F(FallbackTest, NoOldValueHidesARateLimitOrAnUnrepeatableCallThatMayHaveRun) {
  EXPECT_TRUE(fetch("k", 1));
  EXPECT_EQ(last_good.call("k", guard, down).value_or(5), 5);
  guard.reconfigure({.rate_limit = {{.rate = {1, 1h}}}});
  EXPECT_TRUE(fetch("k", 1));
  const auto limited = fetch("k", 1);
  EXPECT_FALSE(limited);
  EXPECT_EQ(limited.error().reason, Reason::rate_limited);
}

TEST_F(FallbackTest, TheLastGoodValueIsServedWithItsAgeUntilItIsTooOld) {
  EXPECT_EQ(*fetch("k", 1), 1);
  EXPECT_EQ(*fetch("k", 2), 2);
  clock.advance(1h);
  const auto stale = fall_back(fail("k"), 0);
  EXPECT_EQ(*stale, 2);
  EXPECT_EQ(stale.source(), Source::stale);
  EXPECT_EQ(stale.age(), 1h);
  EXPECT_EQ(stale.error().outcome, Outcome::transient);
  EXPECT_FALSE(fail("other"));
  clock.advance(1ns);
  EXPECT_THROW((void)*fail("k"), std::runtime_error);
}

TEST_F(FallbackTest, TheKeyUsedLeastRecentlyGoesFirstAndAHugeKeyIsNotKept) {
  const std::string huge(4'097, 'k');
  EXPECT_TRUE(fetch("a", 1) && fetch("b", 2) && fail("a") && fetch("c", 3) && fetch(huge, 4));
  EXPECT_TRUE(fail("a"));
  EXPECT_FALSE(fail("b"));
  EXPECT_TRUE(fail("c"));
  EXPECT_FALSE(fail(huge));
}

TEST_F(FallbackTest, AValueThatTheDependencyDisownsIsForgottenButAServerFaultIsCovered) {
  const auto failing = [&](bool server_fault) {
    const Verdict verdict{.outcome = Outcome::permanent, .server_fault = server_fault};
    return last_good.call("k", guard, down, {.repeatable = true},
                          catching<std::exception>(verdict));
  };
  EXPECT_TRUE(fetch("k", 1));
  EXPECT_TRUE(failing(true).degraded());
  EXPECT_FALSE(failing(false));
  EXPECT_FALSE(fail("k"));
}

TEST_F(FallbackTest, TheDependencysRateLimitIsNotHiddenAndDoesNotEraseTheValue) {
  EXPECT_TRUE(fetch("k", 1));
  for (const Verdict& verdict :
       {Verdict{.outcome = Outcome::permanent, .retry_after = 1s},
        Verdict{.outcome = Outcome::permanent, .reason = Reason::rate_limited}}) {
    EXPECT_FALSE(
        last_good.call("k", guard, down, {.repeatable = true}, catching<std::exception>(verdict)));
    EXPECT_TRUE(fail("k").degraded());
  }
}

TEST_F(FallbackTest, OverlappingCallsForOneKeyShareOneAnswer) {
  while_loading(1, [&] {
    const auto served = follow({.repeatable = true}, [&] { finish(); });
    EXPECT_FALSE(served.degraded());
    EXPECT_EQ(*served, 1);
  });
}

TEST_F(FallbackTest, AFollowerLeavesAtItsOwnDeadlineWithTheLastGoodValue) {
  EXPECT_TRUE(fetch("k", 7));
  while_loading(1, [&] {
    const auto served = follow({.repeatable = true, .deadline = 1s}, [&] { clock.advance(1s); });
    EXPECT_EQ(*served, 7);
    EXPECT_EQ(served.error().reason, Reason::timeout);
  });
}

TEST_F(FallbackTest, AFollowerDoesNotInheritWhatTheLeadersOwnOptionsCaused) {
  for (const auto reason : {Reason::cancelled, Reason::timeout, Reason::rate_limited, Reason::shed,
                            Reason::bulkhead_full, Reason::throttled}) {
    finished = false;
    while_loading(Error{.reason = reason},
                  [&] { EXPECT_EQ(*follow({.repeatable = true}, [&] { finish(); }), 2); });
    last_good.forget("k");
  }
}

TEST_F(FallbackTest, OtherKeysAndUnrepeatableCallsShareNothing) {
  while_loading(1, [&] {
    EXPECT_EQ(*fetch("other", 3), 3);
    EXPECT_EQ(*last_good.call("k", guard, [] { return 4; }), 4);
  });
}

TEST_F(FallbackTest, ALoadUnderWayDoesNotRestoreAForgottenValue) {
  while_loading(1, [&] { last_good.forget("k"); });
  EXPECT_FALSE(fail("k"));
}

TEST_F(FallbackTest, AnUnsharedLoadDoesNotRestoreAValueForgottenSinceItBegan) {
  const auto load_forgetting = [&](std::string_view key) {
    return last_good.call("k", guard, [&] {
      last_good.forget(key);
      return 1;
    });
  };
  EXPECT_TRUE(load_forgetting("k"));
  EXPECT_FALSE(fail("k"));
  EXPECT_TRUE(load_forgetting("other"));
  EXPECT_TRUE(fail("k"));
}

TEST_F(FallbackTest, ALoadThatThrowsLeavesItsKeyFree) {
  const auto broken = [](const CallOptions&) { return Result<int>{down()}; };
  EXPECT_THROW((void)last_good.get("k", broken, {.repeatable = true}), std::runtime_error);
  EXPECT_EQ(*fetch("k", 1), 1);
}

}  // namespace
}  // namespace seawall
