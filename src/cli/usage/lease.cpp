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
  seawall lease run report --store etcd://a,b,c --max-run 1h --taken-status 0 -- ./report
  seawall lease show --store postgres://app@db/app

Exit status of `run`: the command's own; 0 if its --once KEY has succeeded before; that of
--taken-status or --store-status if it was not started; 124 if it outlasted --max-run; 3 if
it was stopped because the lease was in doubt, or its success was not recorded.)";

constexpr auto lease_show_examples = R"(Example:
  seawall lease show --store postgres://app@db/app)";

constexpr auto lease_keys_examples = R"(Examples:
  seawall lease keys backup --store postgres://app@db/app
  seawall lease forget backup --once 2027-01-31 --store postgres://app@db/app)";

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
  auto& keys = *lease.add_subcommand("keys", "List the --once keys that have succeeded");
  auto& forget = *lease.add_subcommand("forget", "Let a --once key run again");
  keys.footer(lease_keys_examples);
  forget.footer(lease_keys_examples);
  for (auto* command : {&run, &keys, &forget}) {
    add_text(*command, "NAME", flags.name, "", "The lease")->required();
  }
  add_text(show, "NAME", flags.name, "", "Default: all of them");
  for (auto* command : {&run, &show, &keys, &forget}) {
    command->add_option("--store", flags.store, "sqlite:FILE, postgres://... or etcd://...")
        ->type_name("URL")
        ->required();
  }
  add_text(run, "--ttl", flags.ttl, "TIME", "How long it outlives a dead holder (default: 10s)");
  run.add_flag("--wait", flags.wait, "Stand by until the lease is free")->disable_flag_override();
  add_text(run, "--max-wait", flags.max_wait, "TIME", "Stand by, but no longer than this");
  add_text(run, "--max-run", flags.max_run, "TIME", "Stop the command after this long");
  add_text(run, "--taken-status", flags.taken_status, "N",
           "Exit with this if the lease is taken (default: 1)");
  add_text(run, "--store-status", flags.store_status, "N",
           "Exit with this if the store fails (default: 1)");
  add_text(run, "--once", flags.once, "KEY", "Do nothing if a run with this key has succeeded");
  add_text(run, "--owner", flags.owner, "TEXT", "The holder's name (default: HOST:PID)");
  add_text(run, "--soft-lock", flags.soft_lock, "URL", "A Redis that keeps waiters off the store");
  add_text(forget, "--once", flags.once, "KEY", "The key to forget")->required();
  for (auto* command : {&show, &keys}) {
    command->add_flag("--json", flags.json, "Print JSON");
  }
  line.on_launch(run, [&flags] {
    if (flags.command.empty()) {
      throw BadUsage{"the command is missing; put it last, after --"};
    }
    return run_under_lease(flags);
  });
  line.on(show, [&flags] { return show_leases(flags); });
  line.on(keys, [&flags] { return list_once_keys(flags); });
  line.on(forget, [&flags] { return forget_once_key(flags); });
}

}  // namespace seawall::cli
