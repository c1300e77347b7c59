// The client's side of HTTP/1.1.
#pragma once

#include <memory>
#include <optional>

#include "http/stream.hpp"
#include "net/address.hpp"
#include "net/loop.hpp"

namespace seawall::net {
class TlsClient;
}  // namespace seawall::net

namespace seawall::http {

/// A close that crosses a request shows within a round trip, here a long one on a busy machine. A
/// later close is the server's answer to the request.
inline constexpr std::chrono::milliseconds crossing_time{250};

struct ClientOptions {
  Limits limits{};
  /// Covers the TLS handshake too.
  Duration connect_timeout = std::chrono::seconds{2};
  /// How long an unused connection is kept, unless the server announces less.
  Duration keep_for = std::chrono::seconds{4};
  /// The longest that a connection counts as `Reuse::recent`.
  Duration recent_for = std::chrono::milliseconds{500};
  /// The same server in the other address family, for when its own cannot be connected to.
  std::optional<net::Address> fallback{};
  /// Null for cleartext.
  std::shared_ptr<const net::TlsClient> tls{};

  friend bool operator==(const ClientOptions&, const ClientOptions&) = default;
};

class Http1Client : public Client {
 public:
  /// Takes a new connection that another has made into the pool.
  virtual void adopt(net::Socket& socket) = 0;
  /// Whether the server has chosen HTTP/1.1, or has answered in it. Until then, a request that it
  /// turns away under TLS fails as `no_http1`, so make one only if it is known to be up.
  [[nodiscard]] virtual bool proven() const = 0;
};

/// Keeps a pool of connections, and uses the newest first. The wait for a response head is the
/// caller's to bound. Destroying the client closes its connections and tells no handler.
[[nodiscard]] std::unique_ptr<Http1Client> make_http1_client(net::Loop& loop,
                                                             const net::Address& address,
                                                             const ClientOptions& options);

}  // namespace seawall::http
