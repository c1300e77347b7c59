#include <array>
#include <atomic>
#include <mutex>
#include <thread>
#include <vector>

#include <arpa/inet.h>
#include <dlfcn.h>
#include <gtest/gtest.h>
#include <netdb.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <seawall/curl.hpp>

namespace {

std::atomic<bool> lookup_may_end = false;

}  // namespace

/// Stands between libcurl and the system, so that one name's lookup hangs and asks no server.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" int getaddrinfo(const char* name, const char* service, const addrinfo* hints,
                           addrinfo** found) {
  if (std::string_view{name} == "hanging.test") {
    lookup_may_end.wait(false);
    return EAI_AGAIN;
  }
  const auto real = reinterpret_cast<decltype(&getaddrinfo)>(dlsym(RTLD_NEXT, "getaddrinfo"));
  return real(name, service, hints, found);
}

namespace seawall {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view hang_up = "hang up";
constexpr std::string_view stay_silent = "";
constexpr const char* connected = "HTTP/1.1 200 Connected\r\n\r\n";

std::string response(int status, const std::string& body = "", const std::string& fields = "") {
  return "HTTP/1.1 " + std::to_string(status) + " Status\r\n" + fields +
         "Content-Length: " + std::to_string(body.size()) + "\r\n\r\n" + body;
}

/// A loopback port that refuses connections, until it is listened on.
class Port {
 public:
  Port() {
    sockaddr_in address{};
    address.sin_family = AF_INET;
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    socklen_t size = sizeof address;
    EXPECT_EQ(bind(descriptor, reinterpret_cast<sockaddr*>(&address), size), 0);
    getsockname(descriptor, reinterpret_cast<sockaddr*>(&address), &size);
    name = "127.0.0.1:" + std::to_string(ntohs(address.sin_port));
  }
  Port(const Port&) = delete;
  Port& operator=(const Port&) = delete;
  ~Port() { close(descriptor); }

  int descriptor = socket(AF_INET, SOCK_STREAM, 0);
  std::string name;
};

/// Gives each request the next step of a script, on one connection at a time.
class Server {
 public:
  explicit Server(
      std::vector<std::string> script, std::function<void()> on_request = [] {})
      : script_(std::move(script)), on_request_(std::move(on_request)) {
    listen(port_.descriptor, 8);
    thread_ = std::jthread{[this] {
      for (int peer = 0; (peer = accept(port_.descriptor, nullptr, nullptr)) >= 0; close(peer)) {
        serve(peer);
      }
    }};
  }
  ~Server() { shutdown(port_.descriptor, SHUT_RDWR); }

  [[nodiscard]] const std::string& address() const { return port_.name; }
  [[nodiscard]] std::string url() const { return "http://" + address() + "/stock"; }

  [[nodiscard]] std::vector<std::string> requests() {
    const std::lock_guard lock{mutex_};
    return requests_;
  }

 private:
  void serve(int peer) {
    std::string head;
    for (char byte = 0; recv(peer, &byte, 1, 0) == 1;) {
      if (!head.append(1, byte).ends_with("\r\n\r\n")) {
        continue;
      }
      const std::lock_guard lock{mutex_};
      const std::string& step = script_[std::min(requests_.size(), script_.size() - 1)];
      requests_.push_back(std::exchange(head, {}));
      on_request_();
      if (step == hang_up) {
        return;
      }
      send(peer, step.data(), step.size(), MSG_NOSIGNAL);
    }
  }

  Port port_;
  std::vector<std::string> script_;
  std::function<void()> on_request_;
  std::mutex mutex_;
  std::vector<std::string> requests_;
  std::jthread thread_;
};

class Curl : public testing::Test {
 protected:
  Curl() { curl_easy_setopt(handle(), CURLOPT_PROXY, ""); }

  Server& serve(
      std::vector<std::string> script, std::function<void()> on_request = [] {}) {
    return *servers_.emplace_back(
        std::make_unique<Server>(std::move(script), std::move(on_request)));
  }

