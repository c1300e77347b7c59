// Finds a request's client behind the proxies in front.
#pragma once

#include <string>
#include <vector>

#include "http/stream.hpp"
#include "net/address.hpp"

namespace seawall::http {

/// The peers that a listener trusts, and where they name the client.
struct FrontProxies {
  [[nodiscard]] bool include(const net::Ip& ip) const noexcept;

  std::vector<net::Network> networks{};
  /// Only the first of these that a request has is read. A proxy writes one such header, and passes
  /// on whatever its client put in the others.
  std::vector<std::string> headers{};
  /// Says when a request reached them. Empty if none does.
  std::string start_header{};
};

/// Each proxy adds its own peer at the right-hand end of the header. So this reads from there, and
/// returns the first address that is not a trusted proxy's: all before it is that client's to
/// forge. Where the list ends, or has something other than an address, the last one read stands.
[[nodiscard]] net::Ip reported_address(Fields request, const Peer& peer) noexcept;

/// What a trusted peer reports, and otherwise the peer's own address.
[[nodiscard]] inline net::Ip client_address(Fields request, const Peer& peer) noexcept {
  return peer.trust == Trust::full ? reported_address(request, peer) : peer.address;
}

}  // namespace seawall::http
