// A proxy's duties on the wire, and its limits.
#include <atomic>
#include <deque>
#include <future>
#include <thread>

#include "proxy/sidecar.hpp"

namespace seawall::test {
namespace {

using namespace std::chrono_literals;

const std::string chunked_post = "POST / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n";
const std::string chunked_ok = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n";
constexpr std::size_t gibibyte = std::size_t{1} << 30;
/// Well above what the kernel's buffers on the way can hold.
constexpr std::size_t most_in_transit = gibibyte / 8;

void echo(Wire& wire, const Message& request) {
  wire.send(response(200, request.body.empty() ? request.target() : request.body));
}

Origin::Script says_and_leaves(std::string text) {
  return [said = std::move(text)](Wire& wire, const Message&) {
    wire.send(said);
    wire.hang_up();
  };
}

std::string post_head(std::size_t length, const std::string& fields = "") {
  return "POST / HTTP/1.1\r\nHost: a\r\nContent-Length: " + std::to_string(length) + "\r\n" +
         fields + "\r\n";
}

TEST(Wire, BothConnectionsAreKeptAlive) {
  const Origin origin{echo};
  const Sidecar proxy{origin};
  Wire client{proxy.port()};
  for (const char* target : {"/a", "/b?c=%20d", "/e"}) {
    EXPECT_EQ(client.ask(get(target)).body, target);
  }
  EXPECT_EQ(origin.connections(), 1U);
}

TEST(Wire, PipelinedRequestsAreAnsweredInOrder) {
  const Origin origin{echo};
  const Sidecar proxy{origin};
  Wire client{proxy.port()};
  client.send("\r\n" + get("/a") + request("POST", "/", "b") + "\r\n" +
              get("/late", "Seawall-Timeout-Ms: 0\r\n") + get("/c", "Connection: close\r\n"));
  EXPECT_EQ(client.read().body, "/a");
  EXPECT_EQ(client.read().body, "b");
  EXPECT_EQ(client.read().status(), 504);
  EXPECT_EQ(client.read().body, "/c");
  EXPECT_TRUE(client.ends());
}

TEST(Wire, HopByHopFieldsStopHereAndTheHopIsRecorded) {
  const Origin origin{
      response(200, "", "Connection: X-Inner\r\nX-Inner: 1\r\nSet-Cookie: a\r\nSet-Cookie: b\r\n")};
  const Message answer = Sidecar{origin}.ask(
      get("/",
          "Connection: X-Hop\r\nX-Hop: 1\r\nUpgrade: h2c\r\nVia: 1.1 edge\r\nX-Kept: 1\r\n"
          "X-Forwarded-For: 192.0.2.1\r\nX-Forwarded-For: 192.0.2.2\r\n"));
  const Message seen = origin.requests().at(0);
  EXPECT_EQ(seen.field("Connection") + seen.field("X-Hop") + seen.field("Upgrade"), "");
  EXPECT_EQ(seen.field("Host"), "shop");
  EXPECT_EQ(seen.field("X-Kept"), "1");
  EXPECT_EQ(seen.field("Via"), "1.1 edge");
  EXPECT_EQ(seen.field("CDN-Loop"), "seawall");
  EXPECT_EQ(seen.field("X-Forwarded-For"), "192.0.2.1, 192.0.2.2, 127.0.0.1");
  EXPECT_EQ(answer.field("X-Inner"), "");
  EXPECT_EQ(answer.field("Set-Cookie"), "a|b");
  EXPECT_TRUE(answer.field("Date").ends_with(" GMT"));
}

TEST(Wire, ChunkedBodiesAndTrailersPassBothWaysAByteAtATime) {
  const auto dribble = [](Wire& wire, const std::string& text) {
    for (const char byte : text) {
      wire.send({&byte, 1});
      std::this_thread::sleep_for(200us);
    }
  };
  const std::string chunks = "3;x=y\r\nabc\r\n2\r\nde\r\n0\r\nSum: 5\r\n";
  const Origin origin{
      [&](Wire& wire, const Message&) { dribble(wire, chunked_ok + chunks + "\r\n"); }};
  const Sidecar proxy{origin};
  Wire client{proxy.port()};
  dribble(client, chunked_post + chunks + "Seawall-Criticality: critical_plus\r\n\r\n");
  const Message answer = client.read();
  for (const Message& message : {answer, origin.requests().at(0)}) {
    EXPECT_TRUE(message.complete);
    EXPECT_EQ(message.body, "abcde");
    EXPECT_EQ(message.trailers, "Sum: 5\r\n");
  }
}

TEST(Wire, BodiesOfEverySizeAroundTheBuffersPassIntact) {
  const Origin origin{echo};
  const Sidecar proxy{origin, {.upstream = "pool: {idle_timeout: 1m, write_idle_timeout: 1m}"}};
  Wire client{proxy.port()};
  for (const std::size_t size : {1, 4096, 16383, 16384, 65536, 65537, 131072, 5'000'000}) {
    const std::string body = noise(size);
    EXPECT_TRUE(client.ask(request("POST", "/", body)).body == body) << size;
  }
  EXPECT_EQ(origin.connections(), 1U);
}

TEST(Wire, AmbiguousFramingGets400AndNothingBehindItIsServed) {
  const Origin origin{echo};
  const Sidecar proxy{origin};
  Wire client{proxy.port()};
  const Message answer =
      client.ask(post_head(5, "Transfer-Encoding: chunked\r\n") + "0\r\n\r\n" + get("/hidden"));
  EXPECT_EQ(answer.status(), 400);
  EXPECT_EQ(answer.field("Connection"), "close");
  EXPECT_EQ(answer.field("Proxy-Status"), "seawall; error=http_request_error");
  EXPECT_EQ(client.read().head, "");
  EXPECT_EQ(origin.count(), 0U);
}

TEST(Wire, ABodyThatTurnsMalformedNeverLooksWholeToTheUpstream) {
  std::promise<Message> seen;
  const Origin origin{[&](Wire& wire, Message request) {
                        wire.read_body(request);
                        seen.set_value(request);
                      },
                      Origin::Reads::head_only};
  const Sidecar proxy{origin};
  Wire client{proxy.port()};
  client.send(chunked_post + "3\r\nabc\r\n");
  ASSERT_TRUE(eventually([&] { return origin.count() == 1; }));
  const Message answer = client.ask("oops\r\n");
  EXPECT_EQ(answer.status(), 400);
  EXPECT_EQ(answer.field("Seawall-Outcome"), "unknown");
  EXPECT_FALSE(seen.get_future().get().complete);
}

TEST(Wire, HeadKeepsItsLengthAndGetsNoBodyEvenWhenRefused) {
  const Origin origin{"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n"};
  const Sidecar proxy{origin};
  Wire client{proxy.port()};
  const std::string head = "HEAD / HTTP/1.1\r\nHost: a\r\n";
  client.send(head + "Seawall-Timeout-Ms: 0\r\n\r\n" + head + "\r\n" + head + "\r\n");
  EXPECT_EQ(client.read_head().status(), 504);
  EXPECT_EQ(client.read_head().field("Content-Length"), "99");
  EXPECT_EQ(client.read_head().status(), 200);
}

TEST(Wire, TheUpstreamSaysWhetherToContinue) {
  const Origin origin{
      [](Wire& wire, Message request) {
        if (request.field("Expect") != "100-continue" || request.field("Content-Length") != "2") {
          wire.send(response(413));
          return;
        }
        wire.send("HTTP/1.1 100 Continue\r\n\r\n");
        wire.read_body(request);
        echo(wire, request);
      },
      Origin::Reads::head_only};
  const Sidecar proxy{origin};
  Wire client{proxy.port()};
  EXPECT_EQ(client.ask(post_head(2, "Expect: 100-continue\r\n")).status(), 100);
  EXPECT_EQ(client.ask("ab").body, "ab");
  EXPECT_EQ(client.ask(post_head(3, "Expect: 100-continue\r\n")).status(), 413);
  EXPECT_TRUE(client.ends());
}

TEST(Wire, AnOldClientGetsNeitherHintsNorChunks) {
  const Origin origin{"HTTP/1.1 103 Early Hints\r\nLink: <a>\r\n\r\n" + chunked_ok +
                      "2\r\nab\r\n0\r\n\r\n"};
  const Sidecar proxy{origin};
  const Message old = proxy.ask("GET / HTTP/1.0\r\n\r\n");
  EXPECT_EQ(old.field("Transfer-Encoding"), "");
  EXPECT_EQ(old.body, "ab");
  EXPECT_EQ(origin.requests().at(0).field("Host"), "127.0.0.1:" + std::to_string(origin.port()));

  Wire client{proxy.port()};
  EXPECT_EQ(client.ask(get()).field("Link"), "<a>");
  EXPECT_EQ(client.read().body, "ab");
}

TEST(Wire, AnOldClientMayAskToBeKeptAlive) {
  const Origin origin{echo};
  const Sidecar proxy{origin};
  Wire client{proxy.port()};
  EXPECT_EQ(client.ask("GET / HTTP/1.0\r\nConnection: keep-alive\r\n\r\n").field("Connection"),
            "keep-alive");
  EXPECT_EQ(client.ask("GET /b HTTP/1.0\r\n\r\n").body, "/b");
  EXPECT_TRUE(client.ends());
}

TEST(Wire, ABodyThatEndsWithItsConnectionIsChunkedSoThatTheClientsSurvives) {
  const Origin origin{says_and_leaves("HTTP/1.0 200 OK\r\n\r\nabc")};
  const Sidecar proxy{origin};
  Wire client{proxy.port()};
  EXPECT_EQ(client.ask(get()).body, "abc");
  EXPECT_TRUE(client.ask(get()).complete);
}

TEST(Wire, AResponseThatIsCutShortNeverLooksWhole) {
  const Origin origin{says_and_leaves(chunked_ok + "2\r\nab\r\n")};
  const Sidecar proxy{origin};
  EXPECT_FALSE(proxy.ask(get()).complete);
  EXPECT_FALSE(proxy.ask("GET / HTTP/1.0\r\n\r\n").complete);
}

TEST(Wire, EachKindOfBadResponseIsA502ThatSaysWhich) {
  for (const auto& [said, error] : std::vector<std::pair<std::string, std::string>>{
           {"", "connection_terminated"},
           {"HTTP/1.1 200 OK\r\nA", "http_response_incomplete"},
           {response(200, "", "Content-Length: 1\r\n"), "http_protocol_error"},
           {response(200, "", "A: " + std::string(70'000, 'a') + "\r\n"),
            "http_response_header_section_size"}}) {
    const Origin origin{says_and_leaves(said)};
    const Message answer = Sidecar{origin}.ask(request("POST", "/", ""));
    EXPECT_EQ(answer.status(), 502);
    EXPECT_EQ(answer.field("Proxy-Status"), "seawall; error=" + error);
    EXPECT_EQ(answer.field("Seawall-Outcome"), "unknown");
    EXPECT_EQ(origin.count(), 1U);
  }
}

TEST(Wire, WhatAnUpstreamSaysUnaskedReachesNobody) {
  const Origin origin{response(200, "asked") + response(200, "unasked")};
  const Sidecar proxy{origin};
  Wire client{proxy.port()};
  EXPECT_EQ(client.ask(get()).body, "asked");
  EXPECT_EQ(client.ask(get()).body, "asked");
}

TEST(Wire, AnAnswerInTheMiddleOfAnUploadIsDelivered) {
  const Origin origin{[](Wire& wire, const Message&) {
                        wire.send(response(413, "too big"));
                        wire.ends();
                      },
                      Origin::Reads::head_only};
  const Sidecar proxy{origin};
  EXPECT_EQ(proxy.ask(request("POST", "/", std::string(8'000'000, 'x'))).body, "too big");
}

TEST(Wire, ARefusedUploadLeavesTheConnectionUsable) {
  const Origin origin{echo};
  const Sidecar proxy{origin};
  Wire client{proxy.port()};
  const std::string body(300'000, 'x');
  EXPECT_EQ(client.ask(request("POST", "/", body, "Seawall-Timeout-Ms: 0\r\n")).status(), 504);
  EXPECT_EQ(client.ask(get("/next")).body, "/next");
}

TEST(Wire, AnUpstreamThatDoesNotReadHoldsBackTheClient) {
  std::promise<void> done;
  const Origin origin{[&](Wire& wire, const Message&) {
                        done.get_future().wait();
                        wire.ends();
                      },
                      Origin::Reads::head_only};
  const Sidecar proxy{origin};
  const Wire client{proxy.port()};
  client.send(post_head(gibibyte));
  EXPECT_LT(client.send_until_blocked(gibibyte), most_in_transit);
  done.set_value();
}

TEST(Wire, AClientThatDoesNotReadHoldsBackTheUpstreamAndIsThenCutOff) {
  std::promise<std::size_t> sent;
  const Origin origin{[&](Wire& wire, const Message&) {
    wire.send("HTTP/1.1 200 OK\r\n\r\n");
    const std::size_t size = wire.send_until_blocked(gibibyte);
    EXPECT_TRUE(wire.ends());
    sent.set_value(size);
  }};
  const Sidecar proxy{origin, {.limits = "idle_timeout: 1s"}};
  const Wire client{proxy.port()};
  client.send(get());
  EXPECT_LT(sent.get_future().get(), most_in_transit);
}

TEST(Wire, OversizedHeadsAreRefused) {
  const Origin origin{echo};
  const Sidecar proxy{origin};
  const std::string large(60'000, 'a');
  EXPECT_EQ(proxy.ask(get("/", "Cookie: " + large + "\r\n")).status(), 200);
  EXPECT_EQ(proxy.ask(get("/", "Cookie: " + large + large + "\r\n")).status(), 431);
  EXPECT_EQ(proxy.ask(get("/" + large + large)).status(), 414);
}

TEST(Wire, DrippingAHeadDoesNotPutOffItsTimeout) {
  const Origin origin{echo};
  const Sidecar proxy{origin, {.limits = "head_timeout: 100ms"}};
  Wire client{proxy.port()};
  client.send("GET / HTTP/1.1\r\nA: ");
  const std::jthread drip{[&](const std::stop_token& stop) {
    while (!stop.stop_requested() && client.send("a")) {
      std::this_thread::sleep_for(10ms);
    }
  }};
  EXPECT_EQ(client.read().status(), 408);
}

TEST(Wire, DrippingBlankLinesOrABodyThatNoUpstreamAwaitsEndsTheConnection) {
  const Origin origin{echo};
  const Sidecar proxy{origin, {.limits = "idle_timeout: 1s"}};
  Wire blank{proxy.port()};
  Wire gathered{proxy.port()};
  Wire discarded{proxy.port()};
  gathered.send(post_head(60'000));
  discarded.send(
      "OPTIONS * HTTP/1.1\r\nHost: a\r\nMax-Forwards: 0\r\nContent-Length: 60000\r\n\r\n");
  const std::jthread drip{[&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      for (const Wire* client : {&blank, &gathered, &discarded}) {
        client->send("\r\n");
      }
      std::this_thread::sleep_for(10ms);
    }
  }};
  EXPECT_EQ(blank.read().status(), 408);
  const Message answer = gathered.read();
  EXPECT_EQ(answer.status(), 408);
  EXPECT_EQ(answer.field("Connection"), "close");
  EXPECT_EQ(discarded.read().status(), 200);
  EXPECT_TRUE(discarded.ends());
}

TEST(Wire, WhoeverFallsSilentIsCutOffButWaitingForAnAnswerIsNotIdling) {
  const Origin origin{[](Wire& wire, const Message& request) {
    if (request.target() == "/stalls") {
      wire.send("HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\na");
    } else {
      std::this_thread::sleep_for(1200ms);
      wire.send(response(200));
    }
  }};
  const Sidecar proxy{origin, {.limits = "idle_timeout: 500ms"}};
  Wire silent{proxy.port()};
  Wire uploading{proxy.port()};
  Wire downloading{proxy.port()};
  uploading.send(post_head(2) + "a");
  downloading.send(get("/stalls"));
  EXPECT_EQ(proxy.ask(get("/slow")).status(), 200);
  EXPECT_TRUE(silent.ends());
  EXPECT_EQ(uploading.read().status(), 408);
  EXPECT_FALSE(downloading.read().complete);
}

TEST(Wire, AQuietStreamHasItsRoutesIdleTime) {
  std::promise<void> speak;
  const Origin origin{[&](Wire& wire, const Message& request) {
    wire.send(chunked_ok + "1\r\na\r\n");
    if (request.target() == "/events") {
      speak.get_future().wait();
      wire.send("1\r\nb\r\n0\r\n\r\n");
    }
  }};
  const Sidecar proxy{origin,
                      {.more_routes = "{prefix: /brief, upstream: app, stream_idle_timeout: 600ms}",
                       .limits = "idle_timeout: 250ms"}};
  Wire listener{proxy.port()};
  listener.send(get("/events"));
  Message events = listener.read_head();
  EXPECT_FALSE(proxy.ask(get("/brief")).complete);
  speak.set_value();
  listener.read_body(events);
  EXPECT_EQ(events.body, "ab");
}

TEST(Wire, AClientThatStopsSendingAfterItsRequestIsAnswered) {
  const Origin origin{echo};
  const Sidecar proxy{origin};
  for (const std::size_t size : {2, 5'000'000}) {
    const std::string body = noise(size);
    Wire client{proxy.port()};
    client.send(get("/first") + request("POST", "/", body));
    client.stop_sending();
    EXPECT_EQ(client.read().body, "/first");
    EXPECT_TRUE(client.read().body == body);
    EXPECT_TRUE(client.ends());
  }
}

TEST(Wire, AProbeTellsAHalfCloseFromAHangUp) {
  std::promise<void> probed;
  std::promise<bool> cancelled;
  const Origin origin{[&](Wire& wire, const Message& request) {
    if (request.target() == "/left") {
      cancelled.set_value(wire.ends());
    } else {
      probed.get_future().wait();
      echo(wire, request);
    }
  }};
  const Sidecar proxy{origin};
  Wire stayer{proxy.port()};
  const Wire leaver{proxy.port()};
  stayer.send(get("/stayed"));
  leaver.send(get("/left"));
  ASSERT_TRUE(eventually([&] { return origin.count() == 2; }));
  stayer.stop_sending();
  leaver.hang_up();
  EXPECT_TRUE(cancelled.get_future().get());
  EXPECT_TRUE(eventually([&] { return stayer.has_input(); }));
  probed.set_value();
  const Message answer = stayer.read();
  EXPECT_TRUE(answer.head.starts_with("HTTP/1.1 200 ")) << answer.head;
  EXPECT_EQ(answer.body, "/stayed");
}

TEST(Wire, ARequestThatCannotBeSentTwiceTakesNoConnectionThatMayBeClosing) {
  const Origin origin{echo};
  const Sidecar proxy{origin, {.upstream = "pool: {write_idle_timeout: 0s}"}};
  Wire client{proxy.port()};
  client.ask(get());
  client.ask(request("PUT", "/", "a"));
  EXPECT_EQ(origin.connections(), 1U);
  client.ask(request("POST", "/", "a"));
  client.ask(request("PUT", "/", noise(100'000)));
  EXPECT_EQ(origin.connections(), 3U);
}

TEST(Wire, AnIdleConnectionIsClosedBeforeTheTimeThatItsServerAnnounces) {
  std::promise<bool> closed;
  const Origin origin{[&](Wire& wire, const Message&) {
    wire.send(response(200, "", "Keep-Alive: max=5, timeout=1\r\n"));
    closed.set_value(wire.ends());
  }};
  const Sidecar proxy{origin, {.upstream = "pool: {idle_timeout: 1h}"}};
  EXPECT_EQ(proxy.ask(get()).status(), 200);
  EXPECT_TRUE(closed.get_future().get());
}

TEST(Wire, ARefusedResponseIsExplainedByTheFieldAtFault) {
  const Origin origin{response(200, "", "Content-Length: 1\r\n")};
  EXPECT_NE(Sidecar{origin}.ask(get()).body.find("Its Content-Length is not one whole number."),
            std::string::npos);
}

TEST(Wire, ARedirectStaysUnderAStrippedPrefix) {
  const Origin origin{[](Wire& wire, const Message& request) {
    wire.send(response(302, "", "Location: " + request.field("To") + "\r\n"));
  }};
  const Sidecar proxy{origin, {.route = "prefix: /blog, strip_prefix: true"}};
  for (const auto& [said, shown] : std::vector<std::pair<std::string, std::string>>{
           {"/docs/", "/blog/docs/"},
           {"/blogs", "/blog/blogs"},
           {"https://shop?a", "https://shop/blog?a"},
           {"http://shop/docs", "http://shop/blog/docs"},
           {"/blog", "/blog"},
           {"/blog/docs", "/blog/docs"},
           {"docs", "docs"},
           {"//other.test/docs", "//other.test/docs"}}) {
    const std::string fields = "X-Forwarded-Prefix: /forged\r\nTo: " + said + "\r\n";
    EXPECT_EQ(proxy.ask(get("/blog/a", fields)).field("Location"), shown);
    EXPECT_EQ(origin.requests().back().field("X-Forwarded-Prefix"), "/blog");
  }
}

TEST(Wire, ANameThatIsNoTokenIsQuotedInProxyStatus) {
  const ReservedPort dead;
  const proxy::Proxy proxy{
      config::parse("name: 3f2a\n" + yaml({dead.port()}, {}), "test.yaml", {})};
  EXPECT_EQ(Wire{proxy.ports().front()}.ask(get()).field("Proxy-Status"),
            "\"3f2a\"; error=connection_refused");
}

TEST(Wire, MaxForwardsIsHonoured) {
  const Origin origin{echo};
  const Sidecar proxy{origin};
  EXPECT_EQ(proxy.ask(request("OPTIONS", "*", "", "Max-Forwards: 0\r\n")).status(), 200);
  EXPECT_EQ(proxy.ask(request("OPTIONS", "*", "", "Max-Forwards: 2\r\n")).body, "*");
  ASSERT_EQ(origin.count(), 1U);
  EXPECT_EQ(origin.requests()[0].field("Max-Forwards"), "1");
}

TEST(Wire, ARequestThatGoesRoundIsStopped) {
  const Origin origin{echo};
  std::string vias;
  for (int i = 0; i < 16; ++i) {
    vias += "Via: 1.1 a\r\nCDN-Loop: b\r\n";
  }
  EXPECT_EQ(Sidecar{origin}.ask(get("/", vias)).field("Proxy-Status"),
            "seawall; error=proxy_loop_detected");
}

TEST(Wire, RoutesChangeThePathHostAndFieldsAsConfigured) {
  const Origin origin{echo};
  const Sidecar proxy{origin,
                      {.upstream = "host: inner, set_headers: {Authorization: ours}",
                       .route = "prefix: /api, strip_prefix: true"}};
  EXPECT_EQ(proxy.ask(get("/api/a/../b?c", "authorization: theirs\r\n")).body, "/b?c");
  EXPECT_EQ(origin.requests().at(0).field("Host"), "inner");
  EXPECT_EQ(origin.requests().at(0).field("Authorization"), "ours");
  EXPECT_EQ(proxy.ask(get("/apiary")).status(), 404);
  EXPECT_EQ(proxy.ask(get("/api/..%2Fadmin")).status(), 400);
}

TEST(Wire, AmidHangUpsAndFailuresEveryClientGetsItsOwnAnswer) {
  std::atomic<int> turn = 0;
  const Origin origin{[&](Wire& wire, const Message& request) {
    const int fate = ++turn % 16;
    if (fate == 0) {
      wire.hang_up();
    } else {
      std::this_thread::sleep_for(fate == 1 ? 4ms : 0ms);
      wire.send(response(fate == 2 ? 503 : 200, request.target()));
    }
  }};
  const Sidecar proxy{origin,
                      {.upstream = "hedge: {after: 2ms}, retry: {base: 1ms, budget: off}, "
                                   "breaker: off, concurrency: {limit: 4, max_wait: 20s}"}};
  std::atomic<int> answered = 0;
  std::deque<std::jthread> clients;
  for (int number = 0; number < 8; ++number) {
    clients.emplace_back([&, number] {
      Wire client{proxy.port()};
      for (int i = 0; i < 100; ++i) {
        const std::string target = "/" + std::to_string(number * 1000 + i);
        Wire{proxy.port()}.send(get("/abandoned"));
        const Message answer = client.ask(get(target));
        answered += answer.body == target ? 1 : 0;
        ASSERT_TRUE(answer.body == target || answer.status() == 502) << answer.head << answer.body;
      }
    });
  }
  clients.clear();
  EXPECT_GT(answered, 750);
}

}  // namespace
}  // namespace seawall::test
