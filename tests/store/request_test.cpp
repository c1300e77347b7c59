// A store call as a part of a request: its answer, its key, its guards and its context.
#include <optional>
#include <stdexcept>

#include <gtest/gtest.h>

#include <seawall/guard.hpp>
#include <seawall/store.hpp>

#include "store/deadline.hpp"
#include "store/lease/rig/site.hpp"

namespace seawall::store {
namespace {

using namespace std::chrono_literals;

template <class T>
constexpr bool is_condition = std::is_constructible_v<bool, T>;
template <class T>
constexpr bool has_ok = requires {
  std::declval<T>().ok();
};

static_assert(!is_condition<Answer<Once>> && !is_condition<Answer<Once>&>);
static_assert(!is_condition<Answer<std::optional<Holder>>&> && !is_condition<Answer<Write>&>);
static_assert(!is_condition<Answer<Lease>> && !has_ok<Answer<Lease>>);
static_assert(is_condition<const Answer<Lease>&> && has_ok<Answer<Once>>);

extern const Store later_store;

const bool store_complained = [] {
  try {
    (void)run_once(later_store, {"k"}, {.perform = Finding::unknown});
  } catch (const std::logic_error&) {
    return true;
  }
  return false;
}();

const Store later_store;

TEST(GlobalStore, SaysSoWhenUsedBeforeItsConstructorRan) { EXPECT_TRUE(store_complained); }

class InARequest : public testing::Test {
 protected:
  /// The status of the next call with the key, after one whose effect threw.
  KeyStatus after_throwing(const Effect& effect) {
    EXPECT_ANY_THROW((void)run_once(store, {"k"}, effect));
    return run_once(store, {"k"}, pays)->status;
  }

  Finding refused_charge() const {
    return Finding::happened(*closed.call([] { return std::string{"paid"}; }));
  }

