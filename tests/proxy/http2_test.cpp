// HTTP/2 on either side of the proxy: among real peers, and frame by frame.
#include <atomic>
#include <future>
#include <latch>

#include <gmock/gmock.h>
#include <malloc.h>

#include "proxy/certificates.hpp"
#include "proxy/frames.hpp"
#include "proxy/peers.hpp"

namespace seawall::test {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

constexpr const char* in_http2 = "--http2-prior-knowledge";

std::string url(const std::string& scheme, std::uint16_t port, const std::string& path = "") {
  return scheme + "://127.0.0.1:" + std::to_string(port) + path;
}

/// With one thread, so that all requests share their upstream connections.
std::string before(const std::string& scheme, std::uint16_t port, const Settings& settings = {}) {
  std::string text = yaml({}, settings);
  text.insert(text.find("endpoints: [") + 12, url(scheme, port));
  return text.replace(0, text.find('\n'), "threads: 1");
}

void expect_all_succeed(int count, std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), {"h2load", "-n", std::to_string(count)});
  const std::string report = Process{arguments}.wait().out;
  EXPECT_THAT(report, HasSubstr(std::to_string(count) + " succeeded, 0 failed, 0 errored"));
}

/// Up and down again with curl, in the protocol that `options` choose.
void expect_round_trip(const Nginx& nginx, const std::string& base,
                       const std::vector<std::string>& options, const std::string& version) {
  const auto ask = [&options](std::vector<std::string> arguments) {
    arguments.insert(arguments.end(), options.begin(), options.end());
    return curl(arguments);
  };
  const std::string bytes = noise(3'000'000);
  ask({"-T", nginx.folder.write("source", bytes), base + "/copy"});
  EXPECT_TRUE(ask({base + "/copy"}) == bytes);
  EXPECT_TRUE(ask({"--compressed", base + "/copy"}) == bytes);
  const std::string head = ask({"--head", base + "/copy"});
  EXPECT_THAT(head, StartsWith("HTTP/" + version + " 200"));
  EXPECT_THAT(head, HasSubstr("ength: 3000000\r\n"));
}

TEST(Http2, EitherProtocolReachesAnUpstreamOfEither) {
  for (const std::string scheme : {"http", "h2c"}) {
    SCOPED_TRACE(scheme);
    const Nginx nginx{scheme == "h2c" ? "http2" : ""};
    const Program proxy{before(scheme, nginx.port())};
    expect_round_trip(nginx, proxy.url(""), {"--http1.1"}, "1.1");
    expect_round_trip(nginx, proxy.url(""), {in_http2}, "2");
    expect_all_succeed(2000, {"-c4", "-m16", proxy.url("/name")});
  }
}

TEST(Http2, TlsChoosesTheProtocolOnEachSide) {
  const Authority authority;
  authority.issue("host");
  for (const std::string offer : {"", "http2"}) {
    SCOPED_TRACE(offer);
    const Nginx nginx{"ssl " + offer, "ssl_certificate " + authority.pem("host") +
                                          "; ssl_certificate_key " + authority.key("host") +
                                          "; location = /via { return 200 $server_protocol; }"};
    const Program proxy{before("https", nginx.port(),
                               {.upstream = "tls: {ca: " + authority.pem("ca") + "}",
                                .listener = "tls: {" + authority.identity("host") + "}"})};
    const std::string base = url("https", proxy.port());
    expect_all_succeed(1000, {"-c2", "-m16", base + "/name"});
    expect_round_trip(nginx, base, {"--cacert", authority.pem("ca"), "--http2"}, "2");
    EXPECT_EQ(curl({"--cacert", authority.pem("ca"), base + "/via"}),
              offer.empty() ? "HTTP/1.1" : "HTTP/2.0");
  }
}

TEST(Http2, NoPostIsLostToAnUpstreamsLimitsOnStreamsAndRequests) {
  const Nginx nginx{"http2", "http2_max_concurrent_streams 8; keepalive_requests 100;"};
  const Program proxy{before("h2c", nginx.port(), {.upstream = "retry: off, concurrency: off"})};
  expect_all_succeed(3000,
                     {"-c1", "-m8", "-d", nginx.folder.write("body", "order"), proxy.url("/name")});
}

