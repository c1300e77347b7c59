// Listeners and upstreams that are not at an IPv4 address: Unix sockets, IPv6 and DNS names.
#include <array>
#include <set>

#include <gmock/gmock.h>

#include "proxy/frames.hpp"
#include "proxy/peers.hpp"
#include "proxy/topology.hpp"

namespace seawall::test {
namespace {

namespace fs = std::filesystem;

using testing::HasSubstr;
using Names = std::set<std::string>;

std::string file_for(const std::string& listener, const std::string& upstream,
                     const std::string& more = "") {
  return "threads: 1\nlisteners: [{routes: [{upstream: app}], " + listener +
         "}]\nupstreams: {app: {" + upstream + "}}\n" + more;
}

config::Config parsed(const std::string& text) { return config::parse(text, "test.yaml", {}); }

bool has_ipv6() {
  std::string all;
  std::getline(std::ifstream{"/proc/net/if_inet6"}, all, '\0');
  return all.find("00000000000000000000000000000001") != std::string::npos;
}

class UnixSockets : public testing::Test {
 protected:
  [[nodiscard]] config::Config listening(const std::string& keys = "") const {
    return parsed(file_for("address: unix:" + path + ", " + keys,
                           "endpoints: " + std::to_string(app.port())));
  }
  std::string ask() const {
    return curl({"--unix-socket", path, "-H", "Seawall-Criticality: critical_plus", "http://app/"});
  }

  Folder folder;
  std::string path = folder.path() + "/proxy.sock";
  Origin app{response(200, "hello")};
};

TEST_F(UnixSockets, AClientCountsAsLoopbackAndTheFileGoesWithTheProxy) {
  for (const char* keys : {"trusted_peers: 127.0.0.1", ""}) {
    const proxy::Proxy proxy{listening(keys)};
    EXPECT_EQ(ask(), "hello");
  }
  EXPECT_FALSE(fs::exists(path));
  EXPECT_EQ(app.requests().at(0).field("X-Forwarded-For"), "127.0.0.1");
  EXPECT_EQ(app.requests().at(0).field("Seawall-Criticality"), "critical_plus");
  EXPECT_EQ(app.requests().at(1).field("Seawall-Criticality"), "critical");
}

TEST_F(UnixSockets, TheFileHasTheModeThatIsAskedForAlsoAfterAReload) {
  proxy::Proxy proxy{listening("socket_mode: 0666")};
  EXPECT_EQ(fs::status(path).permissions(), fs::perms{0666});
  proxy.reload(listening("socket_mode: 600"));
  EXPECT_EQ(fs::status(path).permissions(), fs::perms{0600});
  EXPECT_ANY_THROW((void)listening("socket_mode: 680"));
  EXPECT_ANY_THROW(parsed(file_for("address: 0, socket_mode: 660", "endpoints: 1")));
}

TEST_F(UnixSockets, ADeadProcesssFileIsReplacedButNoLiveOneAndNoOtherKind) {
  {
    const Nginx killed{"", "listen unix:" + path + ";"};
    ASSERT_TRUE(eventually([this] { return fs::is_socket(path); }));
  }
  {
    const proxy::Proxy proxy{listening()};
    EXPECT_THROW(proxy::Proxy{listening()}, std::system_error);
    EXPECT_EQ(ask(), "hello");
  }
  folder.write("proxy.sock", "precious");
  EXPECT_THROW(proxy::Proxy{listening()}, std::system_error);
  EXPECT_EQ(fs::file_size(path), 8);
}

TEST_F(UnixSockets, AnUpstreamIsReachedAndOneThatIsMissingIsPassedOver) {
  const Nginx nginx{"", "listen unix:" + path + "; location /host { return 200 $http_host; }"};
  ASSERT_TRUE(eventually([this] { return fs::is_socket(path); }));
  const Program proxy{file_for("address: 0", "endpoints: [unix:absent.sock, unix:" + path + "]")};
  for (int i = 0; i < 10; ++i) {
    EXPECT_EQ(Wire{proxy.port()}.ask("POST /host HTTP/1.0\r\n\r\n").body, "localhost");
  }
}

TEST(Ipv6, AListenerTakesBothFamiliesAndAnUpstreamIsReached) {
  if (!has_ipv6()) {
    GTEST_SKIP() << "the loopback interface has no IPv6 address";
  }
  const ReservedPort reserved;
  const std::string upstream = "[::1]:" + std::to_string(reserved.port());
  const Nginx nginx{"", "listen " + upstream + "; return 200 $http_x_forwarded_for;"};
  const std::string endpoints = "endpoints: '" + upstream + "'";
  const Program six{file_for("address: '[::1]:0'", endpoints)};
  EXPECT_EQ(curl({"http://[::1]:" + std::to_string(six.port())}), "::1");
  const Program mapped{file_for("address: '[::ffff:127.0.0.1]:0'", endpoints)};
  EXPECT_EQ(curl({mapped.url("/")}), "127.0.0.1");
}

/// dnsmasq on loopback, which asks nobody else. Only "app.test" exists without an address.
class NameServer {
 public:
  explicit NameServer(const std::string& hosts)
      : process_({"/usr/sbin/dnsmasq", "--no-daemon", "--conf-file=/dev/null", "--no-resolv",
                  "--no-hosts", "--local=/test/", "--txt-record=app.test,here", "--bind-interfaces",
                  "--listen-address=127.0.0.1", "--port=" + std::to_string(port_.port()),
                  "--addn-hosts=" + folder_.write("hosts", hosts)}) {
    await_reading();
  }

