// Runs a command for as long as a lease is known to be held, and no longer.
#pragma once

#include <csignal>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "process/descendants.hpp"
#include "process/spawn.hpp"
#include "store/lease/schedule.hpp"

namespace seawall::cli {

struct CommandEnding {
  /// As a shell gives it: 128 plus the number of a fatal signal, 127 if there is no such command.
  int status = 0;
  /// The command was stopped, or never started. Unless it says below why, the lease was in doubt.
  bool cut_short = false;
  /// It was cut short because the watchdog died.
  bool watchdog_died = false;
  /// It was cut short because it had run for `max_run`.
  bool timed_out = false;
};

/// A separate process that is the command's parent and adopts whatever the command leaves behind.
/// Unless it hears in time that the lease was renewed, it sends them all SIGTERM when the holder
/// should step down and SIGKILL shortly before expiry. That works even if this process is paused or
/// killed. If the watchdog is paused or killed, this process kills the command itself.
class Watchdog {
 public:
  /// Forks, so the process must have no other thread yet. The command will get `signal_mask`, and
  /// is stopped `max_run` after its start.
  /// The watchdog overwrites its copy of `command_line`, the memory of this process's arguments.
  Watchdog(const std::vector<std::string>& command, Duration ttl, Duration max_run,
           const sigset_t& signal_mask, std::span<char> command_line);
  /// Kills whatever still runs.
  ~Watchdog();
  Watchdog(const Watchdog&) = delete;
  Watchdog& operator=(const Watchdog&) = delete;

  /// The moment from which somebody else may hold the lease. Call it before `start`, too.
  void expires_at(store::Uptime expiry);
  void start(std::int64_t token) const;
  void forward(int signal) const;

  /// Set once nothing that the command started is left. Does not wait for that. Call it often.
  [[nodiscard]] std::optional<CommandEnding> ending();

 private:
  Duration ttl_;
  store::Uptime expiry_{};
  process::Descendants descendants_;
  process::Helper helper_;
};

}  // namespace seawall::cli
