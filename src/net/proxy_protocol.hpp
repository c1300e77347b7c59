// The PROXY protocol's header, in which a TCP load balancer names a connection's client.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "net/address.hpp"

namespace seawall::net {

struct ProxyHeader {
  /// This many bytes always settle what a header says. It is the longest line of version 1.
  static constexpr std::size_t decisive_size = 107;

  enum class State : std::uint8_t { incomplete, malformed, valid };

  struct Source {
    Ip ip{};
    std::uint16_t port = 0;

    friend bool operator==(const Source&, const Source&) = default;
  };

  State state = State::incomplete;
  /// Of the whole header. In version 2 it can exceed the bytes that were parsed.
  std::size_t size = 0;
  /// Unset if the connection is the balancer's own, or its client did not come over TCP.
  std::optional<Source> source{};

  friend bool operator==(const ProxyHeader&, const ProxyHeader&) = default;
};

/// Reads either version from a connection's first bytes.
[[nodiscard]] ProxyHeader parse_proxy_header(std::string_view bytes) noexcept;

}  // namespace seawall::net
