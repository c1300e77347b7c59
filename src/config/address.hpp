// Addresses, host names and networks, as files and flags write them. Each parser throws `BadValue`.
#pragma once

#include <string>
#include <string_view>

#include "config/config.hpp"

namespace seawall::config {

/// "host:port" or "[::1]:8080", perhaps after http://, https:// or h2c://; or "unix:path" or
/// "h2c+unix:path". "8080" and ":8080" are on loopback. Port 0 leaves the choice to the system.
[[nodiscard]] Address parse_listen_address(std::string_view text);

/// The same forms, but for port 0; or "kubernetes://service.namespace:port", perhaps after "h2c+"
/// or "https+".
[[nodiscard]] Address parse_endpoint_address(std::string_view text);

/// The same two, where a socket's path starts at `folder`.
[[nodiscard]] Address parse_listen_address_in(std::string_view text, const std::string& folder);
[[nodiscard]] Address parse_endpoint_address_in(std::string_view text, const std::string& folder);

/// Like the last, for one server, which a Kubernetes Service is not.
[[nodiscard]] Address parse_server_address_in(std::string_view text, const std::string& folder);

/// A name that Kubernetes allows for a namespace, a Service or a port.
[[nodiscard]] std::string parse_kubernetes_name(std::string_view text);

/// "host:port", with brackets round an IPv6 address, "unix:path" or "kubernetes://service:port".
[[nodiscard]] std::string to_string(const Address& address);

/// As `Host` has it.
[[nodiscard]] std::string authority_of(const Address& address);

/// Whether `Address::host` is an IP address, and not a name.
[[nodiscard]] bool is_ip(std::string_view host);

/// Whether the host is a DNS name, which may stand for any number of addresses.
[[nodiscard]] bool needs_lookup(const Address& address);

/// Whether a socket listening on `listener` is sure to get what is sent to `target`.
[[nodiscard]] bool receives(const Address& listener, const Address& target);

/// "10.0.0.0/8", or one address. Returns CIDR notation.
[[nodiscard]] std::string parse_network(std::string_view text);

/// The value of a `Host` header: a host, with or without a port.
[[nodiscard]] std::string parse_authority(std::string_view text);

/// A host without a port, "*.example.com" or "*", in the form of `Route::host`.
[[nodiscard]] std::string parse_host_pattern(std::string_view text);

}  // namespace seawall::config
