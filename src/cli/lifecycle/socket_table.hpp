// Where the process's listening sockets come from: systemd, the proxy that it replaces, or `bind`.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cli/lifecycle/control_client.hpp"
#include "cli/lifecycle/systemd.hpp"
#include "net/listening_socket.hpp"

namespace seawall::cli {

/// For one thread at a time.
class SocketTable {
 public:
  /// Takes the sockets that systemd passed, so it must come before any descriptor is opened.
  SocketTable() : activated_(take_activated_sockets()) {}

  [[nodiscard]] bool has_activated_sockets() const { return !activated_.empty(); }
  /// Throws `BadUsage` if systemd listens anywhere else, since clients there would wait for ever.
  void require_activated_among(const std::vector<net::Address>& addresses) const;

  /// From now on `open` asks the proxy at `control` first, if there is one. That proxy goes on
  /// serving, and is none the worse if this process ends before `finish_takeover`.
  void begin_takeover(const net::Address& control);
  [[nodiscard]] bool has_predecessor() const { return predecessor_.has_value(); }
  /// Tells that proxy to drain. Returns whether there was one.
  bool finish_takeover();

  [[nodiscard]] std::shared_ptr<net::ListeningSocket> open(const net::Address& address,
                                                           std::optional<mode_t> mode = {},
                                                           int type = SOCK_STREAM);
  /// Null unless a socket of this `net::canonical_name` is open, and clients can reach it.
  [[nodiscard]] std::shared_ptr<net::ListeningSocket> find(const std::string& name) const;
  /// Of the sockets that `find` gives.
  [[nodiscard]] std::vector<std::string> names() const;

 private:
  /// Empty unless a predecessor has a socket of this name.
  [[nodiscard]] net::Descriptor inherit(const std::string& name) const;
  [[nodiscard]] std::shared_ptr<net::ListeningSocket> activated_for(
      const net::Address& address) const;

  NamedSockets activated_;
  std::optional<ControlClient> predecessor_;
  std::map<std::string, std::weak_ptr<net::ListeningSocket>> opened_;
};

}  // namespace seawall::cli
