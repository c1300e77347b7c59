// The flags and help of `simulate`, `drill` and `demo`.
#include <string>

#include "cli/commands.hpp"
#include "cli/drill.hpp"
#include "cli/simulate.hpp"
#include "cli/usage/command_line.hpp"

namespace seawall::cli {
namespace {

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
  add_simulate(line);
  add_drill(line);
  add_demo(line);
}

}  // namespace seawall::cli
