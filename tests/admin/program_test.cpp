// The real program's admin listener, as curl and promtool meet it.
#include <list>
#include <regex>
#include <set>
#include <sstream>
#include <thread>

#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include "proxy/peers.hpp"

namespace seawall::test {
namespace {

using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

const std::string token = "a-token-for-the-tests";
const std::string bearer = "Authorization: Bearer " + token + "\r\n";
const std::string with_token = "export SEAWALL_ADMIN_TOKEN=" + token;

std::string address_of(const Origin& origin) {
  return "127.0.0.1:" + std::to_string(origin.port());
}

/// Answers "/404" with 404, and so on; "/hang" never; and anything else with 200.
void as_asked(Wire& wire, const Message& request) {
  const std::string wish = request.target().substr(1);
  if (wish == "hang") {
    wire.ends();
  } else {
    wire.send(response(wish.size() == 3 ? std::stoi(wish) : 200));
  }
}

std::string contents(const std::string& path) {
  return (std::ostringstream{} << std::ifstream{SEAWALL_SOURCE_DIR + path}.rdbuf()).str();
}

std::set<std::string> metric_names(const std::string& text) {
  const std::regex name{"seawall_[a-z_]+"};
  return {std::sregex_token_iterator{text.begin(), text.end(), name}, {}};
}

std::size_t occurrences(const std::string& text, const std::string& words) {
  std::size_t count = 0;
  for (auto at = text.find(words); at != std::string::npos; at = text.find(words, at + 1)) {
    ++count;
  }
  return count;
}

class Admin : public testing::Test {
 protected:
  /// The upstream has two replicas, and makes one attempt.
  [[nodiscard]] std::string file(const std::string& upstream = "", const std::string& routes = "",
                                 const std::string& name = "app") const {
    return "threads: 2\nadmin: 0\nlisteners: [{address: 0, routes: [{upstream: &name " + name +
           "}, " + routes + "]}]\nupstreams: {*name : {retry: off, endpoints: [" +
           address_of(first) + ", " + address_of(second) + "], " + upstream + "}}\n";
  }

  void start(const std::string& configuration, const std::string& prelude = with_token) {
    program_ = std::make_unique<Program>(configuration, prelude);
    greeting = program_->await("admin on");
    port = static_cast<std::uint16_t>(std::stoi(greeting.substr(greeting.rfind(':') + 1)));
  }

  [[nodiscard]] Program& program() const { return *program_; }
  [[nodiscard]] std::string url(const std::string& path) const {
    return "http://127.0.0.1:" + std::to_string(port) + path;
  }
  Message call(const std::string& path = "/") const {
    return Wire{program_->port()}.ask(get(path));
  }
  /// Asks the admin listener.
  Message ask(std::string text, const std::string& host = "localhost") const {
    constexpr std::string_view usual = "Host: shop";
    return Wire{port}.ask(text.replace(text.find(usual), usual.size(), "Host: " + host));
  }
  Message look(const std::string& path) const { return ask(get(path)); }
  Message put(const std::string& control, const std::string& body = "",
              const std::string& fields = bearer) const {
    return ask(request("PUT", "/upstreams/" + control, body, fields));
  }
  Message lift(const std::string& control) const {
    return ask(request("DELETE", "/upstreams/" + control, "", bearer));
  }
  [[nodiscard]] nlohmann::json upstream() const {
    return nlohmann::json::parse(look("/status").body).at("upstreams").at(0);
  }

  /// The sum of the metric's series that have `label`; -1 if there is none.
  [[nodiscard]] double metric(const std::string& name, const std::string& label = "") const {
    double sum = -1;
    std::istringstream lines{look("/metrics").body};
    for (std::string line; std::getline(lines, line);) {
      if (line.substr(0, line.find_first_of("{ ")) == name && occurrences(line, label) > 0) {
        sum = std::max(sum, 0.0) + std::stod(line.substr(line.rfind(' ')));
      }
    }
    return sum;
  }

  /// Ends the proxy, and returns what has not been read of its log.
  [[nodiscard]] std::string rest_of_log() const {
    program_->process().signal(SIGINT);
    return program_->process().wait().err;
  }

