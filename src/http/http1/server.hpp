// The server's side of HTTP/1.1, and the way in to HTTP/2.
#pragma once

#include <optional>
#include <vector>

#include "http/http2/server.hpp"
#include "http/stream.hpp"
#include "http/tunnel.hpp"
#include "net/object_pool.hpp"

namespace seawall::http {

/// One thread's connections from clients. Destroying it closes them and tells no handler.
class Server {
 public:
  Server(net::Loop& loop, const Limits& limits);
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  ~Server();

  /// The client's first bytes tell its protocol. With `tls`, the handshake has
  /// `Limits::head_timeout` to finish.
  void serve(net::Descriptor socket, Peer peer, RequestHandler& service,
             std::shared_ptr<const net::TlsServer> tls = {});

  /// For a service that gives large answers whole, of which HTTP/2 would let one connection hold
  /// hundreds unread.
  void speak_only_http1() noexcept { takes_http2_ = false; }

  /// For each connection with no request under way, adds how long that has been so.
  void list_idle(std::vector<Duration>& spans);
  /// Closes the connections that have had no request under way for `span`.
  void close_idle(Duration span);
  /// Closes all HTTP/1.1 connections but the `count` that came last, whatever they are doing.
  void keep_newest(std::size_t count);

  /// From now on every response is its connection's last, and says so. A connection with no request
  /// under way is given `grace` to bring one, since its client may be sending it this very moment.
  void drain(Duration grace);
  /// A tunnel has no last response to wait for, so each is told to go away within `span`.
  void end_websockets(Duration span) { tunnels_.end_within(span); }

 private:
  class Connection;
  struct Request;

  net::Loop& loop_;
  Limits limits_;
  bool takes_http2_ = true;
  /// Set while draining.
  std::optional<Duration> grace_;
  /// Lent to a connection for the length of one request.
  net::ObjectPool<Request> requests_;
  net::ObjectPool<Connection> connections_;
  Tunnels tunnels_{loop_, limits_.websocket_idle_timeout};
  http2::Server http2_{loop_, limits_};
};

}  // namespace seawall::http
