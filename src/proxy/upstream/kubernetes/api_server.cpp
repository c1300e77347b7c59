#include "proxy/upstream/kubernetes/api_server.hpp"

#include <algorithm>
#include <stdexcept>
#include <tuple>

#include <fmt/core.h>

#include "config/address.hpp"
#include "config/load.hpp"
#include "config/quantities.hpp"
#include "http/http1/client.hpp"
#include "net/tls.hpp"
#include "store/random_id.hpp"

namespace seawall::proxy::kubernetes {
namespace {

constexpr const char* namespace_file = "/var/run/secrets/kubernetes.io/serviceaccount/namespace";
/// A busy API server is slow to shake hands, and no request waits for this connection.
constexpr std::chrono::seconds api_connect_timeout{10};

config::Address address_in_environment() {
  config::Environment environment = config::process_environment();
  const std::string& host = environment["KUBERNETES_SERVICE_HOST"];
  const std::string& port = environment["KUBERNETES_SERVICE_PORT"];
  if (host.empty() || port.empty()) {
    throw std::runtime_error{
        "KUBERNETES_SERVICE_HOST or KUBERNETES_SERVICE_PORT is not set; run in a pod, or set "
        "kubernetes.server in a configuration file"};
  }
  const bool is_ipv6 = host.find(':') != std::string::npos;
  try {
    return config::parse_server_address_in(
        fmt::format("https://{}:{}", is_ipv6 ? '[' + host + ']' : host, port), {});
  } catch (const config::BadValue& error) {
    throw std::runtime_error{
        fmt::format("the address in KUBERNETES_SERVICE_HOST and _PORT {}", error.what())};
  }
}

/// `key` is that of the `kubernetes` section which stands in for the file.
std::string read_credential(const std::string& path, std::string_view key) {
  std::string text;
  if (const auto error = config::read_bounded(path, text)) {
    throw std::runtime_error{fmt::format(
        "{} cannot be read: {}; give the pod automountServiceAccountToken: true, or set "
        "kubernetes.{}",
        path, error.message(), key)};
  }
  return std::string{config::trimmed(text)};
}

}  // namespace

ApiServer::ApiServer(const config::Config& config)
    : settings_(config.kubernetes),
      address_(settings_.server ? *settings_.server : address_in_environment()),
      dns_{.timeout = config.dns.timeout} {
  for (const config::Address& server : config.dns.servers) {
    dns_.servers.push_back(to_string(server));
  }
}

void ApiServer::check(const config::ServicePort& service) const {
  std::ignore = token();
  std::ignore = tls();
  std::ignore = namespace_of(service);
}

std::unique_ptr<http::Client> ApiServer::make_client(net::Loop& loop,
                                                     const std::stop_token& stop) const {
  const std::string ip = needs_lookup(address_) ? look_up(stop) : address_.host;
  // Each request has its own deadline, and a watch may well be silent.
  return http::make_http1_client(loop, net::Address::resolve(ip, address_.port),
                                 {.limits = {.idle_timeout = std::chrono::hours{1}},
                                  .connect_timeout = api_connect_timeout,
                                  .tls = tls()});
}

std::string ApiServer::authority() const { return to_string(address_); }

std::string ApiServer::token() const {
  std::string text = read_credential(settings_.token_file, "token_file");
  const auto is_visible = [](char letter) { return letter > ' ' && letter <= '~'; };
  if (text.empty() || !std::ranges::all_of(text, is_visible)) {
    throw std::runtime_error{settings_.token_file + " must hold one token, and nothing else"};
  }
  return text;
}

std::string ApiServer::namespace_of(const config::ServicePort& service) const {
  if (!service.namespace_name.empty()) {
    return service.namespace_name;
  }
  return settings_.namespace_name.empty() ? read_credential(namespace_file, "namespace")
                                          : settings_.namespace_name;
}

std::shared_ptr<const net::TlsClient> ApiServer::tls() const {
  try {
    const net::TlsClientOptions options{
        .authorities = net::read_certificates(read_credential(settings_.ca, "ca") + '\n')};
    return std::make_shared<net::TlsClient>(options, std::string{http::host_of(authority())});
  } catch (const net::BadTls& error) {
    throw std::runtime_error{fmt::format("{} {}", settings_.ca, error.what())};
  }
}

// Any of the addresses, so that the next try may avoid one that is dead.
std::string ApiServer::look_up(const std::stop_token& stop) const {
  net::Lookup found;
  net::look_up(
      {address_.host}, dns_,
      [&found](const std::string& /*name*/, const net::Lookup& lookup) { found = lookup; }, stop);
  if (found.ips.empty()) {
    throw std::runtime_error{fmt::format("the API server's name {} cannot be looked up: {}",
                                         address_.host,
                                         found.cause.empty() ? "it has no address" : found.cause)};
  }
  return found.ips[store::random_id() % found.ips.size()];
}

}  // namespace seawall::proxy::kubernetes
