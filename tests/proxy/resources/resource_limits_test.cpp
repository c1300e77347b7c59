// The proxy's own troubles: its ceilings, its lag and its logs.
#include "proxy/resources/resource_limits.hpp"

#include <thread>

#include <gmock/gmock.h>
#include <nlohmann/json.hpp>
#include <sys/stat.h>

#include "proxy/peers.hpp"
#include "proxy/resources/debouncer.hpp"
#include "proxy/resources/memory.hpp"
#include "proxy/telemetry/repeat_filter.hpp"

namespace seawall::test {
namespace {

using namespace std::chrono_literals;
using nlohmann::json;
using testing::HasSubstr;

constexpr std::size_t mib = std::size_t{1024} * 1024;

void hold_or_answer(Wire& wire, const Message& request) {
  if (request.target() == "/hold") {
    wire.ends();
  } else {
    wire.send(response(200, "fine"));
  }
}

const std::string probe_route = "{prefix: /probe, upstream: app, guard: off}";

TEST(ResourceLimits, AConnectionTooManyIsToldSoAndClosedButAProbePasses) {
  const Origin origin{hold_or_answer};
  const Program proxy{
      yaml({origin.port()}, {.more_routes = probe_route, .limits = "connections: 3"})};
  std::deque<Wire> crowd;
  for (int i = 0; i < 3; ++i) {
    crowd.emplace_back(proxy.port()).send(get("/hold"));
  }
  ASSERT_TRUE(eventually([&] { return origin.count() == 3; }));

  Wire late{proxy.port()};
  const Message refusal = late.ask(get());
  EXPECT_EQ(refusal.status(), 503);
  EXPECT_THAT(refusal.body, HasSubstr("connection_ceiling"));
  EXPECT_EQ(refusal.field("Seawall-Outcome"), "not-sent");
  EXPECT_EQ(refusal.field("Seawall-Retry"), "elsewhere");
  EXPECT_TRUE(late.ends());
  EXPECT_EQ(Wire{proxy.port()}.ask(get("/probe")).status(), 200);
  proxy.await("at the ceiling of 3 connections");
  crowd.pop_back();
  EXPECT_TRUE(eventually([&] { return Wire{proxy.port()}.ask(get()).status() == 200; }));
}

TEST(ResourceLimits, IdleConnectionsMakeWayForNewOnes) {
  const Origin origin{response(200)};
  const Program proxy{yaml({origin.port()}, {.limits = "connections: 1"})};
  Wire idle{proxy.port()};
  EXPECT_EQ(idle.ask(get()).status(), 200);
  EXPECT_TRUE(eventually([&] { return Wire{proxy.port()}.ask(get()).status() == 200; }));
  EXPECT_TRUE(idle.ends());
}

TEST(ResourceLimits, OnlyTheFewThatHaveBeenIdleForLongestMakeWay) {
  const Origin origin{response(200)};
  const Program proxy{yaml({origin.port()}, {.limits = "connections: 100"})};
  std::deque<Wire> crowd;
  for (int i = 0; i < 100; ++i) {
    ASSERT_EQ(crowd.emplace_back(proxy.port()).ask(get()).status(), 200);
  }
  std::this_thread::sleep_for(1100ms);  // Until all of them count as idle.
  EXPECT_NE(Wire{proxy.port()}.ask(get()).status(), 0);
  EXPECT_TRUE(crowd.front().ends());
  for (std::size_t i = 10; i < crowd.size(); ++i) {
    EXPECT_EQ(crowd[i].ask(get()).status(), 200) << i;
  }
}

TEST(ResourceLimits, RequestsShareWhatIsLeftAndTooManyAreShedBeforeItIsGone) {
  proxy::ResourceLimits limits;
  limits.follow({.limits = {.memory = 100 * mib}});
  limits.count_requests(0, 160);
  limits.set_memory(60 * mib);
  EXPECT_EQ(limits.allowance(), mib / 16);
  limits.count_requests(160, 8000);
  limits.set_memory(60 * mib);
  EXPECT_FALSE(limits.short_of_memory());
  limits.count_requests(8000, 9000);
  limits.set_memory(60 * mib);
  EXPECT_TRUE(limits.short_of_memory());
  EXPECT_FALSE(limits.out_of_memory());
}

TEST(ResourceLimits, ShortOfMemoryItShedsAndThenRecovers) {
  const Origin origin{hold_or_answer};
  const Program proxy{yaml({origin.port()}, {.upstream = "concurrency: off",
                                             .more_routes = probe_route,
                                             .limits = "memory: 32MiB, replay_size: 2MiB"})};
  const std::string hog = request("PUT", "/hold", std::string(mib, 'x'));
  std::deque<Wire> crowd;
  Message refusal;
  while (refusal.status() == 0 && crowd.size() < 300) {
    const std::size_t before = origin.count();
    Wire& client = crowd.emplace_back(proxy.port());
    client.send(hog);
    ASSERT_TRUE(eventually([&] { return origin.count() > before || client.has_input(); }));
    refusal = client.has_input() ? client.read() : refusal;
  }
  EXPECT_EQ(refusal.status(), 503);
  EXPECT_THAT(refusal.body, HasSubstr("memory_ceiling"));
  EXPECT_THAT(proxy.await("at the memory ceiling"), HasSubstr("of 32 MiB"));
  EXPECT_EQ(Wire{proxy.port()}.ask(get("/probe")).status(), 200);
  crowd.clear();
  EXPECT_TRUE(eventually([&] { return Wire{proxy.port()}.ask(get()).status() == 200; }));
}

TEST(ResourceLimits, RequestsThatWereLetInBeforeTheirBodiesCameAreShedToo) {
  const Origin origin{response(200)};
  const Program proxy{yaml({origin.port()}, {.upstream = "concurrency: off",
                                             .limits = "memory: 32MiB, replay_size: 2MiB"})};
  const std::string hog = request("PUT", "/", std::string(mib, 'x'));
  const std::size_t head = hog.size() - mib;
  std::deque<Wire> crowd;
  for (int i = 0; i < 48; ++i) {
    crowd.emplace_back(proxy.port()).send(hog.substr(0, head));
  }
  EXPECT_EQ(Wire{proxy.port()}.ask(get()).status(), 200);
  for (const Wire& client : crowd) {
    client.send(hog.substr(head, mib - 1));
  }
  proxy.await("at the memory ceiling");
  std::size_t shed = 0;
  for (Wire& client : crowd) {
    if (const Message answer = client.ask("x"); answer.status() != 200) {
      EXPECT_THAT(answer.body, HasSubstr("memory_ceiling"));
      EXPECT_EQ(answer.field("Seawall-Outcome"), "not-sent");
      ++shed;
    }
  }
  EXPECT_GT(shed, 0U);
  EXPECT_EQ(origin.count(), 1 + crowd.size() - shed);
}

TEST(ResourceLimits, OverflowIsBoundedAndMemoryMustFallWellBelowItsCeiling) {
  proxy::ResourceLimits limits;
  limits.follow({.limits = {.memory = 1000, .connections = 1000}});
  limits.set_memory(1000);
  std::vector<proxy::ConnectionAdmission> admissions(proxy::ResourceLimits::most_overflowing);
  for (proxy::ConnectionAdmission& admission : admissions) {
    admission = limits.admit_connection();
    ASSERT_TRUE(admission.token && admission.overflow);
  }
  limits.set_memory(950);
  EXPECT_FALSE(limits.admit_connection().token);
  limits.set_memory(850);
  EXPECT_FALSE(limits.admit_connection().overflow);
}

TEST(ResourceLimits, MemoryIsLimitedByAGroupOfEitherVersionOrByOneAbove) {
  const Folder old;
  old.write("sys/fs/cgroup/memory/memory.limit_in_bytes", "5000000\n");
  EXPECT_EQ(proxy::usable_memory(old.path()), 5'000'000U);
  const Folder root;
  root.write("proc/self/cgroup", "0::/pod/proxy\n");
  root.write("sys/fs/cgroup/pod/proxy/memory.max", "max\n");
  EXPECT_GT(proxy::usable_memory(root.path()), 64 * mib);
  root.write("sys/fs/cgroup/pod/memory.max", "7000000\n");
  EXPECT_EQ(proxy::usable_memory(root.path()), 7'000'000U);
}

TEST(Debouncer, ATroubleThatFlickersBeginsOnceAndEndsOnce) {
  using enum proxy::Debouncer::Edge;
  proxy::Debouncer debouncer;
  EXPECT_EQ(debouncer.look(false, TimePoint{0s}), none);
  EXPECT_EQ(debouncer.look(true, TimePoint{1s}), began);
  EXPECT_EQ(debouncer.look(false, TimePoint{3s}), none);
  EXPECT_EQ(debouncer.look(true, TimePoint{4s}), none);
  EXPECT_EQ(debouncer.look(false, TimePoint{6s}), none);
  EXPECT_EQ(debouncer.look(false, TimePoint{7s}), ended);
  EXPECT_EQ(debouncer.look(false, TimePoint{20s}), none);
}

TEST(Lag, AProxyThatWasHeldUpSaysSoAndDoesNotCallTheUpstreamSlow) {
  std::atomic<Process*> to_freeze = nullptr;
  const Origin origin{[&](Wire& wire, const Message& /*request*/) {
    Process* process = to_freeze.exchange(nullptr);
    if (process != nullptr) {
      process->signal(SIGSTOP);
      std::this_thread::sleep_for(1s);
    }
    wire.send(response(200));
    if (process != nullptr) {
      process->signal(SIGCONT);
    }
  }};
  Program proxy{
      yaml({origin.port()}, {.upstream = "breaker: {min_calls: 1, slow_call: 700ms, open_for: 1h, "
                                         "slow_call_rate: 10%}"})};
  to_freeze = &proxy.process();
  Wire client{proxy.port()};
  EXPECT_EQ(client.ask(get()).status(), 200);
  EXPECT_EQ(client.ask(get()).status(), 200);
  proxy.await("the proxy itself is the bottleneck");
}

std::vector<json> lines_of(const std::string& path) {
  std::vector<json> lines;
  std::ifstream file{path};
  for (std::string line; std::getline(file, line) && !file.eof();) {
    lines.push_back(json::parse(line));
  }
  return lines;
}

class AccessLog : public testing::Test {
 protected:
  /// Asks, and returns the line that this adds.
  json logged(const std::function<void(Wire&)>& ask) {
    const std::size_t before = lines_of(path_).size();
    Wire client{proxy_.port()};
    ask(client);
    EXPECT_TRUE(eventually([&] { return lines_of(path_).size() > before; }));
    return lines_of(path_).at(before);
  }
  json logged(const std::string& request) {
    return logged([&](Wire& client) { client.ask(request); });
  }

