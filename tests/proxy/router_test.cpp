// The parts of the proxy that need no socket.
#include "proxy/router.hpp"

#include "proxy/request/classify.hpp"
#include "proxy/request/request_context.hpp"
#include "proxy/resources/processors.hpp"
#include "proxy/sidecar.hpp"
#include "proxy/telemetry/event_log.hpp"
#include "wire/http.hpp"

namespace seawall::proxy {
namespace {

using namespace std::chrono_literals;

std::string routed_by(const std::vector<config::Route>& routes, const http::RequestHead& request) {
  std::string storage;
  const Match match = Router{routes}.match(request, storage);
  return match.route ? std::to_string(*match.route) + " " + std::string{match.target} : "refused";
}

std::string routed(std::string_view target, std::string_view host = "shop") {
  static const std::vector<config::Route> routes{{.prefix = "/"},
                                                 {.prefix = "/open"},
                                                 {.prefix = "/api", .strip_prefix = true},
                                                 {.prefix = "/api/v2/"},
                                                 {.host = "a.example", .prefix = "/only"},
                                                 {.host = "*.example", .prefix = "/"},
                                                 {.host = "*.b.example", .prefix = "/"},
                                                 {.host = "[::1]", .prefix = "/"}};
  return routed_by(routes, {.method = "GET", .target = target, .authority = host});
}

TEST(Router, TheLongestPrefixOfWholeSegmentsWins) {
  EXPECT_EQ(routed("/open"), "1 /open");
  EXPECT_EQ(routed("/open/?/api"), "1 /open/?/api");
  EXPECT_EQ(routed("/opening"), "0 /opening");
  EXPECT_EQ(routed("/Open"), "0 /Open");
  EXPECT_EQ(routed("/api/v2"), "3 /api/v2");
  EXPECT_EQ(routed("*"), "0 *");
}

TEST(Router, StrippingLeavesAPathAndTheQuery) {
  EXPECT_EQ(routed("/api"), "2 /");
  EXPECT_EQ(routed("/api?a=/../b"), "2 /?a=/../b");
  EXPECT_EQ(routed("/api/v1//a%20b/"), "2 /v1//a%20b/");
  EXPECT_EQ(routed("//%61pi/a"), "2 /a");
}

TEST(Router, DotSegmentsAreResolvedBeforeMatchingAndStayResolved) {
  EXPECT_EQ(routed("/open/../secret"), "0 /secret");
  EXPECT_EQ(routed("/open/%2e%2E/secret"), "0 /secret");
  EXPECT_EQ(routed("/../.././open/a/.."), "1 /open/");
  EXPECT_EQ(routed("/open/.."), "0 /");
  EXPECT_EQ(routed("/open/.well-known/...%"), "1 /open/.well-known/...%");
  EXPECT_EQ(routed("/open/%252e%252e/a"), "1 /open/%252e%252e/a");
}

TEST(Router, APathThatServersWouldPutUnderDifferentRoutesIsRefused) {
  for (const char* path : {"/open/..%2fsecret", "/open/..\\secret", "/open/..%5Csecret",
                           "/open/..;/secret", "/open%2Fa", "/open;a", "/api/..%2f"}) {
    EXPECT_EQ(routed(path), "refused") << path;
  }
  EXPECT_EQ(routed("/open/group%2Fname;v=1"), "1 /open/group%2Fname;v=1");
}

TEST(Router, TheMostSpecificHostThatHasAMatchWins) {
  EXPECT_EQ(routed("/only", "A.Example.:8080"), "4 /only");
  EXPECT_EQ(routed("/open", "a.example"), "5 /open");
  EXPECT_EQ(routed("/", "x.y.b.example"), "6 /");
  EXPECT_EQ(routed("/", "example"), "0 /");
  EXPECT_EQ(routed("/", "anexample"), "0 /");
  EXPECT_EQ(routed("/", "[::1]:80"), "7 /");
  EXPECT_EQ(routed("/", ""), "0 /");
}

/// The route's index.
std::string with_wildcards(std::string_view target) {
  static const std::vector<config::Route> routes{
      {.prefix = "/"},           {.prefix = "/users/*/export"}, {.prefix = "/users/me"},
      {.prefix = "/*/7/export"}, {.prefix = "/files/*"},        {.prefix = "/files/%2A"}};
  const std::string result = routed_by(routes, {.method = "GET", .target = target});
  return result.substr(0, result.find(' '));
}

TEST(Router, AWildcardMatchesExactlyOneSegment) {
  EXPECT_EQ(with_wildcards("/users/1/export/csv?a"), "1");
  EXPECT_EQ(with_wildcards("/users/a%20b/./%65xport"), "1");
  EXPECT_EQ(with_wildcards("/users/export"), "0");
  EXPECT_EQ(with_wildcards("/users/1/2/export"), "0");
  EXPECT_EQ(with_wildcards("/files/"), "0");
  EXPECT_EQ(with_wildcards("/files/a"), "4");
  EXPECT_EQ(with_wildcards("/files/*"), "5");
}

TEST(Router, MoreSegmentsWinAndThenTheLeftmostThatIsNoWildcard) {
  EXPECT_EQ(with_wildcards("/users/me/export"), "1");
  EXPECT_EQ(with_wildcards("/users/me/photo"), "2");
  EXPECT_EQ(with_wildcards("/users/7/export"), "1");
  EXPECT_EQ(with_wildcards("/files/7/export"), "3");
}

TEST(Router, NoCombinationOfQuirksGetsRoundAWildcard) {
  for (const char* path :
       {"/users/1/export;a", "/users/1%2Fexport", "/users//export", "/users/;/export",
        "/users/a%2Fb/export;c", "/users/a%5Cb%2Fexport", "/users/a\\b%2fexport",
        "/users/a%5Cb\\export", "/users/1/export%3Ba", "/users/1;a%2Fb/export;c",
        "/users/1/x/..%2Fexport", "/users/..%2Fexport", "/users/1/.;/export"}) {
    EXPECT_EQ(with_wildcards(path), "refused") << path;
  }
  EXPECT_EQ(with_wildcards("/users/1;v=2/export/a%2Fb"), "1");
  EXPECT_EQ(with_wildcards("//users/1//export"), "1");
}

TEST(Router, APathIsRefusedEvenIfOnlyAServerBetweenTheExtremesReadsItDifferently) {
  EXPECT_EQ(routed("/open/..%2Fsecret/a%5C..%5C..%5Copen"), "refused");
}

TEST(Router, TheWorkOnOnePathIsBoundedButOnlyQuirksThatMatterCount) {
  const std::string tail = "%2F%5C\\%3B;/.a" + std::string(60'000, 'a');
  EXPECT_EQ(with_wildcards("/users/1/export/" + tail), "1");
  EXPECT_EQ(with_wildcards("/files/a/" + tail), "refused");
}

std::string with_conditions(std::string_view method, const std::vector<http::Field>& fields = {},
                            std::string_view target = "/a/b") {
  static const std::vector<config::Route> routes{
      {.prefix = "/a"},
      {.prefix = "/a", .header = {"x-tier"}},
      {.prefix = "/a", .header = {"x-tier", "gold"}},
      {.prefix = "/a", .header = {"x-batch"}},
      {.prefix = "/a", .methods = {"PUT", "POST"}},
      {.prefix = "/a", .methods = {"POST"}, .header = {"x-batch"}},
      {.prefix = "/a/c", .methods = {"GET"}},
      {.prefix = "/a/d", .methods = {"GET"}},
      {.prefix = "/a/d", .methods = {"HEAD"}}};
  const auto result = routed_by(routes, {.method = method, .target = target, .fields = fields});
  return result.substr(0, result.find(' '));
}

TEST(Router, AMethodOutranksAHeadersValueWhichOutranksItsPresence) {
  EXPECT_EQ(with_conditions("GET"), "0");
  EXPECT_EQ(with_conditions("GET", {{"X-Tier", "Gold"}}), "1");
  EXPECT_EQ(with_conditions("GET", {{"X-Batch", ""}, {"X-Tier", "gold"}}), "2");
  EXPECT_EQ(with_conditions("GET", {{"X-Batch", ""}, {"X-Tier", "free"}}), "1");
  EXPECT_EQ(with_conditions("POST", {{"X-Tier", "gold"}}), "4");
  EXPECT_EQ(with_conditions("POST", {{"X-Batch", "1"}}), "5");
  EXPECT_EQ(with_conditions("GET", {{"X-Tier", "gold"}}, "/a/c"), "6");
}

TEST(Router, ARequestThatFailsAConditionGoesToAShorterPrefix) {
  EXPECT_EQ(with_conditions("PUT", {}, "/a/c"), "4");
}

TEST(Router, NeitherHeadNorLowerCaseGetsRoundAMethod) {
  EXPECT_EQ(with_conditions("post"), "4");
  EXPECT_EQ(with_conditions("HEAD", {}, "/a/c"), "6");
  EXPECT_EQ(with_conditions("HEAD", {}, "/a/d"), "8");
}

TEST(Router, AHeaderThatBothMatchesAndDoesNotIsRefused) {
  EXPECT_EQ(with_conditions("GET", {{"X-Tier", "free"}, {"X-Tier", "gold"}}), "refused");
  EXPECT_EQ(with_conditions("GET", {{"X-Tier", "gold"}, {"X-Tier", "gold"}}), "2");
}

TEST(GrpcTimeout, ReadsEveryUnitAndSaturates) {
  EXPECT_EQ(engine::parse_grpc_timeout("2H"), 2h);
  EXPECT_EQ(engine::parse_grpc_timeout("2M"), 2min);
  EXPECT_EQ(engine::parse_grpc_timeout("2m"), 2ms);
  EXPECT_EQ(engine::parse_grpc_timeout("2u"), 2us);
  EXPECT_EQ(engine::parse_grpc_timeout("0n"), 0ns);
  EXPECT_EQ(engine::parse_grpc_timeout("99999999H"), Duration::max());
  for (const char* text : {"", "S", "2", "2s", "-2S", "1.5S", "123456789S"}) {
    EXPECT_FALSE(engine::parse_grpc_timeout(text)) << text;
  }
}

TEST(RetryAfter, ReadsSecondsAndEachFormOfDate) {
  const std::chrono::system_clock::time_point now{784'111'770s};
  for (const char* text : {"7", "Sun, 06 Nov 1994 08:49:37 GMT", "Sunday, 06-Nov-94 08:49:37 GMT",
                           "Sun Nov  6 08:49:37 1994"}) {
    EXPECT_EQ(parse_retry_after(text, now), 7s) << text;
  }
  EXPECT_EQ(parse_retry_after("Sat, 05 Nov 1994 08:49:37 GMT", now), 0s);
  EXPECT_EQ(parse_retry_after("Fri, 31 Dec 9999 23:59:59 GMT", now), Duration::max());
  EXPECT_EQ(parse_retry_after("99999999999999999999999", now), Duration::max());
  EXPECT_FALSE(parse_retry_after("soon", now));
}

TEST(EventLog, TellsOfChangesOfStateButNotOfSingleCalls) {
  EXPECT_EQ(describe({.kind = EventKind::breaker_opened, .guard = "app", .wait = 500ms}),
            "upstream app: breaker opened for 500 ms");
  EXPECT_EQ(describe({.kind = EventKind::refused, .guard = "app"}), "");
  EXPECT_EQ(describe({.kind = EventKind::retry, .guard = "app"}), "");
}

TEST(EventLog, SumsUpNewRefusalsByReason) {
  Stats before;
  before.errors[Reason::shed] = 5;
  Stats after = before;
  after.errors[Reason::failed] = 9;
  EXPECT_EQ(describe_refusals("app", before, after, 5s), "");
  after.errors[Reason::shed] = 8;
  after.errors[Reason::rate_limited] = 1;
  after.would_refuse[Reason::breaker_open] = 2;
  EXPECT_EQ(
      describe_refusals("app", before, after, 5s),
      "upstream app: in 5 s, refused 1 rate_limited, 3 shed; would have refused 2 breaker_open");
}

TEST(Verdicts, ALackOfPortsForOneReplicaLeavesTheOthersToTry) {
  const engine::Report report = classify(http::StreamError::no_ports, false, true);
  EXPECT_FALSE(report.refusal);
  EXPECT_EQ(report.verdict.outcome, Outcome::not_sent);
  EXPECT_EQ(classify(http::StreamError::no_ports, false, false).refusal, Reason::bulkhead_full);
  EXPECT_EQ(classify(http::StreamError::no_resources, false, true).refusal, Reason::bulkhead_full);
}

TEST(Processors, AQuotaOfEitherVersionOrOnAGroupAboveLimitsThem) {
  const test::Folder root;
  const unsigned all = usable_processors(root.path());
  root.write("proc/self/cgroup", "0::/pod/app\n");
  root.write("sys/fs/cgroup/pod/app/cpu.max", "max 100000\n");
  root.write("sys/fs/cgroup/pod/cpu.max", "150000 100000\n");
  EXPECT_EQ(usable_processors(root.path()), std::min(all, 2U));
  root.write("sys/fs/cgroup/pod/cpu.max", "20000 100000\n");
  EXPECT_EQ(usable_processors(root.path()), 1U);

  const test::Folder old;
  old.write("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  old.write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(usable_processors(old.path()), all);
  old.write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "100000\n");
  EXPECT_EQ(usable_processors(old.path()), 1U);
}

}  // namespace
}  // namespace seawall::proxy
