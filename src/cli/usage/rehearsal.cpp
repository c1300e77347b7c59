// The flags and help of `scenario`, `what-if`, `simulate`, `drill` and `demo`.
#include <string>

#include "cli/commands.hpp"
#include "cli/drill.hpp"
#include "cli/scenario.hpp"
#include "cli/simulate.hpp"
#include "cli/usage/command_line.hpp"
#include "cli/what_if.hpp"

namespace seawall::cli {
namespace {

constexpr auto scenario_examples =
    R"(The scenario goes to standard output. It has each operation's rate and work, and the service's
capacity if an overload has revealed it. It has no id, credential or query. With several
upstreams, write --workers UPSTREAM=N and --capacity UPSTREAM=RATE.

Examples:
  seawall scenario --admin 9901 > shop.yaml && seawall what-if shop.yaml
  seawall scenario --access-log access.log --config seawall.yaml > shop.yaml
  zcat access.log.1.gz | seawall scenario --access-log - --workers 16 > shop.yaml)";

constexpr auto what_if_examples =
    R"(It simulates the scenario's services and load, and ignores its faults and hypothesis.

Examples:
  seawall what-if shop.yaml
  seawall what-if shop.yaml --operation reports --slowdown 50

Exit status: 0 if it has answered; 3 if the scenario does not know the capacity.)";

constexpr auto simulate_examples =
    R"(Examples:
  seawall simulate scenarios/retry-storm.yaml --report storm.html
  seawall simulate scenarios/retry-storm.yaml --highest-load
  seawall simulate scenarios/checkout.yaml --scale 100 --variant guarded

Exit status: 0 if every variant holds or collapses as it is expected to; 1 if one does not;
3 if the run proves nothing either way.)";

constexpr auto drill_examples =
    R"(A drill runs the commands that its scenario names, so read the file first. Ctrl-C rolls back.

Examples:
  seawall drill scenarios/retry-storm.yaml --report storm.html
  seawall drill scenarios/death-spiral.yaml --variant guarded --admin 9901

Exit status: 0 if every variant holds or collapses as it is expected to; 1 if one does not, or a
service does not start; 3 if the run proves nothing either way.)";

constexpr auto demo_examples = R"(Example:
  seawall demo)";

void add_rehearsal_flags(CLI::App& command, RehearsalFlags& flags) {
  add_text(command, "SCENARIO", flags.scenario, "", "A scenario file")->required();
  add_text(command, "--variant", flags.variant, "NAME", "Play only this variant");
  add_text(command, "--scale", flags.scale, "N", "Make the load and the services N times as large");
  command.add_flag("--json", flags.json, "Print JSON");
  add_text(command, "--report", flags.report, "FILE", "Write an HTML page with charts");
}

void add_scenario(CommandLine& line) {
  auto& flags = line.make_flags<ScenarioFlags>();
  auto& command =
      *line.app().add_subcommand("scenario", "Write a scenario from what a proxy has seen");
  command.footer(scenario_examples);
  add_text(command, "--admin", flags.admin, "ADDR", "Ask this admin listener of a running proxy");
  command
      .add_option("--access-log", flags.access_logs, "Or read its access log; - is standard input")
      ->type_name("FILE");
  add_text(command, "--config", flags.config, "FILE", "The file that the proxy runs");
  command.add_option("--upstream", flags.upstreams, "Only this upstream")->type_name("NAME");
  command.add_option("--workers", flags.workers, "The requests that a replica works on at once")
      ->type_name("N");
  command.add_option("--capacity", flags.capacities, "Or what the service can take, such as 500/s")
      ->type_name("RATE");
  add_text(command, "--timeout", flags.timeout, "TIME", "How long callers wait for an answer");
  line.on(command, [&flags] { return run_scenario(flags); });
}

void add_what_if(CommandLine& line) {
  auto& flags = line.make_flags<WhatIfFlags>();
  auto& command = *line.app().add_subcommand(
      "what-if", "Find how much more load fits, and what a slow operation does");
  command.footer(what_if_examples);
  add_text(command, "SCENARIO", flags.scenario, "", "A scenario file")->required();
  command.add_option("--operation", flags.operations, "Default: the five that do most work")
      ->type_name("NAME")
      ->allow_extra_args(false);
  add_text(command, "--slowdown", flags.slowdown, "N", "How many times slower (default: 10)");
  add_text(command, "--variant", flags.variant, "NAME", "Default: the first that has a guard");
  add_text(command, "--seed", flags.seed, "N", "Fixes every random choice (default: 1)");
  command.add_flag("--json", flags.json, "Print JSON");
  line.on(command, [&flags] { return run_what_if(flags); });
}

void add_simulate(CommandLine& line) {
  auto& flags = line.make_flags<SimulateFlags>();
  auto& command =
      *line.app().add_subcommand("simulate", "Play an outage in virtual time, and judge it");
  command.footer(std::string{where_scenarios_are} + simulate_examples);
  add_rehearsal_flags(command, flags);
  add_text(command, "--seed", flags.seed, "N", "Fixes every random choice (default: 1)");
  command.add_flag("--highest-load", flags.highest_load, "Search for the highest that recovers");
  line.on(command, [&flags] { return run_simulate(flags); });
}

void add_drill(CommandLine& line) {
  auto& flags = line.make_flags<DrillFlags>();
  auto& command =
      *line.app().add_subcommand("drill", "Play an outage on real sockets, and judge it");
  command.footer(std::string{where_scenarios_are} + drill_examples);
  add_rehearsal_flags(command, flags);
  add_text(command, "--admin", flags.admin, "ADDR", "Serve the guard's live page meanwhile");
  command.add_flag("--allow-remote", flags.allow_remote, "Allow services that are not on loopback")
      ->disable_flag_override();
  line.on(command, [&flags] { return run_drill(flags); });
}

void add_demo(CommandLine& line) {
  auto& command = *line.app().add_subcommand(
      "demo", "Slow one endpoint of a service, without and with the proxy");
  command.footer(demo_examples);
  line.on(command, run_demo);
}

}  // namespace

void add_rehearsal_commands(CommandLine& line) {
  add_scenario(line);
  add_what_if(line);
  add_simulate(line);
  add_drill(line);
  add_demo(line);
}

}  // namespace seawall::cli
