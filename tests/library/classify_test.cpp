#include <coroutine>
#include <future>
#include <memory>
#include <stdexcept>

#include <gtest/gtest.h>

#include <seawall/classify.hpp>
#include <seawall/fallback.hpp>
#include <seawall/guard.hpp>

namespace seawall {
namespace {

using namespace std::chrono_literals;
using enum Outcome;

template <class E>
struct Expected {
  [[nodiscard]] bool has_value() const { return !failed; }
  [[nodiscard]] const E& error() const { return failure; }

  bool failed = false;
  E failure{};
};

struct Status {
  [[nodiscard]] bool ok() const { return code == 0; }

  int code = 0;
};

/// As an XML parser or a C library's wrapper returns.
template <class E>
struct Parsed {
  explicit operator bool() const { return !failed; }
  [[nodiscard]] E error() const { return failure; }

  bool failed = false;
  E failure{};
};

enum class AbseilCode { kOk = 0, kDeadlineExceeded = 4, kNotFound = 5, kUnavailable = 14 };
enum GrpcStatusCode { OK = 0, NOT_FOUND = 5, PERMISSION_DENIED = 7 };
enum class OwnCode { kOk, kNotFound, kBusy };

template <class Code>
struct CodedStatus {
  [[nodiscard]] bool ok() const { return held == Code{}; }
  [[nodiscard]] Code code() const { return held; }

  Code held;
};

struct GrpcStatus {
  [[nodiscard]] bool ok() const { return held == OK; }
  [[nodiscard]] GrpcStatusCode error_code() const { return held; }

  GrpcStatusCode held;
};

struct StatusOr {
  [[nodiscard]] bool ok() const { return held.ok(); }
  [[nodiscard]] const auto& status() const { return held; }

