// What a drill decides without a socket.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "config/address.hpp"
#include "rehearsal/drill/guards.hpp"
#include "rehearsal/drill/targets.hpp"
#include "rehearsal/drill/timeline.hpp"
#include "rehearsal/scenario/load.hpp"

namespace seawall::drill {
namespace {

using namespace std::chrono_literals;
using rehearsal::FaultKind;
using rehearsal::Mishap;
using rehearsal::Scenario;
using testing::HasSubstr;
using testing::Optional;

Scenario scenario_of(const std::string& services, const std::string& rest = "",
                     const std::string& guard = "") {
  return rehearsal::parse_scenario(
      "duration: 10s\nload: {to: a, rate: 10/s}\nhypothesis: {success: 99%}\nservices: " +
          services + "\n" + rest,
      "test.yaml", {}, {{"guard.yaml", guard}});
}

struct Played {
  explicit Played(const std::string& faults, const std::string& services = "{a: {replicas: 2}}")
      : scenario(scenario_of(services, "faults: " + faults)) {}

  void go_to(Duration moment) {
    while (timeline.next_change() <= moment) {
      timeline.change();
    }
  }

  /// The share of attempts that get an error, when callers keep the control group that is asked.
  double share_hit() {
    constexpr int attempts = 100'000;
    int hit = 0;
    for (int attempt = 0; attempt < attempts; ++attempt) {
      const bool control = attempt < timeline.control_share() * attempts;
      const Mishap mishap = timeline.strike(0, 0, control ? Sender::control_group : Sender::load);
      EXPECT_FALSE(control && mishap.blow != Mishap::Blow::none);
      hit += mishap.blow == Mishap::Blow::error ? 1 : 0;
    }
    return static_cast<double>(hit) / attempts;
  }

