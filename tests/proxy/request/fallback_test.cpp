#include <atomic>

#include "proxy/request/stale_cache.hpp"
#include "proxy/sidecar.hpp"

namespace seawall::test {
namespace {

using namespace std::chrono_literals;

class Fallback : public testing::Test {
 protected:
  /// The origin answers with `fields`, and with the request's own head as the body.
  void start(const std::string& fields = "", const std::string& route = "") {
    origin_.emplace([this, fields](Wire& wire, const Message& request) {
      wire.send(response(status_, request.head, fields));
    });
    proxy_.emplace(*origin_, Settings{.upstream = "retry: off, breaker: off",
                                      .route = "fallback: {stale: 10m, status: 200, body: plain, "
                                               "content_type: text/plain}, " +
                                               route});
  }

  /// How `later` is degraded during an outage, after `earlier` was answered.
  std::string degraded(const std::string& earlier, const std::string& later) {
    status_ = 200;
    EXPECT_EQ(proxy_->ask(earlier).field("Seawall-Degraded"), "");
    status_ = 503;
    return proxy_->ask(later).field("Seawall-Degraded");
  }

  std::atomic<int> status_ = 200;
  std::optional<Origin> origin_;
  std::optional<Sidecar> proxy_;
};

TEST_F(Fallback, TheLastGoodAnswerComesFirstAndThenTheStaticOne) {
  start("ETag: \"1\"\r\nAge: 100\r\n");
  const Message good = proxy_->ask(get("/a", "X-Request-Id: 1\r\n"));
  status_ = 500;
  const Message stale = proxy_->ask(get("/a", "X-Request-Id: 2\r\n"));
  EXPECT_EQ(stale.status(), 200);
  EXPECT_EQ(stale.body, good.body);
  EXPECT_EQ(stale.field("ETag"), "\"1\"");
  EXPECT_EQ(stale.field("Seawall-Degraded"), "stale");
  EXPECT_NEAR(std::stoi(stale.field("Age")), 120, 19);

  const Message fixed = proxy_->ask(get("/a?other"));
  EXPECT_EQ(fixed.body, "plain");
  EXPECT_EQ(fixed.field("Content-Type"), "text/plain");
  EXPECT_EQ(fixed.field("Seawall-Degraded"), "static");
}

TEST_F(Fallback, NobodyIsShownAnothersAnswer) {
  start("Cache-Control: public\r\nVary: User-Agent\r\n",
        "concurrency: {key_header: X-Real-IP, per_key: 9}");
  for (const std::string name :
       {"Authorization", "Cookie", "X-Api-Key", "Accept-Encoding", "User-Agent", "X-Real-IP"}) {
    const std::string own = get("/" + name, name + ": a\r\n");
    EXPECT_EQ(degraded(own, own), "stale") << name;
    EXPECT_EQ(degraded(own, get("/" + name, name + ": b\r\n")), "static") << name;
    EXPECT_EQ(degraded(own, get("/" + name)), "static") << name;
  }
  EXPECT_EQ(degraded(get(), "GET / HTTP/1.1\r\nHost: other\r\n\r\n"), "static");
}

TEST_F(Fallback, WhatASharedCacheMayNotServeStaleIsNotKept) {
  for (const std::string field :
       {"Set-Cookie: a=1", "Vary: *", "Cache-Control: max-age=1, Private",
        "Cache-Control: no-store", "Cache-Control: no-cache=\"a\"", "Cache-Control: s-maxage=5",
        "Cache-Control: must-revalidate", "Age: 601"}) {
    start(field + "\r\n");
    EXPECT_EQ(degraded(get(), get()), "static") << field;
  }
  start();
  for (const std::string field : {"Authorization: a", "Cache-Control: no-store"}) {
    EXPECT_EQ(degraded(get("/", field + "\r\n"), get("/", field + "\r\n")), "static") << field;
  }
}

TEST_F(Fallback, AChangeToTheResourceForgetsIt) {
  start();
  EXPECT_EQ(degraded(get("/a"), get("/a")), "stale");
  EXPECT_EQ(degraded(request("DELETE", "/", ""), get("/a")), "stale");
  EXPECT_EQ(degraded(request("DELETE", "/a", ""), get("/a")), "static");
}

TEST_F(Fallback, WhatHasSinceBeenDeniedIsNotServed) {
  start();
  EXPECT_EQ(degraded(get(), get()), "stale");
  status_ = 403;
  EXPECT_EQ(proxy_->ask(get()).status(), 403);
  status_ = 503;
  EXPECT_EQ(proxy_->ask(get()).field("Seawall-Degraded"), "static");
}

TEST_F(Fallback, ItHidesNeitherTheCallersMistakesNorRateLimits) {
  start("", "rate_limit: {rate: 2/h}");
  for (const int status : {404, 429}) {
    status_ = status;
    EXPECT_EQ(proxy_->ask(get()).status(), status);
  }
  EXPECT_EQ(proxy_->ask(get()).field("Proxy-Status"), "seawall; error=http_request_error");
}

TEST_F(Fallback, AnAnswerGoesToAnotherAddressOnlyIfItSaysThatItMayBeShared) {
  for (const std::string field : {"X-Forwarded-For: ", "X-Real-IP: ", "Forwarded: for="}) {
    const auto from = [&](const std::string& address) {
      return get("/", field + address + "\r\n");
    };
    start();
    EXPECT_EQ(degraded(from("127.0.0.2:1"), from("127.0.0.2:2")), "stale") << field;
    EXPECT_EQ(degraded(from("127.0.0.2"), from("127.0.0.3")), "static") << field;
    start("Cache-Control: public\r\n");
    EXPECT_EQ(degraded(from("127.0.0.2"), from("127.0.0.3")), "stale") << field;
    start("Cache-Control: public\r\nVary: X-Forwarded-For\r\n");
    EXPECT_EQ(degraded(from("127.0.0.2"), from("127.0.0.3")), "static") << field;
  }
}

TEST_F(Fallback, AnAnswerToAnAuthenticatedConnectionIsShownOnNoOther) {
  start();
  Wire ann{proxy_->port()};
  ann.ask(get("/", "Authorization: NTLM ann\r\n"));
  ann.ask(get());
  status_ = 503;
  EXPECT_EQ(proxy_->ask(get()).field("Seawall-Degraded"), "static");
  EXPECT_EQ(ann.ask(get()).field("Seawall-Degraded"), "stale");
}

TEST_F(Fallback, TheForwardedHostTellsSitesApartEvenForASharedAnswer) {
  start("Cache-Control: public\r\n");
  for (const std::string field : {"X-Forwarded-Host: ", "Forwarded: for=_x; host="}) {
    EXPECT_EQ(degraded(get("/", field + "a\r\n"), get("/", field + "a\r\n")), "stale") << field;
    EXPECT_EQ(degraded(get("/", field + "a\r\n"), get("/", field + "b\r\n")), "static") << field;
  }
}

TEST_F(Fallback, ItNeverTellsAWriteOfASuccess) {
  const ReservedPort dead;
  const Sidecar cheerful{{dead.port()}, {.route = "fallback: {body: plain}, repeatable: true"}};
  const Sidecar sorry{{dead.port()}, {.route = "fallback: {status: 503, body: sorry}"}};
  EXPECT_EQ(cheerful.ask(get()).body, "plain");
  for (const char* method : {"POST", "PUT", "PATCH", "DELETE"}) {
    EXPECT_GE(cheerful.ask(request(method, "/", "a")).status(), 502) << method;
    const Message apology = sorry.ask(request(method, "/", "a"));
    EXPECT_EQ(apology.body, "sorry") << method;
    EXPECT_EQ(apology.field("Seawall-Outcome"), "not-sent") << method;
  }
}

TEST_F(Fallback, ItDoesNotHideThatAWriteMayHaveRun) {
  const Origin silent{hang};
  const Sidecar proxy{silent, {.route = "fallback: {status: 503, body: sorry}, deadline: 300ms"}};
  EXPECT_EQ(proxy.ask(request("POST", "/", "a")).status(), 504);
  EXPECT_EQ(proxy.ask(request("PUT", "/", "a")).field("Seawall-Outcome"), "unknown");
}

class StaleCache : public testing::Test {
 protected:
  StaleCache() { cache_.resize(100'000); }

  std::unique_ptr<proxy::StaleCache::Recording> record(std::string_view target, std::size_t size) {
    auto recording =
        cache_.observe({{"GET", target}, peer_, route_, upstream_, 1}, {}, TimePoint{});
    recording->add(std::string(size, 'x'));
    return recording;
  }

  bool has(std::string_view target, Duration age = 0s) {
    return cache_.find({{"GET", target}, peer_, route_, upstream_, 1}, 1min, TimePoint{age}) !=
           nullptr;
  }

  proxy::StaleCache cache_;
  http::Peer peer_;
  config::Route route_{.fallback = config::Fallback{.stale = 1min}};
  config::Upstream upstream_;
};

TEST_F(StaleCache, TheLeastRecentlyUsedMakesRoom) {
  record("/a", 40'000)->finish();
  record("/b", 40'000)->finish();
  EXPECT_TRUE(has("/a"));
  record("/c", 40'000)->finish();
  EXPECT_TRUE(has("/a"));
  EXPECT_FALSE(has("/b"));
  EXPECT_TRUE(has("/c"));
}

TEST_F(StaleCache, AnswersThatAreStillArrivingAreBoundedToo) {
  auto first = record("/a", 60'000);
  record("/b", 60'000)->finish();
  EXPECT_FALSE(has("/b"));
  first.reset();
  EXPECT_FALSE(has("/a"));
  record("/b", 60'000)->finish();
  EXPECT_TRUE(has("/b"));
}

TEST_F(StaleCache, AnAnswerIsServedUpToItsAgeAndNotOnceItIsSuperseded) {
  record("/a", 1)->finish();
  EXPECT_TRUE(has("/a", 60s));
  EXPECT_FALSE(has("/a", 61s));
  record("/a", 200'000)->finish();
  EXPECT_FALSE(has("/a"));
}

}  // namespace
}  // namespace seawall::test
