// Zones, hedging and observe mode, seen from the callers' side.
#include "policy/limit/adaptive/overload/playback.hpp"

namespace seawall::rehearsal {
namespace {

/// Two zones of one replica each, with callers of their own. Each can serve 800 calls a second.
class Zones : public testing::TestWithParam<std::uint64_t> {
 protected:
  static constexpr std::size_t east = 0;
  static constexpr std::size_t west = 1;
};
INSTANTIATE_TEST_SUITE_P(Seeds, Zones, testing::Values(0, 1, 2, 3));

TEST_P(Zones, CallsStayInTheLocalZoneWhileItCopes) {
  Playback playback{"zone-copes", GetParam()};
  playback.expect_hypothesis();
  EXPECT_EQ(playback.attempts_on(west), 0);
}

TEST_P(Zones, WhatTheLocalZoneCannotTakeGoesWhereThereIsRoom) {
  Playback playback{"zone-spills", GetParam()};
  playback.expect_hypothesis();
  EXPECT_GT(playback.attempts_on(east), 1.5 * playback.attempts_on(west));
}

// With these seeds, a window of spillover begins with the quickest answers to a burst.
TEST(Spillover, DoesNotLowerItsBaselineForAFewQuickAnswers) {
  for (const std::uint64_t seed : {87, 183}) {
    Playback{"zone-spills", seed}.expect_hypothesis();
  }
}

TEST_P(Zones, ALostZoneIsMadeGoodIfTheOtherHasRoom) {
  Playback{"zone-lost-with-room", GetParam()}.expect_hypothesis();
}

TEST_P(Zones, ALostZoneDoesNotOverloadTheNext) {
  Playback{"zone-lost-without-room", GetParam()}.expect_hypothesis();
}

TEST_P(Zones, AZoneThatHangsIsLeftTooAndGetsItsTrafficBack) {
  Playback playback{"zone-hangs", GetParam()};
  const double before = playback.run_until(20s).attempts_on(west);
  playback.expect_hypothesis();
  EXPECT_LT(playback.attempts_on(west) - before, 40);
}

struct HedgingResult {
  double p99 = 0;
  double attempts_a_call = 0;
};

enum HedgingVariant : std::uint8_t { plain_variant, hedged_variant };

HedgingResult play_hedging(const std::string& name, HedgingVariant variant) {
  Playback playback{name, 7, variant};
  playback.expect_hypothesis();
  const RequestCounts counts = playback.model().recording.total(0s, 40s);
  const double attempts = playback.attempts_on(0) + playback.attempts_on(1);
  return {.p99 = engine::in_seconds(counts.latency.at({99}).value_or(engine::forever)),
          .attempts_a_call = attempts / static_cast<double>(counts.succeeded)};
}

TEST(Hedging, CutsTheTailFivefoldForUnderATenthMoreAttempts) {
  const HedgingResult plain = play_hedging("hedge-tail", plain_variant);
  const HedgingResult hedged = play_hedging("hedge-tail", hedged_variant);
  RecordProperty("p99_plain_ms", std::to_string(plain.p99 * 1000));
  RecordProperty("p99_hedged_ms", std::to_string(hedged.p99 * 1000));
  RecordProperty("attempts_a_call", std::to_string(hedged.attempts_a_call));
  EXPECT_GT(plain.p99 / hedged.p99, 5);
  EXPECT_LT(hedged.attempts_a_call, 1.1);
}

TEST(Hedging, StopsUnderOverload) {
  const HedgingResult plain = play_hedging("hedge-overload", plain_variant);
  const HedgingResult hedged = play_hedging("hedge-overload", hedged_variant);
  EXPECT_LT(hedged.attempts_a_call, plain.attempts_a_call + 0.01);
}

TEST(Observing, CountsAboutWhatAnOverloadWouldShedAndShedsNothing) {
  Playback playback{"observe"};
  playback.expect_hypothesis();
  EXPECT_NEAR(static_cast<double>(playback.stats().would_refuse[Reason::shed]), 8000, 1000);
}

}  // namespace
}  // namespace seawall::rehearsal
