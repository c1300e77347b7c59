// The server's side of HTTP/2.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "http/stream.hpp"
#include "net/object_pool.hpp"
#include "net/socket.hpp"

namespace seawall::http::http2 {

/// The start of every HTTP/2 connection. No valid HTTP/1.1 request begins like this.
inline constexpr std::string_view preface = "PRI * HTTP/2.0";

/// One thread's connections from clients. Destroying it closes them and tells no handler.
class Server {
 public:
  /// `limits` must outlive it.
  Server(net::Loop& loop, const Limits& limits);
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  ~Server();

  /// Takes over `socket`, whose input so far is `unread`.
  void serve(net::Socket& socket, std::string_view unread, Peer peer, RequestHandler& service);

  /// For each connection with no request under way, adds how long that has been so.
  void list_idle(std::vector<Duration>& spans);
  /// Closes the connections that have had no request under way for `span`.
  void close_idle(Duration span);

  /// Warns every client that its connection will end. Requests are taken until the client shows
  /// that it has heard, or for `grace`, and all that were taken are answered.
  void drain(Duration grace);

 private:
  class Connection;
  class Request;

  net::Loop& loop_;
  const Limits& limits_;
  /// Set while draining.
  std::optional<Duration> grace_;
  net::ObjectPool<Request> requests_;
  net::ObjectPool<Connection> connections_;
};

}  // namespace seawall::http::http2
