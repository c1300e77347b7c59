// The flags and help of `proxy`, `drain` and `check`.
#include "cli/proxy.hpp"

#include <optional>
#include <string>
#include <vector>

#include "cli/commands.hpp"
#include "cli/usage/command_line.hpp"

namespace seawall::cli {
namespace {

constexpr auto proxy_examples =
    R"(ADDR is host:port, [::1]:8080 or unix:PATH. A port alone is on loopback; to accept other
hosts' requests, listen on 0.0.0.0:PORT. An upstream may also be https://host,
h2c://host:port for gRPC, or kubernetes://service.namespace:port (or h2c+kubernetes://, or
https+kubernetes://). SOCKET is a path, or @NAME for a Unix socket with no file. A value may hold
${VARIABLE} or ${VARIABLE:-default}. The controls of --admin need a token in SEAWALL_ADMIN_TOKEN.

Examples:
  seawall proxy --listen 8080 --upstream 9000
  seawall proxy --listen 0.0.0.0:80 --upstream app1:9000 --upstream app2:9000 --deadline 2s
  seawall proxy --listen 8080 --upstream h2c://127.0.0.1:50051 --admin 9901
  seawall proxy --config seawall.yaml --watch
  seawall proxy --config seawall.yaml --control /run/app/seawall.sock --take-over

SIGHUP reloads, SIGTERM finishes the requests under way and stops, SIGINT stops at once.)";

constexpr auto drain_examples =
    R"(The proxy fails /readyz, serves for its drain delay, closes its inbound listeners and finishes
their requests. It keeps its outbound listeners and its admin listener until SIGTERM.

Example, for the preStop hook of a sidecar:
  seawall drain --control @seawall

Exit status: 0 if the requests finished; 1 if the drain timed out, or no proxy is there.)";

constexpr auto check_examples =
    R"(Each mistake is printed as FILE:LINE:COLUMN with its cause, and the exit status is 2.
Warnings, of numbers that do not add up, leave it 0.

Examples:
  seawall check staging.yaml production.yaml
  seawall check scenarios/amplification.yaml)";

CLI::Option* add_list(CLI::App& command, const std::string& name, std::vector<std::string>& values,
                      const std::string& type, const std::string& description) {
  return command.add_option(name, values, description)->type_name(type);
}

/// The flags that a file replaces.
std::vector<CLI::Option*> add_service_flags(CLI::App& command, ProxyFlags& flags) {
  return {
      add_text(command, "--listen", flags.listen, "ADDR", "Where to accept requests"),
      add_list(command, "--upstream", flags.upstreams, "ADDR",
               "The service; repeat it, or use commas, for replicas"),
      add_text(command, "--deadline", flags.deadline, "TIME",
               "The longest wait for a response (default: 30s)"),
      add_text(command, "--zone", flags.zone, "NAME", "Prefer the pods that are in this zone"),
      add_list(command, "--unguarded", flags.unguarded, "PATH",
               "Never refuse or retry what is under PATH, such as probes"),
      add_list(command, "--trusted-peer", flags.trusted_peers, "CIDR",
               "Believe what these peers say of the client and its deadline"),
      add_text(command, "--client-address-header", flags.client_address_header, "NAME",
               "The header in which they name the client, or off"),
      command.add_flag("--proxy-protocol", flags.proxy_protocol,
                       "They begin each connection with the PROXY protocol"),
      command.add_flag("--outbound", flags.outbound,
                       "The clients are an application beside the proxy"),
  };
}

void add_process_flags(CLI::App& command, ProxyFlags& flags) {
  add_text(command, "--config", flags.config, "FILE", "Read routes and upstreams from a YAML file");
  command.add_flag("--watch", flags.watch, "Reload when FILE or a certificate changes");
  add_text(command, "--admin", flags.admin, "ADDR", "Serve metrics, controls and a live page");
  command.add_flag("--observe", flags.observe, "Count what would be refused, and refuse nothing");
  command.add_flag("--access-log", flags.access_log, "Print a line of JSON for each request");
  add_text(command, "--name", flags.name, "NAME",
           "This proxy's name in headers (default: seawall)");
  add_text(command, "--threads", flags.threads, "N", "Default: as many as the CPU quota allows");
  add_text(command, "--drain-delay", flags.drain_delay, "TIME",
           "How long a drain first serves as usual (default: 0s)");
  add_text(command, "--drain-timeout", flags.drain_timeout, "TIME",
           "How long requests then have to finish (default: 20s)");
  add_text(command, "--control", flags.control, "SOCKET",
           "Obey `seawall drain` and --take-over on this socket");
  command.add_flag("--take-over", flags.take_over,
                   "Replace the proxy at SOCKET, refusing no connection");
}

void add_proxy(CommandLine& line) {
  auto& flags = line.make_flags<ProxyFlags>();
  auto& command = *line.app().add_subcommand("proxy", "Protect an HTTP or gRPC service");
  command.footer(proxy_examples);
  const auto service_flags = add_service_flags(command, flags);
  add_process_flags(command, flags);
  line.on(command, [&flags, service_flags] {
    for (const CLI::Option* option : service_flags) {
      if (flags.config && option->count() > 0) {
        throw BadUsage{"--config replaces " + option->get_name() + "; put it in the file"};
      }
    }
    return run_proxy(flags);
  });
}

void add_drain(CommandLine& line) {
  auto& control = line.make_flags<std::string>();
  auto& command = *line.app().add_subcommand("drain", "Make a running proxy finish its requests");
  command.footer(drain_examples);
  command.add_option("--control", control, "As the proxy was given it")
      ->type_name("SOCKET")
      ->required();
  line.on(command, [&control] { return run_drain(control); });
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
  add_drain(line);
  add_check(line);
}

}  // namespace seawall::cli
