#include "cli/simulate.hpp"

#include <algorithm>
#include <iostream>
#include <utility>

#include <fmt/core.h>

#include "cli/simulating.hpp"
#include "config/quantities.hpp"
#include "rehearsal/simulator/omissions.hpp"
#include "rehearsal/simulator/simulate.hpp"

namespace seawall::cli {
namespace {

using rehearsal::Scenario;

rehearsal::OnProgress showing_on(ProgressLine& line, const Scenario& scenario, std::string what) {
  return [&line, &scenario, what = std::move(what)](Duration played) {
    line.show([&] {
      return fmt::format("{}: {} of {}", what, config::format_duration(played),
                         config::format_duration(scenario.duration));
    });
  };
}

rehearsal::Rehearsal rehearse(const SimulateFlags& flags) {
  const std::uint64_t seed = parse_seed(flags.seed);
  rehearsal::Rehearsal result{.scenario = scenario_for(flags), .seed = seed};
  const Scenario& scenario = result.scenario;
  const auto ends = [&scenario](const auto& fault) { return fault.until < scenario.duration; };
  if (flags.highest_load && std::ranges::none_of(scenario.faults, ends)) {
    throw BadUsage{"--highest-load needs a fault that ends before the scenario does"};
  }
  for (const std::string& omission : rehearsal::omissions(scenario)) {
    std::cerr << "note: " << omission << '\n';
  }
  ProgressLine progress;
  for (std::size_t variant = 0; variant < scenario.variants.size(); ++variant) {
    const std::string& name = scenario.variants[variant].name;
    result.runs.push_back(simulate(scenario, variant, seed, showing_on(progress, scenario, name)));
    if (flags.highest_load) {
      result.runs.back().highest_load = highest_load(
          scenario, variant, seed, showing_on(progress, scenario, name + ", searching"));
    }
  }
  return result;
}

}  // namespace

ExitStatus run_simulate(const SimulateFlags& flags) {
  bound_memory();
  return publish(rehearse(flags), flags);
}

}  // namespace seawall::cli
