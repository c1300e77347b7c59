// The real program is reloaded and drained.
#include <atomic>
#include <sstream>
#include <thread>

#include <gmock/gmock.h>

#include "proxy/certificates.hpp"
#include "proxy/peers.hpp"

namespace seawall::test {
namespace {

using testing::HasSubstr;
namespace fs = std::filesystem;

/// Clients that post without pause until they find the port closed. Nothing they send is repeated,
/// by them or by the proxy, so any request that is lost shows.
class Crowd {
 public:
  explicit Crowd(std::uint16_t port) {
    for (int i = 0; i < 8; ++i) {
      clients_.emplace_back([this, port](const std::stop_token& stop) { post(port, stop); });
    }
  }
  /// Over HTTP/2 and TLS. curl sends again only what a GOAWAY has declared to be unprocessed.
  Crowd(std::uint16_t port, const std::string& authority) {
    clients_.emplace_back([this, port, authority](const std::stop_token& stop) {
      while (!stop.stop_requested() && post_with_curl(port, authority)) {
      }
    });
  }

  void await_progress() const {
    const int before = served;
    EXPECT_TRUE(eventually([&] { return served > before + 8; }));
  }
  void stop() { clients_.clear(); }

  std::atomic<int> served = 0;
  std::atomic<int> lost = 0;

 private:
  void post(std::uint16_t port, const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      Wire wire{port};
      for (bool open = wire.open(); open && !stop.stop_requested();) {
        const Message answer = wire.ask(request("POST", "/name", "order"));
        ++(answer.status() == 200 && answer.complete ? served : lost);
        open = answer.complete && answer.field("Connection") != "close";
      }
      if (!wire.open()) {
        return;
      }
    }
  }

  bool post_with_curl(std::uint16_t port, const std::string& authority) {
    std::istringstream lines{
        Process{{"curl", "-q", "--noproxy", "*", "-sZ", "--no-progress-meter", "--parallel-max",
                 "16", "--cacert", authority, "-d", "order", "-o", "/dev/null", "-w",
                 "exit %{exitcode} HTTP/%{http_version} %{http_code}\n",
                 "https://127.0.0.1:" + std::to_string(port) + "/name?[1-200]"}}
            .wait()
            .out};
    bool open = true;
    for (std::string line; std::getline(lines, line);) {
      if (line.starts_with("exit 7 ")) {
        open = false;
      } else {
        EXPECT_EQ(line, "exit 0 HTTP/2 200");
        ++served;
      }
    }
    return open;
  }

  std::vector<std::jthread> clients_;
};

/// Holds its answers until it is told to let go.
struct HoldingOrigin {
  ~HoldingOrigin() { released = true; }

  std::atomic<bool> released = false;
  Origin origin{[this](Wire& wire, const Message& request) {
    EXPECT_TRUE(request.target() != "/hold" || eventually([this] { return released.load(); }));
    wire.send(response(200, "done"));
  }};

