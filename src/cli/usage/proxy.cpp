// The flags and help of `proxy` and `check`.
#include <string>
#include <vector>

#include "cli/commands.hpp"
#include "cli/usage/command_line.hpp"

namespace seawall::cli {
namespace {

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

void add_proxy(CommandLine& line) {
  auto& flags = line.make_flags<ProxyFlags>();
  auto& command = *line.app().add_subcommand("proxy", "Protect an HTTP or gRPC service");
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
  line.on(command, [&flags, listen, upstream, deadline] {
    if (flags.config && listen->count() + upstream->count() + deadline->count() > 0) {
      throw BadUsage{"--config replaces --listen, --upstream and --deadline; put them in the file"};
    }
    return run_proxy(flags);
  });
}

void add_check(CommandLine& line) {
  auto& files = line.make_flags<std::vector<std::string>>();
  auto& command =
      *line.app().add_subcommand("check", "Find the mistakes in configurations and scenarios");
  command.footer(std::string{where_scenarios_are} + check_examples);
  command.add_option("FILE", files, "A file for `seawall proxy --config`, or a scenario")
      ->type_name("")
      ->required();
  line.on(command, [&files] { return run_check(files); });
}

}  // namespace

void add_proxy_commands(CommandLine& line) {
  add_proxy(line);
  add_check(line);
}

}  // namespace seawall::cli