  Scenario scenario;
  rehearsal::Recording recording{scenario};
  Timeline timeline{scenario, recording};
};

TEST(DrillTimeline, AFaultWidensInStepsAndKeepsItsShareBesideAControlGroup) {
  Played played{"{kind: error, service: a, at: 1s, for: 4s, share: [10%, 50%, 95%, 100%]}"};
  const std::vector<std::pair<double, double>> hit_and_control{{0, 0},       {0.1, 0.1}, {0.5, 0.1},
                                                               {0.95, 0.05}, {1, 0},     {0, 0}};
  Duration moment{};
  for (const auto& [hit, control] : hit_and_control) {
    played.go_to(std::exchange(moment, moment + 1s));
    EXPECT_NEAR(played.share_hit(), hit, 0.005);
    EXPECT_NEAR(played.timeline.control_share(), control, 1e-9);
  }
  ASSERT_EQ(played.recording.faults.size(), 4);
  EXPECT_EQ(played.recording.faults.back().hits, 100'000);
}

TEST(DrillTimeline, KeepsNoControlGroupThatAnOwnServiceWouldLoseTrackOf) {
  Played played{"{kind: error, service: b, at: 1s, share: 50%}",
                "{a: {command: app, calls: [b]}, b: {}}"};
  played.go_to(1s);
  EXPECT_EQ(played.timeline.control_share(), 0);
}

TEST(DrillTimeline, AHealthCheckMeetsAFaultButIsNoHit) {
  Played played{"{kind: reset, service: a, at: 1s}"};
  played.go_to(1s);
  EXPECT_EQ(played.timeline.strike(0, 0, Sender::health_check).blow, Mishap::Blow::reset);
  EXPECT_EQ(played.recording.faults.at(0).hits, 0);
}

TEST(DrillTimeline, OverlappingFaultsHoldAReplicaUntilTheLastEnds) {
  Played played{
      "[{kind: pause, service: a, at: 1s, for: 2s}, "
      "{kind: pause, service: a, replicas: 1, at: 2s, for: 3s}]"};
  played.go_to(3s);
  EXPECT_EQ(played.timeline.until(FaultKind::pause, 0, 0), 5s);
  EXPECT_FALSE(played.timeline.until(FaultKind::pause, 0, 1));
}

TEST(DrillTimeline, RollingBackEndsWhatIsOnAndCallsOffTheRest) {
  Played played{"[{kind: kill, service: a, at: 1s}, {kind: surge, at: 5s, factor: 2}]"};
  played.go_to(2s);
  played.timeline.roll_back(2s);
  EXPECT_FALSE(played.timeline.until(FaultKind::kill, 0, 0));
  EXPECT_EQ(played.timeline.next_change(), Duration::max());
  ASSERT_EQ(played.recording.faults.size(), 1);
  EXPECT_EQ(played.recording.faults[0].until, 2s);
}

TEST(DrillTargets, OnlyLoopbackNeedsNoPermission) {
  const auto at = [](const std::string& address) {
    return scenario_of("{a: {address: [81, '" + address + "']}}");
  };
  for (const auto* near : {"80", "127.8.8.8:80", "[::1]:80", "localhost:80", "unix:app.sock"}) {
    EXPECT_EQ(objection(at(near), Reach::loopback), std::nullopt) << near;
  }
  for (const auto* far : {"192.0.2.1:80", "[2001:db8::1]:80", "[::ffff:192.0.2.1]:80",
                          "app.invalid:80", "127.0.0.1.invalid:80", "https://localhost.invalid"}) {
    EXPECT_THAT(objection(at(far), Reach::loopback), Optional(HasSubstr("--allow-remote"))) << far;
    EXPECT_EQ(objection(at(far), Reach::anywhere), std::nullopt) << far;
  }
}

TEST(DrillTargets, AProcessThatTheDrillDidNotStartIsNeverKilledOrPaused) {
  for (const std::string kind : {"kill", "pause"}) {
    const std::string fault = "faults: {kind: " + kind + ", service: a, at: 1s}";
    EXPECT_THAT(objection(scenario_of("{a: {address: 80}}", fault), Reach::anywhere),
                Optional(HasSubstr("only what it has started")));
    EXPECT_FALSE(objection(scenario_of("{a: {command: app}}", fault), Reach::loopback));
  }
}

TEST(DrillGuards, KeepTheirPoliciesAndNoAddressThatLeadsOutOfTheDrill) {
  const Scenario scenario =
      scenario_of("{a: {replicas: {east: 1, west: 1}, command: app, calls: [b]}, b: {}}",
                  "variants: {guarded: {seawall: guard.yaml}}", R"(
admin: 9901
store: postgres://db.invalid/keys
access_log: access.log
listeners:
  - address: 0.0.0.0:8080
    routes:
      - upstream: a
        rate_limit: {rate: 5/s, store: "redis://cache.invalid"}
      - {prefix: /pay, upstream: pay}
  - address: 0.0.0.0:8081
    routes: [{upstream: b}]
upstreams:
  a: {endpoints: [a.invalid:80], deadline: 123ms}
  b: {endpoints: [192.0.2.1:80]}
  pay: {endpoints: ["https://pay.invalid"], health: {interval: 1s}}
)");
  const config::Config config = redirected(scenario, scenario.variants[0], 0,
                                           {{{1001, 1002}, {1003}}, 1004, "sqlite:scratch.db"});
  std::vector<std::string> addresses{to_string(config.listeners.at(0).address),
                                     to_string(config.listeners.at(1).address)};
  for (const config::Upstream& upstream : config.upstreams) {
    for (const config::Address& address : upstream.addresses) {
      addresses.push_back(to_string(address));
    }
  }
  EXPECT_THAT(addresses,
              testing::ElementsAre("127.0.0.1:0", "127.0.0.1:8081", "127.0.0.1:1001",
                                   "127.0.0.1:1002", "127.0.0.1:1003", "127.0.0.1:1004"));
  EXPECT_EQ(config.upstreams[0].guard.deadline, 123ms);
  EXPECT_EQ(config.upstreams[0].guard.endpoints.at(1).zone, "west");
  EXPECT_EQ(config.store, "sqlite:scratch.db");
  EXPECT_TRUE(config.fleet_limits.empty());
  EXPECT_FALSE(config.admin.address);
  EXPECT_EQ(config.access_log, "");
}

}  // namespace
}  // namespace seawall::drill