  void publish(const std::string& hosts) const {
    folder_.write("hosts", hosts);
    process_.signal(SIGHUP);
    await_reading();
  }
  void signal(int number) const { process_.signal(number); }

  /// The file's `dns` section, with further `keys`.
  [[nodiscard]] std::string section(const std::string& keys = "",
                                    const std::string& refresh = "20ms") const {
    return "dns: {servers: '127.0.0.1:" + std::to_string(port_.port()) + "', refresh: " + refresh +
           ", " + keys + "}\n";
  }

 private:
  void await_reading() const {
    std::string line = process_.next_error_line();
    while (!line.empty() && line.find(folder_.path()) == std::string::npos) {
      line = process_.next_error_line();
    }
    EXPECT_NE(line, "") << "dnsmasq did not start";
  }

  ReservedPort port_;
  Folder folder_;
  Process process_;
};

class Dns : public testing::Test {
 protected:
  /// The final dot keeps this machine's search domains out of it.
  [[nodiscard]] std::string file(const std::string& name, const std::string& dns = "",
                                 const std::string& upstream = "") const {
    return file_for("address: 0", "endpoints: '" + name + ".:" + port + "', " + upstream,
                    server.section(dns));
  }

  /// The addresses that answer, or the statuses of the refusals.
  static Names answering(std::uint16_t proxy) {
    Names seen;
    Wire wire{proxy};
    for (int i = 0; i < 100; ++i) {
      const Message answer = wire.ask(get());
      seen.insert(answer.status() == 200 ? answer.body : std::to_string(answer.status()));
    }
    return seen;
  }

