// A simulation that a test can stop, to look at what a scenario file has no check for.
#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include <gmock/gmock.h>

#include "rehearsal/scenario/load.hpp"
#include "rehearsal/simulator/simulation.hpp"
#include "rehearsal/verdict/verdict.hpp"

namespace seawall::rehearsal {

using namespace std::chrono_literals;

class Playback {
 public:
  Playback(Scenario scenario, std::uint64_t seed, std::size_t variant = 0)
      : scenario_(std::move(scenario)),
        simulation_(scenario_, scenario_.variants.at(variant), seed) {}
  /// Of scenarios/NAME.yaml.
  explicit Playback(const std::string& name, std::uint64_t seed = 1, std::size_t variant = 0)
      : Playback(load_scenario(SEAWALL_SCENARIOS "/" + name + ".yaml"), seed, variant) {}

  Playback& run_until(Duration time) {
    simulation_.run_until(time);
    return *this;
  }
  void finish() { simulation_.finish(); }
  /// Runs to the end. The file's hypothesis must hold.
  void expect_hypothesis() {
    finish();
    EXPECT_THAT(evaluate(scenario_, model().variant, model().recording).reasons,
                testing::IsEmpty());
  }

  [[nodiscard]] SystemModel& model() { return simulation_.model; }
  /// Of the first proxy, now.
  [[nodiscard]] Stats stats() {
    return simulation_.proxies.upstreams().begin()->second.dependency()->stats(
        model().events.now());
  }
  [[nodiscard]] std::vector<Stats> fleet_stats() {
    std::vector<Stats> all;
    for (const auto& [place, upstream] : simulation_.proxies.upstreams()) {
      all.push_back(upstream.dependency()->stats(model().events.now()));
    }
    return all;
  }
  /// Those sent so far to a replica of the first service.
  [[nodiscard]] double attempts_on(std::size_t replica) {
    return static_cast<double>(model().services.front().replicas.at(replica).attempts);
  }

 private:
  Scenario scenario_;
  simulator::Simulation simulation_;
};

}  // namespace seawall::rehearsal
