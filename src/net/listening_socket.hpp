// A bound socket, which another process may hold too.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include <sys/types.h>

#include "net/address.hpp"
#include "net/descriptor.hpp"

namespace seawall::net {

/// A Unix socket's path, or "@NAME" for one in the abstract namespace, which has no file.
[[nodiscard]] Address unix_address(std::string name);
/// The length to give the kernel. That of an abstract address is part of its name.
[[nodiscard]] socklen_t size_of(const Address& address);
/// As `Address::text`, but the same in every process, however it spells the path.
[[nodiscard]] std::string canonical_name(const Address& address);

/// A Unix socket's file is removed at the end, unless the socket is shared. Thread-safe.
class ListeningSocket {
 public:
  /// The kernel lowers this to net.core.somaxconn.
  static constexpr int backlog = 65535;

  /// Throws `std::system_error`, naming the address, if it cannot be bound. A Unix socket's file
  /// takes the place of one that nobody listens on. It has the permissions `mode`, or else those
  /// that the umask leaves.
  explicit ListeningSocket(const Address& address, std::optional<mode_t> mode = {},
                           int type = SOCK_STREAM);
  /// Takes a socket on which another process has begun to listen at `address`. It is shared.
  ListeningSocket(Descriptor inherited, const Address& address);
  ListeningSocket(const ListeningSocket&) = delete;
  ListeningSocket& operator=(const ListeningSocket&) = delete;
  ~ListeningSocket();

  [[nodiscard]] const Descriptor& descriptor() const noexcept { return socket_; }
  [[nodiscard]] std::uint16_t port() const noexcept { return address_.port(); }
  /// False for a Unix socket whose file has been removed or replaced.
  [[nodiscard]] bool reachable() const;
  /// Changes the permissions of a Unix socket's file, if it is still there.
  void set_mode(mode_t mode) const;

  /// Whether it stays open in another process, which then sees to its file and its waiting clients.
  [[nodiscard]] bool shared() const noexcept { return shared_; }
  void set_shared(bool shared) noexcept { shared_ = shared; }

 private:
  [[nodiscard]] bool has_file() const;

  Descriptor socket_;
  Address address_;
  ino_t inode_ = 0;
  std::atomic<bool> shared_ = false;
};

/// Binds a socket, or finds one that this process was given. Throws as `ListeningSocket` does.
using OpenSocket =
    std::function<std::shared_ptr<ListeningSocket>(const Address&, std::optional<mode_t> mode)>;

}  // namespace seawall::net
