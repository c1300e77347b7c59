#include "config/dns.hpp"

#include <array>

#include "config/address.hpp"
#include "config/diagnostics.hpp"
#include "config/quantities.hpp"

namespace seawall::config {
namespace {

constexpr std::uint16_t dns_port = 53;
constexpr std::chrono::milliseconds shortest_span{10};

Address parse_server(std::string_view text) {
  text = trimmed(text);
  const bool is_name = text.find(':') == npos && text.find_first_not_of("0123456789") != npos;
  Address server = is_ip(text) || is_name ? Address{std::string{text}, dns_port}
                                          : parse_server_address_in(text, {});
  if (!is_ip(server.host) || text.find('/') != npos) {
    throw BadValue{"must be an IP address, with or without a port, as in 10.0.0.2:53"};
  }
  return server;
}

}  // namespace

Reader into_dns(Dns& dns) {
  return [&dns](const Setting& setting) {
    const auto read_servers = [&dns](const Setting& list) {
      list.read_items(
          [&](const Setting& item) { dns.servers.push_back(parse_server(item.text())); });
    };
    const auto read_nxdomain = [&dns](const Setting& choice) {
      constexpr std::array<std::string_view, 2> names{"keep", "clear"};
      if (choice.choice(names) == 1) {
        dns.keep_vanished = {};
      }
    };
    setting.read_keys({
        {"servers", read_servers},
        {"refresh", into_span(dns.refresh, shortest_span)},
        {"timeout", into_span(dns.timeout, shortest_span)},
        {"keep_vanished", into_span(dns.keep_vanished, shortest_span)},
        {"on_nxdomain", read_nxdomain},
    });
  };
}

}  // namespace seawall::config
