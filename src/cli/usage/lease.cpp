// The flags and help of `lease`.
#include "cli/lease.hpp"

#include "cli/usage/command_line.hpp"

namespace seawall::cli {
namespace {

constexpr auto lease_examples =
    R"(The command of `run` comes last, after --, and finds its token in SEAWALL_FENCING_TOKEN.

Examples:
  seawall lease run mailer --store sqlite:/var/lib/app/leases.db --wait -- ./mailer
  seawall lease run backup --store postgres://app@db/app --once $(date -I) -- ./backup
  seawall lease show --store postgres://app@db/app

Exit status of `run`: the command's own; 0 if its --once KEY has succeeded before; 1 if the
lease is taken or the store fails; 3 if the command was stopped, or its success was not
recorded.)";

constexpr auto lease_show_examples = R"(Example:
  seawall lease show --store postgres://app@db/app)";

}  // namespace

void add_lease_commands(CommandLine& line) {
  auto& flags = line.make_flags<LeaseFlags>();
  flags.command_line = line.memory();
  flags.command = line.trailing_words();
  auto& lease = *line.app().add_subcommand("lease", "Run a program on one host at a time");
  lease.footer(lease_examples)->require_subcommand(1);
  auto& run = *lease.add_subcommand("run", "Run a command while holding a lease");
  auto& show = *lease.add_subcommand("show", "List who holds which lease");
  show.footer(lease_show_examples);
  add_text(run, "NAME", flags.name, "", "The lease")->required();
  add_text(show, "NAME", flags.name, "", "Default: all of them");
  for (auto* command : {&run, &show}) {
    command->add_option("--store", flags.store, "sqlite:FILE, postgres://... or etcd://...")
        ->type_name("URL")
        ->required();
  }
  add_text(run, "--ttl", flags.ttl, "TIME", "How long it outlives a dead holder (default: 10s)");
  run.add_flag("--wait", flags.wait, "Stand by until the lease is free")->disable_flag_override();
  add_text(run, "--once", flags.once, "KEY", "Do nothing if a run with this key has succeeded");
  add_text(run, "--owner", flags.owner, "TEXT", "The holder's name (default: HOST:PID)");
  add_text(run, "--soft-lock", flags.soft_lock, "URL", "A Redis that keeps waiters off the store");
  line.on_launch(run, [&flags] {
    if (flags.command.empty()) {
      throw BadUsage{"the command is missing; put it last, after --"};
    }
    return run_under_lease(flags);
  });
  line.on(show, [&flags] { return show_leases(flags); });
}

}  // namespace seawall::cli
