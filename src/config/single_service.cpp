#include "config/single_service.hpp"

#include "config/address.hpp"
#include "config/tls.hpp"

namespace seawall::config {

Config single_service(Address listen, std::vector<Address> replicas) {
  Config config;
  auto& upstream = config.upstreams.emplace_back();
  upstream.guard.name = "default";
  for (const auto& replica : replicas) {
    upstream.guard.endpoints.push_back({.address = to_string(replica)});
  }
  upstream.addresses = std::move(replicas);
  secure_endpoints(upstream);

  auto& listener = config.listeners.emplace_back();
  listener.address = std::move(listen);
  listener.routes.emplace_back().operation.name = "/";
  return config;
}

}  // namespace seawall::config