  void hold(const Wire& client) const {
    const std::size_t before = origin.count();
    client.send(get("/hold"));
    EXPECT_TRUE(eventually([&] { return origin.count() > before; }));
  }
};

/// Each of `listeners` is the inside of a flow map that lacks only its routes.
std::string with_listeners(const Origin& origin, const std::vector<std::string>& listeners) {
  std::string text = "upstreams: {app: {endpoints: " + std::to_string(origin.port()) + "}}\n";
  text += "listeners:\n";
  for (const std::string& each : listeners) {
    text += "  - {routes: {upstream: app}, " + each + "}\n";
  }
  return text;
}

std::string listening_at(const ReservedPort& port) {
  return "address: " + std::to_string(port.port());
}

TEST(Reload, FiftyReloadsAndADrainUnderLoadLoseNothing) {
  const std::array<Nginx, 2> replicas;
  // Replicas come and go, and every third change of limits has the connections replaced.
  const auto version = [&](int number) {
    return yaml({replicas[number % 2].port()},
                {.upstream = "concurrency: off",
                 .route = "deadline: " + std::to_string(30 + number) + "s",
                 .limits = "head_fields: " + std::to_string(100 + number / 3)});
  };
  Program proxy{version(0)};
  Crowd crowd{proxy.port()};
  for (int number = 1; number <= 50; ++number) {
    crowd.await_progress();
    proxy.reload(version(number));
    EXPECT_EQ(Wire{proxy.port()}.ask(get("/name")).body,
              std::to_string(replicas[number % 2].port()));
  }
  crowd.await_progress();
  proxy.process().signal(SIGTERM);
  const Ending ending = proxy.process().wait();
  crowd.stop();
  EXPECT_EQ(crowd.lost, 0) << "of " << crowd.served;
  EXPECT_EQ(ending.status, 0);
  EXPECT_THAT(ending.err, HasSubstr("drained"));
}

TEST(Reload, NorDoHttp2ClientsLoseAnythingWhileTheCertificateChangesToo) {
  const Nginx nginx;
  const Authority authority;
  authority.issue("0");
  authority.issue("1");
  const auto version = [&](int number) {
    return yaml({nginx.port()},
                {.upstream = "concurrency: off",
                 .listener = "tls: {" + authority.identity(std::to_string(number % 2)) + "}",
                 .limits = "head_fields: " + std::to_string(100 + number / 3)});
  };
  Program proxy{version(0)};
  Crowd crowd{proxy.port(), authority.pem("ca")};
  for (int number = 1; number <= 50; ++number) {
    crowd.await_progress();
    proxy.reload(version(number));
  }
  crowd.await_progress();
  proxy.process().signal(SIGTERM);
  EXPECT_THAT(proxy.process().wait().err, HasSubstr("drained"));
}

TEST(Reload, ARequestUnderWayFinishesThoughItsUpstreamIsGone) {
  HoldingOrigin old;
  const Origin next{response(200, "next")};
  const Program proxy{yaml({old.origin.port()}, {})};
  Wire client{proxy.port()};
  old.hold(client);
  proxy.reload(
      "listeners: {address: 0, routes: {upstream: other}}\nthreads: 2\n"
      "upstreams: {other: {endpoints: " +
          std::to_string(next.port()) + "}}",
      "upstream app: removed");
  old.released = true;
  EXPECT_EQ(client.read().body, "done");
  EXPECT_EQ(client.ask(get()).body, "next");
}

TEST(Reload, AnUploadThatIsBeingReadWholeOutlastsALowerReplaySize) {
  const Origin origin{response(200)};
  const Program proxy{yaml({origin.port()}, {.limits = "replay_size: 1MiB, idle_timeout: 10s"})};
  const std::string upload = request("POST", "/", noise(1'000'000));
  Wire client{proxy.port()};
  ASSERT_EQ(client.ask(get() + upload.substr(0, 1000)).status(), 200);
  proxy.reload(yaml({origin.port()}, {.limits = "replay_size: 1KiB, idle_timeout: 10s"}));
  EXPECT_EQ(client.ask(upload.substr(1000)).status(), 200);
}

TEST(Reload, ADeadReplicaStaysOut) {
  const Origin sound{response(200, "sound")};
  const Origin dead{[](Wire& wire, const Message& request) {
    wire.send(response(request.target() == "/ready" ? 500 : 200, "dead"));
  }};
  const auto version = [&](const std::string& route) {
    return yaml({sound.port(), dead.port()},
                {.upstream = "health: {path: /ready, interval: 100ms}", .route = route});
  };
  const Program proxy{version("")};
  proxy.await(std::to_string(dead.port()) + " taken out");
  proxy.reload(version("deadline: 20s"));
  Wire client{proxy.port()};
  for (int i = 0; i < 40; ++i) {
    ASSERT_EQ(client.ask(get()).body, "sound");
  }
}

TEST(Reload, AnOpenBreakerStaysOpenAndAnEmptyBucketEmpty) {
  const Origin origin{response(502)};
  const auto version = [&](const std::string& deadline) {
    return yaml(
        {origin.port()},
        {.upstream = "retry: off, breaker: {min_calls: 2, open_for: 1h}, " + deadline,
         .more_routes = "{prefix: /few, upstream: app, rate_limit: {rate: 1/h, burst: 1}}"});
  };
  const Program proxy{version("deadline: 10s")};
  Wire client{proxy.port()};
  EXPECT_EQ(client.ask(get("/few")).status(), 502);
  EXPECT_EQ(client.ask(get()).status(), 502);
  EXPECT_EQ(client.ask(get()).status(), 502);
  proxy.reload(version("deadline: 20s"));
  EXPECT_THAT(client.ask(get()).body, HasSubstr("breaker_open"));
  EXPECT_EQ(client.ask(get("/few")).status(), 429);
  EXPECT_EQ(origin.count(), 3U);
}

TEST(Reload, SlotsThatWereTakenBeforeItStillCount) {
  HoldingOrigin holder;
  const std::string text =
      yaml({holder.origin.port()}, {.upstream = "concurrency: {limit: 1, queue: 0}"});
  const Program proxy{text};
  Wire first{proxy.port()};
  holder.hold(first);
  proxy.reload(text + "name: renamed");
  EXPECT_THAT(Wire{proxy.port()}.ask(get()).body, HasSubstr("bulkhead_full"));
  holder.released = true;
  EXPECT_EQ(first.read().status(), 200);
}

TEST(Reload, AnIdleConnectionOfARemovedListenerGetsOneMoreAnswer) {
  const Origin origin{response(200)};
  const ReservedPort first;
  const ReservedPort second;
  const Program proxy{with_listeners(origin, {listening_at(first)})};
  Wire idle{first.port()};
  EXPECT_EQ(idle.ask(get()).field("Connection"), "");
  EXPECT_THAT(proxy.reload(with_listeners(origin, {listening_at(second)}), "listening on"),
              HasSubstr(std::to_string(second.port())));
  EXPECT_FALSE(Wire{first.port()}.open());
  EXPECT_EQ(Wire{second.port()}.ask(get()).status(), 200);
  const Message last = idle.ask(get());
  EXPECT_EQ(last.status(), 200);
  EXPECT_EQ(last.field("Connection"), "close");
  EXPECT_TRUE(idle.ends());
}

TEST(Reload, AFileThatCannotBeUsedIsReportedAndChangesNothing) {
  const Origin origin{response(200, "old")};
  const Origin other{response(200, "new")};
  const ReservedPort port;
  const ReservedPort spare;
  const Program proxy{with_listeners(origin, {listening_at(port)})};
  const std::string good = with_listeners(other, {listening_at(port), listening_at(spare)});
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "seawall.yaml"},
      {good + "drian: off", "seawall.yaml:5:1: unknown key \"drian\""},
      {good + "threads: 7", "\"threads\" cannot change"},
      {good + "access_log: missing/log", "cannot open the access log"},
      {good + "name: ${SEAWALL_TEST_UNSET}", "SEAWALL_TEST_UNSET"},
      {good + "  - {routes: {upstream: app}, address: " + std::to_string(origin.port()) + "}",
       "cannot listen on"}};
  for (const auto& [text, complaint] : cases) {
    proxy.reload(text, complaint);
    proxy.await("the previous configuration stays");
    EXPECT_EQ(Wire{port.port()}.ask(get()).body, "old");
    EXPECT_FALSE(Wire{spare.port()}.open());
  }
  proxy.reload(good);
  EXPECT_EQ(Wire{spare.port()}.ask(get()).body, "new");
}

