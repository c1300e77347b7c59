#include <atomic>
#include <thread>

#include <gtest/gtest.h>

#include "replicas/fleet.hpp"

namespace seawall::engine {
namespace {

GuardOptions numbered(int first, int count) {
  GuardOptions options{.ejection = {.base = 1ms}};
  for (int i = first; i < first + count; ++i) {
    options.endpoints.push_back({.address = "a-replica-with-a-long-name-" + std::to_string(i)});
  }
  return options;
}

TEST(ReplicaSet, WithoutEndpointsItChoosesNone) {
  Fleet fleet{2};
  EXPECT_FALSE(fleet.set.empty());
  fleet.set.configure({}, fleet.now);
  EXPECT_TRUE(fleet.set.empty());
  EXPECT_FALSE(fleet.choose());
  EXPECT_FALSE(fleet.set.has_healthy(Locality::local, {}, fleet.now));
}

TEST(ReplicaSet, ZonesDivideReplicasIntoLocalAndRemote) {
  GuardOptions options{.endpoints = {{"a", "east"}, {"b", "west"}}};
  Fleet fleet{options};
  EXPECT_FALSE(fleet.set.zoned());
  options.zone = "west";
  fleet.set.configure(options, fleet.now);
  EXPECT_TRUE(fleet.set.zoned());
  EXPECT_EQ(fleet.calls_to(1, 10), 10);
  EXPECT_EQ(fleet.set.choose(Locality::remote, {}, fleet.random, fleet.now).address(), "a");
}

TEST(ReplicaSet, EveryReplicaIsLocalWhenNoneIsInTheGuardsZone) {
  Fleet fleet{GuardOptions{.endpoints = {{"a", "east"}, {"b", "west"}}, .zone = "north"}};
  EXPECT_FALSE(fleet.set.zoned());
  ASSERT_TRUE(fleet.choose());
  EXPECT_NEAR(fleet.calls_to(1, 100), 50, 20);
}

TEST(ReplicaSet, ALostZoneIsUnhealthyBeyondTheCapAndIsTriedAgainLater) {
  Fleet fleet{GuardOptions{.endpoints = {{"a", "w"}, {"b", "w"}, {"c", "e"}}, .zone = "w"}};
  fleet.all(unavailable);
  fleet.calls_to(0, 30);
  EXPECT_FALSE(fleet.set.has_healthy(Locality::local, {}, fleet.now));
  EXPECT_TRUE(fleet.set.has_healthy(Locality::remote, {}, fleet.now));
  fleet.now += 1s;
  EXPECT_TRUE(fleet.set.has_healthy(Locality::local, {}, fleet.now));
}

TEST(ReplicaSet, AnAddressThatStaysKeepsItsIdAndItsEjection) {
  Fleet fleet{3};
  fleet.only(1, unavailable);
  fleet.calls_before_news(1);
  fleet.set.configure({.endpoints = {{"new"}, {"2"}, {"1"}}}, fleet.now);
  EXPECT_FALSE(fleet.available(2));
  EXPECT_EQ(fleet.calls_to(1, 20), 0);
  EXPECT_GT(fleet.calls_to(2, 20), 10);
}

TEST(ReplicaSet, TheCapStillHoldsWhenTheSetShrinks) {
  Fleet fleet{2};
  fleet.only(0, unavailable);
  fleet.calls_before_news(0);
  fleet.set.configure(with_replicas(1), fleet.now);
  EXPECT_TRUE(fleet.available(0));
}

TEST(ReplicaSet, APickOutlivesItsAddressAndOtherSlotsAreReused) {
  Fleet fleet{1};
  auto pick = fleet.choose();
  for (int round = 0; round < 1000; ++round) {
    fleet.set.configure(numbered(2 * round, 2), fleet.now);
    ASSERT_LT(fleet.choose().id(), 5);
  }
  EXPECT_EQ(pick.address(), "0");
  pick.report(unavailable, fleet.now);
  EXPECT_EQ(fleet.count_available(), 2);
}

TEST(ReplicaSet, LoadThatThreadsPutOnASingleReplicaCountsOnceItHasARival) {
  Fleet fleet{1};
  std::vector<ReplicaSet::Pick> held(40);
  std::ranges::generate(held, [&fleet, shard = 1U]() mutable {
    return fleet.set.choose(Locality::local, {}, fleet.random, fleet.now, shard++);
  });
  fleet.set.configure(with_replicas(2, {.slow_start = 0s}), fleet.now);
  EXPECT_EQ(fleet.in_flight(0), 40);
  EXPECT_EQ(fleet.calls_to(1, 20), 20);
  held.clear();
  EXPECT_EQ(fleet.in_flight(0), 0);
}

TEST(ReplicaSet, AReplicaThatWasSingleServesAsAPeer) {
  Fleet fleet{1};
  fleet.calls_to(0, 1000);
  fleet.set.configure(with_replicas(2, {.slow_start = 0s}), fleet.now);
  fleet.only(1, timed_out);
  fleet.calls_before_news(1);
  EXPECT_TRUE(fleet.available(0));
  EXPECT_FALSE(fleet.available(1));
}

TEST(ReplicaSet, TheListenerMayCallBackIntoTheSet) {
  std::vector<EndpointStats> seen;
  ReplicaSet set{[&](Event event) { seen = set.stats(event.at); }};
  set.configure(with_replicas(2, {.ejection = {.failures = 1}}), {});
  Random random{1};
  set.choose(Locality::local, {}, random, {}).report(unavailable, {});
  EXPECT_FALSE(seen.at(0).available);
}

TEST(ReplicaSet, ThreadsChooseAndReportWhileAddressesComeAndGo) {
  std::atomic<int> events = 0;
  std::atomic<int> broken_picks = 0;
  std::atomic<int> calls = 0;
  const auto now = [&] { return TimePoint{calls.load(std::memory_order_relaxed) * 100us}; };
  ReplicaSet set{[&](Event) { ++events; }};
  set.configure(numbered(0, 4), now());
  const auto call_often = [&](std::uint64_t seed) {
    Random random{seed};
    while (calls.fetch_add(1, std::memory_order_relaxed) < 100'000) {
      auto pick = set.choose(Locality::local, {}, random, now(), static_cast<unsigned>(seed));
      const std::string address{pick.address()};
      pick.report(pick.id() % 3 == 0 && random.chance(0.9) ? unavailable : fine, now());
      broken_picks += static_cast<int>(address.empty() || address != pick.address());
    }
  };
  {
    const std::array threads{std::jthread{call_often, 1}, std::jthread{call_often, 2},
                             std::jthread{call_often, 3}};
    for (int round = 0; calls.load(std::memory_order_relaxed) < 90'000; ++round) {
      auto options = numbered(round, 1 + round % 11);
      options.health.interval = 10ms;
      set.configure(options, now());
      set.heartbeat(options.endpoints[0].address, now());
      std::this_thread::yield();
    }
  }
  EXPECT_EQ(broken_picks, 0);
  EXPECT_GT(events, 0);
  for (const auto& endpoint : set.stats(now())) {
    EXPECT_EQ(endpoint.in_flight, 0);
  }
}

}  // namespace
}  // namespace seawall::engine
