// Whom the breakers, the throttles, the retry budget and ejection act on.
#include <string>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "guard/scene.hpp"

namespace seawall::engine {
namespace {

using enum Outcome;

/// One kind of call in a steady mix.
struct CallStream {
  Route* route = nullptr;
  Script script = always(ok());
  /// Calls in each round.
  int weight = 1;
  /// Each call is from one of `callers`, numbered from `first`, and about one of `resources`.
  std::uint32_t first = 1;
  std::uint32_t callers = 1;
  std::uint32_t resources = 1;
  bool one_caller_for_all = false;

  int calls = 0;
  int sent = 0;

  [[nodiscard]] double share_sent() const { return static_cast<double>(sent) / calls; }
};

class Narrowly : public testing::Test {
 protected:
  /// A round every 20 ms.
  void run(Duration span, std::initializer_list<CallStream*> flows) {
    for (CallStream* flow : flows) {
      flow->calls = flow->sent = 0;
    }
    for (auto round = span / 20ms; round > 0; --round) {
      for (CallStream* flow : flows) {
        for (int i = 0; i < flow->weight; ++i) {
          const Request request{
              .caller = flow->one_caller_for_all ? 1 : flow->first + random.below(flow->callers),
              .resource = flow->first + random.below(flow->resources)};
          ++flow->calls;
          flow->sent += scene.start(flow->script, request, flow->route).sent.empty() ? 0 : 1;
        }
      }
      scene.run_for(20ms);
    }
  }

  Route* operation(const std::string& name) { return &scene.add_route({.name = name}); }