  Site site{Engine::sqlite};
  Store store{{.url = site.url(), .timeout = 30s}};
  Effect pays{.perform = [] { return Finding::happened("paid"); }};
  Guard working;
  Guard closed{{.breaker = {.force = BreakerForce::open}}};
};

TEST_F(InARequest, AKeyOutlivesTheStringsThatItWasMadeFrom) {
  const auto key_for = [](char order) {
    return IdempotencyKey{.id = std::string(40, order), .scope = std::string(40, 's')};
  };
  const IdempotencyKey first = key_for('1');
  const IdempotencyKey second = key_for('2');
  EXPECT_EQ(run_once(store, first, pays)->status, KeyStatus::ran);
  EXPECT_EQ(run_once(store, second, pays)->status, KeyStatus::ran);
  EXPECT_EQ(run_once(store, key_for('1'), pays)->status, KeyStatus::replayed);
}

TEST_F(InARequest, AGuardsRefusalFreesTheKey) {
  const auto look_up_and_charge = [&] {
    working.call([] {}, {.repeatable = true}).value();
    return refused_charge();
  };
  EXPECT_EQ(after_throwing({.perform = look_up_and_charge}), KeyStatus::ran);
}

TEST_F(InARequest, AnExceptionThatAGuardKnowsWasNotSentFreesTheKey) {
  const auto connect = []() -> std::string { throw std::runtime_error{"connection refused"}; };
  const auto charge = [&] {
    return Finding::happened(
        *working.call(connect, {}, catching<std::runtime_error>(Outcome::not_sent)));
  };
  EXPECT_EQ(after_throwing({.perform = charge}), KeyStatus::ran);
}

TEST_F(InARequest, ARefusalAfterACallThatRanLeavesTheKeyUnknown) {
  const auto charge_twice = [&] {
    working.call([] {}).value();
    return refused_charge();
  };
  EXPECT_EQ(after_throwing({.perform = charge_twice}), KeyStatus::unknown);
}

TEST_F(InARequest, ARefusalWhileReconcilingLeavesTheKeyUnknown) {
  ASSERT_EQ(run_once(store, {"k"}, {.perform = Finding::unknown})->status, KeyStatus::unknown);
  EXPECT_EQ(
      after_throwing({.perform = pays.perform, .reconcile = [&] { return refused_charge(); }}),
      KeyStatus::unknown);
}

TEST_F(InARequest, AGuardedCallsValueIsTheResult) {
  struct Response {
    std::string body;
  };
  const auto replayed = [&](const char* key, const auto& function) {
    EXPECT_FALSE(run_once(store, {key}, {[&] { return working.call(function); }})->error);
    const Once repeat = *run_once(store, {key}, pays);
    EXPECT_EQ(repeat.status, KeyStatus::replayed);
    return repeat.result;
  };
  EXPECT_EQ(replayed("text", [] { return std::string{"receipt"}; }), "receipt");
  EXPECT_EQ(replayed("response", [] { return Response{"body"}; }), "body");
  EXPECT_EQ(replayed("nothing", [] {}), "");
}

TEST_F(InARequest, AGuardedCallThatIsRefusedFreesTheKeyAndSaysWhy) {
  const Once refused = *run_once(store, {"k"}, {[&] { return closed.call([] {}); }});
  EXPECT_EQ(refused.status, KeyStatus::not_done);
  EXPECT_EQ(refused.error.value_or(Error{}).reason, Reason::breaker_open);
  EXPECT_EQ(run_once(store, {"k"}, pays)->status, KeyStatus::ran);
}

TEST_F(InARequest, AGuardedCallThatMayHaveRunStaysUnknownUntilOneReconcilesIt) {
  const auto lost = [&] { return working.call([] { throw std::runtime_error{"reset"}; }); };
  const auto refused = [&] { return closed.call([] {}); };
  const auto found = [&] { return working.call([] { return std::string{"found"}; }); };
  const Once first = *run_once(store, {"k"}, {lost});
  EXPECT_EQ(first.status, KeyStatus::unknown);
  EXPECT_TRUE(first.error.value_or(Error{}).may_have_run);
  EXPECT_EQ(run_once(store, {"k"}, pays)->status, KeyStatus::unknown);
  EXPECT_EQ(run_once(store, {"k"}, {pays.perform, refused})->status, KeyStatus::unknown);
  EXPECT_EQ(run_once(store, {"k"}, {pays.perform, found})->result, "found");
}

TEST_F(InARequest, AGuardedCallThatIsRefusedAfterOneThatRanLeavesTheKeyUnknown) {
  const auto charge_twice = [&] {
    working.call([] {}).value();
    return closed.call([] {});
  };
  EXPECT_EQ(run_once(store, {"k"}, {charge_twice})->status, KeyStatus::unknown);
}

struct Reply {
  std::string body{};
  Verdict verdict{.outcome = Outcome::permanent};
  bool asks_again = true;
};

TEST_F(InARequest, AReplyThatAsksForTheRequestAgainFreesTheKey) {
  const auto charge = [&] { return working.call([] { return Reply{}; }); };
  const Once limited = *run_once(store, {"k"}, {charge});
  EXPECT_EQ(limited.status, KeyStatus::not_done);
  EXPECT_FALSE(limited.error.value_or(Error{.may_have_run = true}).outcome_unknown());
  EXPECT_EQ(run_once(store, {"k"}, pays)->status, KeyStatus::ran);
}

TEST_F(InARequest, AReplyThatAsksAgainSaysNothingOfEarlierAttemptsAndCalls) {
  const auto charge = [&] { return working.call([] { return Reply{}; }); };
  const auto after_a_write = [&] {
    working.call([] {}).value();
    return charge();
  };
  const auto after_a_lost_attempt = [&] {
    int sent = 0;
    const auto send = [&] { return ++sent == 1 ? throw std::runtime_error{"reset"} : Reply{}; };
    return working.call(send, {.repeatable = true});
  };
  const auto declined = [&] { return working.call([] { return Reply{.asks_again = false}; }); };
  EXPECT_EQ(run_once(store, {"a"}, {after_a_write})->status, KeyStatus::unknown);
  EXPECT_EQ(run_once(store, {"b"}, {after_a_lost_attempt})->status, KeyStatus::unknown);
  EXPECT_EQ(run_once(store, {"c"}, {declined})->status, KeyStatus::unknown);
  EXPECT_EQ(run_once(store, {"c"}, {pays.perform, charge})->status, KeyStatus::unknown);
}

TEST_F(InARequest, NothingIsDoneForARequestThatIsOver) {
  std::stop_source cancelled;
  cancelled.request_stop();
  const Leases leases{store};
  Application application{site.url()};
  for (const Context& over : {Context{.deadline = now()}, Context{.stop = cancelled.get_token()}}) {
    EXPECT_FALSE(run_once(store, {"k"}, pays, over).ok());
    EXPECT_EQ(leases.acquire("job", {}, over).error().cause, Cause::unavailable);
    EXPECT_FALSE(leases.holder("job", over).ok());
    EXPECT_FALSE(leases.holders(over).ok());
    const Transaction transaction = application.begin();
    EXPECT_FALSE(run_once(
                     transaction, {"k"}, [] { return "paid"; }, over)
                     .ok());
    EXPECT_FALSE(Fence{"stock"}.raise(transaction, 1, over).ok());
    application.roll_back();
  }
  EXPECT_EQ(run_once(store, {"k"}, pays)->status, KeyStatus::ran);
}

TEST_F(InARequest, TheRequestsDeadlineEndsAWaitThatHasNoOtherEnd) {
  const Store patient{{.url = site.url(), .timeout = off}};
  const Leases leases{patient, {.ttl = 1h}};
  const Lease held = leases.acquire("job").value();
  const auto rival = leases.acquire("job", {.wait = off}, {.deadline = deadline_in(100ms)});
  EXPECT_FALSE(rival);
  site.cut();
  EXPECT_FALSE(run_once(patient, {"k"}, pays, {.deadline = deadline_in(50ms)}).ok());
  site.mend();
}

TEST_F(InARequest, AnEffectIsRecordedThoughItsRequestEndedMeanwhile) {
  std::stop_source request;
  const auto pay = [&] {
    request.request_stop();
    return Finding::happened("paid");
  };
  EXPECT_TRUE(run_once(store, {"k"}, {.perform = pay}, {.stop = request.get_token()})->done());
  EXPECT_EQ(run_once(store, {"k"}, pays)->status, KeyStatus::replayed);
}

}  // namespace
}  // namespace seawall::store
