// What the commands share to declare their flags and help. Only this folder and main.cpp include
// CLI11, which is slow to compile; they are built as one unit.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "cli/commands.hpp"

namespace seawall::cli {

inline constexpr auto where_scenarios_are =
    "The folder scenarios/ is in the sources, or in /usr/share/seawall from the package.\n\n";

/// The program's commands, and what each of them does.
class CommandLine {
 public:
  using Action = std::function<ExitStatus()>;

  CommandLine(int argc, char** argv);

  [[nodiscard]] CLI::App& app() { return app_; }
  /// The memory that `ps` shows as this process's arguments.
  [[nodiscard]] std::span<char> memory() const { return memory_; }
  /// What follows the `--` of `lease run`. The parser never sees it, since it rewrites some words.
  [[nodiscard]] const std::vector<std::string>& trailing_words() const { return trailing_words_; }

  /// Storage for a command's flags, which lives as long as this object.
  template <class Flags>
  [[nodiscard]] Flags& make_flags() {
    return *static_cast<Flags*>(flags_.emplace_back(std::make_shared<Flags>()).get());
  }

  /// `action` runs if `command` is chosen, with SIGPIPE ignored and the limit on files raised.
  void on(CLI::App& command, Action action);
  /// As `on`, but changes nothing that another program would inherit.
  void on_launch(CLI::App& command, Action action);

  /// Parses the arguments, and runs the chosen command. Throws `BadUsage`.
  ExitStatus run();

 private:
  CLI::App app_{"Seawall keeps a local failure local.", "seawall"};
  std::span<char*> arguments_;
  std::span<char> memory_;
  std::vector<std::string> trailing_words_;
  std::vector<std::shared_ptr<void>> flags_;
  Action chosen_;
};

/// A flag or a positional argument that is kept as typed.
CLI::Option* add_text(CLI::App& command, const std::string& name, std::optional<std::string>& value,
                      const std::string& type, const std::string& description);

void add_proxy_commands(CommandLine& line);
void add_rehearsal_commands(CommandLine& line);
void add_keys_commands(CommandLine& line);
void add_lease_commands(CommandLine& line);
void add_schema_commands(CommandLine& line);

}  // namespace seawall::cli
