#include "rehearsal/simulator/simulate.hpp"

#include <algorithm>
#include <cmath>

#include "rehearsal/simulator/world.hpp"

namespace seawall::rehearsal {
namespace {

bool recovers(Scenario scenario, double factor, std::size_t variant, std::uint64_t seed,
              const OnProgress& on_progress) {
  for (Traffic& traffic : scenario.load) {
    traffic.rate *= factor;
  }
  const Run run = simulate(scenario, variant, seed, on_progress);
  return run.recording.doubts.empty() && run.judgement.comeback.took &&
         run.recording.total({}, calm_until(scenario)).success() >= 0.9;
}

}  // namespace

Run simulate(const Scenario& scenario, std::size_t variant, std::uint64_t seed,
             const OnProgress& on_progress) {
  simulator::World world{scenario, scenario.variants[variant], seed};
  try {
    while (world.play_slice()) {
      if (on_progress) {
        on_progress(world.agenda.elapsed());
      }
    }
  } catch (const simulator::Swamped& error) {
    world.recording.doubts.emplace_back(error.what());
  }
  Run run{.variant = variant, .recording = std::move(world.recording)};
  run.judgement = judge(scenario, scenario.variants[variant], run.recording);
  return run;
}

double highest_load(const Scenario& scenario, std::size_t variant, std::uint64_t seed,
                    const OnProgress& on_progress) {
  constexpr double widest = 64;
  double good = 0;
  double bad = HUGE_VAL;
  for (double factor = 1; bad > good * 1.02 && factor <= widest && factor >= 1 / widest;) {
    (recovers(scenario, factor, variant, seed, on_progress) ? good : bad) = factor;
    factor = std::clamp(good > 0 ? std::sqrt(good * bad) : 0, factor / 2, factor * 2);
  }
  double usual = 0;
  for (const Traffic& traffic : scenario.load) {
    usual += traffic.per_lost_replica ? 0 : traffic.rate;
  }
  return good * usual;
}

}  // namespace seawall::rehearsal
