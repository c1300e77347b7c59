// The registry, and what each operation counts, in virtual time.
#include <chrono>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include <gmock/gmock.h>

#include <seawall/fallback.hpp>
#include <seawall/registry.hpp>

namespace seawall {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;
using testing::Not;
using testing::ThrowsMessage;

class Registered : public testing::Test {
 protected:
  void call(const Operation& operation, Duration takes, Verdict verdict = {}) {
    const auto work = [&] {
      clock.advance(takes);
      return 0;
    };
    (void)operation.call(work, {}, [&](int /*answer*/) { return verdict; });
  }

  [[nodiscard]] OperationStats stats_of(const std::string& operation) const {
    for (const OperationStats& each : shop.stats().operations) {
      if (each.name == operation) {
        return each;
      }
    }
    return {};
  }

  ManualClock clock;
  const Registry registry;
  const Guard shop = registry.add(Guard{{.name = "shop", .retry = off, .clock = clock}});
};

TEST_F(Registered, EachOperationCountsItsOwnEndingsAndLatencies) {
  const Operation search = shop.operation({.name = "search", .rate_limit = {{.rate = {4, 1h}}}});
  call(search, 20ms);
  call(search, 20ms, {.outcome = Outcome::permanent});
  call(search, 20ms, {.outcome = Outcome::transient});
  call(search, 2s, {.outcome = Outcome::timeout});
  call(search, 0s);
  call(shop, 3ms);

  const OperationStats stats = stats_of("search");
  EXPECT_EQ((std::vector{stats.calls, stats.successes, stats.client_errors, stats.failures,
                         stats.timeouts, stats.refusals}),
            (std::vector<std::uint64_t>{5, 1, 1, 1, 1, 1}));
  EXPECT_EQ(stats.latencies.microseconds, 2'060'000U);
  EXPECT_EQ(stats.latencies.quantile(0.75), 20ms);
  EXPECT_EQ(stats.latencies.quantile(1), 2s);

  const std::string text = registry.metrics();
  const std::string route = R"({upstream="shop",listener="",route="search")";
  for (const std::string& series : {
           "seawall_requests_total" + route + R"(,outcome="client_error"} 1)",
           "seawall_refusals_total" + route + R"(,reason="rate_limited"} 1)",
           "seawall_request_duration_seconds_bucket" + route + R"(,le="0.01"} 0)",
           "seawall_request_duration_seconds_bucket" + route + R"(,le="0.025"} 3)",
           "seawall_request_duration_seconds_bucket" + route + R"(,le="+Inf"} 4)",
           "seawall_request_duration_seconds_sum" + route + "} 2.06",
           std::string{R"x(route="(default)",outcome="success"} 1)x"},
       }) {
    EXPECT_THAT(text, HasSubstr(series + "\n"));
  }
  EXPECT_THAT(text, Not(HasSubstr("seawall_connections")));
}

TEST_F(Registered, AFallbackCountsOnceForTheOperationThatFailed) {
  const Operation prices = shop.operation({.name = "prices"});
  const LastGood<int> last{{.clock = clock}};
  const auto down = []() -> int { throw std::runtime_error{"down"}; };
  EXPECT_EQ(*fall_back(last.call("a", prices, [] { return 1; }), 7), 1);
  EXPECT_EQ(*fall_back(last.call("a", prices, down, {.repeatable = true}), 7), 1);
  EXPECT_EQ(*fall_back(prices.call(down), 7), 7);
  EXPECT_THAT(
      registry.metrics(),
      HasSubstr(R"(seawall_fallbacks_total{upstream="shop",listener="",route="prices"} 2)"));

  Result<int> outlived = Guard{}.call(down);
  EXPECT_EQ(*fall_back(std::move(outlived), 7), 7);
}

TEST_F(Registered, ALatencyIncludesRetries) {
  const Operation retried = shop.operation({.name = "retried", .retry = RetryOptions{}});
  int attempts = 0;
  const TimePoint began = clock.now();
  const auto work = [&] {
    clock.advance(100ms);
    return ++attempts < 3 ? throw std::runtime_error{"not yet"} : 0;
  };
  EXPECT_TRUE(retried.call(work, {.repeatable = true}));
  EXPECT_EQ(stats_of("retried").latencies.microseconds,
            std::chrono::round<std::chrono::microseconds>(clock.now() - began).count());
}

TEST_F(Registered, APermitIsTimedUntilItIsSettledAndNotAtAllIfItIsDropped) {
  auto settled = shop.try_acquire();
  clock.advance(40ms);
  settled->settle(Outcome::success);
  { const auto dropped = shop.try_acquire(); }
  const OperationStats stats = stats_of("");
  EXPECT_EQ(stats.cancellations, 1U);
  EXPECT_EQ(stats.latencies.microseconds, 40'000U);
  EXPECT_GT(stats.latencies.quantile(0.1), 35ms);
}

TEST_F(Registered, CountsOutlastTheHandleOfTheirOperation) {
  for (int round = 0; round < 3; ++round) {
    call(shop.operation({.name = "brief"}), 1ms);
  }
  EXPECT_THAT(registry.metrics(), HasSubstr(R"(route="brief",outcome="success"} 3)"));
}

TEST_F(Registered, ANewOperationInheritsNoCountsWithItsPlace) {
  for (int number = 0; number < 300; ++number) {
    call(shop.operation({.name = std::to_string(number)}), 1ms);
  }
  EXPECT_EQ(stats_of("299").latencies.microseconds, 1000U);
}

TEST_F(Registered, AnAdmissionIsShownAsAGuardIs) {
  const Admission door =
      registry.add(Admission{{.name = "door", .concurrency = {.limit = 1}, .clock = clock}});
  const auto ticket = door.try_admit();
  const auto refused = door.try_admit();
  const std::string text = registry.metrics();
  EXPECT_THAT(text, HasSubstr(R"(seawall_upstream_in_flight{upstream="door"} 1)"));
  EXPECT_THAT(text, HasSubstr(R"(reason="bulkhead_full"} 1)"));
}

TEST_F(Registered, AnOperationsFaultShowsUntilItExpires) {
  const Operation faulty =
      shop.operation({.name = "faulty", .fault = FaultOptions{.delay = 1ms, .expires_after = 1s}});
  EXPECT_THAT(registry.metrics(), HasSubstr(R"(fault_injected{upstream="shop"} 1)"));
  clock.advance(1s);
  EXPECT_THAT(registry.metrics(), HasSubstr(R"(fault_injected{upstream="shop"} 0)"));
}

TEST_F(Registered, ANameStandsForOneGuard) {
  registry.add(shop);
  EXPECT_THAT([&] { registry.add(Guard{{.name = "shop"}}); },
              ThrowsMessage<std::invalid_argument>(HasSubstr(R"(another guard named "shop")")));
  EXPECT_THAT([&] { registry.add(Guard{}); },
              ThrowsMessage<std::invalid_argument>(HasSubstr("set .name")));
  call(registry.find("shop").value_or(Guard{}), 1ms);
  EXPECT_EQ(shop.stats().calls, 1U);
  EXPECT_EQ(registry.guards().size(), 1U);

  registry.remove("shop");
  EXPECT_FALSE(registry.find("shop"));
  EXPECT_THAT(registry.metrics(), Not(HasSubstr("shop")));
}

TEST_F(Registered, AnyBytesInANameStayInsideItsLabel) {
  registry.add(Guard{{.name = "é\"} 1\n\\ \xff \xed\xa0\x80 \xc0\xaf \xf0\x9f\x8c\x8a \xe2\x82"}});
  EXPECT_THAT(registry.metrics(),
              HasSubstr(R"({upstream="é\"} 1\n\\ \\xff \\xed\\xa0\\x80 \\xc0\\xaf )"
                        "\xf0\x9f\x8c\x8a"
                        R"( \\xe2\\x82"})"));
}

TEST(RegistryThreads, NoCallIsLostWhileTheMetricsAreRead) {
  const Registry registry;
  const Guard guard = registry.add(Guard{{.name = "shop", .concurrency = off}});
  {
    std::vector<std::jthread> callers(4);
    for (std::jthread& caller : callers) {
      caller = std::jthread{[&] {
        for (int number = 0; number < 500; ++number) {
          (void)guard.operation({.name = "search"}).call([] {});
        }
      }};
    }
    for (int scrape = 0; scrape < 5; ++scrape) {
      (void)registry.metrics();
    }
  }
  EXPECT_THAT(registry.metrics(), HasSubstr(R"(route="search",le="+Inf"} 2000)"));
}

}  // namespace
}  // namespace seawall
