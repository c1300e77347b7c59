// Socket activation and notifications, as in sd_listen_fds(3) and sd_notify(3).
#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "net/listening_socket.hpp"

namespace seawall::cli {

/// By `net::canonical_name`.
using NamedSockets = std::map<std::string, std::shared_ptr<net::ListeningSocket>>;

/// Those that this process was started with. Call it once, before any descriptor is opened. Throws
/// `BadUsage` for one that is not a listening stream socket.
[[nodiscard]] NamedSockets take_activated_sockets();

/// Does nothing unless a service manager has asked to be told. Never waits.
class ServiceManager {
 public:
  ServiceManager();

  void ready() const { notify("READY=1"); }
  /// `ready` must follow, whatever becomes of the reload.
  void reloading() const;
  void stopping() const { notify("STOPPING=1"); }
  void alive() const { notify("WATCHDOG=1"); }

  /// How long the manager waits for `alive` before it ends this process.
  [[nodiscard]] std::optional<std::chrono::microseconds> watchdog() const { return watchdog_; }

 private:
  void notify(std::string_view lines) const;

  net::Descriptor socket_;
  net::Address manager_;
  std::optional<std::chrono::microseconds> watchdog_;
};

}  // namespace seawall::cli
