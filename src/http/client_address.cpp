#include "http/client_address.hpp"

#include <algorithm>
#include <optional>
#include <ranges>
#include <string_view>

namespace seawall::http {
namespace {

/// Takes the last item off `list`, without the blanks around it. Quotes are matched from the right,
/// so that one which a client left open cannot swallow what a proxy added.
std::string_view take_last(std::string_view& list, char separator) {
  std::size_t start = list.size();
  for (bool quoted = false; start > 0 && (quoted || list[start - 1] != separator); --start) {
    const bool escaped = quoted && start > 1 && list[start - 2] == '\\';
    quoted = quoted != (list[start - 1] == '"' && !escaped);
  }
  std::string_view item = list.substr(start);
  list = list.substr(0, start > 0 ? start - 1 : 0);
  item.remove_prefix(std::min(item.find_first_not_of(" \t"), item.size()));
  return item.substr(0, item.find_last_not_of(" \t") + 1);
}

/// The value of `for` in an element of `Forwarded`. Empty unless there is exactly one.
std::string_view node_in(std::string_view element) {
  constexpr std::string_view name = "for=";
  std::string_view node;
  int count = 0;
  while (!element.empty()) {
    if (const std::string_view pair = take_last(element, ';'); begins_with(pair, name)) {
      node = pair.substr(name.size());
      ++count;
    }
  }
  if (node.size() >= 2 && node.front() == '"' && node.back() == '"') {
    node = node.substr(1, node.size() - 2);
  }
  return count == 1 ? node : "";
}

/// Some proxies add a port, and then put IPv6 in brackets.
std::optional<net::Ip> ip_of_node(std::string_view node) {
  const bool bare_ipv6 = !node.starts_with('[') && node.find(':') != node.rfind(':');
  return net::parse_ip(bare_ipv6 ? node : host_of(node));
}

}  // namespace

bool FrontProxies::include(const net::Ip& ip) const noexcept {
  return std::ranges::any_of(networks, [&ip](const net::Network& one) { return one.contains(ip); });
}

net::Ip reported_address(Fields request, const Peer& peer) noexcept {
  net::Ip client = peer.address;
  if (!peer.proxies) {
    return client;
  }
  const std::vector<std::string>& headers = peer.proxies->headers;
  const auto header = std::ranges::find_if(
      headers, [request](const std::string& name) { return find(request, name).has_value(); });
  if (header == headers.end()) {
    return client;
  }
  const bool has_pairs = same(*header, "Forwarded");
  for (const Field& field : std::views::reverse(request)) {
    for (std::string_view list = same(field.name, *header) ? field.value : ""; !list.empty();) {
      const std::string_view item = take_last(list, ',');
      const auto hop = ip_of_node(has_pairs ? node_in(item) : item);
      client = hop.value_or(client);
      if (!hop || !peer.proxies->include(client)) {
        return client;
      }
    }
  }
  return client;
}

}  // namespace seawall::http
