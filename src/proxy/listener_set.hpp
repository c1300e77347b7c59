// The proxy's listening sockets, which outlast a reload.
#pragma once

#include <array>
#include <functional>
#include <map>
#include <memory>
#include <string>

#include "net/acceptor.hpp"
#include "proxy/resources/connection_token.hpp"
#include "proxy/topology.hpp"

namespace seawall::proxy {

enum class Direction : std::uint8_t { inbound, outbound };

[[nodiscard]] inline Direction direction_of(const Listener& listener) {
  return listener.config.outbound ? Direction::outbound : Direction::inbound;
}

struct AcceptedSocket {
  net::Descriptor socket;
  net::Address peer;
  /// The listener's key.
  std::string listener;
  ConnectionToken token;
};

/// Belongs to the thread that runs its loop, except where it says otherwise.
class ListenerSet {
 public:
  /// `on_shortage` is as for an `Acceptor`. Without `open_socket`, each socket is bound afresh.
  ListenerSet(net::Loop& loop, net::OpenSocket open_socket,
              std::function<void(AcceptedSocket)> on_accept, std::function<void()> on_shortage);

  /// Listens where `topology` does, and nowhere else. Throws `std::system_error`, having changed
  /// nothing, if an address cannot be bound.
  void follow(const Topology& topology);
  void close(Direction direction);

  [[nodiscard]] std::uint16_t port(const Listener& listener) const;
  /// How many that came in this way are still open. Thread-safe.
  [[nodiscard]] std::size_t connections(Direction direction) const;

 private:
  struct Bound {
    std::unique_ptr<net::Acceptor> acceptor{};
    Direction direction = Direction::inbound;
  };

  [[nodiscard]] std::unique_ptr<net::Acceptor> open(const Listener& listener);
  void close_if(const std::function<bool(const std::string&, const Bound&)>& unwanted);

  net::Loop& loop_;
  net::OpenSocket open_socket_;
  std::function<void(AcceptedSocket)> on_accept_;
  std::function<void()> on_shortage_;
  /// By direction.
  const std::array<ConnectionToken, 2> tokens_{make_token(), make_token()};
  /// By the listener's key.
  std::map<std::string, Bound> listeners_;
};

}  // namespace seawall::proxy
