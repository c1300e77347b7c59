// seawall lease run|show|keys|forget
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "cli/commands.hpp"

namespace seawall::cli {

struct LeaseFlags {
  std::optional<std::string> name;
  std::string store;
  std::optional<std::string> soft_lock;
  std::optional<std::string> ttl;
  std::optional<std::string> owner;
  std::optional<std::string> once;
  bool wait = false;
  std::optional<std::string> max_wait;
  std::optional<std::string> max_run;
  std::optional<std::string> taken_status;
  std::optional<std::string> store_status;
  bool json = false;
  std::vector<std::string> command;
  /// The memory that `ps` shows as this process's arguments.
  std::span<char> command_line;
};

/// Throws `BadUsage` unless the lease's name and the `--once` key, where given, can be stored.
void check_names(const LeaseFlags& flags);

/// Returns the command's own status if it ran to its end. The process must have no other thread
/// yet. The command inherits its limits and the signals that it ignores.
ExitStatus run_under_lease(const LeaseFlags& flags);

ExitStatus show_leases(const LeaseFlags& flags);
ExitStatus list_once_keys(const LeaseFlags& flags);
ExitStatus forget_once_key(const LeaseFlags& flags);

}  // namespace seawall::cli
