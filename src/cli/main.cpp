// The command line. This is the one file that includes CLI11, which is slow to compile.
#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <iostream>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <sys/resource.h>

#include "cli/commands.hpp"
#include "cli/drill.hpp"
#include "cli/keys.hpp"
#include "cli/lease.hpp"
#include "cli/simulate.hpp"
#include "config/diagnostics.hpp"

namespace seawall::cli {
namespace {

constexpr auto where_scenarios_are =
    "The folder scenarios/ is in the sources, or in /usr/share/seawall from the package.\n\n";

constexpr auto overview = R"(Examples:
  seawall demo
  seawall simulate scenarios/checkout.yaml
  seawall drill scenarios/retry-storm.yaml
  seawall proxy --listen 8080 --upstream 127.0.0.1:9000
  seawall check seawall.yaml && seawall proxy --config seawall.yaml

The manual is in docs/ of the sources, or in /usr/share/doc/seawall from the package.

Exit status: 0 fine, 1 failed, 2 bad usage or file, 3 inconclusive.)";

constexpr auto proxy_examples =
    R"(ADDR is host:port, [::1]:8080 or unix:PATH. A port alone is on loopback; to accept other
hosts' requests, listen on 0.0.0.0:PORT. An upstream may also be https://host, or
h2c://host:port for gRPC. The controls of --admin need a token in SEAWALL_ADMIN_TOKEN.

Examples:
  seawall proxy --listen 8080 --upstream 9000
  seawall proxy --listen 0.0.0.0:80 --upstream app1:9000 --upstream app2:9000 --deadline 2s
  seawall proxy --listen 8080 --upstream h2c://127.0.0.1:50051 --admin 9901
  seawall proxy --config seawall.yaml --watch

SIGHUP reloads, SIGTERM finishes the requests under way and stops, SIGINT stops at once.)";

constexpr auto check_examples =
    R"(Each mistake is printed as FILE:LINE:COLUMN with its cause, and the exit status is 2.
Warnings, of numbers that do not add up, leave it 0.

Examples:
  seawall check staging.yaml production.yaml
  seawall check scenarios/amplification.yaml)";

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

constexpr auto keys_examples =
    R"(A key is unknown when its request may or may not have had its effect. Find out which from the
upstream, and then resolve it.

Examples:
  seawall keys list --config seawall.yaml --state unknown
  seawall keys show order-17 --config seawall.yaml
  seawall keys resolve order-17 --config seawall.yaml --status 201 --body '{"paid": true}'
  seawall keys resolve order-18 --store postgres://seawall@db/shop --free)";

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

CLI::Option* add_text(CLI::App& command, const std::string& name, std::optional<std::string>& value,
                      const std::string& type, const std::string& description) {
  const auto store = [&value](const std::string& text) { value = text; };
  return command.add_option_function<std::string>(name, store, description)->type_name(type);
}

CLI::App* add_proxy(CLI::App& app, ProxyFlags& flags) {
  auto& command = *app.add_subcommand("proxy", "Protect an HTTP or gRPC service");
  command.footer(proxy_examples);
  auto* listen = add_text(command, "--listen", flags.listen, "ADDR", "Where to accept requests");
  auto* upstream = command
                       .add_option("--upstream", flags.upstreams,
                                   "The service; repeat it, or use commas, for replicas")
                       ->type_name("ADDR")
                       ->delimiter(',');
  auto* deadline = add_text(command, "--deadline", flags.deadline, "TIME",
                            "The longest wait for a response (default: 30s)");
  add_text(command, "--threads", flags.threads, "N", "Default: as many as the CPU quota allows");
  add_text(command, "--config", flags.config, "FILE", "Read routes and upstreams from a YAML file");
  command.add_flag("--watch", flags.watch, "Reload when FILE or a certificate changes");
  add_text(command, "--admin", flags.admin, "ADDR", "Serve metrics, controls and a live page");
  command.callback([&flags, listen, upstream, deadline] {
    if (flags.config && listen->count() + upstream->count() + deadline->count() > 0) {
      throw BadUsage{"--config replaces --listen, --upstream and --deadline; put them in the file"};
    }
  });
  return &command;
}

CLI::App* add_check(CLI::App& app, std::vector<std::string>& files) {
  auto* command = app.add_subcommand("check", "Find the mistakes in configurations and scenarios");
  command->footer(std::string{where_scenarios_are} + check_examples);
  command->add_option("FILE", files, "A file for `seawall proxy --config`, or a scenario")
      ->type_name("")
      ->required();
  return command;
}

