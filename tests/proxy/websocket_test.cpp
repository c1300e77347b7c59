// WebSocket upgrades, between Python's websockets library at both ends, and byte by byte.
#include <future>

#include <gmock/gmock.h>

#include "http/tunnel.hpp"
#include "proxy/certificates.hpp"
#include "proxy/peers.hpp"

namespace seawall::test {
namespace {

using namespace std::string_literals;

constexpr std::string_view upgrade = "Connection: Upgrade\r\nUpgrade: websocket\r\n";
constexpr std::string_view going_away = "\x88\x02\x03\xe9";

std::string switching() {
  return "HTTP/1.1 101 Switching Protocols\r\n" + std::string{upgrade} + "\r\n";
}

std::string take(Wire& wire, std::size_t size) {
  Message message{.head =
                      "HTTP/1.1 200 OK\r\nContent-Length: " + std::to_string(size) + "\r\n\r\n"};
  wire.read_body(message);
  return message.body;
}

void accept_and_wait(Wire& wire, const Message& /*request*/) {
  wire.send(switching());
  wire.ends();
  wire.hang_up();
}

struct OpenSocket : Wire {
  explicit OpenSocket(std::uint16_t port) : Wire(port) {
    send(get("/", upgrade));
    EXPECT_EQ(read_head().status(), 101);
  }
};

Process python(std::vector<std::string> arguments) {
  const auto script = std::filesystem::path{SEAWALL_PROXY_TESTS} / "websocket_peer.py";
  arguments.insert(arguments.begin(), {"env", "no_proxy=*", "/usr/bin/python3", script});
  return Process{arguments};
}

TEST(WebSocket, PythonsClientTalksToPythonsServer) {
  const ReservedPort port;
  const Process server = python({"serve", std::to_string(port.port())});
  ASSERT_EQ(server.next_error_line(), "ready\n");
  const Sidecar proxy{{port.port()}};
  const Ending ending = python({"talk", "ws://" + at(proxy.port())}).wait();
  EXPECT_EQ(ending.out, "4001\n") << ending.err;
}

TEST(WebSocket, TheyTalkOverTlsOnBothSides) {
  const Authority ca;
  ca.issue("server");
  const ReservedPort port;
  const Process server =
      python({"serve", std::to_string(port.port()), ca.pem("server"), ca.key("server")});
  ASSERT_EQ(server.next_error_line(), "ready\n");
  const Program proxy{"listeners: {address: 0, routes: {upstream: app}, tls: {" +
                      ca.identity("server") + "}}\nupstreams: {app: {endpoints: 'https://" +
                      at(port.port()) + "', tls: {ca: " + ca.pem("ca") + "}}}"};
  const Ending ending = python({"talk", "wss://" + at(proxy.port()), ca.pem("ca")}).wait();
  EXPECT_EQ(ending.out, "4001\n") << ending.err;
}

TEST(WebSocket, AHandshakeGoesOverHttp1ToAServerThatPrefersHttp2) {
  const Authority ca;
  ca.issue("server");
  const Nginx nginx{"ssl http2", "ssl_certificate " + ca.pem("server") + "; ssl_certificate_key " +
                                     ca.key("server") + "; return 200 $server_protocol;"};
  const Program proxy{
      "listeners: {address: 0, routes: {upstream: app}}\n"
      "upstreams: {app: {endpoints: 'https://" +
      at(nginx.port()) + "', tls: {ca: " + ca.pem("ca") + "}}}"};
  Wire wire{proxy.port()};
  EXPECT_EQ(wire.ask(get("/", upgrade)).body, "HTTP/1.1");
  EXPECT_EQ(wire.ask(get()).body, "HTTP/2.0");
}

TEST(WebSocket, ADrainCountsABusyOneAndTellsItToGoAwayBetweenFrames) {
  const ReservedPort port;
  const Process server = python({"serve", std::to_string(port.port())});
  ASSERT_EQ(server.next_error_line(), "ready\n");
  config::Config config = config::parse(yaml({port.port()}, {}), "test.yaml", {});
  config.drain.timeout = std::chrono::milliseconds{600};
  proxy::Proxy proxy{config};
  Process client = python({"chat", "ws://" + at(proxy.ports().front())});
  ASSERT_EQ(client.next_error_line(), "ready\n");
  EXPECT_EQ(proxy.connections(), 1);
  proxy.drain();
  const Ending ending = client.wait();
  EXPECT_EQ(ending.out, "1001\n") << ending.err;
  EXPECT_TRUE(eventually([&] { return proxy.connections() == 0; }));
}

TEST(WebSocket, BytesThatFollowEitherHeadAtOnceAreKept) {
  const Origin origin{[](Wire& wire, const Message& /*request*/) {
    wire.send(switching() + "\x81\x02hi");
    wire.send(take(wire, 5));
  }};
  const Sidecar proxy{origin};
  Wire wire{proxy.port()};
  wire.send(get("/", upgrade) + "\x81\x03one");
  const Message answer = wire.read_head();
  EXPECT_EQ(answer.field("Upgrade"), "websocket");
  EXPECT_EQ(take(wire, 9), "\x81\x02hi\x81\x03one");
}

TEST(WebSocket, PoliciesApplyToTheHandshakeAndAnOpenOneHoldsNoPermit) {
  const Origin origin{accept_and_wait};
  const ReservedPort dead;
  const Sidecar proxy{
      {dead.port(), origin.port()},
      {.upstream = "concurrency: {limit: 1, queue: 0}", .route = "rate_limit: {rate: 3/h}"}};
  const std::array<OpenSocket, 3> open{OpenSocket{proxy.port()}, OpenSocket{proxy.port()},
                                       OpenSocket{proxy.port()}};
  EXPECT_EQ(proxy.ask(get("/", upgrade)).status(), 429);
}

TEST(WebSocket, ARefusedUpgradeLeavesAnOrdinaryConnection) {
  const Origin origin{response(403, "no")};
  const Sidecar proxy{origin};
  Wire wire{proxy.port()};
  EXPECT_EQ(wire.ask(get("/", upgrade)).body, "no");
  EXPECT_EQ(wire.ask(get()).body, "no");
  EXPECT_EQ(origin.requests().at(0).field("Upgrade"), "websocket");
  EXPECT_EQ(origin.requests().at(1).field("Upgrade"), "");
}

TEST(Tunnel, AnotherProtocolPassesAfterARequestWithABodyAndOutlivesAHalfClose) {
  const std::string to_tcp = "Connection: Upgrade\r\nUpgrade: tcp\r\n";
  const Origin origin{[&](Wire& wire, const Message& request) {
    wire.send("HTTP/1.1 101 UPGRADED\r\n" + to_tcp + "\r\n");
    wire.send(request.field("Upgrade") + request.body + wire.take(std::string::npos));
    wire.hang_up();
  }};
  const Sidecar proxy{origin};
  Wire wire{proxy.port()};
  EXPECT_EQ(wire.ask(request("POST", "/", "{}", to_tcp)).field("Upgrade"), "tcp");
  wire.send("input");
  wire.stop_sending();
  EXPECT_EQ(wire.take(std::string::npos), "tcp{}input");
  EXPECT_EQ(proxy.ask(request("POST", "/", "", upgrade)).status(), 502);
}

TEST(WebSocket, NoUpgradeToHttpIsPassedOnAndAnUnaskedSwitchIsAnError) {
  const Origin origin{accept_and_wait};
  const Sidecar proxy{origin, {.upstream = "retry: off"}};
  EXPECT_EQ(proxy.ask(get("/", "Connection: Upgrade\r\nUpgrade: h2c\r\n")).status(), 502);
  EXPECT_EQ(proxy.ask(get("/", "Upgrade: websocket\r\n")).status(), 502);
  EXPECT_EQ(proxy.ask(get("/", "Connection: Upgrade\r\nUpgrade: websocket, TLS/1.2\r\n")).status(),
            502);
  for (const Message& each : origin.requests()) {
    EXPECT_EQ(each.field("Upgrade"), "");
  }
}

TEST(WebSocket, AServerThatDoesNotReadHoldsTheClientBackAndLosesNothing) {
  constexpr std::size_t plenty = std::size_t{256} * 1024 * 1024;
  std::promise<std::size_t> sent;
  const Origin origin{[&sent](Wire& wire, const Message& /*request*/) {
    wire.send(switching());
    const std::size_t size = sent.get_future().get();
    wire.send(take(wire, size).size() == size ? "\x81\x03yes" : "\x81\x03not");
  }};
  const Sidecar proxy{origin};
  OpenSocket wire{proxy.port()};
  const std::size_t size = wire.send_until_blocked(plenty);
  sent.set_value(size);
  EXPECT_LT(size, plenty / 4);
  EXPECT_EQ(take(wire, 5), "\x81\x03yes");
}

TEST(WebSocket, AClientThatHasStoppedSendingStillGetsTheServersLastWords) {
  const Origin origin{[](Wire& wire, const Message& /*request*/) {
    wire.send(switching());
    wire.ends();
    wire.send("\x81\x04last");
    wire.hang_up();
  }};
  const Sidecar proxy{origin};
  OpenSocket wire{proxy.port()};
  wire.stop_sending();
  EXPECT_EQ(take(wire, 6), "\x81\x04last");
  EXPECT_TRUE(wire.ends());
}

TEST(WebSocket, AServerThatNeverStopsIsCutOffOnceItsClientHasGone) {
  std::atomic<bool> cut_off = false;
  const Origin origin{[&cut_off](Wire& wire, const Message& /*request*/) {
    wire.send(switching());
    while (wire.send("\x81\x04more")) {
    }
    cut_off = true;
  }};
  const Sidecar proxy{origin};
  EXPECT_TRUE(OpenSocket{proxy.port()}.open());
  EXPECT_TRUE(eventually([&] { return cut_off.load(); }));
}

TEST(WebSocket, AReloadLeavesItOpenEvenIfItsReplicaIsGone) {
  const Origin origin{[](Wire& wire, const Message& /*request*/) {
    wire.send(switching());
    wire.send(take(wire, 5));
  }};
  const ReservedPort other;
  proxy::Proxy proxy{config::parse(yaml({origin.port()}, {}), "test.yaml", {})};
  OpenSocket wire{proxy.ports().front()};
  proxy.reload(config::parse(yaml({other.port()}, {}), "test.yaml", {}));
  wire.send("\x81\x03one");
  EXPECT_EQ(take(wire, 5), "\x81\x03one");
}

TEST(WebSocket, ASilentOneIsToldToGoAway) {
  const Origin origin{accept_and_wait};
  const Sidecar proxy{origin, {.limits = "websocket_idle_timeout: 50ms"}};
  OpenSocket wire{proxy.port()};
  EXPECT_EQ(take(wire, going_away.size()), going_away);
}

TEST(FrameTracker, FindsTheEndOfEachKindOfFrameWhereverItIsSplit) {
  const std::array frames{"\x89\x00"s, "\x81\x82maskhi"s, "\x82\x7e\x01\x00"s + noise(256),
                          "\x02\x7f\0\0\0\0\0\0\x01\x01"s + noise(257), "\x88\x00"s};
  for (const std::string_view frame : frames) {
    const std::string followed = std::string{frame} + "\x81\x01x";
    for (std::size_t split = 1; split < frame.size(); ++split) {
      http::FrameTracker tracker;
      ASSERT_EQ(tracker.advance(frame.substr(0, split)), split);
      ASSERT_FALSE(tracker.between_frames());
      ASSERT_EQ(tracker.advance(std::string_view{followed}.substr(split)), frame.size() - split);
      ASSERT_TRUE(tracker.between_frames());
      ASSERT_EQ(tracker.saw_close(), frame == frames.back());
    }
  }
}

}  // namespace
}  // namespace seawall::test
