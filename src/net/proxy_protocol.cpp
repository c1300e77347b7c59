#include "net/proxy_protocol.hpp"

#include <algorithm>
#include <array>

#include "base/count.hpp"

namespace seawall::net {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view text_signature = "PROXY ";
constexpr std::string_view binary_signature = "\r\n\r\n\0\r\nQUIT\n"sv;
constexpr ProxyHeader malformed_header{.state = ProxyHeader::State::malformed};

std::optional<std::uint16_t> port_in(std::string_view digits) {
  const auto port = engine::parse_count(digits);
  if (!port || *port > UINT16_MAX || (digits.size() > 1 && digits.front() == '0')) {
    return std::nullopt;
  }
  return static_cast<std::uint16_t>(*port);
}

/// `line` is "FAMILY SOURCE DESTINATION SOURCE-PORT DESTINATION-PORT".
std::optional<ProxyHeader::Source> source_in(std::string_view line) {
  std::array<std::string_view, 5> words{};
  if (std::ranges::count(line, ' ') != std::ssize(words) - 1) {
    return std::nullopt;
  }
  for (std::string_view& word : words) {
    word = line.substr(0, line.find(' '));
    line.remove_prefix(std::min(word.size() + 1, line.size()));
  }
  const auto ip_in = [family = words[0]](std::string_view text) {
    const bool ipv4 = text.find(':') == std::string_view::npos;
    return family == (ipv4 ? "TCP4" : "TCP6") ? parse_ip(text) : std::nullopt;
  };
  const auto ip = ip_in(words[1]);
  const auto port = port_in(words[3]);
  if (!ip || !ip_in(words[2]) || !port || !port_in(words[4])) {
    return std::nullopt;
  }
  return ProxyHeader::Source{*ip, *port};
}

ProxyHeader parse_version_1(std::string_view bytes) {
  const std::size_t end = bytes.substr(0, ProxyHeader::decisive_size).find("\r\n");
  if (end == std::string_view::npos) {
    return bytes.size() < ProxyHeader::decisive_size ? ProxyHeader{} : malformed_header;
  }
  const std::string_view line = bytes.substr(0, end).substr(text_signature.size());
  const auto source = source_in(line);
  if (!source && line.substr(0, line.find(' ')) != "UNKNOWN") {
    return malformed_header;
  }
  return {.state = ProxyHeader::State::valid, .size = end + 2, .source = source};
}

std::uint16_t big_endian_at(std::string_view bytes, std::size_t at) {
  return static_cast<std::uint16_t>((static_cast<std::uint8_t>(bytes[at]) << 8U) |
                                    static_cast<std::uint8_t>(bytes[at + 1]));
}

// After the signature come the command, the family, and the length of the rest. The rest is both
// addresses, both ports, and extensions.
ProxyHeader parse_version_2(std::string_view bytes) {
  constexpr std::size_t fixed_size = 16;
  constexpr char local = 0x20;
  constexpr char proxied = 0x21;
  constexpr std::uint8_t tcp_over_ipv4 = 0x11;
  constexpr std::uint8_t tcp_over_ipv6 = 0x21;
  constexpr unsigned last_address_family = 3;
  constexpr unsigned last_transport = 2;

  if (bytes.size() < fixed_size) {
    return {};
  }
  const char command = bytes[binary_signature.size()];
  const auto family = static_cast<std::uint8_t>(bytes[binary_signature.size() + 1]);
  ProxyHeader header{.state = ProxyHeader::State::valid,
                     .size = fixed_size + big_endian_at(bytes, binary_signature.size() + 2)};
  if (command == local) {
    return header;
  }
  if (command != proxied || family / 16U > last_address_family || family % 16U > last_transport) {
    return malformed_header;
  }
  if (family != tcp_over_ipv4 && family != tcp_over_ipv6) {
    return header;
  }
  const std::size_t ip_size = family == tcp_over_ipv4 ? sizeof(in_addr) : sizeof(in6_addr);
  const std::size_t ports_at = fixed_size + (2 * ip_size);
  const std::size_t needed = ports_at + (2 * sizeof(in_port_t));
  if (header.size < needed) {
    return malformed_header;
  }
  if (bytes.size() < needed) {
    return {};
  }
  header.source = {ip_from_bytes(bytes.substr(fixed_size, ip_size)),
                   big_endian_at(bytes, ports_at)};
  return header;
}

}  // namespace

ProxyHeader parse_proxy_header(std::string_view bytes) noexcept {
  if (bytes.starts_with(text_signature)) {
    return parse_version_1(bytes);
  }
  if (bytes.starts_with(binary_signature)) {
    return parse_version_2(bytes);
  }
  const bool too_short = text_signature.starts_with(bytes) || binary_signature.starts_with(bytes);
  return too_short ? ProxyHeader{} : malformed_header;
}

}  // namespace seawall::net
