// seawall proxy, and seawall drain
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/commands.hpp"

namespace seawall::cli {

struct ProxyFlags {
  std::optional<std::string> config;
  bool watch = false;

  /// These describe one service, in place of a file.
  std::optional<std::string> listen;
  std::vector<std::string> upstreams;
  std::optional<std::string> deadline;
  std::optional<std::string> zone;
  std::vector<std::string> unguarded;
  std::vector<std::string> trusted_peers;
  std::optional<std::string> client_address_header;
  bool proxy_protocol = false;
  bool outbound = false;

  /// These override the file.
  std::optional<std::string> name;
  std::optional<std::string> threads;
  std::optional<std::string> admin;
  std::optional<std::string> drain_delay;
  std::optional<std::string> drain_timeout;
  bool observe = false;
  bool access_log = false;

  std::optional<std::string> control;
  bool take_over = false;
};

/// Serves until SIGINT, or a drain after SIGTERM or a takeover. The process must have no other
/// thread yet.
ExitStatus run_proxy(const ProxyFlags& flags);

ExitStatus run_drain(const std::string& control);

}  // namespace seawall::cli
