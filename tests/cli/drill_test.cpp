// `seawall drill`, as its users run it.
#include <fstream>
#include <map>
#include <thread>

#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include "proxy/sidecar.hpp"
#include "support/browser.hpp"
#include "support/process.hpp"

namespace seawall::test {
namespace {

using namespace std::chrono_literals;
using Json = nlohmann::json;
using testing::HasSubstr;

/// The keys of a scenario file. They suit a busy machine unless a test says otherwise.
struct Plan {
  std::string duration = "1s";
  std::string services = "{app: {}}";
  std::string load = "{to: app, rate: 300/s}";
  std::string faults{};
  std::string hypothesis = "{success: 99%}";
  std::string steady = "off";
  std::string more{};
  std::string max_lag = "1min";

  [[nodiscard]] std::string text() const {
    return "duration: " + duration + "\nservices: " + services + "\nload: " + load +
           (faults.empty() ? "" : "\nfaults: " + faults) + "\nhypothesis: " + hypothesis +
           "\nsteady: " + steady + "\nmax_lag: " + max_lag + "\nmin_samples: 20\n" + more;
  }
};

/// The result of a drill's last variant.
struct Result {
  explicit Result(Ending end)
      : ending(std::move(end)), variant(Json::parse(ending.out).at("variants").back()) {}

  [[nodiscard]] double at(const std::string& path) const {
    return variant.at(Json::json_pointer{path});
  }
  [[nodiscard]] std::string text(const std::string& key) const { return variant.at(key).dump(); }
  /// Of the requests that were due in [from, until) seconds.
  [[nodiscard]] double sum(const std::string& key, double from = 0, double until = 1e9) const {
    double total = 0;
    for (const Json& slice : variant.at("timeline")) {
      const double start = slice.at("at");
      total += start >= from && start < until ? slice.at(key).get<double>() : 0;
    }
    return total;
  }

  Ending ending;
  Json variant;
};

class Drill : public testing::Test {
 protected:
  Process start(const Plan& plan, std::vector<std::string> flags = {"--json"}) {
    flags.insert(flags.begin(), {SEAWALL_PROGRAM, "drill", folder.write("plan.yaml", plan.text())});
    return Process{flags};
  }

  Result run(const Plan& plan) { return Result{start(plan).wait()}; }

  /// A fault in the middle of a second of load on `origin`, which keeps count.
  Result strike(const std::string& fault, const std::string& timeout = "10s") {
    return run({.services = at(origin),
                .load = "{to: app, rate: 300/s, timeout: " + timeout + "}",
                .faults = "{service: app, at: 200ms, for: 600ms, " + fault + "}"});
  }

  static std::string at(const Origin& server) {
    return "{app: {address: " + std::to_string(server.port()) + "}}";
  }

  /// A command for nginx, which writes the file "pid". `more` goes into its server block.
  std::string nginx(const std::string& more = "return 200;") {
    folder.write("nginx.sh", R"(cat >nginx.conf <<EOF
      daemon off; master_process off; pid pid; error_log stderr crit; events {}
      http {
        access_log off; client_body_temp_path .; proxy_temp_path .;
        fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
        server { listen 127.0.0.1:$1; )" +
                                 more + R"( }
      }
EOF
      exec /usr/sbin/nginx -e stderr -p . -c nginx.conf)");
    return "exec sh nginx.sh $PORT";
  }

  [[nodiscard]] pid_t nginx_pid() const {
    pid_t id = 0;
    std::ifstream{folder.path() + "/pid"} >> id;
    return id;
  }

  /// As `ps` has it, or 0 if there is no such process.
  static char state_of(pid_t id) {
    std::string skipped;
    char state = 0;
    std::ifstream{"/proc/" + std::to_string(id) + "/stat"} >> skipped >> skipped >> state;
    return state;
  }

  /// Waits until a drill has paused nginx.
  pid_t paused_nginx() const {
    EXPECT_TRUE(eventually([this] { return state_of(nginx_pid()) == 'T'; }));
    return nginx_pid();
  }

  Plan pausing_nginx(const std::string& length) {
    return {.duration = "10min",
            .services = "{app: {command: " + nginx() + "}}",
            .load = "{to: app, rate: 10/s}",
            .faults = "{kind: pause, service: app, at: 100ms, for: " + length + "}"};
  }

