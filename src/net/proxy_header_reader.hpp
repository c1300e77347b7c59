// Takes the PROXY protocol's header off a new connection.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "net/loop.hpp"
#include "net/object_pool.hpp"
#include "net/proxy_protocol.hpp"

namespace seawall::net {

/// It reads no byte past the header, so TLS or HTTP can begin as on any other connection. A
/// connection whose header is malformed or late is closed. Either way the reader then retires from
/// `pool`.
class ProxyHeaderReader final : public Link, private Watcher {
 public:
  using Handler = std::function<void(Descriptor, const std::optional<ProxyHeader::Source>&)>;

  /// `peer` names the sender in a warning.
  ProxyHeaderReader(Loop& loop, ObjectPool<ProxyHeaderReader>& pool, std::string peer,
                    Handler on_header);

  void begin(Descriptor socket, Duration timeout);

 private:
  void on_events(std::uint32_t events) override;
  void peek();
  /// Returns whether all of the header has left the socket.
  [[nodiscard]] bool discard();
  void retire();

  Loop& loop_;
  ObjectPool<ProxyHeaderReader>& pool_;
  std::string peer_;
  Handler on_header_;
  Descriptor socket_;
  Timer timeout_;
  ProxyHeader header_;
  std::size_t discarded_ = 0;
};

}  // namespace seawall::net