void add_rehearsal_flags(CLI::App& command, RehearsalFlags& flags) {
  add_text(command, "SCENARIO", flags.scenario, "", "A scenario file")->required();
  add_text(command, "--variant", flags.variant, "NAME", "Play only this variant");
  add_text(command, "--scale", flags.scale, "N", "Make the load and the services N times as large");
  command.add_flag("--json", flags.json, "Print JSON");
  add_text(command, "--report", flags.report, "FILE", "Write an HTML page with charts");
}

CLI::App* add_simulate(CLI::App& app, SimulateFlags& flags) {
  auto& command = *app.add_subcommand("simulate", "Play an outage in virtual time, and judge it");
  command.footer(std::string{where_scenarios_are} + simulate_examples);
  add_rehearsal_flags(command, flags);
  add_text(command, "--seed", flags.seed, "N", "Fixes every random choice (default: 1)");
  command.add_flag("--highest-load", flags.highest_load, "Search for the highest that recovers");
  return &command;
}

CLI::App* add_drill(CLI::App& app, DrillFlags& flags) {
  auto& command = *app.add_subcommand("drill", "Play an outage on real sockets, and judge it");
  command.footer(std::string{where_scenarios_are} + drill_examples);
  add_rehearsal_flags(command, flags);
  add_text(command, "--admin", flags.admin, "ADDR", "Serve the guard's live page meanwhile");
  command.add_flag("--allow-remote", flags.allow_remote, "Allow services that are not on loopback")
      ->disable_flag_override();
  return &command;
}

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

CLI::App* add_keys(CLI::App& app, KeysFlags& flags) {
  auto& keys = *app.add_subcommand("keys", "List, show and resolve idempotency keys");
  keys.footer(keys_examples)->require_subcommand(1);
  auto& list = add_keys_action(keys, "list", "List keys, the newest first", flags);
  add_text(list, "--state", flags.state, "STATE", "Only those pending, unknown or done");
  add_text(list, "--limit", flags.limit, "N", "Default: 100");
  list.add_flag("--json", flags.json, "Print JSON");
  add_keys_action(keys, "show", "Show a key and its result", flags)
      .add_flag("--json", flags.json, "Print JSON");
  auto& resolve = add_keys_action(keys, "resolve", "Settle an unknown outcome", flags);
  resolve.add_flag("--free", flags.free, "It did not happen: a repeat may go ahead");
  add_text(resolve, "--status", flags.status, "CODE", "It happened: repeats get this status");
  add_text(resolve, "--body", flags.body, "TEXT", "And this body");
  add_text(resolve, "--content-type", flags.content_type, "TYPE", "Of the body");
  add_text(resolve, "--result", flags.result, "TEXT", "It happened, for a key of the library");
  return &keys;
}

ExitStatus run_keys(const CLI::App& keys, const KeysFlags& flags) {
  if (keys.got_subcommand("list")) {
    return run_keys_list(flags);
  }
  return keys.got_subcommand("show") ? run_keys_show(flags) : run_keys_resolve(flags);
}

CLI::App* add_lease(CLI::App& app, LeaseFlags& flags) {
  auto& lease = *app.add_subcommand("lease", "Run a program on one host at a time");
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
  run.callback([&flags] {
    if (flags.command.empty()) {
      throw BadUsage{"the command is missing; put it last, after --"};
    }
  });
  return &lease;
}

/// Takes the command of `lease run` off the arguments, since the parser would rewrite some words.
std::vector<std::string> take_command(int& argc, char** argv) {
  char** const end = argv + argc;
  char** const mark = std::find(argv, end, std::string_view{"--"});
  if (mark == end || std::string_view{argv[1]} != "lease") {
    return {};
  }
  argc = static_cast<int>(mark - argv);
  return {mark + 1, end};
}