TEST(Http2, ARequestIsTranslatedForAnHttp1Upstream) {
  const Origin origin{response(200, "", "Connection: X-Hop\r\nX-Hop: 1\r\nKeep-Alive: 5\r\n")};
  const Sidecar sidecar{origin};
  const std::string head =
      curl({in_http2, "-i", "-XPOST", "-HHost: shop.test", "-HCookie: a=1", "-HCookie: b=2",
            "-HTE: trailers", url("http", sidecar.port(), "/cart?x=1")});
  EXPECT_THAT(head, testing::Not(HasSubstr("x-hop")));
  const Message seen = origin.requests().at(0);
  EXPECT_THAT(seen.head, StartsWith("POST /cart?x=1 HTTP/1.1\r\n"));
  EXPECT_EQ(seen.field("Host"), "shop.test");
  EXPECT_EQ(seen.field("Cookie"), "a=1; b=2");
  EXPECT_EQ(seen.field("Content-Length"), "0");
  EXPECT_EQ(seen.field("CDN-Loop"), "seawall");
  EXPECT_EQ(seen.field("TE"), "");
}

TEST(Http2, BlanksAroundAValueAreTrimmedAsInHttp1) {
  const Origin origin{response(200)};
  const Sidecar sidecar{origin};
  Wire wire{sidecar.port()};
  wire.send(client_greeting() + request_on(1, "GET", literals({{"a", "\tb c "}, {"d", " "}})));
  ASSERT_EQ(await(wire, Kind::headers).stream, 1);
  EXPECT_THAT(origin.requests().at(0).head, HasSubstr("\r\na: b c\r\nd: \r\n"));
}

TEST(Http2, HintsAndTrailersSurviveTranslationThereAndBack) {
  const Origin origin{
      "HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n"
      "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\nsum: 2\r\n\r\n"};
  const Sidecar inner{origin};
  const Program outer{before("h2c", inner.port())};
  Wire wire{outer.port()};
  wire.send(
      "POST / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n"
      "1\r\nx\r\n0\r\nsum: 1\r\n\r\n");
  EXPECT_EQ(wire.read_head().field("Link"), "</a>");
  const Message answer = wire.read();
  EXPECT_EQ(answer.body, "hi");
  EXPECT_THAT(answer.trailers, HasSubstr("sum: 2"));
  EXPECT_EQ(origin.requests().at(0).body, "x");
  EXPECT_THAT(origin.requests().at(0).trailers, HasSubstr("sum: 1"));
}

TEST(Http2, AResponseThatIsCutShortIsReset) {
  const Origin origin{[](Wire& wire, const Message& /*request*/) {
    wire.send("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n");
    wire.hang_up();
  }};
  const Sidecar sidecar{origin};
  Wire wire{sidecar.port()};
  wire.send(client_greeting() + request_on(1));
  const Frame reset = await(wire, Kind::reset);
  ASSERT_EQ(reset.stream, 1);
  EXPECT_NE(reset.word(0), 0);
}

TEST(Http2, AnEarlyAnswerReachesAClientThatIsStillUploading) {
  const Origin origin{[](Wire& wire, const Message& /*request*/) {
                        wire.send(response(413, "too large"));
                        wire.ends();
                      },
                      Origin::Reads::head_only};
  const Sidecar sidecar{origin};
  const Folder folder;
  for (int i = 0; i < 3; ++i) {
    EXPECT_EQ(
        curl({"--no-fail", "--http2-prior-knowledge", "--data-binary",
              "@" + folder.write("upload", noise(5'000'000)), url("http", sidecar.port(), "/")}),
        "too large");
  }
}

TEST(Http2, AnUpstreamThatOnlySpeaksHttp1IsNamedAsTheCause) {
  const Nginx nginx;
  const Program proxy{before("h2c", nginx.port(), {.upstream = "retry: off"})};
  const Message answer = Wire{proxy.port()}.ask(get());
  EXPECT_THAT(answer.body, HasSubstr("does not speak HTTP/2"));
  EXPECT_EQ(answer.field("Seawall-Outcome"), "not-sent");
}

TEST(Http2, RequestsThatFailTogetherAreAllRetriedUnderAFullBudget) {
  std::latch together{6};
  const Origin origin{[&together](Wire& wire, const Message& request) {
    const bool first = request.field("Seawall-Attempt") == "1";
    if (first) {
      together.arrive_and_wait();
    }
    wire.send(response(first ? 503 : 200));
  }};
  const Sidecar sidecar{origin, {.upstream = "retry: {budget: 100%}, breaker: off"}};
  expect_all_succeed(6, {"-c1", "-m6", url("http", sidecar.port(), "/")});
  EXPECT_EQ(origin.count(), 12);
}

