// Accepts the connections of a listening socket.
#pragma once

#include <functional>
#include <limits>
#include <memory>

#include "net/address.hpp"
#include "net/listening_socket.hpp"
#include "net/loop.hpp"

namespace seawall::net {

/// Leaves the last quarter of the process's descriptors for outgoing connections, without which
/// no client could be served. Clients beyond that wait in the kernel's backlog.
class Acceptor final : private Watcher {
 public:
  using OnAccept = std::function<void(Descriptor, const Address& peer)>;

  /// `on_shortage` is called now and then for as long as descriptors are short.
  Acceptor(Loop& loop, std::shared_ptr<ListeningSocket> socket, OnAccept on_accept,
           std::function<void()> on_shortage);
  /// Binds a socket of its own, and throws as that does.
  Acceptor(Loop& loop, const Address& address, OnAccept on_accept,
           std::function<void()> on_shortage);
  Acceptor(const Acceptor&) = delete;
  Acceptor& operator=(const Acceptor&) = delete;
  ~Acceptor();

  /// What the process's limit on descriptors leaves for all acceptors together.
  [[nodiscard]] static int most_connections() noexcept { return getdtablesize() / 4 * 3; }

  /// Accepts the clients that the kernel has already let in, which closing would reset. Those of a
  /// shared socket are left for the other process.
  void empty_backlog();

  [[nodiscard]] std::uint16_t port() const noexcept { return socket_->port(); }
  [[nodiscard]] const ListeningSocket& socket() const noexcept { return *socket_; }
  /// For a listener that must stay reachable, and that bounds its own connections.
  void use_last_descriptors() noexcept { scarce_from_ = std::numeric_limits<int>::max(); }

 private:
  static constexpr int accepts_per_turn = 64;

  void on_events(std::uint32_t events) override;
  void accept_some(int most = accepts_per_turn);
  void back_off();
  void look_again();

  Loop& loop_;
  std::shared_ptr<ListeningSocket> socket_;
  OnAccept on_accept_;
  std::function<void()> on_shortage_;
  Task more_;
  Timer pause_;
  /// The kernel gives out the lowest free number, so one this high shows that few are left.
  int scarce_from_ = most_connections();
};

}  // namespace seawall::net