  Random random{1};
  Scene scene{{.retry = off, .concurrency = off}};
};

class NarrowlyFor : public Narrowly, public testing::WithParamInterface<Outcome> {};

INSTANTIATE_TEST_SUITE_P(BreakerAndThrottle, NarrowlyFor, testing::Values(transient, overload));

TEST_P(NarrowlyFor, TheBusiestOperationsFailuresRefuseOnlyItsOwnCalls) {
  CallStream broken{operation("broken"), always(ends(GetParam())), 9, 1, 500, 1'000'000};
  CallStream well{operation("well")};
  run(5s, {&broken, &well});
  EXPECT_LT(broken.share_sent(), 0.1);
  EXPECT_EQ(well.share_sent(), 1);
  const Stats stats = scene.stats();
  EXPECT_EQ(stats.breaker, BreakerState::closed);
  EXPECT_EQ(stats.operations.at(0).name, "broken");
  EXPECT_TRUE(stats.operations.at(0).throttled ||
              stats.operations.at(0).breaker != BreakerState::closed);
  EXPECT_EQ(stats.operations.at(0).refusals, broken.calls - broken.sent);
}

TEST_P(NarrowlyFor, TwoFailingOperationsDoNotRefuseAThirdThatIsCalledLater) {
  CallStream one{operation("one"), always(ends(GetParam()))};
  CallStream two{operation("two"), always(ends(GetParam()))};
  CallStream well{operation("well")};
  run(15s, {&one, &two});
  run(2s, {&one, &two, &well});
  EXPECT_EQ(well.share_sent(), 1);
  EXPECT_EQ(scene.stats().breaker, BreakerState::closed);
}

TEST_P(NarrowlyFor, SomeCallersFailuresRefuseNoOtherCaller) {
  for (const std::uint32_t failing : {1, 20}) {
    Route* shared = operation("shared by " + std::to_string(failing));
    CallStream unlucky{shared, always(ends(GetParam())), 8, 1, failing, 1'000'000};
    CallStream others{shared, always(ok()), 2, 2'000'000, 1'000'000, 1'000'000};
    run(2s, {&others});
    run(6s, {&unlucky, &others});
    EXPECT_EQ(others.share_sent(), 1);
    run(2s, {&unlucky, &others});
    EXPECT_LT(unlucky.share_sent(), 0.2);
    EXPECT_EQ(others.share_sent(), 1);
  }
}

TEST_P(NarrowlyFor, OneResourcesFailuresRefuseNoOtherResourceOfTheSameCaller) {
  CallStream migrating{.script = always(ends(GetParam())), .weight = 5, .one_caller_for_all = true};
  CallStream other{.first = 2, .one_caller_for_all = true};
  run(2s, {&migrating});
  run(5s, {&migrating, &other});
  EXPECT_LT(migrating.share_sent(), 0.1);
  EXPECT_EQ(other.share_sent(), 1);
  EXPECT_FALSE(scene.stats().under_pressure);
}

TEST_F(Narrowly, ABreakerClosesOnceThoseWhoFailedHaveGone) {
  CallStream unlucky{.script = always(ends(transient)), .weight = 5};
  CallStream other{.first = 2};
  run(1s, {&unlucky, &other});
  run(11s, {&other});
  EXPECT_EQ(other.share_sent(), 1);
  EXPECT_EQ(scene.stats().operations.at(0).breaker, BreakerState::closed);
}

TEST_F(Narrowly, FailuresAcrossManyRareOperationsOpenTheWholeBreakerUntilTheyEnd) {
  std::vector<Route*> routes;
  for (int i = 0; i < 30; ++i) {
    routes.push_back(operation(std::to_string(i)));
    scene.call(always(ends(transient)), {}, routes.back());
  }
  EXPECT_EQ(scene.call(always(ok())).ending(), "breaker_open");
  CallStream recovered{routes[0]};
  run(3s, {&recovered});
  EXPECT_EQ(scene.call(always(ok())).ending(), "success");
}

TEST_F(Narrowly, AConnectionThatFailsRefusesEveryOperationAndCaller) {
  scene.call(always(ok()));
  CallStream flow{operation("any"), always(ends(not_sent))};
  run(500ms, {&flow});
  EXPECT_EQ(scene.call(always(ok()), {.caller = 7}).ending(), "breaker_open");
}

TEST_F(Narrowly, AForcedBreakerCoversEveryOperationAndCaller) {
  CallStream broken{operation("broken"), always(ends(transient))};
  run(1s, {&broken});
  scene.dependency().force_breaker(BreakerForce::closed, scene.now());
  run(1s, {&broken});
  EXPECT_EQ(broken.share_sent(), 1);
  scene.dependency().force_breaker(BreakerForce::open, scene.now());
  EXPECT_EQ(scene.call(always(ok()), {.caller = 7}, operation("new")).ending(), "breaker_open");
}

TEST(Blaming, RetriesDoNotTipFortyPercentIntoFifty) {
  Scene scene{{.retry = {.base = 1ns, .cap = 1ns, .budget = 1000_pct}}};
  for (int i = 0; i < 200; ++i) {
    scene.call(always(i % 5 < 3 ? ok(1ms) : ends(transient, 1ms)), repeatable);
  }
  EXPECT_EQ(scene.stats().retries, 160);
  EXPECT_TRUE(scene.events(EventKind::breaker_opened).empty());
}

TEST(Blaming, AFailingOperationLeavesTheOthersTheirRetries) {
  Scene scene{{.retry = at_once, .breaker = off}};
  Route& broken = scene.add_route({.name = "broken"});
  for (int i = 0; i < 200; ++i) {
    scene.call(always(ends(transient, 1ms)), repeatable, &broken);
  }
  EXPECT_EQ(scene.stats().retries, 20);
  for (int i = 0; i < 5; ++i) {
    EXPECT_EQ(scene.call(in_turn({ends(transient), ok()}), repeatable).ending(), "success");
  }
}

TEST(Blaming, AnOperationThatFailsOnEveryReplicaEjectsNone) {
  Scene scene{{.retry = off,
               .breaker = off,
               .endpoints = {{.address = "a"}, {.address = "b"}, {.address = "c"}}}};
  Route& broken = scene.add_route({.name = "broken"});
  for (int i = 0; i < 1000; ++i) {
    if (i % 100 < 50) {
      scene.call(always(ok(1ms)));
    } else {
      scene.call(always(ends(transient, 1ms)), {}, &broken);
    }
  }
  EXPECT_TRUE(scene.events(EventKind::endpoint_ejected).empty());
}

TEST(Blaming, EachChangeNamesItsOperationItsCallerAndItsEvidence) {
  Lines told;
  Scene scene;
  const auto listener = [&told](const Event& event) {
    if (!event.cause.empty()) {
      told.push_back(std::string{to_string(event.kind)} + " " + std::string{event.operation} + " " +
                     std::string{event.caller} + ": " + std::string{event.cause});
    }
  };
  scene.dependency().configure({.concurrency = off, .on_event = listener}, scene.now());
  Route& reports = scene.add_route({.name = "reports"});
  Route& search = scene.add_route({.name = "search"});
  for (int i = 0; i < 20; ++i) {
    scene.call(always(ends(transient)), {.caller = 0xabc}, &reports);
  }
  for (int i = 0; i < 20; ++i) {
    scene.call(always(ends(overload)), {}, &search);
  }
  EXPECT_THAT(
      told, testing::ElementsAre(
                "breaker_opened reports 00000abc: 20 of 20 calls failed",
                testing::MatchesRegex("throttle_started search : . of . answers said overloaded")));
}

}  // namespace
}  // namespace seawall::engine
