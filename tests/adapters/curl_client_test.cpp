#include <array>
#include <future>
#include <latch>
#include <string>
#include <vector>

#include <gmock/gmock.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <seawall/curl.hpp>
#include <seawall/fan_out.hpp>

#include "support/folder.hpp"
#include "support/sockets.hpp"
#include "support/tracer.hpp"

namespace seawall {
namespace {

using namespace std::chrono_literals;
using test::Message;
using test::Origin;
using test::Wire;

std::string address_of(const auto& server) { return "127.0.0.1:" + std::to_string(server.port()); }
std::string url_of(const auto& server) { return "http://" + address_of(server) + "/"; }

void use_no_proxy(CURL* handle) { curl_easy_setopt(handle, CURLOPT_PROXY, ""); }

/// Never answers its one request, and notices when the client hangs up.
struct SilentServer {
  std::latch asked{1};
  std::latch left{1};
  Origin origin{[this](Wire& wire, const Message&) {
    asked.count_down();
    EXPECT_TRUE(wire.ends());
    left.count_down();
  }};
};

class CurlClientTest : public testing::Test {
 protected:
  static std::future<CurlReply> begin(const CurlFunction& function, const Attempt& attempt) {
    const auto promise = std::make_shared<std::promise<CurlReply>>();
    function.start(attempt, [promise](CurlReply reply) { promise->set_value(std::move(reply)); });
    return promise->get_future();
  }

