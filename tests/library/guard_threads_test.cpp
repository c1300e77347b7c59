// One guard under many threads. These find the most under the thread sanitizer.
#include <atomic>
#include <barrier>
#include <future>
#include <string>
#include <thread>
#include <vector>

#include <gtest/gtest.h>

#include <seawall/guard.hpp>

namespace seawall {
namespace {

using namespace std::chrono_literals;

/// More than have counts of their own, so that some share.
constexpr int threads = 24;

void on_every_thread(const auto& work) {
  std::vector<std::jthread> workers;
  workers.reserve(threads);
  for (int number = 0; number < threads; ++number) {
    workers.emplace_back(work, number);
  }
}

GuardOptions busy_options(int edition) {
  return {.deadline = edition % 3 == 0 ? 2ms : 10s,
          .retry = {.base = 10us, .cap = 100us},
          .breaker = {.failure_rate = 30_pct, .open_for = 1ms, .max_open_for = 2ms, .ramp = 1ms},
          .concurrency = {.limit = 1 + edition % 3, .per_key = 12, .queue = 8 + edition % 16},
          .rate_limit = {{.rate = {1e6 + edition, 1s}}},
          .endpoints = {{.address = "a"}, {.address = std::to_string(edition % 2)}},
          .on_event = [](const Event& /*event*/) {}};
}

TEST(GuardThreads, QueueingStoppingAndReconfiguringExceedNoLimitAndLoseNothing) {
  constexpr int calls_each = 300;
  const Guard guard{busy_options(1)};
  const Operation narrow = guard.operation({.concurrency = {.limit = 2}});
  std::vector<std::stop_source> stops(threads * calls_each);
  std::array<std::atomic<int>, threads> current{};
  std::atomic<int> running{0};
  std::atomic<bool> exceeded{false};
  std::atomic<std::uint64_t> successes{0};

  std::jthread meddler{[&](const std::stop_token& stop) {
    for (int edition = 0; !stop.stop_requested(); ++edition) {
      guard.reconfigure(busy_options(edition));
      stops[current[edition % threads]].request_stop();
      (void)guard.operation({}).under_pressure();
      (void)guard.stats();
      std::this_thread::sleep_for(100us);
    }
  }};
  on_every_thread([&](int number) {
    for (int i = 0; i < calls_each; ++i) {
      const int index = current[number] = number * calls_each + i;
      const auto work = [&] {
        if (++running > 3) {
          exceeded = true;
        }
        std::this_thread::yield();
        --running;
        return i % 7 == 0 ? std::errc::io_error : std::errc{};
      };
      const CallOptions options{.parent = Context{.stop = stops[index].get_token()},
                                .repeatable = true,
                                .criticality = static_cast<Criticality>(i % 4),
                                .key = number % 2 == 0 ? "even" : "odd"};
      if ((i % 2 == 0 ? narrow : static_cast<const Operation&>(guard)).call(work, options)) {
        ++successes;
      } else {
        std::this_thread::sleep_for(200us);
      }
    }
  });
  meddler = {};

  EXPECT_FALSE(exceeded);
  const Stats stats = guard.stats();
  EXPECT_EQ(stats.calls, threads * calls_each);
  EXPECT_EQ(stats.successes, successes);
  EXPECT_EQ(stats.successes + stats.errors.total(), stats.calls);
  EXPECT_EQ(stats.in_flight + stats.queued, 0);
  guard.reconfigure({.breaker = off, .concurrency = {.limit = 1, .per_key = 1}});
  EXPECT_TRUE(narrow.try_acquire({.key = "even"}));
  EXPECT_TRUE(narrow.try_acquire({.key = "odd"}));
}

TEST(GuardThreads, NoWaiterIsForgotten) {
  const Guard guard{{.deadline = off, .concurrency = {.limit = 1, .max_wait = Duration{off}}}};
  int unguarded = 0;
  on_every_thread([&](int /*number*/) {
    for (int i = 0; i < 500; ++i) {
      EXPECT_TRUE(guard.call([&] { ++unguarded; }));
    }
  });
  EXPECT_EQ(unguarded, threads * 500);
}

TEST(GuardThreads, ALimitThatSwingsBetweenIdleAndFullKeepsItsSize) {
  constexpr int limit = 16;
  const Guard guard{{.concurrency = {.limit = limit}}};
  std::atomic<int> admitted{0};
  std::barrier together{threads};
  constexpr int rounds = 50;
  on_every_thread([&](int /*number*/) {
    for (int round = 0; round < rounds; ++round) {
      for (int i = 0; i < 20; ++i) {
        EXPECT_TRUE(guard.call([] {}));
      }
      together.arrive_and_wait();
      {
        const auto permit = guard.try_acquire();
        admitted += permit ? 1 : 0;
        together.arrive_and_wait();
      }
    }
  });
  EXPECT_EQ(admitted, rounds * limit);
}

TEST(GuardThreads, ADefaultGuardCountsEveryCallExactly) {
  const Guard guard;
  on_every_thread([&](int /*number*/) {
    for (int i = 0; i < 5000; ++i) {
      (void)guard.call([] {});
    }
  });
  EXPECT_EQ(guard.stats().calls, threads * 5000);
  EXPECT_EQ(guard.stats().in_flight, 0);
}

TEST(GuardThreads, OfManyThatArriveAsTheCoolDownEndsOnlyTheConfiguredNumberProbe) {
  ManualClock clock;
  std::atomic<int> half_openings{0};
  const auto listener = [&](const Event& event) {
    half_openings += event.kind == EventKind::breaker_half_opened ? 1 : 0;
  };
  const Guard guard{{.breaker = {.min_calls = 1}, .clock = clock, .on_event = listener}};
  guard.acquire()->settle(Outcome::transient);

  constexpr int rounds = 20;
  std::atomic<int> probes{0};
  std::barrier cooled_down{threads, [&]() noexcept { clock.advance(2s); }};
  std::barrier all_asked{threads};
  on_every_thread([&](int /*number*/) {
    for (int round = 0; round < rounds; ++round) {
      cooled_down.arrive_and_wait();
      auto permit = guard.try_acquire();
      all_asked.arrive_and_wait();
      if (permit) {
        ++probes;
        permit->settle(Outcome::transient);
      }
    }
  });
  EXPECT_EQ(probes, rounds * BreakerOptions{}.probes);
  EXPECT_EQ(half_openings, rounds);
}

TEST(GuardThreads, TheListenerHearsOfAReconfigurationOutsideEveryLock) {
  const Guard guard;
  std::future<Stats> read_elsewhere;
  auto waited = std::future_status::deferred;
  const auto listener = [&](const Event& /*event*/) {
    read_elsewhere = std::async(std::launch::async, [&] { return guard.stats(); });
    waited = read_elsewhere.wait_for(30s);
  };
  guard.reconfigure({.breaker = {.force = BreakerForce::open}, .on_event = listener});
  EXPECT_EQ(waited, std::future_status::ready);
}

TEST(GuardThreads, AListenerThatReconfiguresDuringAReconfigurationHasTheLastWord) {
  const ManualClock clock;
  GuardOptions options{.endpoints = {{"a"}, {"b"}}, .ejection = {.failures = 1}, .clock = clock};
  const Guard guard{options};
  guard.acquire()->settle(Outcome::not_sent);

  std::string restored;
  options.ejection.enabled = false;
  options.on_event = [&](const Event& event) {
    restored = event.endpoint;
    guard.reconfigure({.concurrency = {.limit = 7}});
  };
  guard.reconfigure(options);
  EXPECT_EQ(restored, "a");
  EXPECT_EQ(guard.stats().limit, 7);
}

}  // namespace
}  // namespace seawall
