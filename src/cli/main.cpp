// The program: it gathers the commands, runs one, and turns its failure into an exit status.
#include <csignal>
#include <cstdio>
#include <iostream>
#include <string>

#include "cli/commands.hpp"
#include "cli/usage/command_line.hpp"
#include "config/diagnostics.hpp"

namespace seawall::cli {
namespace {

constexpr auto overview = R"(Examples:
  seawall demo
  seawall simulate scenarios/checkout.yaml
  seawall drill scenarios/retry-storm.yaml
  seawall proxy --listen 8080 --upstream 127.0.0.1:9000
  seawall check seawall.yaml && seawall proxy --config seawall.yaml

The manual is in docs/ of the sources, or in /usr/share/doc/seawall from the package.

Exit status: 0 fine, 1 failed, 2 bad usage or file, 3 inconclusive.)";

ExitStatus run(int argc, char** argv) {
  CommandLine line{argc, argv};
  line.app().set_version_flag("--version", "seawall " SEAWALL_VERSION,
                              "Print the version and exit");
  add_proxy_commands(line);
  add_rehearsal_commands(line);
  add_keys_commands(line);
  add_lease_commands(line);
  add_schema_commands(line);
  // Last, since a command inherits the footer that its parent has when it is added.
  line.app().footer(std::string{where_scenarios_are} + overview);
  return line.run();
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
