#include "cli/proxy_flags.hpp"

#include <algorithm>
#include <ranges>

#include <fmt/core.h>

#include "cli/flags.hpp"
#include "config/address.hpp"
#include "config/admin.hpp"
#include "config/http_text.hpp"
#include "config/load.hpp"
#include "config/quantities.hpp"
#include "config/single_service.hpp"
#include "config/variables.hpp"
#include "net/listening_socket.hpp"
#include "policy/validate.hpp"

namespace seawall::cli {
namespace {

/// A container's command line has no shell to do this.
std::string expand_variables(std::string_view flag, std::string_view text) {
  const auto environment = config::process_environment();
  config::Variables variables{environment};
  return parse_flag(flag, text, [&](std::string_view value) { return variables.expand(value); });
}

template <class Parse>
auto read_flag(std::string_view flag, std::string_view text, Parse parse) {
  return parse_flag(flag, expand_variables(flag, text), parse);
}

/// Each of `texts` may hold several items with commas between them, or none.
template <class Parse>
auto read_list_flag(std::string_view flag, const std::vector<std::string>& texts, Parse parse) {
  std::vector<decltype(parse(""))> items;
  for (const std::string& text : texts) {
    const std::string list = expand_variables(flag, text);
    for (const auto item : std::views::split(list, ',')) {
      if (!item.empty()) {
        items.push_back(parse_flag(flag, config::trimmed({item.begin(), item.end()}), parse));
      }
    }
  }
  return items;
}

Duration parse_deadline(std::string_view text) {
  return config::as_switch(text) == false ? Duration{off} : config::parse_duration(text);
}

Duration parse_drain_time(std::string_view text) {
  return config::parse_duration_within(text, {}, std::chrono::hours{24});
}

std::string parse_header_or_off(std::string_view text) {
  return config::as_switch(text) == false ? "" : config::parse_token(text);
}

void describe_front_proxies(config::Listener& listener, const ProxyFlags& flags) {
  const auto peers = read_list_flag("--trusted-peer", flags.trusted_peers, config::parse_network);
  if (!peers.empty()) {
    listener.trusted_peers = peers;
  } else if (flags.proxy_protocol || flags.client_address_header) {
    throw BadUsage{
        fmt::format("{} needs --trusted-peer, with the front proxy's network",
                    flags.proxy_protocol ? "--proxy-protocol" : "--client-address-header")};
  }
  listener.proxy_protocol = flags.proxy_protocol;
  if (flags.client_address_header) {
    listener.client_address_header =
        read_flag("--client-address-header", *flags.client_address_header, parse_header_or_off);
  }
}

void add_unguarded_routes(config::Listener& listener, const ProxyFlags& flags) {
  for (const auto& prefix : read_list_flag("--unguarded", flags.unguarded, config::parse_prefix)) {
    if (std::ranges::count(listener.routes, prefix, &config::Route::prefix) > 0) {
      throw BadUsage{"--unguarded must name each path once, and not /; --observe refuses nothing"};
    }
    config::Route& route = listener.routes.emplace_back();
    route.prefix = prefix;
    route.operation.name = prefix;
    route.guarded = false;
  }
}

config::Config from_flags(const ProxyFlags& flags) {
  auto replicas = read_list_flag("--upstream", flags.upstreams, config::parse_endpoint_address);
  if (!flags.listen || replicas.empty()) {
    throw BadUsage{"proxy needs --listen and --upstream, or else --config"};
  }
  const auto listen = read_flag("--listen", *flags.listen, config::parse_listen_address);
  if (listen.scheme == config::Scheme::https) {
    throw BadUsage{
        R"(--listen https:// needs a certificate; use --config, with a listener's "tls")"};
  }
  for (const auto& replica : replicas) {
    if (config::receives(listen, replica)) {
      throw BadUsage{"--upstream is the proxy's own address; give --listen another port"};
    }
  }
  auto config = config::single_service(listen, std::move(replicas));
  config.listeners.front().outbound = flags.outbound;
  describe_front_proxies(config.listeners.front(), flags);
  add_unguarded_routes(config.listeners.front(), flags);
  auto& guard = config.upstreams.front().guard;
  if (flags.deadline) {
    guard.deadline = read_flag("--deadline", *flags.deadline, parse_deadline);
    config.upstreams.front().sets_deadline = true;
  }
  if (flags.zone) {
    guard.zone = expand_variables("--zone", *flags.zone);
  }
  if (const auto problems = engine::find_problems(guard); !problems.empty()) {
    const auto& [key, cause] = problems.front();
    throw BadUsage{fmt::format("{} {}", key == "deadline" ? "--deadline" : "--upstream", cause)};
  }
  return config;
}

void complete_admin(config::AdminSettings& admin, const ProxyFlags& flags) {
  if (flags.admin) {
    admin.address = read_flag("--admin", *flags.admin, config::parse_admin_address);
  }
  const std::string variable{config::admin_token_variable};
  const std::string token = config::process_environment()[variable];
  if (admin.address && admin.token.empty() && !token.empty()) {
    admin.token = parse_flag(variable, token, config::parse_admin_token);
  }
}

}  // namespace

config::Config configuration(const ProxyFlags& flags) {
  auto config = flags.config ? config::load(*flags.config) : from_flags(flags);
  if (flags.config && config.listeners.empty()) {
    throw config::BadFile{*flags.config +
                          R"(: "listeners" is off, so the proxy has nothing to serve; add one)"};
  }
  if (flags.name) {
    config.name = read_flag("--name", *flags.name, config::parse_token);
  }
  if (flags.threads) {
    config.threads = read_flag("--threads", *flags.threads, config::parse_threads);
  }
  if (flags.drain_delay) {
    config.drain.delay = read_flag("--drain-delay", *flags.drain_delay, parse_drain_time);
  }
  if (flags.drain_timeout) {
    config.drain.timeout = read_flag("--drain-timeout", *flags.drain_timeout, parse_drain_time);
  }
  if (flags.access_log) {
    config.access_log = "stdout";
  }
  if (flags.observe) {
    for (config::Upstream& upstream : config.upstreams) {
      upstream.guard.observe = true;
    }
  }
  complete_admin(config.admin, flags);
  return config;
}

net::Address control_address(std::string_view text) {
  constexpr std::size_t longest = sizeof(sockaddr_un::sun_path) - 1;
  std::string name = expand_variables("--control", text);
  if (name.starts_with("unix:")) {
    name.erase(0, name.find(':') + 1);
  }
  if (name.empty() || name == "@" || name.size() > longest) {
    throw BadUsage{fmt::format("--control must be a path or @NAME, of at most {} bytes", longest)};
  }
  return net::unix_address(name);
}

}  // namespace seawall::cli