TEST(Reload, ValuesFromTheEnvironmentReachTheUpstream) {
  const Origin origin{response(200)};
  const std::string text =
      yaml({origin.port()}, {.upstream = R"(set_headers: {Authorization: "Bearer ${TOKEN}"})"});
  const Program proxy{text, "export TOKEN='a: b, }'"};
  proxy.reload(text);
  EXPECT_EQ(Wire{proxy.port()}.ask(get()).status(), 200);
  EXPECT_EQ(origin.requests().at(0).field("Authorization"), "Bearer a: b, }");
}

TEST(Watch, SeesAWriteARenameAndASwappedLinkAndOutlastsAMissingFile) {
  const Origin origin{response(200)};
  const auto named = [&](const std::string& name) {
    return yaml({origin.port()}, {}) + "name: " + name;
  };
  const Program proxy{named("first"), "true", "--watch"};
  const auto expect_name = [&](const std::string& name) {
    proxy.await("reloaded");
    EXPECT_EQ(Wire{proxy.port()}.ask(get()).status(), 200);
    EXPECT_EQ(origin.requests().back().field("CDN-Loop"), name);
  };
  const fs::path folder = proxy.folder().path();
  const fs::path file = proxy.folder().write("seawall.yaml", named("written"));
  expect_name("written");
  fs::rename(proxy.folder().write("draft", named("renamed")), file);
  expect_name("renamed");
  fs::remove(file);
  proxy.await("cannot be read");

  // This is how Kubernetes lays out a ConfigMap, and changes it.
  proxy.folder().write("one/seawall.yaml", named("one"));
  proxy.folder().write("two/seawall.yaml", named("two"));
  fs::create_symlink("one", folder / "..data");
  fs::create_symlink("..data/seawall.yaml", file);
  expect_name("one");
  fs::create_symlink("two", folder / "..next");
  fs::rename(folder / "..next", folder / "..data");
  expect_name("two");
}

