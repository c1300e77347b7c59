#include <array>
#include <map>
#include <string>

#include <gmock/gmock.h>

#include <seawall/admission.hpp>
#include <seawall/http.hpp>
#include <seawall/rate_limiter.hpp>

namespace seawall {
namespace {

using namespace std::chrono_literals;
using testing::Contains;
using testing::Pair;

std::string caller_in(const HttpHeaders& headers, const HttpContextOptions& options = {}) {
  return std::string{std::string_view{http_context_of(headers, options).caller}};
}

TEST(HttpContext, TakesTheShortestTimeoutAndIgnoresWhatItCannotRead) {
  const ManualClock clock;
  const std::multimap<std::string, std::string> headers{
      {"seawall-timeout-ms", "300"}, {"grpc-timeout", "200m"},
      {"Seawall-Timeout-Ms", "-1"},  {"x-envoy-expected-rq-timeout-ms", "0"},
      {"SEAWALL-ATTEMPT", "2"},      {"Seawall-Criticality", "very"}};
  const Context context = http_context_of(headers, {.clock = clock});
  EXPECT_EQ(context.deadline, clock.now() + 200ms);
  EXPECT_EQ(context.attempt, 2);
  EXPECT_EQ(context.criticality, Criticality::critical);
  EXPECT_EQ(http_context_of({{"Seawall-Timeout-Ms", std::string(40, '9')}}).deadline,
            TimePoint::max());
}

TEST(HttpContext, OnlyATrustedClientRaisesItsCriticality) {
  struct Header {
    const char* name;
    const char* value;
  };
  const std::array raised{Header{"Seawall-Criticality", "critical_plus"}};
  EXPECT_EQ(http_context_of(raised).criticality, Criticality::critical);
  EXPECT_EQ(http_context_of(raised, {.trusted = true}).criticality, Criticality::critical_plus);
  EXPECT_EQ(http_context_of({{"Seawall-Criticality", "sheddable"}}).criticality,
            Criticality::sheddable);
}

TEST(HttpContext, TheCallerIsADigestOfCredentialsAndTenantsOrElseOfTheSession) {
  const std::string acme = caller_in({{"Authorization", "Bearer secret"}, {"X-Tenant-Id", "acme"}});
  EXPECT_THAT(acme, testing::MatchesRegex("[0-9a-f]{32}"));
  EXPECT_EQ(acme, caller_in({{"x-tenant-id", "acme"},
                             {"Cookie", "sid=1"},
                             {"authorization", "Bearer secret"}}));
  EXPECT_NE(acme, caller_in({{"Authorization", "Bearer secret"}, {"X-Tenant-Id", "other"}}));
  EXPECT_EQ(caller_in({{"Cookie", "_ga=1; sid=1"}}), caller_in({{"Cookie", "_ga=2; sid=1"}}));
  EXPECT_NE(caller_in({{"Cookie", "sid=1"}}), caller_in({{"Cookie", "sid=2"}}));
  EXPECT_EQ(caller_in({{"Accept", "*/*"}}, {.client_address = "127.0.0.1"}), "127.0.0.1");
}

TEST(HttpContext, ANamedHeaderAloneGivesTheCaller) {
  const HttpContextOptions options{.caller_header = "X-Shop"};
  EXPECT_EQ(caller_in({{"x-shop", "acme"}, {"Authorization", "a"}}, options), "acme");
  EXPECT_EQ(caller_in({{"Authorization", "a"}}, options), "");
  EXPECT_EQ(caller_in({{"X-Shop", "b"}, {"X-Shop", "a"}}, options), "a, b");
}

TEST(HttpContext, TheCallerReachesLimitsTwoCallsDownUnlessACallHasItsOwnKey) {
  const Admission admission;
  const Guard outer;
  const Guard inner{{.rate_limit = {{.rate = {1, 1h}, .keyed = true}}}};
  const RateLimiter limiter{RateLimitOptions{.rate = {1, 1h}, .keyed = true}};
  const auto serve = [&](const std::string& tenant, std::string_view key = {}) {
    const auto ticket = admission.admit({.parent = http_context_of({{"X-Tenant", tenant}})});
    const auto nested = [&](const Attempt& attempt) {
      const CallOptions options{.parent = attempt.context(), .key = key};
      const bool allowed = limiter.try_acquire(options).ok();
      const auto result = inner.call([] {}, options);
      EXPECT_EQ(allowed, result.ok());
      return result;
    };
    return outer.call(nested, {.parent = ticket->context()}).ok();
  };
  EXPECT_TRUE(serve("a"));
  EXPECT_FALSE(serve("a"));
  EXPECT_TRUE(serve("b"));
  EXPECT_TRUE(serve("a", "own"));
}

TEST(HttpResponseTo, ARefusalOnArrivalSaysThatNothingRanAndWhenToComeBack) {
  const Admission admission{{.rate_limit = {{.rate = {1, 2500ms}}}, .clock = ManualClock{}}};
  const auto first = admission.admit();
  const HttpResponse response = http_response_to(admission.admit().error());
  EXPECT_EQ(response.status, 429);
  EXPECT_THAT(response.headers, testing::UnorderedElementsAre(
                                    Pair("Content-Type", "application/problem+json"),
                                    Pair("Seawall-Outcome", "not-sent"), Pair("Retry-After", "3")));
  EXPECT_EQ(response.body,
            "{\"title\":\"Too Many Requests\",\"status\":429,\"reason\":\"rate_limited\"}\n");
}

TEST(HttpResponseTo, AFailedCallTellsNoSecretAndNeverThatNothingRan) {
  const Guard guard{{.name = "secret", .clock = ManualClock{}}};
  const HttpResponse response = http_response_to(
      guard.call([] { throw std::runtime_error{"secret"}; }, {.repeatable = true}).error());
  EXPECT_EQ(response.status, 502);
  EXPECT_THAT(response.headers, Contains(Pair("Seawall-Retry", "no")));
  EXPECT_EQ(response.body.find("secret"), std::string::npos);

  const HttpResponse open = http_response_to({.reason = Reason::breaker_open});
  EXPECT_EQ(open.status, 503);
  EXPECT_THAT(open.headers, Contains(Pair("Seawall-Outcome", "unknown")));
  EXPECT_EQ(http_response_to({.reason = Reason::timeout}).status, 504);
  EXPECT_EQ(http_response_to({.reason = Reason::missing_key}).status, 400);
  EXPECT_EQ(http_response_to({.outcome = Outcome::permanent}).status, 500);
  EXPECT_EQ(http_response_to({.outcome = Outcome::overload}).status, 503);
}

}  // namespace
}  // namespace seawall