  Origin first{as_asked};
  Origin second{as_asked};
  std::string greeting;
  std::uint16_t port = 0;

 private:
  std::unique_ptr<Program> program_;
};

TEST_F(Admin, OnLoopbackItRefusesAForeignHost) {
  start(file());
  for (const char* own : {"localhost:1", "LOCALHOST.", "a.localhost", "127.0.0.2:1", "[::1]:1"}) {
    EXPECT_EQ(ask(get("/status"), own).status(), 200) << own;
  }
  for (const char* foreign : {"rebound.test:1", "localhost.test", "127.0.0.1.test", "0.0.0.0"}) {
    EXPECT_EQ(ask(get("/status"), foreign).status(), 403) << foreign;
  }
}

TEST_F(Admin, CountsEachRequestOnceByHowItEnded) {
  start(file("", R"({prefix: /hang, upstream: app, deadline: 50ms, fallback: {status: 204}},
                    {prefix: /few, upstream: app, guard: off, name: other},
                    {prefix: /scarce, upstream: app, rate_limit: {rate: 1/h, burst: 1}})"));
  for (const auto* path : {"/", "/", "/404", "/500", "/hang", "/scarce", "/scarce", "/scarce"}) {
    call(path);
  }
  EXPECT_EQ(Wire{program().port()}.ask("nonsense\r\n\r\n").status(), 400);

  for (const auto& [outcome, count] : {std::pair{"success", 3},
                                       {"client_error", 1},
                                       {"failed", 1},
                                       {"timeout", 1},
                                       {"refused", 2},
                                       {"cancelled", 0}}) {
    EXPECT_EQ(metric("seawall_requests_total", std::string{"outcome=\""} + outcome), count)
        << outcome;
    int in_status = 0;
    for (const auto routes = upstream().at("routes"); const auto& route : routes) {
      in_status += route.at("requests").at(outcome).get<int>();
    }
    EXPECT_EQ(in_status, count) << outcome;
  }
  EXPECT_EQ(metric("seawall_refusals_total", R"(route="/scarce",reason="rate_limited")"), 2);
  EXPECT_EQ(metric("seawall_refusals_total"), 2);
  EXPECT_EQ(metric("seawall_fallbacks_total"), 1);
  EXPECT_EQ(metric("seawall_failures_total", "timeout"), 1);
  EXPECT_EQ(metric("seawall_rejections_total", "bad_request"), 1);
  EXPECT_EQ(metric("seawall_request_duration_seconds_count"), 6);
  EXPECT_EQ(metric("seawall_request_duration_seconds_bucket", R"(route="/hang",le="0.025)"), 0);
  EXPECT_GE(metric("seawall_request_duration_seconds_sum", "/hang"), 0.045);

  {
    const Wire leaver{program().port()};
    const std::size_t before = first.count() + second.count();
    leaver.send(request("PUT", "/hang", ""));
    ASSERT_TRUE(eventually([&] { return first.count() + second.count() > before; }));
  }
  EXPECT_TRUE(eventually([&] { return metric("seawall_requests_total") == 9; }));
}

TEST_F(Admin, MetricsPassPromtoolWhateverTheNamesAndIdsAddNoSeries) {
  start(file("health: on",
             "{prefix: /a, name: twin, upstream: *name}, "
             "{prefix: /b, name: twin, upstream: *name}",
             R"('é "quoted" \ {x}')"));
  for (int i = 0; i < 20; ++i) {
    call("/a/item-" + std::to_string(i));
  }
  const std::size_t series = occurrences(look("/metrics").body, "\n");
  for (int i = 20; i < 40; ++i) {
    call("/a/item-" + std::to_string(i));
  }
  const std::string text = curl({url("/metrics")});
  EXPECT_EQ(occurrences(text, "\n"), series);
  EXPECT_EQ(occurrences(text, R"(route="twin",outcome="success"} 40)"), 1U);
  EXPECT_EQ(occurrences(text, R"(route="twin",outcome="success")"), 1U);

  const Folder folder;
  const Ending check =
      Process{{"sh", "-c", R"(promtool check metrics < "$0")", folder.write("metrics", text)}}
          .wait();
  EXPECT_EQ(check.status, 0) << check.out << check.err;
}

TEST_F(Admin, TheAlertsAndTheManualNameTheMetricsThatThereAre) {
  start(file("health: on, concurrency: {limit: 5}"));
  call();
  const std::string text = look("/metrics").body;
  const auto alerted = metric_names(contents("/deploy/alerts.yaml"));
  EXPECT_THAT(alerted, Not(IsEmpty()));
  EXPECT_THAT(alerted, testing::IsSubsetOf(metric_names(text)));

  std::string declared;
  std::istringstream lines{text};
  for (std::string line; std::getline(lines, line);) {
    declared += line.starts_with("# TYPE") ? line : "";
  }
  EXPECT_EQ(metric_names(contents("/docs/admin.md")), metric_names(declared));
}

TEST_F(Admin, AFailingOperationIsNamedEverywhereAndItsIdsAndCredentialsNowhere) {
  const Origin app{[](Wire& wire, const Message& asked) {
    wire.send(response(asked.target().starts_with("/reports/") ? 503 : 200));
  }};
  start(
      "admin: 0\nlisteners: [{address: 0, routes: [{upstream: app}]}]\n"
      "upstreams: {app: {retry: off, breaker: {open_for: 1h}, endpoints: [" +
      address_of(app) + "]}}\n");
  for (int i = 0; i < 30; ++i) {
    Wire{program().port()}.ask(get("/reports/4711?key=hush", "Authorization: Bearer hush\r\n"));
    EXPECT_EQ(call("/home").status(), 200);
  }

  EXPECT_EQ(upstream().at("breaker"), "closed");
  const nlohmann::json reports = upstream().at("operations").at(0);
  EXPECT_EQ(reports.at("name"), "GET /reports/{}");
  EXPECT_EQ(reports.at("breaker"), "open");
  EXPECT_EQ(reports.at("refusals"), 10);
  EXPECT_EQ(reports.at("refusal_cause"), "20 of 20 calls failed");
  EXPECT_EQ(metric("seawall_operation_breaker_open", R"(operation="GET /reports/{}")"), 1);
  EXPECT_EQ(metric("seawall_operation_requests_total", R"(/home",outcome="success")"), 30);
  ASSERT_TRUE(eventually([&] { return occurrences(look("/findings").body, "20 of 20") > 0; }));
  EXPECT_THAT(look("/findings").body, HasSubstr("GET /reports/{}"));

  std::string shown = look("/status").body + look("/metrics").body + look("/findings").body;
  const std::string log = rest_of_log();
  EXPECT_THAT(log, HasSubstr("(20 of 20 calls failed) on GET /reports/{} for caller "));
  shown += log;
  EXPECT_EQ(occurrences(shown, "hush") + occurrences(shown, "/4711"), 0U);
}

TEST(Alerts, AreValidAndFireWhenTheyShould) {
  for (const auto& [verb, path] :
       {std::pair{"check", "/deploy/alerts.yaml"}, {"test", "/tests/admin/alerts_test.yaml"}}) {
    const Ending ending =
        Process{{"promtool", verb, "rules", std::string{SEAWALL_SOURCE_DIR} + path}}.wait();
    EXPECT_EQ(ending.status, 0) << ending.out << ending.err;
  }
}

TEST_F(Admin, WithoutATokenTheControlsAreOffAndSaySo) {
  start(file(), "unset SEAWALL_ADMIN_TOKEN");
  EXPECT_THAT(greeting, HasSubstr("the controls are off"));
  for (const auto* fields : {"", "Authorization: Bearer \r\n"}) {
    const Message refusal = put("app/breaker", "force: open", fields);
    EXPECT_EQ(refusal.status(), 403);
    EXPECT_THAT(refusal.body, HasSubstr("SEAWALL_ADMIN_TOKEN"));
  }
  EXPECT_EQ(call().status(), 200);
}

TEST_F(Admin, OnlyTheWholeTokenChangesAnythingAndItIsNeverShown) {
  start(file(), "export SEAWALL_ADMIN_TOKEN='" + token + "\n'");
  for (const std::string& offer : {"Bearer " + token + "x", "Bearer " + token.substr(0, 20),
                                   "Basic " + token, token, std::string{"Bearer"}}) {
    const Message refusal = put("app/breaker", "force: open", "Authorization: " + offer + "\r\n");
    EXPECT_EQ(refusal.status(), 401) << offer;
    EXPECT_EQ(refusal.field("WWW-Authenticate"), "Bearer");
  }
  EXPECT_EQ(put("app/breaker", "force: open", "").status(), 401);
  EXPECT_EQ(ask(get("/upstreams/app/breaker", bearer)).status(), 405);
  EXPECT_EQ(call().status(), 200);

  const Message probe = put("app/breaker", "force: ${SEAWALL_ADMIN_TOKEN}");
  EXPECT_EQ(probe.status(), 400);
  EXPECT_THAT(probe.body + look("/status").body + look("/metrics").body + look("/live/data").body +
                  rest_of_log(),
              Not(HasSubstr(token)));
}

TEST_F(Admin, CurlForcesABreakerWhichIsLoggedOnceAndLeavesTheProxyReady) {
  start(file());
  for (const auto* changed : {R"("changed":true)", R"("changed":false)"}) {
    EXPECT_THAT(curl({"--oauth2-bearer", token, "-X", "PUT", "-d", "force: open",
                      url("/upstreams/app/breaker")}),
                HasSubstr(changed));
  }
  EXPECT_THAT(call().body, HasSubstr("breaker_open"));
  EXPECT_EQ(metric("seawall_upstream_breaker", R"(state="open")"), 1);
  EXPECT_EQ(upstream().at("overrides").at("breaker"), "open");
  EXPECT_EQ(curl({url("/healthz"), url("/readyz")}), "ok\nready\n");

  EXPECT_EQ(put("app/breaker", R"({"force": "closed"})").status(), 200);
  for (int i = 0; i < 50; ++i) {
    EXPECT_EQ(call("/502").status(), 502);
  }
  EXPECT_EQ(lift("app/breaker").status(), 200);
  EXPECT_EQ(metric("seawall_upstream_breaker_forced"), 0);

  const std::string log = rest_of_log();
  EXPECT_EQ(occurrences(log, "upstream app: breaker"), 3U) << log;
  for (const std::string change : {"forced open", "forced closed", "released"}) {
    EXPECT_THAT(log, HasSubstr("breaker " + change + " (ordered from 127.0.0.1)"));
  }
}

TEST_F(Admin, ADrainedReplicaGetsNoRequestsUntilItIsPutBack) {
  start(file("", "", "shop/eu 1"));
  const std::string drained = "shop%2Feu%201/drained/";
  EXPECT_EQ(put(drained + address_of(first)).status(), 200);
  EXPECT_EQ(put(drained + address_of(second)).status(), 409);
  for (int i = 0; i < 30; ++i) {
    EXPECT_EQ(call().status(), 200);
  }
  EXPECT_EQ(first.count(), 0U);
  EXPECT_EQ(metric("seawall_replica_drained", address_of(first) + '"'), 1);

  EXPECT_EQ(lift(drained + address_of(first)).status(), 200);
  EXPECT_TRUE(eventually([&] { return call().status() == 200 && first.count() > 0; }));
}

TEST_F(Admin, AFaultExpiresByItself) {
  start(file("breaker: off, ejection: off"));
  EXPECT_EQ(put("app/fault", "{error: transient}").status(), 200);
  EXPECT_THAT(call().body, HasSubstr("A fault was injected"));
  EXPECT_EQ(metric("seawall_upstream_fault_injected"), 1);

  EXPECT_EQ(put("app/fault", "{error: transient, expires_after: 100ms}").status(), 200);
  program().await("upstream app: fault expired");
  EXPECT_EQ(call().status(), 200);
  EXPECT_THAT(upstream().at("overrides"), IsEmpty());
}

TEST_F(Admin, RemovingAFaultWaitsForNoneOfTheRequestsThatItDelays) {
  start(file("deadline: 2h"));
  EXPECT_EQ(put("app/fault", "delay: 1h").status(), 200);
  std::list<Wire> delayed;
  for (int i = 0; i < 20; ++i) {
    delayed.emplace_back(program().port()).send(get());
  }
  ASSERT_TRUE(eventually([&] { return metric("seawall_upstream_in_flight") == 20; }));
  EXPECT_EQ(lift("app/fault").status(), 200);
  EXPECT_EQ(call().status(), 200);
  EXPECT_EQ(first.count() + second.count(), 1U);
}

TEST_F(Admin, AnAdmittedShareHoldsRequestsBackAndRisesToTheWhole) {
  start(file("", "{prefix: /probe, upstream: app, guard: off}"));
  EXPECT_EQ(put("app/admission", "share: 0%").status(), 200);
  const Message refusal = call();
  EXPECT_EQ(refusal.status(), 503);
  EXPECT_THAT(refusal.body, HasSubstr("held_back"));
  EXPECT_EQ(refusal.field("Seawall-Retry"), "no");
  EXPECT_EQ(call("/probe").status(), 200);

  EXPECT_EQ(put("app/admission", "{share: 10%, step: 45%, every: 100ms}").status(), 200);
  program().await("upstream app: admitting 55% of requests");
  program().await("upstream app: admitting 100% of requests");
  EXPECT_EQ(call().status(), 200);
  EXPECT_EQ(metric("seawall_upstream_admitted_ratio"), 1);
}

TEST_F(Admin, ABadControlRequestIsExplainedAndChangesNothing) {
  start(file());
  const std::vector<std::tuple<std::string, std::string, int, std::string>> cases{
      {"ap/breaker", "force: open", 404, R"(did you mean \"app\")"},
      {"%ff%/breaker", "force: open", 404, "There is no upstream"},
      {"app/braker", "force: open", 404, "controls are breaker"},
      {"app/drained/nowhere:1", "", 404, "has no replica"},
      {"app/breaker", "", 400, "such as {force: open}"},
      {"app/breaker", "force=open", 400, "such as {force: open}"},
      {"app/breaker?force=open", "", 400, "in the body"},
      {"app/breaker", "force: opne", 400, R"(did you mean \"open\")"},
      {"app/breaker", "{force: open", 400, "body:1"},
      {"app/breaker", std::string(5000, ' '), 413, "at most 4 KiB"},
      {"app/fault", "share: 10%", 400, R"(needs a \"delay\" or an \"error\")"},
      {"app/fault", "delay: 5", 400, "needs a unit"},
      {"app/fault", "{delay: 5s, expires_after: off}", 400, "at most 24h"},
      {"app/admission", "share: 110%", 400, "from 0% to 100%"},
      {"app/admission", "{share: 10%, every: 1s}", 400, R"(needs a \"step\")"},
  };
  for (const auto& [control, body, status, cause] : cases) {
    const Message refusal = put(control, body);
    EXPECT_EQ(refusal.status(), status) << cause;
    EXPECT_THAT(refusal.body, HasSubstr(cause));
  }
  EXPECT_THAT(upstream().at("overrides"), IsEmpty());
  EXPECT_THAT(rest_of_log(), Not(HasSubstr("ordered")));
}

TEST_F(Admin, CountsAndControlsOutlastAReloadWhichCanChangeTheToken) {
  start(file());
  EXPECT_EQ(put("app/drained/" + address_of(first)).status(), 200);
  EXPECT_EQ(call().status(), 200);
  EXPECT_EQ(put("app/fault", "delay: 1ms").status(), 200);
  EXPECT_EQ(put("app/admission", "share: 0%").status(), 200);
  EXPECT_EQ(put("app/breaker", "force: open").status(), 200);

  const auto with_admin = [this](const std::string& admin) {
    return std::regex_replace(file("deadline: 9s"), std::regex{"admin: 0"}, "admin: " + admin);
  };
  program().reload(with_admin("{address: 0, token: another-token-altogether}"));
  EXPECT_EQ(metric("seawall_reloads_total", "success"), 1);
  EXPECT_EQ(metric("seawall_requests_total", "success"), 1);
  EXPECT_EQ(metric("seawall_request_duration_seconds_count"), 1);
  EXPECT_EQ(metric("seawall_replica_drained"), 1);
  EXPECT_EQ(metric("seawall_upstream_fault_injected"), 1);
  EXPECT_THAT(call().body, HasSubstr("held_back"));
  EXPECT_EQ(lift("app/admission").status(), 401);
  EXPECT_EQ(
      put("app/admission", "share: 100%", "Authorization: bearer another-token-altogether\r\n")
          .status(),
      200);
  EXPECT_THAT(call().body, HasSubstr("breaker_open"));

  program().reload(with_admin("off"), R"("admin" cannot change)");
  EXPECT_EQ(metric("seawall_reloads_total", "failed"), 1);
  EXPECT_EQ(metric("seawall_last_reload_successful"), 0);
}

TEST_F(Admin, ADrainingProxyIsHealthyButNotReady) {
  start("drain: {delay: 1h}\n" + file());
  program().process().signal(SIGTERM);
  EXPECT_TRUE(eventually([&] { return look("/readyz").status() == 503; }));
  EXPECT_EQ(look("/readyz").body, "draining\n");
  EXPECT_EQ(look("/healthz").status(), 200);
  EXPECT_EQ(call().status(), 200);
}

TEST_F(Admin, AProxyAtItsCeilingCountsWhatItShedsAndStaysReady) {
  start("limits: {connections: 1}\n" + file());
  Wire seated{program().port()};
  EXPECT_EQ(seated.ask(get()).status(), 200);
  seated.send("GET / HT");
  EXPECT_EQ(call().status(), 503);
  EXPECT_EQ(metric("seawall_rejections_total", "connection_ceiling"), 1);
  EXPECT_EQ(look("/readyz").status(), 200);
}

TEST_F(Admin, RefusesHttp2WhoseStreamsCouldEachHoldAnAnswerUnread) {
  start(file());
  Wire client{port};
  client.send("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n");
  EXPECT_EQ(client.take(10), "HTTP/1.1 4");
}

TEST_F(Admin, AnswersWhileClientsHoldAllTheDescriptorsThatTheyMay) {
  start(file(), with_token + " && ulimit -n 128");
  std::list<Wire> crowd;
  for (int i = 0; i < 200; ++i) {
    crowd.emplace_back(program().port()).send("GET / HT");
  }
  program().await("descriptors");
  for (int i = 0; i < 3; ++i) {
    EXPECT_EQ(put("app/breaker", "force: open").status(), 200);
    EXPECT_GT(metric("seawall_connections"), 50);
  }
}

TEST_F(Admin, SlowAndSilentClientsCannotLockOutAProbeOrAnOperator) {
  start(file());
  for (const std::string stalled : {"", "GET /healthz HT",
                                    "PUT /upstreams/app/fault HTTP/1.1\r\nHost: localhost\r\n"
                                    "Content-Length: 100\r\n\r\ndelay"}) {
    std::list<Wire> crowd;
    for (int i = 0; i < 200; ++i) {
      crowd.emplace_back(port).send(stalled);
    }
    EXPECT_EQ(look("/healthz").status(), 200) << stalled;
    EXPECT_EQ(put("app/breaker", "force: open").status(), 200) << stalled;
    EXPECT_TRUE(crowd.front().ends()) << "the oldest made room";
    EXPECT_FALSE(crowd.back().has_input()) << "the newest was left alone";
  }
}

TEST_F(Admin, ThePageMayLoadNothingFromOutside) {
  start(file());
  EXPECT_THAT(look("/").field("Content-Security-Policy"), HasSubstr("default-src 'none'"));
  EXPECT_EQ(look("/live/card?0,app").status(), 200);
  EXPECT_EQ(look("/live/card?0,gone").status(), 404);
}

}  // namespace
}  // namespace seawall::test
