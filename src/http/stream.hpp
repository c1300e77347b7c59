// One request and its response, as seen from either end, whatever protocol carries them.
//
// A handler is called only from the loop, never from inside a call that it made on a stream, and
// the views that it is given last for that call. A message whose head says `has_body` goes on with
// any number of `on_body` and one `on_end`; any other is complete with its head.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>

#include <seawall/units.hpp>

#include "http/message.hpp"
#include "net/address.hpp"
#include "net/connect_failure.hpp"

namespace seawall::http {

/// How long a closing connection is still read, so that a reset does not erase the last reply.
inline constexpr std::chrono::seconds linger_time{5};

struct Limits {
  /// These two bound trailers as well.
  std::size_t head_size = std::size_t{64} * 1024;
  std::size_t head_fields = 200;
  /// From a request's first byte to the end of its head.
  Duration head_timeout = std::chrono::seconds{10};
  /// Between requests, and while a body waits for the peer to send or to take more.
  Duration idle_timeout = std::chrono::seconds{60};
  /// While a tunnel carries nothing either way.
  Duration websocket_idle_timeout = std::chrono::minutes{10};

  friend bool operator==(const Limits&, const Limits&) = default;
};

enum class StreamError : std::uint8_t {
  // These six are `net::ConnectFailure`, in its order.
  no_resources,
  no_ports,
  refused,
  tls_certificate,
  tls_alert,
  tls_protocol,
  connect_timeout,
  no_http2,        ///< The server was taken to speak HTTP/2, and does not.
  no_http1,        ///< The server speaks only HTTP/2, which cannot carry this request.
  stream_refused,  ///< An HTTP/2 server turned the request down unread.
  bad_request,     ///< An HTTP/2 server reset the stream for a fault that it found in the request.
  stale,           ///< A reused connection proved to be dead or dirty as the request set out.
  closed,          ///< Any other close before an answer, or a client left.
  // These four are an HTTP/2 server's other resets, as gRPC tells them apart.
  reset_cancelled,
  reset_overloaded,
  reset_insecure,
  reset_internal,
  incomplete,
  malformed,
  head_too_large,
  read_timeout,
  write_timeout,
};

[[nodiscard]] constexpr StreamError failure_of(net::ConnectFailure failure) noexcept {
  return static_cast<StreamError>(failure);
}
static_assert(failure_of(net::ConnectFailure::tls_protocol) == StreamError::tls_protocol);

class StreamHandler {
 public:
  virtual void on_body(std::string_view bytes) = 0;
  virtual void on_end(Fields trailers) = 0;
  /// The stream is no longer `congested`.
  virtual void on_drained() = 0;
  /// The stream is over when this returns.
  virtual void on_failure(StreamError failure) = 0;

 protected:
  ~StreamHandler() = default;
};

class Stream {
 public:
  /// Takes all of `bytes`. The sender should then hold back while the stream is `congested`.
  virtual void send_body(std::string_view bytes) = 0;
  virtual void send_end(Fields trailers) = 0;
  [[nodiscard]] virtual bool congested() const = 0;
  /// Holds back `on_body`, and through that the peer.
  virtual void pause(bool paused) = 0;
  /// Ends the stream early, in a way that the peer cannot take for success.
  virtual void abort() = 0;
  /// From now on the peer may send nothing of its body for `span`, in place of the idle timeout.
  virtual void allow_silence(Duration /*span*/) {}