/// Gives every other request, starting with the first, what `refusal` makes of its stream's id.
Origin::Script refusing_by_turns(std::function<Frame(std::uint32_t)> refusal) {
  return [refusal = std::move(refusal), seen = std::make_shared<std::atomic<int>>()](
             Wire& wire, const Message& /*greeting*/) {
    greet_client(wire);
    while (const std::uint32_t stream = await(wire, Kind::headers).stream) {
      wire.send(++*seen % 2 == 1 ? refusal(stream).bytes() : ok_on(stream));
    }
  };
}

TEST(Http2, APostBeyondAGoawayIsSentAgainAndBlamesNobody) {
  const Origin origin{
      refusing_by_turns([](std::uint32_t stream) {
        return Frame{Kind::goaway, 0, 0, octets(stream == 1 ? 0 : stream - 2) + octets(0)};
      }),
      Origin::Reads::head_only};
  const Program proxy{
      before("h2c", origin.port(),
             {.upstream = "retry: off, breaker: {min_calls: 2, failure_rate: 10%}"})};
  for (int i = 0; i < 10; ++i) {
    EXPECT_EQ(Wire{proxy.port()}.ask(request("POST", "/", "order")).status(), 200);
  }
  EXPECT_EQ(origin.connections(), 11);
}

TEST(Http2, APostOnARefusedStreamWasNotSent) {
  const Origin origin{refusing_by_turns([](std::uint32_t stream) {
                        return Frame{Kind::reset, 0, stream, octets(refused_stream)};
                      }),
                      Origin::Reads::head_only};
  const Program retrying{before("h2c", origin.port())};
  EXPECT_EQ(Wire{retrying.port()}.ask(request("POST", "/", "order")).status(), 200);
  const Program plain{before("h2c", origin.port(), {.upstream = "retry: off"})};
  EXPECT_EQ(Wire{plain.port()}.ask(request("POST", "/", "order")).field("Seawall-Outcome"),
            "not-sent");
}

TEST(Http2, APostThatIsResetOtherwiseMayHaveRun) {
  const Origin origin{refusing_by_turns([](std::uint32_t stream) {
                        return Frame{Kind::reset, 0, stream, octets(cancel)};
                      }),
                      Origin::Reads::head_only};
  const Program proxy{before("h2c", origin.port())};
  EXPECT_EQ(Wire{proxy.port()}.ask(request("POST", "/", "order")).field("Seawall-Outcome"),
            "unknown");
}

TEST(Http2, AResetBecomesTheStatusThatGrpcSpecifiesBeforeOrAfterTheHeaders) {
  for (const auto& [code, status] : std::vector<std::pair<std::uint32_t, std::string>>{
           {0, "13"}, {2, "13"}, {cancel, "1"}, {enhance_your_calm, "8"}, {12, "7"}}) {
    const Origin origin{
        [code = code](Wire& wire, const Message& /*greeting*/) {
          greet_client(wire);
          while (const std::uint32_t stream = await(wire, Kind::headers).stream) {
            const Frame head{Kind::headers, end_headers, stream, std::string{status_ok}};
            wire.send((stream == 1 ? "" : head.bytes()) +
                      Frame{Kind::reset, 0, stream, octets(code)}.bytes());
          }
        },
        Origin::Reads::head_only};
    const Program proxy{before("h2c", origin.port())};
    for (int i = 0; i < 2; ++i) {
      EXPECT_THAT(curl({"--http2-prior-knowledge", "-D-", "-dx", "-Hcontent-type: application/grpc",
                        proxy.url("/")}),
                  HasSubstr("grpc-status: " + status + "\r\n"));
    }
  }
}

TEST(Http2, ARequestThatTheUpstreamFindsFaultWithIsNotRetriedAndOpensNoBreaker) {
  for (const std::uint32_t code : {protocol_error, http1_required}) {
    const Origin origin{refusing_by_turns([code](std::uint32_t stream) {
                          return Frame{Kind::reset, 0, stream, octets(code)};
                        }),
                        Origin::Reads::head_only};
    const Program proxy{
        before("h2c", origin.port(), {.upstream = "breaker: {min_calls: 2, failure_rate: 10%}"})};
    for (int i = 0; i < 10; ++i) {
      EXPECT_EQ(Wire{proxy.port()}.ask(get()).status(), i % 2 == 0 ? 502 : 200);
    }
  }
}