  CodedStatus<AbseilCode> held;
};

Outcome outcome_of(const auto& value) { return DefaultClassifier{}(value).outcome; }

Guard make_guard() { return Guard{{.clock = ManualClock{}}}; }

TEST(DefaultClassifier, ReadsErrorCodes) {
  EXPECT_EQ(outcome_of(std::error_code{}), success);
  EXPECT_EQ(outcome_of(std::errc::timed_out), timeout);
  EXPECT_EQ(outcome_of(std::errc::operation_canceled), ignored);
  EXPECT_EQ(outcome_of(std::error_code{EACCES, std::system_category()}), permanent);
  EXPECT_EQ(outcome_of(std::errc::connection_refused), transient);
}

TEST(DefaultClassifier, NeverTakesAnExpectedWithAnErrorForASuccess) {
  EXPECT_EQ(outcome_of(Expected<int>{}), success);
  EXPECT_EQ(outcome_of(Expected<int>{.failed = true}), transient);
  EXPECT_EQ(outcome_of(Expected<std::error_code>{.failed = true}), transient);
  EXPECT_EQ(outcome_of(Expected<std::errc>{true, std::errc::timed_out}), timeout);
}

TEST(DefaultClassifier, AsksWhateverHasOkAndTakesOtherValuesForSuccesses) {
  EXPECT_EQ(outcome_of(Status{}), success);
  EXPECT_EQ(outcome_of(Status{14}), transient);
  EXPECT_EQ(outcome_of(-1), success);
  EXPECT_EQ(outcome_of(std::optional<int>{}), success);
  EXPECT_EQ(outcome_of(std::unique_ptr<int>{}), success);
}

TEST(DefaultClassifier, JudgesAPairOrATupleByTheErrorThatLeadsIt) {
  EXPECT_EQ(outcome_of(std::pair{std::make_error_code(std::errc::timed_out), 0}), timeout);
  EXPECT_EQ(outcome_of(std::tuple{std::make_exception_ptr(1), 0, 0}), transient);
  EXPECT_EQ(outcome_of(std::tuple{std::error_code{}, 0}), success);
  EXPECT_EQ(outcome_of(std::pair{true, 0}), success);
  EXPECT_EQ(outcome_of(std::tuple{}), success);
}

TEST(DefaultClassifier, FindsAnErrorCodeAnywhereInAPairOrATuple) {
  EXPECT_EQ(outcome_of(std::pair{0, std::make_error_code(std::errc::timed_out)}), timeout);
  EXPECT_EQ(outcome_of(std::tuple{0, std::errc::connection_reset, 0}), transient);
  EXPECT_EQ(outcome_of(std::pair{0, std::error_code{}}), success);
}

TEST(DefaultClassifier, AFalseResultWithAnErrorIsAFailure) {
  EXPECT_EQ(outcome_of(Parsed<std::string>{}), success);
  EXPECT_EQ(outcome_of(Parsed<std::string>{true, "no route"}), transient);
  EXPECT_EQ(outcome_of(Parsed<std::errc>{true, std::errc::timed_out}), timeout);
}

TEST(DefaultClassifier, JudgesAStatusByItsCode) {
  EXPECT_EQ(outcome_of(CodedStatus<AbseilCode>{AbseilCode::kNotFound}), permanent);
  EXPECT_EQ(outcome_of(CodedStatus<AbseilCode>{AbseilCode::kDeadlineExceeded}), timeout);
  EXPECT_EQ(outcome_of(StatusOr{{AbseilCode::kNotFound}}), permanent);
  EXPECT_EQ(outcome_of(Expected<GrpcStatus>{true, {NOT_FOUND}}), permanent);
  EXPECT_EQ(outcome_of(GrpcStatus{PERMISSION_DENIED}), permanent);
  EXPECT_EQ(outcome_of(CodedStatus<OwnCode>{OwnCode::kNotFound}), permanent);
  EXPECT_EQ(outcome_of(CodedStatus<OwnCode>{OwnCode::kBusy}), transient);
}

TEST(DefaultClassifier, JudgesAThrownCodeAsTheSameCodeReturned) {
  using enum std::errc;
  for (const std::errc code : {timed_out, operation_canceled, permission_denied, broken_pipe}) {
    const std::system_error thrown{std::make_error_code(code)};
    EXPECT_EQ(outcome_of(std::make_exception_ptr(thrown)), outcome_of(code)) << thrown.what();
  }
  EXPECT_EQ(outcome_of(std::make_exception_ptr(std::system_error{std::error_code{}})), transient);
}

TEST(DefaultClassifier, TheCallersOwnFaultsAndMissingThingsAreNotRetriedAndOpenNoBreaker) {
  const Guard guard = make_guard();
  const auto attempts = [&](const auto& function) {
    return guard.call(function, {.repeatable = true}).error().attempts;
  };
  for (int i = 0; i < 50; ++i) {
    ASSERT_EQ(attempts([] { throw std::out_of_range{"a bug"}; }), 1);
    ASSERT_EQ(attempts([] { throw std::bad_alloc{}; }), 1);
    ASSERT_EQ(attempts([] { return std::optional<int>{}.value(); }), 1);
    ASSERT_EQ(attempts([] { return GrpcStatus{NOT_FOUND}; }), 1);
  }
  EXPECT_EQ(guard.stats().breaker, BreakerState::closed);
}

TEST(DefaultClassifier, TellsFuturesAndAwaitablesFromValues) {
  EXPECT_TRUE(detail::is_pending<std::future<void>>());
  EXPECT_TRUE(detail::is_pending<std::shared_future<int>>());
  EXPECT_TRUE(detail::is_pending<std::suspend_always>());
  EXPECT_FALSE(detail::is_pending<std::unique_ptr<int>>());
  EXPECT_FALSE(detail::is_pending<int>());
}

TEST(DefaultClassifier, TakesOverAnotherGuardsFailureWhetherReturnedOrThrown) {
  const Error inner{.outcome = overload, .attempts = 1, .retry_after = 2s};
  for (const Verdict& verdict : {DefaultClassifier{}(Result<int>{inner}),
                                 DefaultClassifier{}(Served<int>{Result<int>{inner}}),
                                 DefaultClassifier{}(std::make_exception_ptr(CallFailed{inner}))}) {
    EXPECT_EQ(verdict.outcome, overload);
    EXPECT_EQ(verdict.retry_after, 2s);
    EXPECT_EQ(verdict.retry, RetryHint::no);
  }
  EXPECT_EQ(outcome_of(Error{.reason = Reason::breaker_open}), ignored);
}

TEST(DefaultClassifier, AnInnerGuardsUnsentLastAttemptDoesNotMakeTheOuterCallUnsent) {
  const Error inner{.outcome = not_sent, .may_have_run = true, .attempts = 2};
  EXPECT_TRUE(make_guard().call([&] { return Result<int>{inner}; }).error().may_have_run);
}

TEST(DefaultClassifier, AnInnerGuardsRefusalKeepsItsReason) {
  using enum Reason;
  for (const Reason reason : {breaker_open, shed, throttled, rate_limited}) {
    const auto refused = [reason] { return Result<int>{Error{.reason = reason}}.value(); };
    const auto outer = make_guard().call(refused, {.repeatable = true});
    EXPECT_EQ(outer.error().reason, reason);
    EXPECT_EQ(outer.error().attempts, 1);
  }
}

TEST(Classifier, AFailureThatWasReturnedIsRetriedAndCanStillBeRead) {
  int status = 500;
  const auto result = make_guard().call([&] { return ++status; }, {.repeatable = true},
                                        [](int code) { return code < 500 ? success : transient; });
  EXPECT_FALSE(result);
  EXPECT_EQ(*result.returned(), 503);
  EXPECT_THROW((void)result.value(), CallFailed);
}

TEST(Classifier, AnyValueLetsABoolThrough) {
  EXPECT_FALSE(make_guard().call([] { return false; }, {}, any_value).value());
}

TEST(Classifier, WhatItThrowsReachesTheCallerAndLeaksNoSlot) {
  const Guard guard{{.concurrency = {.limit = 1, .queue = 0}}};
  const auto broken = [](int /*value*/) -> Outcome { throw std::logic_error("broken"); };
  EXPECT_THROW((void)guard.call([] { return 1; }, {}, broken), std::logic_error);
  EXPECT_TRUE(guard.call([] {}));
}

TEST(Catching, TheFirstThatMatchesDecidesAndTheRestIsTransient) {
  const auto error_for = [](const auto& exception) {
    const auto busy = [](const std::logic_error& caught) {
      return Verdict{.outcome = overload, .retry_after = std::stoi(caught.what()) * 1s};
    };
    return make_guard()
        .call([&] { throw std::decay_t<decltype(exception)>{exception}; }, {},
              catching<std::out_of_range>(permanent), catching<std::logic_error>(busy),
              catching<std::range_error>(success))
        .error();
  };
  EXPECT_EQ(error_for(std::out_of_range{"1"}).outcome, permanent);
  EXPECT_EQ(error_for(std::domain_error{"7"}).retry_after, 7s);
  EXPECT_EQ(error_for(std::range_error{"no value to return"}).outcome, permanent);
  EXPECT_EQ(error_for(42).outcome, transient);
}

}  // namespace
}  // namespace seawall