 protected:
  ~Stream() = default;
};

/// Which of a client's claims about its request are trusted.
enum class Trust : std::uint8_t {
  none,
  scheme,  ///< It may be a front proxy on this host, so its `X-Forwarded-Proto` is kept.
  full,
};

struct FrontProxies;

/// Who is at the other end of a connection, or whom its PROXY protocol header names.
struct Peer {
  std::string ip{};
  /// `ip`, as bytes.
  net::Ip address{};
  /// 0 for a Unix socket.
  std::uint16_t port = 0;
  /// For a Unix socket, the id of the process that connected. 0 if that cannot be seen from here.
  int process = 0;
  Trust trust = Trust::none;
  /// Set if the peer may be one of them.
  std::shared_ptr<const FrontProxies> proxies{};
  /// Whether it is the application that the proxy runs beside, calling a dependency.
  bool own_application = false;
  /// Whether it came over TLS.
  bool secure = false;
  /// Released when the connection ends, which is how its issuer counts open connections.
  std::shared_ptr<const void> token{};
};

/// Lasts until `send_end`, which every response needs, or `abort` or `on_failure`.
class ServerStream : public Stream {
 public:
  [[nodiscard]] virtual const RequestHead& request() const = 0;
  [[nodiscard]] virtual const Peer& peer() const = 0;
  /// A response that is not finished within `on_request` needs a handler.
  virtual void attach(StreamHandler& handler) = 0;
  /// Any number of 1xx, then the final one. A body that HEAD or the status rules out is dropped.
  virtual void send_head(const ResponseHead& head) = 0;
  /// For a stream that keeps a record: where an attempt went, and why the proxy answers itself.
  virtual void note_attempt(std::string_view /*endpoint*/) {}
  virtual void note_refusal(std::string_view /*reason*/) {}

 protected:
  ~ServerStream() = default;
};

class RequestHandler {
 public:
  virtual void on_request(ServerStream& stream) = 0;
  /// Must answer at once with `status`. `why` is a fixed sentence. Of the request only `has_body`
  /// has a meaning: the fault lies in the body, so `on_request` has had the head.
  virtual void on_bad_request(ServerStream& stream, int status, std::string_view why) = 0;

 protected:
  ~RequestHandler() = default;
};

class ResponseHandler : public StreamHandler {
 public:
  virtual void on_interim(const ResponseHead& head) = 0;
  virtual void on_head(const ResponseHead& head) = 0;

 protected:
  ~ResponseHandler() = default;
};

/// Lasts until the response is complete, or `abort` or `on_failure`.
class ClientStream : public Stream {
 public:
  /// False only if no byte of the request can have reached the server.
  [[nodiscard]] virtual bool sent() const = 0;
  /// How much of the request the kernel has taken, and the server has not.
  [[nodiscard]] virtual std::uint64_t undelivered() const { return 0; }
  /// This end of the connection, as `Socket::local_address` gives it.
  [[nodiscard]] virtual std::string local_address() const = 0;
  /// During `on_failure` with `malformed`: a sentence that says what was wrong, if that is known.
  /// It has only printable ASCII, and no quote or backslash.
  [[nodiscard]] virtual std::string_view fault() const { return {}; }
  /// Like `abort`. But HTTP/1.1 cannot stop a server that has the whole request, so there the
  /// connection and `token` are kept until the answer begins, and at most until `until`.
  // NOLINTNEXTLINE(performance-unnecessary-value-param): an override keeps the token.
  virtual void abandon(std::shared_ptr<const void> /*token*/, TimePoint /*until*/) { abort(); }

 protected:
  ~ClientStream() = default;
};

/// Which HTTP/1.1 connection a request takes. HTTP/2 needs no choice, because a server that closes
/// a connection says which requests it has not read.
enum class Reuse : std::uint8_t {
  allowed,
  recent,     ///< One that was used so lately that the server will not be closing it, or a new one.
  forbidden,  ///< A new connection, which then joins the pool.
  single_use,  ///< A new connection, which the server is asked to close after its response.
};

/// One server, as one thread reaches it.
class Client {
 public:
  virtual ~Client() = default;

  /// Sends `head`. If that `has_body`, `send_body` and `send_end` must follow.
  [[nodiscard]] virtual ClientStream& open(const RequestHead& head, ResponseHandler& handler,
                                           Reuse reuse) = 0;
  /// Gives back the descriptors that are not in use.
  virtual void close_idle() = 0;
};

}  // namespace seawall::http