TEST(Watch, SeesARenewedCertificate) {
  const Origin origin{response(200, "secret")};
  const Authority authority;
  authority.issue("proxy", "DNS:elsewhere.test");
  const Program proxy{
      yaml({origin.port()}, {.listener = "tls: {" + authority.identity("proxy") + "}"}), "true",
      "--watch"};
  authority.issue("proxy");
  proxy.await("reloaded");
  EXPECT_EQ(curl({"--http1.1", "--cacert", authority.pem("ca"),
                  "https://127.0.0.1:" + std::to_string(proxy.port())}),
            "secret");
}

TEST(Watch, SeesACertificateThatComesAfterTheFileWhichNamesIt) {
  const Origin origin{response(200, "secret")};
  const Authority authority;
  const Program proxy{yaml({origin.port()}, {}), "true", "--watch"};
  proxy.folder().write(
      "seawall.yaml",
      yaml({origin.port()}, {.listener = "tls: {" + authority.identity("late") + "}"}));
  proxy.await("reload failed");
  authority.issue("late");
  proxy.await("reloaded");
  EXPECT_EQ(
      curl({"--cacert", authority.pem("ca"), "https://127.0.0.1:" + std::to_string(proxy.port())}),
      "secret");
}

TEST(Drain, WhatHasBegunIsFinishedAndOutboundListenersCloseLast) {
  HoldingOrigin holder;
  const ReservedPort inbound;
  const ReservedPort outbound;
  Program proxy{with_listeners(
      holder.origin, {listening_at(inbound), listening_at(outbound) + ", outbound: true"})};
  {
    Wire client{inbound.port()};
    holder.hold(client);
    proxy.process().signal(SIGTERM);
    EXPECT_TRUE(eventually([&] { return !Wire{inbound.port()}.open(); }));
    proxy.process().signal(SIGTERM);
    const Message call = Wire{outbound.port()}.ask(get());
    EXPECT_EQ(call.status(), 200);
    EXPECT_EQ(call.field("Connection"), "");
    holder.released = true;
    const Message answer = client.read();
    EXPECT_EQ(answer.body, "done");
    EXPECT_EQ(answer.field("Connection"), "close");
  }
  proxy.await("drained");
  EXPECT_EQ(proxy.process().wait().status, 0);
}

TEST(Drain, DuringItsDelayAllGoesOnAsUsualUntilAnInterrupt) {
  const Origin origin{response(200)};
  Program proxy{yaml({origin.port()}, {}) + "drain: {delay: 1h}"};
  proxy.process().signal(SIGTERM);
  proxy.await("draining");
  const Message answer = Wire{proxy.port()}.ask(get());
  EXPECT_EQ(answer.status(), 200);
  EXPECT_EQ(answer.field("Connection"), "");
  proxy.process().signal(SIGINT);
  EXPECT_EQ(proxy.process().wait().status, 0);
}

TEST(Drain, WhatOutlastsItsTimeoutIsCutOffAndCounted) {
  HoldingOrigin holder;
  Program proxy{yaml({holder.origin.port()}, {}) + "drain: {timeout: 100ms}"};
  Wire client{proxy.port()};
  holder.hold(client);
  proxy.process().signal(SIGTERM);
  EXPECT_THAT(proxy.await("drain timed out"), HasSubstr("cut off: 1"));
  EXPECT_EQ(proxy.process().wait().status, 0);
  EXPECT_EQ(client.read().status(), 0);
}

}  // namespace
}  // namespace seawall::test