/// Says what was probably meant by the first argument that the parser had no use for.
[[noreturn]] void reject_extra(const CLI::App& app) {
  auto chosen = app.get_subcommands();
  if (!chosen.empty() && !chosen.front()->get_subcommands().empty()) {
    chosen = chosen.front()->get_subcommands();
  }
  const auto extra = app.remaining(true).front();
  std::vector<std::string> names;
  if (chosen.empty()) {
    for (const auto* command : app.get_subcommands({})) {
      names.push_back(command->get_name());
    }
  } else {
    for (const auto* option : chosen.front()->get_options()) {
      if (option->nonpositional() && !option->get_group().empty()) {
        names.push_back(option->get_name());
      }
    }
  }
  const bool is_file =
      !extra.starts_with('-') && (extra.ends_with(".yaml") || extra.ends_with(".yml"));
  if (is_file && std::ranges::count(names, "--config") > 0) {
    throw BadUsage{"unexpected argument " + config::quote(extra) + "; put --config before it"};
  }
  if (extra == "help") {
    throw BadUsage{R"(unexpected argument "help"; did you mean "--help"?)"};
  }
  if (extra == "--config" && !chosen.empty() && chosen.front()->get_name() == "check") {
    throw BadUsage{R"(unexpected argument "--config"; give the file by itself)"};
  }
  const std::vector<std::string_view> known(names.begin(), names.end());
  throw BadUsage{(chosen.empty() ? "unknown command " : "unexpected argument ") +
                 config::quote(extra) + "; " + config::suggest(extra, known)};
}

void prepare_for_sockets() {
  std::signal(SIGPIPE, SIG_IGN);
  // The usual soft limit of 1024 is there for select(), and would cap a proxy at 500 requests.
  rlimit files{};
  if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
}

ExitStatus run(int argc, char** argv) {
  CLI::App app{"Seawall keeps a local failure local.", "seawall"};
  app.set_version_flag("--version", "seawall " SEAWALL_VERSION, "Print the version and exit");
  app.require_subcommand(0, 1);
  app.allow_extras();

  ProxyFlags flags;
  std::vector<std::string> files;
  const auto* proxy = add_proxy(app, flags);
  const auto* check = add_check(app, files);
  SimulateFlags simulate_flags;
  const auto* simulate = add_simulate(app, simulate_flags);
  DrillFlags drill_flags;
  const auto* drill = add_drill(app, drill_flags);
  KeysFlags keys_flags;
  const auto* keys = add_keys(app, keys_flags);
  LeaseFlags lease_flags;
  lease_flags.command_line = {argv[0], argv[argc - 1] + std::strlen(argv[argc - 1])};
  lease_flags.command = take_command(argc, argv);
  const auto* lease = add_lease(app, lease_flags);
  const auto* demo =
      app.add_subcommand("demo", "Slow one endpoint of a service, without and with the proxy")
          ->footer(demo_examples);
  app.footer(std::string{where_scenarios_are} + overview);

  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& help_or_version) {
    app.exit(help_or_version);
    return ExitStatus::fine;
  } catch (const CLI::ParseError& error) {
    throw BadUsage{error.what()};
  }
  if (app.remaining_size(true) > 0) {
    reject_extra(app);
  }
  if (lease->got_subcommand("run")) {
    return run_under_lease(lease_flags);
  }
  // This comes after `lease run`, whose command would inherit these settings.
  prepare_for_sockets();
  if (lease->parsed()) {
    return show_leases(lease_flags);
  }
  if (proxy->parsed()) {
    return run_proxy(flags);
  }
  if (check->parsed()) {
    return run_check(files);
  }
  if (simulate->parsed()) {
    return run_simulate(simulate_flags);
  }
  if (drill->parsed()) {
    return run_drill(drill_flags);
  }
  if (keys->parsed()) {
    return run_keys(*keys, keys_flags);
  }
  if (demo->parsed()) {
    return run_demo();
  }
  std::cerr << app.help();
  return ExitStatus::bad_input;
}

ExitStatus run_and_report(int argc, char** argv) {
  // A write past `ulimit -f` then fails as on a full disk. Unlike SIG_IGN, this is not inherited.
  std::signal(SIGXFSZ, [](int) {});
  try {
    const ExitStatus status = run(argc, argv);
    if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
      throw std::runtime_error{"cannot write to standard output"};
    }
    return status;
  } catch (const BadUsage& error) {
    std::cerr << "seawall: " << error.what() << "\nRun with --help for examples.\n";
    return ExitStatus::bad_input;
  } catch (const config::BadFile& error) {
    std::cerr << error.what() << '\n';
    return ExitStatus::bad_input;
  } catch (const std::exception& error) {
    std::cerr << "seawall: " << error.what() << '\n';
    return ExitStatus::failed;
  }
}

}  // namespace
}  // namespace seawall::cli

int main(int argc, char** argv) {
  return static_cast<int>(seawall::cli::run_and_report(argc, argv));
}
