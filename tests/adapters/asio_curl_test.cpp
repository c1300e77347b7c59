#include <latch>
#include <string>
#include <thread>
#include <tuple>

#include <boost/asio/detached.hpp>
#include <boost/asio/io_context.hpp>
#include <gtest/gtest.h>

#include <seawall/asio_curl.hpp>

#include "support/sockets.hpp"
#include "support/tracer.hpp"

namespace seawall {
namespace {

using namespace std::chrono_literals;

class AsioCurl : public testing::Test {
 protected:
  CoCurlFunction get(const test::Origin& server) const {
    return co_request(client, {.url = "http://127.0.0.1:" + std::to_string(server.port())});
  }

  std::latch asked{1};
  std::latch left{1};
  test::Origin silent{[this](test::Wire& wire, const test::Message&) {
    asked.count_down();
    EXPECT_TRUE(wire.ends());
    left.count_down();
  }};
  CurlClient client{{.prepare = [](CURL* handle) { curl_easy_setopt(handle, CURLOPT_PROXY, ""); }}};
  Guard guard{{.deadline = off}};
};

TEST_F(AsioCurl, AFanOutOnOneThreadRetriesAndThenClosesWhatAFailureCancels) {
  const test::Origin stock{[](test::Wire& wire, const test::Message& request) {
    wire.send(test::response(request.field("Seawall-Attempt") == "1" ? 503 : 200, "7"));
  }};
  const test::Origin missing{[this](test::Wire& wire, const test::Message&) {
    asked.wait();
    wire.send(test::response(404));
  }};
  std::string bodies;
  int status = 0;
  const auto order = [&]() -> boost::asio::awaitable<void> {
    CoFanOut fan{co_await boost::asio::this_coro::executor};
    const auto count = fan.required(guard, get(stock), {.repeatable = true});
    std::ignore = co_await fan.wait();
    const auto coupons = fan.optional(guard, get(silent), {.body = "[]"});
    fan.required(guard, get(missing));
    const Result<void> done = co_await fan.wait();
    status = done.error().status;
    bodies = count->body + coupons->body;
  };
  boost::asio::io_context io;
  boost::asio::co_spawn(io, order, boost::asio::detached);
  io.run();
  EXPECT_EQ(bodies, "7[]");
  EXPECT_EQ(status, 404);
  left.wait();
}

TEST_F(AsioCurl, ACallIsInTheTraceOfTheThreadThatBeganIt) {
  const test::Origin server{test::response(200)};
  guard.reconfigure({.on_call = test::Tracer::on_call});
  boost::asio::io_context io;
  test::current_trace = 'a';
  async_call(io.get_executor(), guard, get(server), {}, boost::asio::detached);
  std::jthread{[&] { io.run(); }}.join();
  EXPECT_EQ(server.requests().at(0).field("traceparent"), test::traceparent_of('a', 1));
}

TEST_F(AsioCurl, DestroyingTheLoopEndsATransfer) {
  {
    boost::asio::io_context doomed;
    async_call(doomed.get_executor(), guard, get(silent), {}, boost::asio::detached);
    doomed.poll();
    asked.wait();
  }
  left.wait();
}

}  // namespace
}  // namespace seawall