  ReservedPort reserved;
  std::string port = std::to_string(reserved.port());
  Nginx nginx{
      "", "listen 127.0.0.2:" + port + "; listen 127.0.0.3:" + port + "; return 200 $server_addr;"};
  NameServer server{"127.0.0.2 app.test brief.test\n"};
};

TEST_F(Dns, EachAddressIsAReplicaAndTheSetFollowsTheName) {
  const Program proxy{file("app.test", "", "slow_start: off")};
  EXPECT_EQ(answering(proxy.port()), Names{"127.0.0.2"});
  server.publish("127.0.0.3 app.test\n127.0.0.2 app.test\n");
  proxy.await("DNS name app.test. is at 127.0.0.2, 127.0.0.3");
  EXPECT_EQ(answering(proxy.port()), (Names{"127.0.0.2", "127.0.0.3"}));
  server.publish("127.0.0.3 app.test\n");
  proxy.await("is at 127.0.0.3");
  EXPECT_EQ(answering(proxy.port()), Names{"127.0.0.3"});
}

TEST_F(Dns, AResolverThatTimesOutOrIsGoneLeavesTheLastGoodSet) {
  const Program proxy{file("app.test", "timeout: 200ms")};
  proxy.await("is at 127.0.0.2");
  server.signal(SIGSTOP);
  proxy.await("cannot be looked up (no answer came in time); keeping 127.0.0.2");
  EXPECT_EQ(answering(proxy.port()), Names{"127.0.0.2"});
  server.signal(SIGKILL);
  proxy.await("cannot be looked up (Could not contact DNS servers); keeping 127.0.0.2");
  EXPECT_EQ(answering(proxy.port()), Names{"127.0.0.2"});
}

TEST_F(Dns, AnEmptyAnswerClearsTheSetUntilThereIsAnAddressAgain) {
  const Program proxy{file("app.test")};
  proxy.await("is at 127.0.0.2");
  server.publish("");
  proxy.await("has no address");
  EXPECT_THAT(Wire{proxy.port()}.ask(get()).body, HasSubstr("no_endpoint"));
  EXPECT_EQ(answering(proxy.port()), Names{"503"});
  server.publish("127.0.0.3 app.test\n");
  proxy.await("is at 127.0.0.3");
  EXPECT_EQ(answering(proxy.port()), Names{"127.0.0.3"});
}

TEST_F(Dns, WhetherNxdomainClearsTheSetIsASetting) {
  const Program keeping{file("brief.test")};
  const Program clearing{file("brief.test", "on_nxdomain: clear")};
  keeping.await("is at");
  clearing.await("is at");
  server.publish("");
  keeping.await("does not exist; keeping 127.0.0.2");
  clearing.await("does not exist\n");
  EXPECT_EQ(answering(keeping.port()), Names{"127.0.0.2"});
  EXPECT_EQ(answering(clearing.port()), Names{"503"});
}

TEST_F(Dns, AVanishedNameKeepsItsAddressesOnlyForAWhile) {
  const Program proxy{file("brief.test", "keep_vanished: 200ms")};
  proxy.await("is at");
  server.publish("");
  proxy.await("does not exist; keeping 127.0.0.2");
  proxy.await("does not exist\n");
  EXPECT_EQ(answering(proxy.port()), Names{"503"});
}

TEST_F(Dns, TheProxyStartsWithoutTheResolverAndARequestWaitsForItWithinItsDeadline) {
  server.signal(SIGSTOP);
  const Program proxy{file("app.test", "timeout: 1h")};
  Wire patient{proxy.port()};
  patient.send(request("POST", "/", "pay"));
  const Message hasty = Wire{proxy.port()}.ask(get("/", "Seawall-Timeout-Ms: 30\r\n"));
  EXPECT_EQ(hasty.status(), 504);
  EXPECT_EQ(hasty.field("Seawall-Outcome"), "not-sent");
  server.signal(SIGCONT);
  EXPECT_EQ(patient.read().body, "127.0.0.2");
}

TEST_F(Dns, AGrpcStreamThatWaitedForTheResolverIsNotGivenTheDefaultDeadline) {
  const Origin origin{response(200)};
  port = std::to_string(origin.port());
  server.publish("127.0.0.1 app.test\n");
  server.signal(SIGSTOP);
  const Program proxy{file("app.test", "timeout: 1h")};
  Wire caller{proxy.port()};
  caller.send(client_greeting() +
              request_on(1, "POST", literals({{"content-type", "application/grpc"}})));
  await(caller, Kind::settings);
  server.signal(SIGCONT);
  ASSERT_EQ(await(caller, Kind::headers).stream, 1);
  EXPECT_EQ(origin.requests().at(0).field("grpc-timeout"), "");
}

TEST_F(Dns, Ipv6AddressesCountOnlyForANameThatHasNoOthers) {
  server.publish("::1 app.test\n127.0.0.2 app.test\n");
  const Program proxy{file("app.test")};
  proxy.await("is at 127.0.0.2\n");
  server.publish("::1 app.test\n");
  proxy.await("is at ::1\n");
}

TEST_F(Dns, ARefusedIpv4AddressIsFollowedByTheNamesIpv6One) {
  if (!has_ipv6()) {
    GTEST_SKIP() << "the loopback interface has no IPv6 address";
  }
  const Nginx six{"", "listen [::1]:" + port + "; return 200 $server_addr;"};
  server.publish("::1 app.test\n127.0.0.4 app.test\n");
  EXPECT_EQ(answering(Program{file("app.test", "", "retry: off")}.port()), Names{"::1"});
}

TEST_F(Dns, WhenEveryAddressRefusesTheNameIsLookedUpBeforeTheRequestFails) {
  server.publish("127.0.0.4 app.test\n");
  const Program proxy{
      file_for("address: 0", "endpoints: 'app.test.:" + port + "'", server.section("", "1h"))};
  proxy.await("is at 127.0.0.4");
  server.publish("127.0.0.3 app.test\n");
  EXPECT_EQ(Wire{proxy.port()}.ask(request("POST", "/", "pay")).body, "127.0.0.3");
}

// The server refuses what is not under "test", which c-ares treats as it does SERVFAIL.
TEST_F(Dns, TheSearchGoesOnAfterADomainWhoseServerFails) {
  const Program proxy{
      file_for("address: 0", "endpoints: 'app.test:" + port + "'", server.section()),
      "export LOCALDOMAIN=broken.invalid RES_OPTIONS=ndots:5"};
  EXPECT_EQ(answering(proxy.port()), Names{"127.0.0.2"});
}

TEST_F(Dns, AKeyedRequestThatWaitedForTheResolverKeepsItsFinishWithin) {
  const Origin origin{response(200)};
  server.publish("127.0.0.1 app.test\n");
  server.signal(SIGSTOP);
  const Program proxy{
      "threads: 1\nlisteners: [{address: 0, routes: [{upstream: app, "
      "idempotency: {finish_within: 10min}}]}]\nupstreams: {app: {endpoints: 'app.test.:" +
      std::to_string(origin.port()) + "'}}\n" + server.section("timeout: 1h")};
  const std::string keyed = request("POST", "/", "pay", "Idempotency-Key: a\r\n");
  const std::array callers{Wire{proxy.port()}, Wire{proxy.port()}};
  callers[0].send(keyed);
  callers[1].send(keyed);
  // One is told that the other has the key.
  ASSERT_TRUE(eventually([&] { return callers[0].has_input() || callers[1].has_input(); }));
  server.signal(SIGCONT);
  ASSERT_TRUE(eventually([&] { return origin.count() == 1; }));
  EXPECT_GT(std::stoi(origin.requests()[0].field("Seawall-Timeout-Ms")), 500'000);
}

TEST_F(Dns, AnAnswerTooLargeForADatagramIsReadWholeAndItsExcessIsLogged) {
  std::string hosts;
  for (int i = 0; i < 1100; ++i) {
    hosts += "127.1." + std::to_string(i / 200) + "." + std::to_string(i % 200 + 1) + " app.test\n";
  }
  server.publish(hosts);
  const proxy::Proxy proxy{parsed(file("app.test"))};
  EXPECT_TRUE(eventually([&] { return proxy.topology()->upstreams[0].cluster->size() == 1000; }));
  Program{file("app.test")}.await(
      "warning upstream app: 1100 replicas were found, and the limit is 1000, so this proxy leaves "
      "out 100");
}

TEST_F(Dns, WhatIsKnownOfAnAddressOutlastsARefreshAndAReload) {
  server.publish("127.0.0.2 app.test\n127.0.0.4 app.test\n");
  const std::string text = file("app.test", "", "ejection: {base: 1h, cap: 1h}");
  proxy::Proxy proxy{parsed(text)};
  const auto replicas = [&proxy](bool available) {
    Names names;
    const auto now = std::chrono::steady_clock::now();
    for (const auto& each : proxy.topology()->upstreams[0].dependency->stats(now).endpoints) {
      if (each.available == available) {
        names.insert(each.address);
      }
    }
    return names;
  };
  const Names dead{"127.0.0.4:" + port};
  ASSERT_TRUE(eventually([&] {
    EXPECT_EQ(answering(proxy.ports().front()), Names{"127.0.0.2"});
    return replicas(false) == dead;
  }));
  server.publish("127.0.0.2 app.test\n127.0.0.3 app.test\n127.0.0.4 app.test\n");
  EXPECT_TRUE(eventually([&] { return replicas(true).size() == 2; }));
  server.signal(SIGSTOP);
  proxy.reload(parsed(text));
  EXPECT_EQ(replicas(false), dead);
  EXPECT_EQ(replicas(true).size(), 2);
}

TEST_F(Dns, AReloadToAnotherNameRefusesNoRequest) {
  server.publish("127.0.0.2 app.test\n127.0.0.3 next.test\n");
  proxy::Proxy proxy{parsed(file("app.test"))};
  EXPECT_EQ(answering(proxy.ports().front()), Names{"127.0.0.2"});
  proxy.reload(parsed(file("next.test")));
  EXPECT_EQ(answering(proxy.ports().front()), Names{"127.0.0.3"});
}

}  // namespace
}  // namespace seawall::test
