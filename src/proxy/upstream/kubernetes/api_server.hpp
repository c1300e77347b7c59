// Where the Kubernetes API server is, and the credentials for it.
#pragma once

#include <memory>
#include <stop_token>
#include <string>

#include "config/config.hpp"
#include "http/stream.hpp"
#include "net/lookup.hpp"
#include "net/loop.hpp"

namespace seawall::proxy::kubernetes {

/// Each call reads its file anew, since the kubelet replaces them. The constructor and the calls
/// throw `std::runtime_error`, with the cause and the cure.
class ApiServer {
 public:
  explicit ApiServer(const config::Config& config);

  /// Reads every file that following `service` takes.
  void check(const config::ServicePort& service) const;

  /// Blocks while the server's name is looked up, if it has one.
  [[nodiscard]] std::unique_ptr<http::Client> make_client(net::Loop& loop,
                                                          const std::stop_token& stop) const;
  [[nodiscard]] std::string authority() const;
  [[nodiscard]] std::string token() const;
  [[nodiscard]] const std::string& token_file() const { return settings_.token_file; }
  [[nodiscard]] std::string namespace_of(const config::ServicePort& service) const;

  friend bool operator==(const ApiServer&, const ApiServer&) = default;

 private:
  [[nodiscard]] std::shared_ptr<const net::TlsClient> tls() const;
  [[nodiscard]] std::string look_up(const std::stop_token& stop) const;

  config::Kubernetes settings_;
  config::Address address_;
  net::LookupOptions dns_;
};

}  // namespace seawall::proxy::kubernetes
