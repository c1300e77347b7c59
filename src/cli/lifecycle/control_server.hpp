// The proxy's end of its control socket.
#pragma once

#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "cli/lifecycle/socket_table.hpp"
#include "net/acceptor.hpp"
#include "net/loop.hpp"

namespace seawall::proxy {
class EventLog;
}

namespace seawall::cli {

/// Belongs to the thread that runs its loop.
class ControlServer {
 public:
  struct Handlers {
    /// `report_drain` must follow.
    std::function<void()> on_drain;
    std::function<void()> on_taken_over;
  };

  ControlServer(net::Loop& loop, std::shared_ptr<net::ListeningSocket> socket,
                const SocketTable& sockets, proxy::EventLog& log, Handlers handlers);

  /// Answers all who have asked for a drain.
  void report_drain(bool complete);

 private:
  struct Client final : net::Watcher {
    Client(ControlServer& owner, net::Descriptor socket)
        : server(owner), connection(std::move(socket)) {}
    void on_events(std::uint32_t /*events*/) override { server.read_from(*this); }

    ControlServer& server;
    /// Empty once it has ended.
    net::Descriptor connection;
    bool awaits_drain = false;
  };

  void accept(net::Descriptor connection);
  void read_from(Client& client);
  void answer(Client& client, std::string_view request);
  void begin_takeover(const Client& client);
  void lend(const std::string& name);
  void finish_takeover();
  void call_off_takeover();
  void tidy();

  net::Loop& loop_;
  const SocketTable& sockets_;
  proxy::EventLog& log_;
  Handlers handlers_;
  std::list<Client> clients_;
  /// Set during a takeover.
  const Client* successor_ = nullptr;
  NamedSockets lent_;
  bool taken_over_ = false;
  /// A watcher must outlive the events at hand, so it is destroyed by this.
  net::Task tidy_{loop_, [this] { tidy(); }};
  std::optional<net::Acceptor> acceptor_;
};

}  // namespace seawall::cli