  CurlClient client{{.prepare = use_no_proxy}};
  Guard guard{{.name = "shop"}};
};

TEST_F(CurlClientTest, SendsEachMethodWithItsBodyToTheChosenEndpointOnOneConnection) {
  const Origin server{test::response(200, "7", "ETag: v1\r\n")};
  guard.reconfigure({.endpoints = {{address_of(server)}}});
  const std::string body{"a\0b", 3};
  const auto reply = guard.call(client.request({.url = "http://shop.test/a", .body = body}));
  ASSERT_TRUE(reply) << reply.error().message();
  EXPECT_EQ(reply->body, "7");
  EXPECT_EQ(reply->header("etag"), "v1");
  EXPECT_TRUE(guard.call(client.request({.url = "http://shop.test/b", .method = "PUT"})));
  EXPECT_TRUE(guard.call(client.request({.url = "http://shop.test/c"})));

  const auto requests = server.requests();
  ASSERT_EQ(requests.size(), 3);
  EXPECT_THAT(requests[0].head, testing::StartsWith("POST /a "));
  EXPECT_EQ(requests[0].body, body);
  EXPECT_EQ(requests[0].field("Host"), "shop.test");
  EXPECT_EQ(requests[0].field("Seawall-Attempt"), "1");
  EXPECT_THAT(requests[1].head, testing::StartsWith("PUT /b "));
  EXPECT_EQ(requests[1].field("Content-Length"), "0");
  EXPECT_THAT(requests[2].head, testing::StartsWith("GET /c "));
  EXPECT_EQ(server.connections(), 1);
}

TEST_F(CurlClientTest, BothInterfacesSendTheAttemptsTraceparentButNotToAnExternalService) {
  const Origin server{test::response(200)};
  guard.reconfigure({.on_call = test::Tracer::on_call});
  test::current_trace = 'a';
  EXPECT_TRUE(guard.call(client.request({.url = url_of(server), .headers = {"TraceParent: old"}})));
  const std::unique_ptr<CURL, void (*)(CURL*)> handle{curl_easy_init(), curl_easy_cleanup};
  use_no_proxy(handle.get());
  EXPECT_TRUE(curl_perform(guard, handle.get(), {.url = url_of(server)}));
  EXPECT_TRUE(guard.call(client.request({.url = url_of(server), .external = true})));

  const auto requests = server.requests();
  ASSERT_EQ(requests.size(), 3);
  EXPECT_EQ(requests[0].field("traceparent"), test::traceparent_of('a', 1));
  EXPECT_THAT(requests[0].head, testing::Not(testing::HasSubstr("old")));
  EXPECT_EQ(requests[1].field("traceparent"), test::traceparent_of('a', 1));
  EXPECT_THAT(requests[2].head, testing::Not(testing::HasSubstr("traceparent")));
}

TEST_F(CurlClientTest, AnEndpointMayBeAUnixSocket) {
  const test::Folder folder;
  const std::string path = folder.path() + "/shop";
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  path.copy(address.sun_path, sizeof address.sun_path - 1);
  const int listener = socket(AF_UNIX, SOCK_STREAM, 0);
  ASSERT_EQ(bind(listener, reinterpret_cast<const sockaddr*>(&address), sizeof address), 0);
  ASSERT_EQ(listen(listener, 1), 0);

  const std::string endpoint = "unix:" + path;
  auto reply = begin(client.request({.url = "http://localhost/"}), Attempt{{}, 1min, endpoint});
  const int connection = accept(listener, nullptr, nullptr);
  std::array<char, 4096> request{};
  EXPECT_GT(read(connection, request.data(), request.size()), 0);
  const std::string response = test::response(200, "7");
  EXPECT_GT(write(connection, response.data(), response.size()), 0);
  EXPECT_EQ(reply.get().body, "7");
  close(connection);
  close(listener);
}

TEST_F(CurlClientTest, TransfersAreUnderWayTogether) {
  constexpr int transfers = 20;
  std::latch all{transfers};
  const Origin server{[&](Wire& wire, const Message& request) {
    all.arrive_and_wait();
    wire.send(test::response(200, request.target()));
  }};
  std::vector<std::future<CurlReply>> replies(transfers);
  for (int i = 0; i < transfers; ++i) {
    replies[i] = begin(client.request({.url = url_of(server) + std::to_string(i)}), Attempt{});
  }
  for (int i = 0; i < transfers; ++i) {
    EXPECT_EQ(replies[i].get().body, "/" + std::to_string(i));
  }
}

TEST_F(CurlClientTest, AFailureTellsItsStatusOrItsCause) {
  const Origin server{test::response(503)};
  EXPECT_EQ(
      guard.call(client.request({.url = url_of(server)}), {.repeatable = true}).error().message(),
      "guard \"shop\": failed (transient) with status 503 after 3 attempts, may have run");
  const test::ReservedPort closed;
  EXPECT_THAT(
      guard.call(client.request({.url = url_of(closed)})).error().message(),
      testing::HasSubstr(std::string{"did not run: "} + curl_easy_strerror(CURLE_COULDNT_CONNECT)));
}

TEST_F(CurlClientTest, AGuardsClassifierJudgesRepliesOnBothInterfaces) {
  const Origin server{test::response(404)};
  const Guard lenient = guard.with_classifiers([](const CurlReply& reply, const Verdict& usual) {
    return reply.status == 404 ? Verdict{} : usual;
  });
  EXPECT_TRUE(lenient.call(client.request({.url = url_of(server)})));
  const std::unique_ptr<CURL, void (*)(CURL*)> handle{curl_easy_init(), curl_easy_cleanup};
  use_no_proxy(handle.get());
  EXPECT_TRUE(curl_perform(lenient, handle.get(), {.url = url_of(server), .body = "x"}));
  EXPECT_FALSE(curl_perform(guard, handle.get(), {.url = url_of(server)}));
  EXPECT_THAT(server.requests().back().head, testing::StartsWith("GET "));
}

TEST_F(CurlClientTest, ASilentServerTimesOutWithItsOutcomeUnknown) {
  const Origin server{[](Wire& wire, const Message&) { wire.ends(); }};
  const auto reply =
      guard.call(client.request({.url = url_of(server), .body = "x"}), {.deadline = 50ms});
  EXPECT_EQ(reply.error().reason, Reason::timeout);
  EXPECT_TRUE(reply.error().outcome_unknown());
}

TEST_F(CurlClientTest, ARequiredFailureClosesTheOtherConnectionsOfAFanOut) {
  SilentServer silent;
  const Origin missing{test::response(404)};
  const Guard coupons{{.deadline = off}};
  ThreadPool pool;
  FanOut fan{pool};
  const auto extra =
      fan.optional(coupons, client.request({.url = url_of(silent.origin)}), {.body = "[]"});
  silent.asked.wait();
  fan.required(guard, client.request({.url = url_of(missing)}));
  EXPECT_EQ(fan.wait().error().status, 404);
  EXPECT_EQ(extra->body, "[]");
  silent.left.wait();
}

TEST_F(CurlClientTest, OneTransferTooManyIsRefusedAndTheLastHandleCancelsTheRest) {
  SilentServer silent;
  std::future<CurlReply> first;
  {
    const CurlFunction ask = CurlClient{{.max_transfers = 1, .prepare = use_no_proxy}}.request(
        {.url = url_of(silent.origin)});
    first = begin(ask, Attempt{});
    silent.asked.wait();
    const Error refusal = guard.call(ask).error();
    EXPECT_EQ(refusal.reason, Reason::bulkhead_full);
    EXPECT_EQ(refusal.outcome, Outcome::ignored);
    EXPECT_FALSE(refusal.outcome_unknown());
  }
  EXPECT_EQ(first.get().code, CURLE_ABORTED_BY_CALLBACK);
  silent.left.wait();
}

TEST_F(CurlClientTest, BadInputIsRefusedBeforeAnythingIsSent) {
  const Origin server{test::response(200)};
  EXPECT_THROW((void)client.request({}), std::invalid_argument);
  EXPECT_THROW((void)client.request({.url = url_of(server), .method = "GET / HTTP/1.1\r\nA:"}),
               std::invalid_argument);
  EXPECT_THROW(CurlClient{{.max_transfers = 0}}, std::invalid_argument);
  EXPECT_EQ(client.request({.url = "ftp://" + address_of(server)})(Attempt{}).code,
            CURLE_UNSUPPORTED_PROTOCOL);
  EXPECT_EQ(server.connections(), 0);
}

}  // namespace
}  // namespace seawall