/// Its first connection answers the stream `answered` alone, and ends when the next one comes.
Origin::Script closing_after(std::uint32_t answered, std::atomic<int>& seen) {
  return [answered, &seen](Wire& wire, const Message& /*greeting*/) {
    const bool first = seen == 0;
    greet_client(wire);
    while (const std::uint32_t stream = await(wire, Kind::headers).stream) {
      ++seen;
      if (!first || stream == answered) {
        wire.send(ok_on(stream));
      } else if (stream > answered) {
        wire.hang_up();
      }
    }
  };
}

TEST(Http2, ACloseWithOlderRequestsUnderWayIsAFailureAndRepeatsNoneForFree) {
  std::atomic<int> seen = 0;
  const Origin origin{closing_after(3, seen), Origin::Reads::head_only};
  const Program proxy{before("h2c", origin.port(), {.upstream = "retry: off"})};
  Wire older{proxy.port()};
  older.send(get());
  ASSERT_TRUE(eventually([&] { return seen == 1; }));
  EXPECT_EQ(Wire{proxy.port()}.ask(get()).status(), 200);
  EXPECT_EQ(Wire{proxy.port()}.ask(get()).status(), 502);
  EXPECT_EQ(older.read().status(), 502);
  EXPECT_EQ(seen, 3);
}

TEST(Http2, AConnectionThatHasGoneSilentIsReplaced) {
  std::atomic<bool> first = true;
  const Origin origin{[&first](Wire& wire, const Message& /*greeting*/) {
                        const bool silent = first.exchange(false);
                        greet_client(wire);
                        while (const std::uint32_t stream = await(wire, Kind::headers).stream) {
                          wire.send(silent ? "" : ok_on(stream));
                        }
                      },
                      Origin::Reads::head_only};
  const Program proxy{
      before("h2c", origin.port(), {.upstream = "connect_timeout: 500ms, deadline: 1200ms"})};
  EXPECT_EQ(Wire{proxy.port()}.ask(get()).status(), 504);
  EXPECT_EQ(Wire{proxy.port()}.ask(get()).status(), 200);
}

TEST(Http2, ADrainAnswersARequestThatCrossesItsFirstGoaway) {
  const Origin origin{response(200)};
  Program proxy{yaml({origin.port()}, {})};
  Wire wire{proxy.port()};
  wire.send(client_greeting() + request_on(1));
  ASSERT_EQ(await(wire, Kind::headers).stream, 1);

  proxy.process().signal(SIGTERM);
  const Frame warning = await(wire, Kind::goaway);
  ASSERT_EQ(warning.payload, octets(0x7fffffff) + octets(0));
  const Frame ping = await(wire, Kind::ping);
  wire.send(request_on(3) + Frame{Kind::ping, ack, 0, ping.payload}.bytes());
  EXPECT_EQ(await(wire, Kind::goaway).payload, octets(3) + octets(0));
  EXPECT_THAT(await(wire, Kind::headers).payload, StartsWith(std::string{status_ok}));
  EXPECT_TRUE(wire.ends());
  wire.hang_up();
  EXPECT_EQ(proxy.process().wait().status, 0);
}

TEST(Http2, ARequestThatAGoawayLeavesOutNeverRuns) {
  const Origin origin{response(200)};
  const Sidecar sidecar{origin, {.limits = "idle_timeout: 1s"}};
  Wire wire{sidecar.port()};
  wire.send(client_greeting());
  const Frame ping = await(wire, Kind::ping);
  wire.send(Frame{Kind::ping, ack, 0, ping.payload}.bytes() + request_on(1, "POST"));
  EXPECT_EQ(await(wire, Kind::goaway).payload, octets(0) + octets(0));
  EXPECT_TRUE(wire.ends());
  EXPECT_EQ(origin.connections(), 0);
}

TEST(Http2, AStreamWhoseEndFindsNoWindowTimesOut) {
  const Origin origin{"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n"};
  const Sidecar sidecar{origin, {.limits = "idle_timeout: 300ms"}};
  Wire wire{sidecar.port()};
  const Frame no_window{Kind::settings, 0, 0, octets(initial_window_size).substr(2) + octets(0)};
  wire.send(client_greeting() + no_window.bytes() + request_on(1));
  EXPECT_EQ(await(wire, Kind::goaway).kind, Kind::goaway);
}

