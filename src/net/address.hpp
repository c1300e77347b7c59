// Socket addresses and networks.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>

namespace seawall::net {

/// An IP address as IPv6, with IPv4 mapped into it.
using Ip = std::array<std::uint8_t, 16>;

/// Takes no port, brackets or zone.
[[nodiscard]] std::optional<Ip> parse_ip(std::string_view text) noexcept;
/// `bytes` has 4 or 16 of them, in network order.
[[nodiscard]] Ip ip_from_bytes(std::string_view bytes) noexcept;
[[nodiscard]] std::string ip_text(const Ip& ip);
/// What one client can be taken to hold: the address, or for public IPv6 its /64, within which a
/// host chooses addresses at will.
[[nodiscard]] std::string client_network_text(Ip ip);

/// An IPv4 or IPv6 address with a port, or a Unix socket, which counts as 127.0.0.1 with port 0.
class Address {
 public:
  /// Blocks while a name is looked up. Of several addresses it prefers IPv4, on which more services
  /// listen. Throws `std::runtime_error`, naming the host.
  [[nodiscard]] static Address resolve(const std::string& host, std::uint16_t port);
  /// A Unix socket. Throws `std::runtime_error` if the path is too long.
  [[nodiscard]] static Address of_file(const std::string& path);

  [[nodiscard]] std::uint16_t port() const noexcept {
    return is_file() ? 0 : ntohs(storage_.ip.sin6_port);
  }
  [[nodiscard]] bool is_file() const noexcept { return family() == AF_UNIX; }
  [[nodiscard]] bool is_loopback() const noexcept;
  /// Empty unless it `is_file`.
  [[nodiscard]] std::string path() const { return is_file() ? storage_.file.sun_path : ""; }
  /// Without the port. An IPv4 peer of an IPv6 socket is written as IPv4.
  [[nodiscard]] std::string ip() const;
  /// "127.0.0.1:80", "[::1]:80" or "unix:/run/app.sock".
  [[nodiscard]] std::string text() const;
  [[nodiscard]] Ip bytes() const noexcept;

  [[nodiscard]] int family() const noexcept { return storage_.file.sun_family; }
  [[nodiscard]] sockaddr* raw() noexcept { return reinterpret_cast<sockaddr*>(&storage_); }
  [[nodiscard]] const sockaddr* raw() const noexcept {
    return reinterpret_cast<const sockaddr*>(&storage_);
  }
  /// Linux takes an address that is longer than its family needs.
  static constexpr socklen_t raw_size = sizeof(sockaddr_un);

  friend bool operator==(const Address& a, const Address& b) { return a.text() == b.text(); }

 private:
  union {
    sockaddr_un file;
    sockaddr_in6 ip;
  } storage_{};
};

class Network {
 public:
  /// "10.0.0.0/8", "::1/128" or a lone address. Throws `std::runtime_error` for anything else.
  explicit Network(std::string_view cidr);

  [[nodiscard]] bool contains(const Ip& ip) const noexcept;
  [[nodiscard]] bool contains(const Address& address) const noexcept {
    return contains(address.bytes());
  }

 private:
  Ip bytes_{};
  std::size_t bits_ = 0;
};

}  // namespace seawall::net
