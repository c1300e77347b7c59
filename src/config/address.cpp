#include "config/address.hpp"

#include <algorithm>
#include <array>
#include <filesystem>
#include <optional>
#include <utility>

#include <arpa/inet.h>
#include <fmt/core.h>

#include "base/count.hpp"
#include "config/diagnostics.hpp"
#include "config/quantities.hpp"

namespace seawall::config {
namespace {

constexpr std::string_view loopback = "127.0.0.1";
constexpr std::size_t longest_name = 253;
constexpr std::size_t longest_label = 63;
constexpr std::size_t longest_path = 107;

struct Ip {
  int family = AF_INET;
  std::array<unsigned char, 16> bytes{};

  [[nodiscard]] unsigned bits() const { return family == AF_INET ? 32 : 128; }

  [[nodiscard]] std::string text() const {
    std::array<char, INET6_ADDRSTRLEN> buffer{};
    return inet_ntop(family, bytes.data(), buffer.data(), buffer.size());
  }
};

std::optional<Ip> as_ip(std::string_view text) {
  Ip ip{.family = text.find(':') == npos ? AF_INET : AF_INET6};
  const bool valid =
      text.find('\0') == npos && inet_pton(ip.family, std::string{text}.c_str(), &ip.bytes) == 1;
  return valid ? std::optional{ip} : std::nullopt;
}

std::optional<unsigned> as_unsigned(std::string_view text, unsigned most) {
  const auto number = engine::parse_count(text);
  return number && *number <= most ? std::optional{static_cast<unsigned>(*number)} : std::nullopt;
}

/// Returns the host in one spelling, without brackets, so that equal hosts compare equal.
std::string parse_host(std::string_view text) {
  const bool bracketed = text.starts_with('[') && text.ends_with(']');
  if (const auto ip = as_ip(bracketed ? text.substr(1, text.size() - 2) : text)) {
    return ip->text();
  }
  auto name = lower_case(text);
  const bool valid = name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_.") == npos &&
                     name.find_first_not_of("0123456789.") != npos && !name.starts_with('.') &&
                     name.find("..") == npos && name.size() <= longest_name;
  if (!valid) {
    throw BadValue{fmt::format("has {}, which is no host name or IP address{}", quote(text),
                               text == "*" ? "; 0.0.0.0 stands for every interface" : "")};
  }
  return name;
}

std::uint16_t parse_port(std::string_view text) {
  const auto port = as_unsigned(text, 65535);
  if (!port) {
    throw BadValue{fmt::format("has the port {}, which is no number up to 65535", quote(text))};
  }
  return static_cast<std::uint16_t>(*port);
}

struct HostAndPort {
  std::string_view host;
  std::optional<std::string_view> port;
};

HostAndPort split(std::string_view text) {
  if (text.find(',') != npos) {
    throw BadValue{"has a comma; several addresses go in a list, as in [app1:9000, app2:9000]"};
  }
  const auto colon = text.rfind(':');
  if (colon == npos || text.ends_with(']')) {
    return {text, std::nullopt};
  }
  if (text.find(':') != colon && !text.starts_with('[')) {
    throw BadValue{R"(has too many colons; an IPv6 address is written "[::1]:8080")"};
  }
  return {text.substr(0, colon), text.substr(colon + 1)};
}

/// Removes a scheme from the front of `text`.
std::optional<Scheme> take_scheme(std::string_view& text) {
  const auto end = text.find("://");
  if (end == npos) {
    return std::nullopt;
  }
  const auto name = lower_case(text.substr(0, end));
  text.remove_prefix(end + 3);
  if (name == "http") {
    return Scheme::http;
  }
  if (name == "https" || name == "h2c") {
    return name == "https" ? Scheme::https : Scheme::h2c;
  }
  if (name.ends_with("kubernetes") || name == "k8s") {
    throw BadValue{
        fmt::format("cannot have the scheme {}; an upstream's endpoint names a Service as in "
                    "kubernetes://orders:http, perhaps after h2c+ or https+",
                    quote(name))};
  }
  const auto* choices = name.starts_with("grpc") ? "h2c:// for gRPC, or https:// with TLS"
                                                 : "http://, https://, h2c:// or unix:";
  throw BadValue{fmt::format("has the unknown scheme {}; use {}", quote(name), choices)};
}

std::uint16_t usual_port(Scheme scheme) { return scheme == Scheme::https ? 443 : 80; }

std::optional<Address> as_socket_file(std::string_view text, const std::string& folder) {
  const auto colon = text.find(':');
  const auto name = lower_case(text.substr(0, colon));
  if (colon == npos || (name != "unix" && name != "h2c+unix")) {
    return std::nullopt;
  }
  text.remove_prefix(colon + 1);
  if (text.starts_with("//")) {
    text.remove_prefix(2);
  }
  if (text.empty() || text.ends_with('/') || text.find('\0') != npos) {
    throw BadValue{"needs the path of a socket, as in unix:/run/app.sock"};
  }
  const auto path = (std::filesystem::path{folder} / text).string();
  if (path.size() > longest_path) {
    throw BadValue{fmt::format("has a path of {} bytes, where the system allows {}; shorten it",
                               path.size(), longest_path)};
  }
  return Address{.scheme = name == "unix" ? Scheme::http : Scheme::h2c, .path = path};
}

/// Removes the scheme of a Kubernetes Service from the front of `text`, if it has one.
std::optional<Scheme> take_service_scheme(std::string_view& text) {
  for (const auto& [prefix, scheme] : std::initializer_list<std::pair<std::string_view, Scheme>>{
           {"kubernetes://", Scheme::http},
           {"h2c+kubernetes://", Scheme::h2c},
           {"https+kubernetes://", Scheme::https}}) {
    if (lower_case(text.substr(0, prefix.size())) == prefix) {
      text.remove_prefix(prefix.size());
      return scheme;
    }
  }
  return std::nullopt;
}

/// Takes the next label off a name.
std::string_view take_label(std::string_view& name) {
  const std::string_view label = name.substr(0, name.find('.'));
  name.remove_prefix(std::min(label.size() + 1, name.size()));
  return label;
}

/// The Service may be written as in the cluster's DNS: "orders.shop.svc.cluster.local".
Address parse_service(std::string_view text, Scheme scheme) {
  const auto misshapen = [] {
    return BadValue{
        "must be kubernetes://SERVICE:PORT or kubernetes://SERVICE.NAMESPACE:PORT, as in "
        "kubernetes://orders.shop:http"};
  };
  if (text.ends_with('/')) {
    text.remove_suffix(1);
  }
  if (text.empty() || text.starts_with(':') || text.find_first_of("/?#@[") != npos) {
    throw misshapen();
  }
  const auto [host, port] = split(text);
  Address address{.host = parse_host(host), .scheme = scheme};
  std::string_view rest = address.host;
  ServicePort service{.name = parse_kubernetes_name(take_label(rest))};
  if (!rest.empty()) {
    service.namespace_name = parse_kubernetes_name(take_label(rest));
  }
  if (!rest.empty() && take_label(rest) != "svc") {
    throw misshapen();
  }
  if (port && port->find_first_not_of("0123456789") != npos) {
    service.port = parse_kubernetes_name(*port);
  } else if (port) {
    service.port = std::to_string(parse_port(*port));
  }
  if (service.port == "0") {
    throw BadValue{"needs a port's name, or a number from 1 to 65535"};
  }
  address.service = std::move(service);
  return address;
}

std::string bracketed(const std::string& host) {
  return host.find(':') == npos ? host : fmt::format("[{}]", host);
}

}  // namespace

Address parse_listen_address(std::string_view text) { return parse_listen_address_in(text, {}); }

Address parse_endpoint_address(std::string_view text) {
  return parse_endpoint_address_in(text, {});
}

Address parse_listen_address_in(std::string_view text, const std::string& folder) {
  text = trimmed(text);
  if (auto file = as_socket_file(text, folder)) {
    return std::move(*file);
  }
  if (text.starts_with('/') || text.starts_with("./")) {
    throw BadValue{"must be host:port, or unix:PATH for a Unix socket"};
  }
  const auto scheme = take_scheme(text);
  if (text.ends_with('/')) {
    text.remove_suffix(1);
  }
  if (text.empty() || text.find_first_of("/?#@") != npos) {
    throw BadValue{"must be host:port, with no path, query or user name"};
  }
  if (!scheme && text.find_first_not_of("0123456789") == npos) {
    return {std::string{loopback}, parse_port(text)};
  }
  const auto [host, port] = split(text);
  Address address{.host = parse_host(host.empty() ? loopback : host),
                  .scheme = scheme.value_or(Scheme::http)};
  address.port = port ? parse_port(*port) : usual_port(address.scheme);
  if (!port && !scheme) {
    throw BadValue{fmt::format("needs a port, as in {}", quote(to_string(address)))};
  }
  return address;
}

Address parse_endpoint_address_in(std::string_view text, const std::string& folder) {
  text = trimmed(text);
  const auto scheme = take_service_scheme(text);
  return scheme ? parse_service(text, *scheme) : parse_server_address_in(text, folder);
}

Address parse_server_address_in(std::string_view text, const std::string& folder) {
  auto address = parse_listen_address_in(text, folder);
  if (address.port == 0 && address.path.empty()) {
    throw BadValue{"needs a port from 1 to 65535"};
  }
  return address;
}

std::string parse_kubernetes_name(std::string_view text) {
  if (text.empty() || text.size() > longest_label || text.starts_with('-') || text.ends_with('-') ||
      text.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") != npos) {
    throw BadValue{fmt::format(
        "has {}, but a Kubernetes name is up to {} lower-case letters, digits and inner hyphens",
        quote(text), longest_label)};
  }
  return std::string{text};
}

std::string to_string(const Address& address) {
  if (address.service) {
    const std::string& port = address.service->port;
    return fmt::format("kubernetes://{}{}{}", address.host, port.empty() ? "" : ":", port);
  }
  return address.path.empty() ? fmt::format("{}:{}", bracketed(address.host), address.port)
                              : "unix:" + address.path;
}

std::string authority_of(const Address& address) {
  if (!address.path.empty()) {
    return "localhost";
  }
  const bool portless = address.service || address.port == usual_port(address.scheme);
  return portless ? bracketed(address.host) : to_string(address);
}

bool is_ip(std::string_view host) { return as_ip(host).has_value(); }

bool needs_lookup(const Address& address) {
  return address.path.empty() && !address.service && !is_ip(address.host);
}

bool receives(const Address& listener, const Address& target) {
  if (!listener.path.empty() || !target.path.empty()) {
    return std::filesystem::path{listener.path}.lexically_normal() ==
           std::filesystem::path{target.path}.lexically_normal();
  }
  const auto numeric = [](std::string_view host) { return host == "localhost" ? loopback : host; };
  const auto from = numeric(listener.host);
  const auto to = numeric(target.host);
  const bool covered = from == to || (from == "0.0.0.0" && to == loopback) ||
                       (from == "::" && (to == "::1" || to == loopback || to == "0.0.0.0"));
  return covered && listener.port == target.port && listener.port != 0;
}

std::string parse_network(std::string_view text) {
  text = trimmed(text);
  const auto slash = text.find('/');
  const auto ip = as_ip(text.substr(0, slash));
  if (!ip) {
    throw BadValue{fmt::format("must be a network such as 10.0.0.0/8, not {}", quote(text))};
  }
  const auto length = slash == npos ? ip->bits() : as_unsigned(text.substr(slash + 1), ip->bits());
  if (!length) {
    throw BadValue{fmt::format("needs a prefix length from 0 to {} after the slash", ip->bits())};
  }
  auto network = *ip;
  for (auto bit = *length; bit < ip->bits(); ++bit) {
    network.bytes.at(bit / 8) &= static_cast<unsigned char>(~(0x80U >> (bit % 8)));
  }
  // This decides who is trusted, so one host must not silently become its whole network.
  if (network.bytes != ip->bytes) {
    throw BadValue{fmt::format(R"(has bits set past its prefix; did you mean "{}/{}" or "{}"?)",
                               network.text(), *length, ip->text())};
  }
  return fmt::format("{}/{}", network.text(), *length);
}

std::string parse_authority(std::string_view text) {
  if (text.find('/') != npos) {
    throw BadValue{"must be a host or host:port, with no scheme or path"};
  }
  const auto [host, port] = split(trimmed(text));
  const auto name = bracketed(parse_host(host));
  return port ? fmt::format("{}:{}", name, parse_port(*port)) : name;
}

std::string parse_host_pattern(std::string_view text) {
  text = trimmed(text);
  if (text == "*") {
    return {};
  }
  if (text.find('/') != npos || split(text).port) {
    throw BadValue{"must be a host alone, with no scheme, port or path"};
  }
  if (text.ends_with('.')) {
    text.remove_suffix(1);
  }
  return text.starts_with("*.") ? parse_host(text.substr(2)).insert(0, "*.")
                                : bracketed(parse_host(text));
}

}  // namespace seawall::config
