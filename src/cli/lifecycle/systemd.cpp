#include "cli/lifecycle/systemd.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include "base/count.hpp"
#include "cli/commands.hpp"
#include "config/variables.hpp"
#include "process/spawn.hpp"

namespace seawall::cli {
namespace {

/// -1 if the descriptor is not a socket.
int socket_option(const net::Descriptor& socket, int option) {
  int value = 0;
  socklen_t size = sizeof value;
  return getsockopt(socket.number(), SOL_SOCKET, option, &value, &size) == 0 ? value : -1;
}

}  // namespace

NamedSockets take_activated_sockets() {
  auto environment = config::process_environment();
  NamedSockets sockets;
  if (environment["LISTEN_PID"] != std::to_string(getpid())) {
    return sockets;
  }
  const auto count = engine::parse_count(environment["LISTEN_FDS"]).value_or(0);
  for (int number = STDERR_FILENO + 1; sockets.size() < count; ++number) {
    net::Descriptor socket{number};
    net::Address address;
    socklen_t size = net::Address::raw_size;
    if (socket_option(socket, SO_TYPE) != SOCK_STREAM ||
        socket_option(socket, SO_ACCEPTCONN) != 1 ||
        getsockname(number, address.raw(), &size) != 0) {
      throw BadUsage{fmt::format(
          "descriptor {} from systemd is not a listening socket; use ListenStream= and Accept=no",
          number)};
    }
    const std::string name = net::canonical_name(address);
    if (sockets.contains(name)) {
      throw BadUsage{fmt::format("systemd passed two sockets on {}; remove one", name)};
    }
    sockets[name] = std::make_shared<net::ListeningSocket>(std::move(socket), address);
  }
  return sockets;
}

ServiceManager::ServiceManager() {
  auto environment = config::process_environment();
  const std::string& name = environment["NOTIFY_SOCKET"];
  if (name.empty()) {
    return;
  }
  manager_ = net::unix_address(name);
  socket_ = net::Descriptor{process::checked(
      socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), "cannot notify systemd")};
  const std::string& watched = environment["WATCHDOG_PID"];
  const auto span = engine::parse_count(environment["WATCHDOG_USEC"]).value_or(0);
  if (span > 0 && (watched.empty() || watched == std::to_string(getpid()))) {
    watchdog_.emplace(span);
  }
}

void ServiceManager::reloading() const {
  // The steady clock is CLOCK_MONOTONIC.
  const auto now = std::chrono::steady_clock::now().time_since_epoch();
  notify(fmt::format("RELOADING=1\nMONOTONIC_USEC={}", now / std::chrono::microseconds{1}));
}

void ServiceManager::notify(std::string_view lines) const {
  if (socket_) {
    sendto(socket_.number(), lines.data(), lines.size(), MSG_NOSIGNAL, manager_.raw(),
           net::size_of(manager_));
  }
}

}  // namespace seawall::cli