  void write_guard(const std::string& upstream, const std::string& settings) {
    folder.write("guard.yaml", "listeners: [{address: 0, routes: [{upstream: " + upstream +
                                   "}]}]\nupstreams: {" + upstream + ": {endpoints: [1], " +
                                   settings + "}}");
  }

  static constexpr auto guarded = "variants: {guarded: {seawall: guard.yaml}}";

  Folder folder;
  Origin origin{response(200)};
};

// The faults

TEST_F(Drill, ADelayHoldsAttemptsAndLosesNone) {
  const Result result = strike("kind: delay, delay: 200ms");
  EXPECT_EQ(result.ending.status, 0);
  EXPECT_GE(result.at("/requests/p99"), 0.198);
  EXPECT_EQ(origin.count(), result.sum("offered"));
}

TEST_F(Drill, AnErrorIsAnsweredWithoutTheService) {
  const Result result = strike("kind: error, status: 429");
  EXPECT_EQ(result.ending.status, 1);
  EXPECT_EQ(result.sum("refused"), result.at("/faults/0/hits"));
  EXPECT_EQ(origin.count(), result.sum("offered") - result.sum("refused"));
}

TEST_F(Drill, AResetFailsAnAttemptThatTheServiceNeverSees) {
  const Result result = strike("kind: reset");
  EXPECT_EQ(result.ending.status, 1);
  EXPECT_EQ(result.sum("failed"), result.at("/faults/0/hits"));
  EXPECT_EQ(origin.count(), result.sum("offered") - result.sum("failed"));
}

TEST_F(Drill, ALostReplyFailsAnAttemptThatTheServiceHasCarriedOut) {
  const Result result = strike("kind: lost_reply");
  EXPECT_EQ(result.ending.status, 1);
  EXPECT_EQ(result.sum("failed"), result.at("/faults/0/hits"));
  EXPECT_EQ(origin.count(), result.sum("offered"));
}

TEST_F(Drill, ABlackHoleLeavesCallersToTimeOut) {
  const Result result = strike("kind: black_hole", "500ms");
  EXPECT_EQ(result.ending.status, 1);
  EXPECT_GE(result.sum("timed_out"), result.at("/faults/0/hits"));
  EXPECT_LE(origin.count(), result.sum("offered") - result.at("/faults/0/hits"));
}

TEST_F(Drill, ALossyLinkCostsRetransmissions) {
  const Result result = strike("kind: lossy_link, loss: 5%");
  EXPECT_EQ(result.ending.status, 0);
  EXPECT_GE(result.at("/requests/p99"), 0.198);
}

TEST_F(Drill, AZoneThatIsCutOffLosesItsTrafficToTheNext) {
  const Origin west{response(200)};
  const Result result =
      run({.services = "{app: {replicas: {east: 1, west: 1}, address: [" +
                       std::to_string(origin.port()) + ", " + std::to_string(west.port()) + "]}}",
           .load = "{to: app, rate: 300/s, zone: east, timeout: 2s}",
           .faults = "{kind: cut_off, zone: east, at: 500ms}"});
  EXPECT_GT(origin.count(), 0);
  EXPECT_GE(west.count(), result.sum("offered", 0.5));
}

TEST_F(Drill, ASurgeQueuesForTheWorkersThatServicesShare) {
  const Result result =
      run({.services = "{app: {workers: 2, work: 10ms}, other: {workers_of: app, work: 10ms}}",
           .load = "[{to: app, rate: 40/s}, {to: other, rate: 40/s}]",
           .faults = "{kind: surge, at: 500ms, factor: 5}"});
  EXPECT_NEAR(result.sum("offered", 0, 0.5), 40, 20);
  EXPECT_NEAR(result.sum("offered", 0.5), 200, 45);
  EXPECT_GT(result.at("/requests/p99"), 0.25);
}

TEST_F(Drill, AKilledFakeServiceRefusesConnectionsAndComesBackCold) {
  const Result result = run({.services = "{app: {work: 1ms, warm_up: {slowdown: 200, for: 1h}}}",
                             .faults = "{kind: kill, service: app, at: 100ms, for: 500ms}"});
  EXPECT_GT(result.sum("failed", 0, 0.6), 20);
  EXPECT_EQ(result.sum("succeeded", 0.7), result.sum("offered", 0.7));
  EXPECT_GT(result.at("/requests/p99"), 0.2);
}

TEST_F(Drill, APausedFakeServiceAnswersLater) {
  const Result result = run({.faults = "{kind: pause, service: app, at: 100ms, for: 600ms}"});
  EXPECT_EQ(result.ending.status, 0);
  EXPECT_GT(result.at("/requests/p99"), 0.4);
}

TEST_F(Drill, AFlushedCacheIsFilledAgainFromWhatIsBehindIt) {
  run({.services = "{app: {cache: {keys: 10}, calls: [db]}, db: {address: " +
                   std::to_string(origin.port()) + "}}",
       .faults = "{kind: flush, service: app, at: 200ms}"});
  EXPECT_GE(origin.count(), 10);
  EXPECT_LT(origin.count(), 200);
}

// The system

TEST_F(Drill, AFakeServicePassesOnTheDeadlineAndCriticalityAndSurvivesAnOptionalCall) {
  write_guard("app", "deadline: 7s");
  const Result result =
      run({.duration = "300ms",
           .services = "{app: {calls: [{parallel: [db, {to: ads, optional: true}]}]}, "
                       "ads: {errors: 100%}, db: {address: " +
                       std::to_string(origin.port()) + "}}",
           .load = "{to: app, rate: 300/s, criticality: sheddable}",
           .more = guarded});
  EXPECT_EQ(result.ending.status, 0);
  const Message request = origin.requests().at(0);
  EXPECT_EQ(request.field("Seawall-Criticality"), "sheddable");
  EXPECT_THAT(std::stoi(request.field("Seawall-Timeout-Ms")),
              testing::AllOf(testing::Gt(0), testing::Le(7000)));
}

TEST_F(Drill, AJourneyCallsItsOperationsInOrderUnderOneIdentity) {
  const Result result = run(
      {.duration = "300ms",
       .services = "{app: {address: " + std::to_string(origin.port()) +
                   ", operations: {item: {path: '/items/{id}'}, pay: {method: POST, path: /pay}}}}",
       .load = "{to: app, rate: 300/s, identities: unlimited, journey: [item, pay]}"});
  std::map<std::string, std::string> calls;
  for (const Message& request : origin.requests()) {
    calls[request.field("Authorization")] += request.head.substr(0, request.head.find('\r')) + ';';
  }
  EXPECT_EQ(calls.size(), result.sum("succeeded"));
  EXPECT_THAT(calls, testing::Each(testing::Pair(
                         testing::StartsWith("Bearer load-"),
                         testing::MatchesRegex("GET /items/[0-9]+ [^;]*;POST /pay [^;]*;"))));
}

TEST_F(Drill, OperationsOnOnePathKeepTheirOwnWorkAndFaultsAndChecks) {
  const Result result = run(
      {.duration = "500ms",
       .services = "{app: {workers: 1, queue: 0, operations: {slow: {path: /a, work: 100ms},"
                   " hit: {path: /a, holds_worker: false}, bad: {path: /a, holds_worker: false}}}}",
       .load = "[{name: s, to: app, operation: slow, rate: 200/s},"
               " {name: h, to: app, operation: hit, rate: 200/s},"
               " {name: b, to: app, operation: bad, rate: 200/s}]",
       .faults = "{kind: error, service: app, operation: bad, at: 0s}",
       .hypothesis = "[{load: s, success: 0%}, {load: h, success: 0%}, {load: b, success: 0%}]"});
  EXPECT_LT(result.at("/checks/0/measured"), 0.2);
  EXPECT_EQ(result.at("/checks/1/measured"), 1);
  EXPECT_EQ(result.at("/checks/2/measured"), 0);
  EXPECT_EQ(result.variant.at("checks").at(1).at("load"), "h");
}

// About 60 requests of 10 ms each arrive within 100 ms, and have one core between them.
TEST_F(Drill, RequestsShareTheCoresOfAFakeService) {
  const Result result = run({.duration = "100ms",
                             .services = "{app: {cores: 1, work: 5ms}}",
                             .load = "{to: app, rate: 600/s}",
                             .faults = "{kind: delay, service: app, at: 0s, slowdown: 2}"});
  EXPECT_GT(result.at("/requests/p50"), 0.35);
}

TEST_F(Drill, EachOfManyProxiesLimitsEachIdentity) {
  write_guard("app", "rate_limit: {rate: 1/min, burst: 1, key_header: X-Tenant}");
  const Result result =
      run({.duration = "600ms",
           .load = "{to: app, rate: 500/s, identities: {count: 3, header: X-Tenant}}",
           .more = "variants: {guarded: {seawall: {file: guard.yaml, proxies: 2,"
                   " rollout: {at: 200ms, every: 100ms}}}}"});
  EXPECT_EQ(result.sum("succeeded"), 3 * 4);
}

TEST_F(Drill, AFullFakeServiceRefusesWithRetryAfterAndIsThrottled) {
  write_guard("app", "concurrency: off, breaker: off, retry: off, ejection: off");
  const Result result =
      run({.services = "{app: {workers: 1, queue: 0, work: 100ms, retry_after: 1s}}",
           .load = "{to: app, rate: 600/s}",
           .more = guarded});
  EXPECT_LT(result.at("/amplification"), 0.7);
}

TEST_F(Drill, TheLoadRetriesUnderTheSameIdempotencyKey) {
  const Origin failing{response(503)};
  const Result result = run({.duration = "200ms",
                             .services = at(failing),
                             .load = "{to: app, rate: 300/s, method: POST, attempts: 3}"});
  std::map<std::string, int> attempts;
  for (const Message& request : failing.requests()) {
    ++attempts[request.field("Idempotency-Key")];
  }
  EXPECT_EQ(attempts.size(), result.sum("offered"));
  EXPECT_THAT(attempts, testing::Each(testing::Pair(testing::_, 3)));
}

TEST_F(Drill, NginxFailsWithItsDependencyUnlessThatIsGuardedAndTheReportShowsBoth) {
  write_guard("db", "retry: {attempts: 6, base: 1ms, budget: 100%}, breaker: off, throttle: off");
  const std::string report = folder.path() + "/report.html";
  const Ending ending =
      start({.services = "{app: {command: " + nginx("location / { proxy_pass $SEAWALL_URL_DB; }") +
                         ", calls: [db]}, db: {}}",
             .faults = "{kind: error, service: db, at: 200ms, share: 20%}",
             .hypothesis = "{success: 95%}",
             .more = "variants: {bare: {expect: collapse}, guarded: {seawall: guard.yaml}}"},
            {"--report", report})
          .wait();
  EXPECT_EQ(ending.status, 0) << ending.out << ending.err;
  EXPECT_THAT(ending.out, HasSubstr("collapsed, as expected"));
  EXPECT_THAT(ending.err, HasSubstr("db answering 503"));
  EXPECT_THAT(std::string(std::istreambuf_iterator<char>{std::ifstream{report}.rdbuf()}, {}),
              HasSubstr("db answering 503"));
}

TEST_F(Drill, AKilledNginxIsStartedAgain) {
  const Result result =
      run({.duration = "3s",
           .services = "{app: {command: [sh, -c, 'PORT={port}; " + nginx() + "']}}",
           .faults = "{kind: kill, service: app, at: 500ms, for: 300ms}",
           .hypothesis = "{recovery: 2s}"});
  EXPECT_EQ(result.ending.status, 0) << result.text("reasons");
  EXPECT_EQ(result.text("recovery"), R"("recovered")");
}

TEST_F(Drill, ACommandThatCannotRunIsNamed) {
  const Ending ending = start({.services = "{app: {command: [./absent]}}"}).wait();
  EXPECT_EQ(ending.status, 1);
  EXPECT_THAT(ending.err, HasSubstr(R"(cannot run "./absent")"));
  EXPECT_THAT(ending.err, HasSubstr(R"(service "app" ended before it accepted a connection)"));
}

TEST_F(Drill, ACommandWhoseAddressIsTakenSendsNoLoadToTheStranger) {
  const std::string port = std::to_string(origin.port());
  const Ending ending =
      start({.services = "{app: {command: sleep 5, address: " + port + "}}"}).wait();
  EXPECT_EQ(ending.status, 1);
  EXPECT_THAT(ending.err, HasSubstr("something listens at 127.0.0.1:" + port));
  EXPECT_EQ(origin.count(), 0);
}

// Its conduct

TEST_F(Drill, ATargetBeyondLoopbackNeedsAFlagBeforeAnythingStarts) {
  // This is no loopback address, and yet it leads to the test's own server and nowhere else.
  const std::string far = "{address: 0.0.0.0:" + std::to_string(origin.port()) + "}";
  const Ending refused =
      start({.services = "{app: {command: touch started}, far: " + far + "}"}).wait();
  EXPECT_EQ(refused.status, 2);
  EXPECT_THAT(refused.err, HasSubstr("--allow-remote"));
  EXPECT_FALSE(std::filesystem::exists(folder.path() + "/started"));
  EXPECT_EQ(origin.connections(), 0);

  const Result allowed{
      start({.duration = "300ms", .services = "{app: " + far + "}"}, {"--json", "--allow-remote"})
          .wait()};
  EXPECT_EQ(allowed.ending.status, 0);
  EXPECT_EQ(origin.count(), allowed.sum("offered"));
}

TEST_F(Drill, NothingIsInjectedIntoASystemThatIsNotSteady) {
  const Result result = run({.duration = "1min",
                             .services = "{app: {errors: 50%}}",
                             .faults = "{kind: reset, service: app, at: 400ms}",
                             .steady = "{success: 99%}"});
  EXPECT_EQ(result.ending.status, 3);
  EXPECT_THAT(result.text("reasons"), HasSubstr("the first error was 503"));
  EXPECT_EQ(result.text("faults"), "[]");
  EXPECT_EQ(result.sum("offered", 30), 0);
}

TEST_F(Drill, TheControlGroupIsSpared) {
  const Result result = run({.services = "{app: {calls: [db]}, db: {}}",
                             .faults = "{kind: error, service: db, at: 100ms, share: [20%, 60%]}"});
  EXPECT_EQ(result.at("/control/success"), 1);
  EXPECT_NEAR(result.at("/requests/success"), 0.6, 0.2);
  EXPECT_EQ(result.at("/faults/1/share"), 0.6);
}

TEST_F(Drill, AnAbortRollsBackBeforeTheNextStepAndStillChecksRecovery) {
  const Result result = run({.duration = "1min",
                             .faults = "{kind: error, service: app, at: 800ms, share: [80%, 100%]}",
                             .more = "abort: {success: 70%, window: 400ms}"});
  EXPECT_EQ(result.ending.status, 1);
  EXPECT_EQ(result.text("verdict"), R"("aborted")");
  EXPECT_EQ(result.variant.at("faults").size(), 1);
  EXPECT_GT(result.at("/goodput"), 50) << "the rest of the minute was never played";
  EXPECT_EQ(result.text("recovery"), R"("recovered")");
}

TEST_F(Drill, RemovingADelayWaitsForNoConnection) {
  const Result result =
      run({.duration = "40s",
           .load = "{to: app, rate: 300/s, timeout: 1h}",
           .faults = "[{kind: delay, service: app, at: 200ms, delay: 1h, share: 50%},"
                     " {kind: error, service: app, at: 400ms}]",
           .more = "abort: {success: 90%, window: 200ms}"});
  EXPECT_EQ(result.text("verdict"), R"("aborted")");
  EXPECT_GT(result.at("/faults/0/hits"), 0);
  EXPECT_EQ(result.sum("succeeded") + result.sum("refused"), result.sum("offered"));
}

TEST_F(Drill, ARunFailsIfTheServiceStaysDownAfterTheRollback) {
  const Result result = run({.duration = "1500ms",
                             .services = "{app: {command: 'mkdir once && " + nginx() + "'}}",
                             .faults = "{kind: kill, service: app, at: 700ms, for: 100ms}",
                             .hypothesis = "{success: 0%}"});
  EXPECT_EQ(result.ending.status, 1);
  EXPECT_THAT(result.text("reasons"), HasSubstr("stayed down"));
}

TEST_F(Drill, TooFewSamplesOrHitsAreInconclusive) {
  const Result quiet = run({.duration = "200ms", .load = "{to: app, rate: 1/s}"});
  EXPECT_EQ(quiet.ending.status, 3);
  EXPECT_THAT(quiet.text("reasons"), HasSubstr("too few"));

  const Result missed = run({.duration = "300ms",
                             .services = "{app: {}, idle: {}}",
                             .faults = "{kind: reset, service: idle, at: 100ms}"});
  EXPECT_EQ(missed.ending.status, 3);
  EXPECT_THAT(missed.text("reasons"), HasSubstr("hit only 0"));
}

TEST_F(Drill, AGeneratorThatFellBehindIsInconclusiveAndItsLatencyCountsFromWhenRequestsWereDue) {
  Process drill = start({.duration = "2s", .services = at(origin), .max_lag = "50ms"});
  ASSERT_TRUE(eventually([this] { return origin.count() > 0; }));
  drill.signal(SIGSTOP);
  std::this_thread::sleep_for(400ms);
  drill.signal(SIGCONT);
  const Result result{drill.wait()};
  EXPECT_EQ(result.ending.status, 3);
  EXPECT_THAT(result.text("reasons"), HasSubstr("behind"));
  EXPECT_GT(result.at("/requests/p99"), 0.3);
}

TEST_F(Drill, AnInterruptionRollsBackEndsWhatWasStartedAndIsInconclusive) {
  Process drill = start(pausing_nginx("5min"));
  const pid_t nginx = paused_nginx();
  drill.signal(SIGINT);
  const Result result{drill.wait()};
  EXPECT_EQ(result.ending.status, 3);
  EXPECT_LT(result.at("/faults/0/until"), 60);
  EXPECT_EQ(state_of(nginx), 0);
}

TEST_F(Drill, WhenTheDrillIsKilledAPausedProcessGoesOnAndIsToldToEnd) {
  const Process drill = start(pausing_nginx("5min"));
  const pid_t nginx = paused_nginx();
  drill.signal(SIGKILL);
  EXPECT_TRUE(eventually([nginx] { return state_of(nginx) == 0; }));
  EXPECT_EQ(nginx_pid(), 0) << "nginx removes this file only if it ends of its own accord";
}

TEST_F(Drill, APauseExpiresWhileTheDrillItselfIsStuck) {
  const Process drill = start(pausing_nginx("1s"));
  const pid_t nginx = paused_nginx();
  drill.signal(SIGSTOP);
  EXPECT_TRUE(eventually([nginx] { return state_of(nginx) == 'S'; }));
}

TEST_F(Drill, TheLivePageShowsWhatTheGuardRefusesDuringAFault) {
  write_guard("app", "retry: off");
  Process drill = start({.duration = "3min",
                         .load = "{to: app, rate: 100/s}",
                         .faults = "{kind: error, service: app, at: 200ms}",
                         .more = guarded},
                        {"--admin", "0"});
  const std::string line = drill.next_error_line();
  ASSERT_THAT(line, HasSubstr("watch the guard at http://127.0.0.1:"));
  const auto port = static_cast<std::uint16_t>(std::stoi(line.substr(line.rfind(':') + 1)));
  ASSERT_TRUE(eventually([port] {
    const Json data =
        Json::parse(Wire{port}.ask("GET /live/data HTTP/1.1\r\nHost: localhost\r\n\r\n").body);
    return data.at("findings").dump().find("breaker_open") != std::string::npos;
  }));

  const Page page = browse("http://127.0.0.1:" + std::to_string(port));
  EXPECT_THAT(page.console, testing::IsEmpty());
  EXPECT_THAT(page.dom, HasSubstr("app needs attention"));
  EXPECT_THAT(page.dom, HasSubstr("The breaker is open"));
  drill.signal(SIGINT);
  EXPECT_EQ(drill.wait().status, 3);
}

TEST_F(Drill, ThereIsNoLivePageWithoutAGuard) {
  const Ending ending = start({}, {"--admin", "0"}).wait();
  EXPECT_EQ(ending.status, 2);
  EXPECT_THAT(ending.err, HasSubstr("--admin shows a guard"));
}

TEST_F(Drill, TheLivePageDoesNotPretendToHaveTls) {
  const Ending ending = start({}, {"--admin", "https://127.0.0.1:0"}).wait();
  EXPECT_EQ(ending.status, 2);
  EXPECT_THAT(ending.err, HasSubstr("has no TLS"));
}

TEST(Demo, TheOtherEndpointsSurviveOnlyWithTheProxy) {
  Process simulation{
      {SEAWALL_PROGRAM, "simulate", SEAWALL_SOURCE_DIR "/src/cli/demo/scenario.yaml"}};
  const auto ending = simulation.wait();
  EXPECT_EQ(ending.status, 0) << ending.out << ending.err;
}

TEST(Demo, ShowsEachSecondAsItGoesAndStopsWhenAsked) {
  Process demo{{"sh", "-c", R"(exec "$0" demo >&2)", SEAWALL_PROGRAM}};
  std::string line = demo.next_error_line();
  EXPECT_THAT(line, HasSubstr("16 workers for 3 endpoints"));
  while (!line.empty() && line.find(" 1 s ") == std::string::npos) {
    line = demo.next_error_line();
  }
  EXPECT_NEAR(std::stoi(line.substr(line.find('s') + 1)), 140, 40);
  demo.signal(SIGINT);
  EXPECT_EQ(demo.wait().status, 3);
}

}  // namespace
}  // namespace seawall::test