  const Origin origin_{hold_or_answer};
  const std::string text_ =
      yaml({origin_.port()},
           {.route = "name: all",
            .more_routes = "{prefix: /few, upstream: app, rate_limit: {rate: 1/h, burst: 1}}"}) +
      "access_log: access.log";
  const Program proxy_{text_};
  const std::string path_ = proxy_.folder().path() + "/access.log";
};

TEST_F(AccessLog, TellsOfARequestAndItsTraceWhichReachesTheUpstreamUnchanged) {
  const std::string trace = "0123456789abcdef0123456789abcdef";
  const std::map<std::string, std::string> fields{
      {"traceparent", "00-" + trace + "-00000000000000aa-01"},
      {"tracestate", "a=1,b=2"},
      {"baggage", "user=7"},
      {"b3", "80f198ee56343ba8-e457b5a2e4d86bd1-1"},
      {"X-Request-Id", "r1"}};
  std::string head;
  for (const auto& [name, value] : fields) {
    head.append(name).append(": ").append(value).append("\r\n");
  }
  json line = logged(request("POST", "/orders?token=secret", "12345", head));
  for (const auto& [name, value] : fields) {
    EXPECT_EQ(origin_.requests().at(0).field(name), value);
  }
  EXPECT_THAT(line["time"].get<std::string>(),
              testing::MatchesRegex(R"([0-9-]{10}T[0-9:]{8}\.[0-9]{3}Z)"));
  EXPECT_GT(line["duration_us"], 0);
  EXPECT_LE(line.at("upstream_us"), line["duration_us"]);
  line.erase("upstream_us");
  line.erase("time");
  line.erase("duration_us");
  EXPECT_EQ(line, (json{{"client", "127.0.0.1"},
                        {"method", "POST"},
                        {"host", origin_.requests().at(0).field("Host")},
                        {"path", "/orders"},
                        {"http_version", "1.1"},
                        {"trace_id", trace},
                        {"request_id", "r1"},
                        {"route", "all"},
                        {"upstream", "app"},
                        {"status", 200},
                        {"attempts", 1},
                        {"endpoint", "127.0.0.1:" + std::to_string(origin_.port())},
                        {"bytes_in", 5},
                        {"bytes_out", 4}}));
}

TEST_F(AccessLog, TellsOfRefusalsOfBadRequestsAndOfClientsThatLeave) {
  EXPECT_EQ(logged(get("/few"))["status"], 200);
  json refused = logged(get("/few"));
  EXPECT_EQ(refused["reason"], "rate_limited");
  EXPECT_EQ(refused["error"], "http_request_error");
  EXPECT_EQ(refused["attempts"], 0);
  EXPECT_EQ(logged("nonsense\r\n\r\n")["status"], 400);
  json left = logged([&](Wire& client) {
    client.send(get("/hold"));
    EXPECT_TRUE(eventually([&] { return origin_.count() == 2; }));
    client.hang_up();
  });
  EXPECT_EQ(left["status"], 0);
  EXPECT_EQ(left["cut_by"], "client");
}

TEST_F(AccessLog, WhatAClientSendsStaysText) {
  EXPECT_EQ(logged(get("/", "X-Request-Id: \",\"status\":\\\t1\xff\r\n"))["request_id"],
            "\",\"status\":\\\t1\uFFFD");
}

TEST_F(AccessLog, AReloadOpensItAfresh) {
  logged(get("/before"));
  std::filesystem::rename(path_, path_ + ".1");
  proxy_.reload(text_);
  EXPECT_EQ(logged(get("/after"))["path"], "/after");
  EXPECT_EQ(lines_of(path_ + ".1").size(), 1U);
}

/// Each adds about 2 kB to the access log.
void expect_long_requests_served(std::uint16_t port, int count) {
  const std::string filler(1000, 'x');
  const std::string long_one = get("/" + filler, "X-Request-Id: " + filler + "\r\n");
  Wire client{port};
  for (int i = 0; i < count; ++i) {
    ASSERT_EQ(client.ask(long_one).status(), 200);
  }
}

TEST(Logs, AnAccessLogThatNobodyReadsHoldsUpNeitherRequestsNorTheExit) {
  const Origin origin{response(200)};
  Program proxy{yaml({origin.port()}, {}) + "access_log: stdout"};
  expect_long_requests_served(proxy.port(), 2200);
  proxy.await("access log: lines are being lost: they are not read fast enough");
  proxy.process().signal(SIGTERM);
  proxy.await("drained");
  EXPECT_EQ(proxy.process().next_error_line(), "");
  EXPECT_EQ(proxy.process().wait().status, 0);
}

TEST(Logs, SayWhyAReplicaCannotBeConnectedTo) {
  const ReservedPort dead;
  const std::string port = std::to_string(dead.port());
  const std::map<std::string, std::string> causes{
      {port, port + ": Connection refused"},
      {"h2c://127.0.0.1:" + port, port + ": Connection refused"},
      {"unix:absent.sock", "absent.sock: No such file or directory"}};
  for (const auto& [endpoint, cause] : causes) {
    const Program proxy{
        "listeners: {address: 0, routes: {upstream: app}}\n"
        "upstreams: {app: {endpoints: '" +
        endpoint + "'}}"};
    EXPECT_EQ(Wire{proxy.port()}.ask(get()).status(), 502);
    EXPECT_THAT(proxy.await("cannot connect to"), HasSubstr(cause));
  }
}

TEST(Logs, SayWhyAHealthCheckFails) {
  const Origin origin{response(404)};
  const Program proxy{yaml({origin.port()}, {.upstream = "health: on"})};
  EXPECT_THAT(proxy.await("failed a health check"), HasSubstr("(status 404)"));
  const ReservedPort dead;
  proxy.reload(yaml({dead.port()}, {.upstream = "health: on"}), "check (connection_refused)");
}

TEST(Logs, ALineIsRepeatedOnlyAfterAPauseAndAFloodOfDifferentOnesIsBounded) {
  proxy::RepeatFilter filter;
  const TimePoint start{};
  EXPECT_TRUE(filter.admits("a", start));
  EXPECT_TRUE(filter.admits("b", start + 5s));
  EXPECT_FALSE(filter.admits("a", start + 9s));
  EXPECT_TRUE(filter.admits("a", start + 10s));
  EXPECT_FALSE(filter.admits("b", start + 10s));
  std::size_t passed = 0;
  for (int i = 0; i < 1000; ++i) {
    passed += filter.admits(std::to_string(i), start + 1min) ? 1 : 0;
  }
  EXPECT_EQ(passed, proxy::RepeatFilter::most_lines);
}

TEST(Logs, AFullDiskIsSurvivedAndReported) {
  const Origin origin{response(200)};
  const Program full{yaml({origin.port()}, {}) + "access_log: /dev/full"};
  const Program capped{yaml({origin.port()}, {}) + "access_log: log", "ulimit -f 1"};
  for (const Program* proxy : {&full, &capped}) {
    expect_long_requests_served(proxy->port(), 2);
    proxy->await("access log: lines are being lost");
    expect_long_requests_served(proxy->port(), 2);
  }
}

TEST(Logs, AStandardErrorThatIsStalledOrBrokenOrClosedHarmsNothing) {
  const Origin origin{response(200)};
  const Folder folder;
  const std::string pipe = folder.path() + "/pipe";
  ASSERT_EQ(mkfifo(pipe.c_str(), 0600), 0);
  const std::string filled = "exec 2<>" + pipe + "; head -c 65536 /dev/zero >&2";
  const std::string broken = "exec 3<>" + pipe + " 2>" + pipe + " 3<&-";
  for (const std::string& prelude : {filled, broken, std::string{"exec 2>&- 1>&-"}}) {
    const ReservedPort port;
    Process proxy{{"sh", "-c", prelude + R"(; exec "$0" proxy --listen "$1" --upstream "$2")",
                   SEAWALL_PROGRAM, std::to_string(port.port()), std::to_string(origin.port())}};
    ASSERT_TRUE(eventually([&] { return Wire{port.port()}.ask(get()).status() == 200; }));
    proxy.signal(SIGHUP);
    expect_long_requests_served(port.port(), 2);
    proxy.signal(SIGTERM);
    EXPECT_EQ(proxy.wait().status, 0) << prelude;
  }
}

}  // namespace
}  // namespace seawall::test
