#include "policy/limit/adaptive/probe.hpp"

#include <gtest/gtest.h>

#include "policy/limit/adaptive/fleet_detector.hpp"

namespace seawall::engine {
namespace {

/// The time on the shared clock at which a guard first probes.
Duration first_probe(double latency, Duration offset) {
  Probe probe;
  TimePoint now{1h + 100ms - offset};
  for (; !probe.limit(now); now += 1ms) {
    probe.begin_if_due(4, latency, offset, now + 1ms);
  }
  return now.time_since_epoch() + offset;
}

TEST(Probe, GuardsWithUnrelatedClocksAndUnlikeLatenciesProbeTogether) {
  EXPECT_EQ(first_probe(0.035, 0s), 1h + 2s);
  EXPECT_EQ(first_probe(0.060, 12'345ms), 1h + 2s);
  EXPECT_EQ(first_probe(0.100, -777ms), 1h + 4s);
}

/// Whether a guard that has run for long finds other guards within ten seconds.
bool finds_others(Duration dips_begin) {
  FleetDetector detector;
  bool found = false;
  for (Duration sent = 1h; sent < 1h + 10s; sent += 2ms) {
    const double latency = (sent - dips_begin) % 2s < 200ms ? 0.020 : 0.050;
    found =
        detector.add({.sequence = 1000, .sent = sent, .latency = latency, .uptime = 60}) || found;
  }
  return found;
}

TEST(FleetDetector, TakesDipsInLatencyForOtherGuardsOnlyAtProbeTimes) {
  EXPECT_TRUE(finds_others(0s));
  EXPECT_FALSE(finds_others(700ms));
}

}  // namespace
}  // namespace seawall::engine