TEST(Http2, AnIdleConnectionIsWarnedBeforeItIsClosed) {
  const Origin origin{response(200)};
  const Sidecar sidecar{origin, {.limits = "idle_timeout: 200ms"}};
  Wire wire{sidecar.port()};
  wire.send(client_greeting());
  EXPECT_EQ(await(wire, Kind::goaway).payload, octets(0x7fffffff) + octets(0));
  EXPECT_EQ(await(wire, Kind::goaway).payload, octets(0) + octets(0));
  EXPECT_TRUE(wire.ends());
}

TEST(Http2, AStalledDownloadHoldsBackItsUpstreamAndNotItsNeighbours) {
  constexpr std::size_t endless = std::size_t{1} << 28U;
  std::promise<std::size_t> taken;
  const Origin origin{[&taken](Wire& wire, const Message& request) {
    if (request.target() != "/large") {
      wire.send(response(200, "small"));
      return;
    }
    wire.send("HTTP/1.1 200 OK\r\nContent-Length: " + std::to_string(endless) + "\r\n\r\n");
    taken.set_value(wire.send_until_blocked(endless));
  }};
  const Sidecar inner{origin};
  const Program outer{before("h2c", inner.port())};
  const Wire stalled{outer.port()};
  stalled.send(get("/large"));
  EXPECT_LT(taken.get_future().get(), endless / 4);
  EXPECT_EQ(Wire{outer.port()}.ask(get()).body, "small");
}

TEST(Http2, AnUploadGoesNoFasterThanTheUpstreamReads) {
  constexpr std::size_t endless = std::size_t{1} << 28U;
  std::latch measured{1};
  const Origin origin{[&measured](Wire& /*wire*/, const Message& /*head*/) { measured.wait(); },
                      Origin::Reads::head_only};
  const Sidecar inner{origin};
  const Program outer{before("h2c", inner.port())};
  const Wire wire{outer.port()};
  wire.send("PUT / HTTP/1.1\r\nHost: a\r\nContent-Length: " + std::to_string(endless) + "\r\n\r\n");
  EXPECT_LT(wire.send_until_blocked(endless), endless / 4);
  measured.count_down();
}

TEST(Http2, AClientThatCancelsStreamsEndlesslyIsSentAway) {
  const Origin origin{response(200)};
  const Sidecar sidecar{origin};
  Wire wire{sidecar.port()};
  std::string frames = client_greeting();
  for (std::uint32_t stream = 1; stream < 8000; stream += 2) {
    frames += request_on(stream) + Frame{Kind::reset, 0, stream, octets(cancel)}.bytes();
  }
  wire.send(frames);
  const Frame goaway = await(wire, Kind::goaway);
  ASSERT_EQ(goaway.kind, Kind::goaway);
  EXPECT_EQ(goaway.word(1), enhance_your_calm);
  EXPECT_GT(goaway.word(0), 2000);
  EXPECT_LT(origin.count(), 100);
}

TEST(Http2, AClientThatSendsMalformedStreamsEndlesslyIsSentAway) {
  const Origin origin{response(200)};
  const Sidecar sidecar{origin};
  Wire wire{sidecar.port()};
  std::string frames = client_greeting();
  for (std::uint32_t stream = 1; stream < 4000; stream += 2) {
    frames += request_on(stream, "GET", literals({{"a", "\n"}}));
  }
  wire.send(frames);
  const Frame goaway = await(wire, Kind::goaway);
  ASSERT_EQ(goaway.kind, Kind::goaway);
  EXPECT_EQ(goaway.word(1), enhance_your_calm);
  EXPECT_EQ(origin.count(), 0);
}

TEST(Http2, ARefusedStreamThatItsClientKeepsOpenHoldsNeitherHeadNorTrailers) {
  const Origin origin{response(200)};
  const Sidecar sidecar{origin};
  // In HPACK: a field of 4,000 bytes that joins the table, and 14 references to it.
  const std::string large = std::string{"\x40\x01z\x7f\xa1\x1e"} + std::string(4000, 'x');
  const std::string again(14, '\xbe');
  const Frame no_window{Kind::settings, 0, 0, octets(initial_window_size).substr(2) + octets(0)};
  std::string heads = client_greeting() + no_window.bytes();
  std::string trailers;
  for (std::uint32_t stream = 1; stream < 512; stream += 2) {
    const std::string fields = literals({{"host", "other"}}) + (stream == 1 ? large : "") + again;
    heads += request_on(stream, "POST", fields, end_headers);
    trailers += Frame{Kind::headers, end_headers | end_stream, stream, again}.bytes();
  }
  const std::size_t in_use = mallinfo2().uordblks;
  Wire wire{sidecar.port()};
  wire.send(heads);
  for (int i = 0; i < 256; ++i) {
    ASSERT_EQ(await(wire, Kind::headers).kind, Kind::headers);
  }
  wire.send(trailers + Frame{Kind::ping, 0, 0, "8 octets"}.bytes());
  ASSERT_EQ(await(wire, Kind::ping).kind, Kind::ping);
  EXPECT_LT(mallinfo2().uordblks, in_use + 4'000'000) << "the heads alone are 14 MB";
}

