#include "net/address.hpp"

#include <algorithm>
#include <cstring>
#include <memory>
#include <stdexcept>

#include <arpa/inet.h>
#include <netdb.h>

#include "base/check.hpp"
#include "base/count.hpp"

namespace seawall::net {
namespace {

constexpr std::array<std::uint8_t, 12> ipv4_prefix{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};

}  // namespace

std::optional<Ip> parse_ip(std::string_view text) noexcept {
  std::array<char, INET6_ADDRSTRLEN> terminated{};
  if (text.size() >= terminated.size() || text.find('\0') != std::string_view::npos) {
    return std::nullopt;
  }
  text.copy(terminated.data(), text.size());
  Ip ip{};
  std::ranges::copy(ipv4_prefix, ip.begin());
  const int parsed = text.find(':') == std::string_view::npos
                         ? inet_pton(AF_INET, terminated.data(), &ip[ipv4_prefix.size()])
                         : inet_pton(AF_INET6, terminated.data(), ip.data());
  return parsed == 1 ? std::optional{ip} : std::nullopt;
}

Ip ip_from_bytes(std::string_view bytes) noexcept {
  Ip ip{};
  SEAWALL_CHECK(bytes.size() == ip.size() || bytes.size() == sizeof(in_addr));
  std::ranges::copy(ipv4_prefix, ip.begin());
  std::memcpy(&ip[ip.size() - bytes.size()], bytes.data(), bytes.size());
  return ip;
}

std::string ip_text(const Ip& ip) {
  std::array<char, INET6_ADDRSTRLEN> text{};
  if (std::equal(ipv4_prefix.begin(), ipv4_prefix.end(), ip.begin())) {
    return inet_ntop(AF_INET, &ip[ipv4_prefix.size()], text.data(), text.size());
  }
  return inet_ntop(AF_INET6, ip.data(), text.data(), text.size());
}

std::string client_network_text(Ip ip) {
  static const Network public_ipv6{"2000::/3"};
  if (!public_ipv6.contains(ip)) {
    return ip_text(ip);
  }
  std::fill(ip.begin() + ip.size() / 2, ip.end(), 0);
  return ip_text(ip) + "/64";
}

Address Address::resolve(const std::string& host, std::uint16_t port) {
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(host.c_str(), std::to_string(port).c_str(), &hints, &found)) {
    throw std::runtime_error("cannot resolve " + host + ": " + gai_strerror(error));
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner{found, freeaddrinfo};
  const addrinfo* best = found;
  for (const addrinfo* each = found; each != nullptr; each = each->ai_next) {
    if (each->ai_family == AF_INET) {
      best = each;
      break;
    }
  }
  Address address;
  std::memcpy(&address.storage_, best->ai_addr, std::min(best->ai_addrlen, raw_size));
  return address;
}

Address Address::of_file(const std::string& path) {
  Address address;
  sockaddr_un& file = address.storage_.file;
  if (path.size() >= sizeof file.sun_path) {
    throw std::runtime_error("too long for a socket's path: " + path);
  }
  file.sun_family = AF_UNIX;
  path.copy(file.sun_path, path.size());
  return address;
}

Ip Address::bytes() const noexcept {
  Ip bytes{};
  if (family() == AF_INET6) {
    std::memcpy(bytes.data(), &storage_.ip.sin6_addr, bytes.size());
    return bytes;
  }
  sockaddr_in ipv4{};
  std::memcpy(&ipv4, &storage_, sizeof ipv4);
  if (is_file()) {
    ipv4.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  }
  std::ranges::copy(ipv4_prefix, bytes.begin());
  std::memcpy(&bytes[ipv4_prefix.size()], &ipv4.sin_addr, sizeof ipv4.sin_addr);
  return bytes;
}

bool Address::is_loopback() const noexcept {
  static const Network ipv4{"127.0.0.0/8"};
  static const Network ipv6{"::1"};
  return ipv4.contains(*this) || ipv6.contains(*this);
}

std::string Address::ip() const { return ip_text(bytes()); }

std::string Address::text() const {
  if (is_file()) {
    return "unix:" + path();
  }
  const std::string host = ip();
  const bool bracketed = host.find(':') != std::string::npos;
  return (bracketed ? "[" + host + "]" : host) + ":" + std::to_string(port());
}

Network::Network(std::string_view cidr) {
  const std::size_t slash = cidr.find('/');
  const std::string_view host = cidr.substr(0, slash);
  const auto ip = parse_ip(host);
  const std::size_t width = host.find(':') == std::string_view::npos ? 32 : 128;
  const auto length =
      slash == std::string_view::npos ? width : engine::parse_count(cidr.substr(slash + 1));
  if (!ip || !length || *length > width) {
    throw std::runtime_error("not a network: " + std::string{cidr});
  }
  bytes_ = *ip;
  bits_ = 128 - width + *length;
}

bool Network::contains(const Ip& ip) const noexcept {
  const std::size_t whole = bits_ / 8;
  const std::size_t rest = bits_ % 8;
  return std::equal(bytes_.begin(), bytes_.begin() + whole, ip.begin()) &&
         (rest == 0 || ((bytes_[whole] ^ ip[whole]) >> (8 - rest)) == 0);
}

}  // namespace seawall::net
