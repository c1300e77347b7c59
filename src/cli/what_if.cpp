#include "cli/what_if.hpp"

#include <algorithm>
#include <iostream>

#include <fmt/core.h>

#include "cli/flags.hpp"
#include "cli/simulating.hpp"
#include "config/quantities.hpp"
#include "rehearsal/scenario/wiring.hpp"
#include "rehearsal/simulator/omissions.hpp"
#include "rehearsal/what_if/print_what_if.hpp"

namespace seawall::cli {
namespace {

double parse_slowdown(std::string_view text) {
  const double slowdown = config::parse_number(text);
  if (slowdown < 1 || slowdown > 1000) {
    throw config::BadValue{"must be from 1 to 1000"};
  }
  return slowdown;
}

/// Nothing can be said of load that reaches a service of unknown capacity, so it is left out.
void drop_unanswerable_load(rehearsal::Scenario& scenario) {
  for (std::size_t index = 0; index < scenario.services.size(); ++index) {
    const auto reaches_it = [&](const rehearsal::LoadSpec& load) {
      return std::ranges::any_of(load.calls, [&](const rehearsal::CallSpec& call) {
        return rehearsal::fan_out(scenario, call.service)[index] > 0;
      });
    };
    const rehearsal::ServiceSpec& service = scenario.services[index];
    if (service.unknown_workers && std::erase_if(scenario.load, reaches_it) > 0) {
      std::cerr << "note: " << rehearsal::describe_unknown_workers(service)
                << ". Its load is left out\n";
    }
  }
}

rehearsal::WhatIfQuestion question_for(const rehearsal::Scenario& scenario,
                                       const WhatIfFlags& flags) {
  rehearsal::WhatIfQuestion question{.seed = parse_seed(flags.seed),
                                     .operations = flags.operations};
  const auto guarded = std::ranges::find_if(
      scenario.variants, [](const rehearsal::Variant& each) { return !each.guards.empty(); });
  question.variant = guarded != scenario.variants.end() ? guarded - scenario.variants.begin() : 0;
  if (flags.slowdown) {
    question.slowdown = parse_flag("--slowdown", *flags.slowdown, parse_slowdown);
  }
  const std::vector<std::string> called = rehearsal::called_operations(scenario);
  const std::vector<std::string_view> names(called.begin(), called.end());
  for (const std::string& name : flags.operations) {
    if (std::ranges::count(names, name) == 0) {
      throw BadUsage{fmt::format(
          "--operation cannot be {}; {}", config::quote(name),
          names.empty() ? "the load names no operation" : config::suggest(name, names))};
    }
  }
  return question;
}

}  // namespace

ExitStatus run_what_if(const WhatIfFlags& flags) {
  bound_memory();
  rehearsal::Scenario scenario = rehearsal::steady_state(scenario_for(flags));
  if (scenario.load.empty()) {
    throw BadUsage{R"(what-if needs load that runs from the start, with no "from")"};
  }
  drop_unanswerable_load(scenario);
  if (scenario.load.empty()) {
    std::cerr << "Inconclusive: both questions depend on the capacity.\n";
    return ExitStatus::inconclusive;
  }
  const rehearsal::WhatIfQuestion question = question_for(scenario, flags);
  for (const std::string& omission : rehearsal::omissions(scenario)) {
    std::cerr << "note: " << omission << '\n';
  }
  const rehearsal::WhatIf answer = [&] {
    ProgressLine progress;
    return what_if(scenario, question, [&](const std::string& what) {
      progress.show([&what] { return "simulating " + what; });
    });
  }();
  (flags.json ? rehearsal::print_what_if_json : rehearsal::print_what_if)(answer, std::cout);
  return ExitStatus::fine;
}

}  // namespace seawall::cli