TEST(Http2, ARequestOnAStreamThatWasSkippedOrIsOverEndsTheConnection) {
  const Origin origin{response(200)};
  const Sidecar sidecar{origin};
  for (const std::uint32_t stream : {3, 5}) {
    Wire wire{sidecar.port()};
    wire.send(client_greeting() + request_on(5, "HEAD"));
    EXPECT_EQ(await(wire, Kind::headers).stream, 5);
    wire.send(request_on(stream));
    const Frame goaway = await(wire, Kind::goaway);
    ASSERT_EQ(goaway.kind, Kind::goaway);
    EXPECT_EQ(goaway.word(1), protocol_error);
  }
}

TEST(Http2, TrailersThatCrossAResetSpareTheirConnection) {
  const Origin origin{response(200)};
  const Sidecar sidecar{origin};
  Wire wire{sidecar.port()};
  wire.send(client_greeting() + request_on(1, "PUT", literals({{"Capital", "a"}}), end_headers));
  EXPECT_EQ(await(wire, Kind::reset).stream, 1);
  wire.send(Frame{Kind::headers, end_headers | end_stream, 1, literals({{"a", "b"}})}.bytes() +
            request_on(3));
  EXPECT_EQ(await(wire, Kind::headers).stream, 3);
}

TEST(Http2, AStreamPastTheLimitIsRefused) {
  const Origin origin{hang};
  const Sidecar sidecar{origin};
  Wire wire{sidecar.port()};
  std::string frames = client_greeting();
  for (std::uint32_t stream = 1; stream <= 513; stream += 2) {
    frames += request_on(stream, "PUT", literals({{"content-length", "1"}}), end_headers);
  }
  wire.send(frames);
  const Frame reset = await(wire, Kind::reset);
  EXPECT_EQ(reset.stream, 513);
  EXPECT_EQ(reset.payload, octets(refused_stream));
}

TEST(Http2, AFlawedRequestNeverReachesTheUpstreamAndSparesItsConnection) {
  const Origin origin{response(200)};
  const Sidecar sidecar{origin, {.limits = "head_size: 2KiB"}};
  EXPECT_EQ(Process({"curl", "-q", "--noproxy", "*", "-so/dev/null", "-w%{http_code}", in_http2,
                     "-HLarge: " + std::string(3000, 'a'), url("http", sidecar.port())})
                .wait()
                .out,
            "431");
  Wire wire{sidecar.port()};
  wire.send(client_greeting());
  std::uint32_t stream = 1;
  for (const std::string& field :
       {literals({{"transfer-encoding", "chunked"}}), literals({{"a", "b\r\nc: d"}}),
        literals({{"content-length", "5"}})}) {
    wire.send(request_on(stream, "POST", field));
    EXPECT_EQ(await(wire, Kind::reset).stream, stream);
    stream += 2;
  }
  wire.send(request_on(stream, "GET", literals({{"host", "other"}})));
  EXPECT_THAT(await(wire, Kind::data).payload, HasSubstr("no Host that differs"));
  EXPECT_EQ(origin.count(), 0);
}

TEST(Http2, AHeadOrABodyThatStopsComingTimesOut) {
  const Origin origin{hang, Origin::Reads::head_only};
  const Sidecar impatient{origin, {.limits = "head_timeout: 200ms"}};
  Wire headless{impatient.port()};
  headless.send(client_greeting() + request_on(1, "GET", "", end_stream));
  EXPECT_TRUE(headless.ends());

  const Sidecar sidecar{origin, {.limits = "idle_timeout: 300ms"}};
  Wire bodiless{sidecar.port()};
  bodiless.send(client_greeting() + request_on(1, "POST", "", end_headers));
  EXPECT_THAT(await(bodiless, Kind::data).payload, HasSubstr("408"));
}

}  // namespace
}  // namespace seawall::test