  /// How a single attempt that gets this answer is judged.
  Verdict verdict_on(const std::string& answer, bool external = false) {
    Verdict seen;
    const auto record = [&](const CurlReply&, const Verdict& usual) { return seen = usual; };
    const CurlRequest request{
        .url = serve({answer}).url(), .external = external, .classify = record};
    std::ignore = curl_perform(Guard{{.retry = off}}, handle(), request);
    return seen;
  }

  /// The server plays the proxy as well, so its script has to answer each `CONNECT`.
  void tunnel_through(const Server& server) {
    curl_easy_setopt(handle(), CURLOPT_PROXY, server.address().c_str());
    curl_easy_setopt(handle(), CURLOPT_NOPROXY, "");
    curl_easy_setopt(handle(), CURLOPT_HTTPPROXYTUNNEL, 1L);
  }

  CURL* handle() { return handle_.get(); }

  static bool has(const std::string& head, const std::string& line) {
    return head.find("\r\n" + line + "\r\n") != std::string::npos;
  }

  ManualClock clock;
  Guard guard{{.clock = clock}};

 private:
  // The handle goes first, which closes the connections that the servers are reading.
  std::vector<std::unique_ptr<Server>> servers_;
  std::unique_ptr<CURL, void (*)(CURL*)> handle_{curl_easy_init(), curl_easy_cleanup};
};

TEST_F(Curl, EachAttemptCarriesItsContextBesideTheUsersHeadersAndStartsWithACleanBody) {
  Server& server = serve({response(502, "bad gateway"), response(200, "12")});
  int preparations = 0;
  const auto reply =
      curl_perform(guard, handle(),
                   {.url = server.url(),
                    .headers = {"Accept: text/plain"},
                    .before_attempt = [&](const Attempt&) { ++preparations; }},
                   {.repeatable = true, .criticality = Criticality::sheddable, .deadline = 20s});
  ASSERT_TRUE(reply) << reply.error().message();
  EXPECT_EQ(reply->body, "12");
  EXPECT_EQ(preparations, 2);

  const auto requests = server.requests();
  ASSERT_EQ(requests.size(), 2);
  EXPECT_TRUE(has(requests[0], "Seawall-Timeout-Ms: 20000")) << requests[0];
  EXPECT_TRUE(has(requests[0], "Seawall-Attempt: 1"));
  EXPECT_TRUE(has(requests[1], "Seawall-Attempt: 2"));
  EXPECT_FALSE(has(requests[1], "Seawall-Attempt: 1"));
  EXPECT_TRUE(has(requests[1], "Seawall-Criticality: sheddable"));
  EXPECT_TRUE(has(requests[1], "Accept: text/plain"));
}

TEST_F(Curl, RepliesAreJudgedByStatusAndHeaders) {
  EXPECT_EQ(verdict_on(response(304)).outcome, Outcome::success);
  EXPECT_EQ(verdict_on(response(404)).outcome, Outcome::permanent);
  EXPECT_EQ(verdict_on(response(429, "", "Retry-After: 1\r\n")).outcome, Outcome::permanent);
  EXPECT_EQ(verdict_on(response(429)).reason, Reason::rate_limited);
  EXPECT_TRUE(verdict_on(response(500)).server_fault);
  EXPECT_EQ(verdict_on(response(503)).outcome, Outcome::transient);
  EXPECT_EQ(verdict_on(response(503, "", "Retry-After: soon\r\n")).outcome, Outcome::transient);
  EXPECT_EQ(verdict_on(response(503, "", "Retry-After: 0\r\n")).outcome, Outcome::overload);
  EXPECT_EQ(verdict_on(response(503, "", "retry-after: 2\r\n")).retry_after, 2s);
  EXPECT_EQ(
      verdict_on(response(503, "", "Retry-After: Sun, 06 Nov 1994 08:49:37 GMT\r\n")).retry_after,
      0s);
  EXPECT_EQ(verdict_on(response(503, "", "Seawall-Retry: Elsewhere\r\n")).outcome,
            Outcome::overload);
  EXPECT_EQ(verdict_on(response(502, "", "Seawall-Retry: no\r\n")).retry, RetryHint::no);
  EXPECT_EQ(verdict_on(response(502, "", "Seawall-Retry: no\r\n"), true).retry, RetryHint::none);
  EXPECT_EQ(verdict_on(std::string{hang_up}).outcome, Outcome::transient);
}

TEST_F(Curl, AReplyAsksAgainOnlyIfNothingCanHaveRun) {
  const auto asks_again = [&](const Server& server) {
    const auto reply = curl_perform(guard, handle(), {.url = server.url()});
    return reply.returned() != nullptr && reply.returned()->asks_again;
  };
  EXPECT_TRUE(asks_again(serve({response(429)})));
  EXPECT_TRUE(asks_again(serve({response(401)})));
  EXPECT_FALSE(asks_again(serve({response(402)})));
  EXPECT_FALSE(asks_again(serve({response(429, "", "Seawall-Outcome: unknown\r\n")})));
  curl_easy_setopt(handle(), CURLOPT_FOLLOWLOCATION, 1L);
  Server& moved = serve({response(303, "", "Location: /receipt\r\n"), response(429)});
  EXPECT_FALSE(asks_again(moved));
  EXPECT_EQ(moved.requests().size(), 2U);
}

TEST_F(Curl, AThirdPartyIsToldNothing) {
  Server& server = serve({response(200)});
  EXPECT_TRUE(curl_perform(guard, handle(), {.url = server.url(), .external = true}));
  EXPECT_EQ(server.requests().at(0).find("Seawall"), std::string::npos);
}

TEST_F(Curl, ARefusedEndpointIsPassedOverEvenForACallThatMayNotBeRepeated) {
  const Port closed;
  Server& server = serve({response(200)});
  const Guard replicas{{.endpoints = {{closed.name}, {server.address()}}}};
  for (int i = 0; i < 4; ++i) {
    EXPECT_TRUE(curl_perform(replicas, handle(), {.url = "http://inventory.invalid/stock"}));
  }
  EXPECT_TRUE(has(server.requests().at(3), "Host: inventory.invalid"));

  const auto refused = curl_perform(guard, handle(), {.url = "http://" + closed.name});
  EXPECT_FALSE(refused.error().may_have_run);
  EXPECT_EQ(refused.returned()->code, CURLE_COULDNT_CONNECT);
}

TEST_F(Curl, ARequestThatMayNotBeRepeatedIsNotResentWhenAReusedConnectionDies) {
  Server& server = serve({response(200), std::string{hang_up}, response(200)});
  EXPECT_TRUE(curl_perform(guard, handle(), {.url = server.url()}));
  const auto lost = curl_perform(guard, handle(), {.url = server.url()});
  EXPECT_FALSE(lost);
  EXPECT_TRUE(lost.error().may_have_run);
  EXPECT_EQ(server.requests().size(), 2);
}

TEST_F(Curl, AProxysAnswerToConnectDoesNotLetARequestBeResent) {
  Server& server =
      serve({connected, response(200), std::string{hang_up}, connected, response(200)});
  tunnel_through(server);
  EXPECT_TRUE(curl_perform(guard, handle(), {.url = server.url()}));
  const auto lost = curl_perform(guard, handle(), {.url = server.url()});
  EXPECT_FALSE(lost);
  EXPECT_TRUE(lost.error().may_have_run);
  EXPECT_TRUE(server.requests().back().starts_with("CONNECT"));
}

TEST_F(Curl, ARedirectAndAnAuthenticationRoundGoThroughANewTunnel) {
  Server& server =
      serve({connected, response(302, "", "Location: /moved\r\nConnection: close\r\n"), connected,
             response(401, "", "WWW-Authenticate: Basic realm=\"stock\"\r\n"), response(200)});
  tunnel_through(server);
  curl_easy_setopt(handle(), CURLOPT_FOLLOWLOCATION, 1L);
  curl_easy_setopt(handle(), CURLOPT_HTTPAUTH, CURLAUTH_ANY);
  curl_easy_setopt(handle(), CURLOPT_USERPWD, "user:word");
  EXPECT_TRUE(curl_perform(guard, handle(), {.url = server.url()}));
  EXPECT_EQ(server.requests().size(), 5);
}

TEST_F(Curl, ARedirectIsFollowedAndOneToAClosedPortMayHaveRun) {
  const Port closed;
  curl_easy_setopt(handle(), CURLOPT_FOLLOWLOCATION, 1L);
  Server& server = serve({response(302, "", "Location: /moved\r\n"), response(200, "here"),
                          response(302, "", "Location: http://" + closed.name + "/\r\n")});
  EXPECT_EQ(curl_perform(guard, handle(), {.url = server.url()})->body, "here");
  EXPECT_TRUE(curl_perform(guard, handle(), {.url = server.url()}).error().may_have_run);
}

TEST_F(Curl, SilenceIsATimeout) {
  Server& server = serve({std::string{stay_silent}});
  const auto reply = curl_perform(guard, handle(), {.url = server.url()}, {.deadline = 30ms});
  EXPECT_EQ(reply.error().reason, Reason::timeout);
}

TEST_F(Curl, TheParentsStopEndsATransfer) {
  std::stop_source stop;
  Server& server = serve({std::string{stay_silent}}, [stop]() mutable { stop.request_stop(); });
  const auto reply = curl_perform(Guard{{.deadline = off}}, handle(), {.url = server.url()},
                                  {.parent = Context{.stop = stop.get_token()}});
  EXPECT_EQ(reply.error().reason, Reason::cancelled);
  EXPECT_EQ(server.requests().at(0).find("Seawall-Timeout-Ms"), std::string::npos);
}

TEST_F(Curl, ABodyPastTheLimitFailsForGood) {
  Server& server = serve({response(200, "12345")});
  EXPECT_TRUE(curl_perform(guard, handle(), {.url = server.url(), .max_body = 5}));
  const auto reply =
      curl_perform(guard, handle(), {.url = server.url(), .max_body = 4}, {.repeatable = true});
  EXPECT_EQ(reply.error().outcome, Outcome::permanent);
  EXPECT_EQ(reply.error().attempts, 1);
}

TEST_F(Curl, TheHandleCanBeUsedAloneAfterwards) {
  Server& server = serve({response(200)});
  EXPECT_TRUE(curl_perform(guard, handle(), {.url = server.url()}));
  EXPECT_EQ(curl_easy_perform(handle()), CURLE_OK);
  EXPECT_EQ(server.requests().at(1).find("Seawall"), std::string::npos);
}

TEST_F(Curl, BadInputIsRefusedBeforeAnythingIsSent) {
  Server& server = serve({response(200)});
  const auto send = [&](CURL* easy, const CurlRequest& request) {
    std::ignore = curl_perform(guard, easy, request);
  };
  EXPECT_THROW(send(nullptr, {.url = server.url()}), std::invalid_argument);
  EXPECT_THROW(send(handle(), {}), std::invalid_argument);
  EXPECT_THROW(send(handle(), {.url = server.url(), .headers = {"A: b\r\nC: d"}}),
               std::invalid_argument);
  EXPECT_TRUE(server.requests().empty());
}

TEST_F(Curl, ALookupThatHangsDoesNotOutlastTheDeadline) {
  const auto reply =
      curl_perform(Guard{{.deadline = 100ms}}, handle(), {.url = "http://hanging.test/"});
  lookup_may_end = true;
  lookup_may_end.notify_all();
  EXPECT_FALSE(reply);
}

TEST_F(Curl, HeaderDataWithoutAFunctionIsLeftAlone) {
  std::array<char, 256> users_own{};
  curl_easy_setopt(handle(), CURLOPT_HEADERDATA, users_own.data());
  const auto reply = curl_perform(guard, handle(), {.url = serve({response(200, "7")}).url()});
  EXPECT_EQ(reply->body, "7");
  EXPECT_EQ(users_own, decltype(users_own){});
}

}  // namespace
}  // namespace seawall
