// The flags and help of `keys`.
#include "cli/keys.hpp"

#include <string>

#include "cli/usage/command_line.hpp"

namespace seawall::cli {
namespace {

constexpr auto keys_examples =
    R"(A key is unknown when its request may or may not have had its effect. Find out which from the
upstream, and then resolve it.

Examples:
  seawall keys list --config seawall.yaml --state unknown
  seawall keys show order-17 --config seawall.yaml
  seawall keys resolve order-17 --config seawall.yaml --status 201 --body '{"paid": true}'
  seawall keys resolve order-18 --store postgres://seawall@db/shop --free)";

CLI::App& add_keys_action(CLI::App& keys, const std::string& name, const std::string& description,
                          KeysFlags& flags) {
  auto& action = *keys.add_subcommand(name, description);
  if (name != "list") {
    add_text(action, "KEY", flags.key, "", "The idempotency key")->required();
  }
  add_text(action, "--store", flags.store, "URL", "Default: sqlite:seawall.db");
  add_text(action, "--config", flags.config, "FILE", "Use the store of this proxy");
  add_text(action, "--scope", flags.scope, "SCOPE", "Only this caller's, as `list` prints it");
  return action;
}

}  // namespace

void add_keys_commands(CommandLine& line) {
  auto& flags = line.make_flags<KeysFlags>();
  auto& keys = *line.app().add_subcommand("keys", "List, show and resolve idempotency keys");
  keys.footer(keys_examples)->require_subcommand(1);
  auto& list = add_keys_action(keys, "list", "List keys, the newest first", flags);
  add_text(list, "--state", flags.state, "STATE", "Only those pending, unknown or done");
  add_text(list, "--limit", flags.limit, "N", "Default: 100");
  list.add_flag("--json", flags.json, "Print JSON");
  auto& show = add_keys_action(keys, "show", "Show a key and its result", flags);
  show.add_flag("--json", flags.json, "Print JSON");
  auto& resolve = add_keys_action(keys, "resolve", "Settle an unknown outcome", flags);
  resolve.add_flag("--free", flags.free, "It did not happen: a repeat may go ahead");
  add_text(resolve, "--status", flags.status, "CODE", "It happened: repeats get this status");
  add_text(resolve, "--body", flags.body, "TEXT", "And this body");
  add_text(resolve, "--content-type", flags.content_type, "TYPE", "Of the body");
  add_text(resolve, "--result", flags.result, "TEXT", "It happened, for a key of the library");
  line.on(list, [&flags] { return run_keys_list(flags); });
  line.on(show, [&flags] { return run_keys_show(flags); });
  line.on(resolve, [&flags] { return run_keys_resolve(flags); });
}

}  // namespace seawall::cli
