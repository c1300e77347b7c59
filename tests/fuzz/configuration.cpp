// A configuration is refused with its place, or else is one that the proxy or a program can run.
#include "config/address.hpp"
#include "config/consistency_checks.hpp"
#include "config/load.hpp"
#include "files.hpp"
#include "policy/validate.hpp"

namespace seawall::fuzz {
namespace {

void check_upstream(const config::Upstream& upstream) {
  require(engine::find_problems(upstream.guard).empty(), "the engine takes an upstream's options");
  require(!upstream.addresses.empty() &&
              upstream.addresses.size() == upstream.guard.endpoints.size() &&
              upstream.rate_key_headers.size() == upstream.guard.rate_limit.size(),
          "an upstream's lists are in step");
  require(is_one_line(upstream.guard.name + upstream.host.value_or("") + upstream.health_path),
          "what goes into a log or a request is one line");
  for (const auto& [name, value] : upstream.set_headers) {
    require(is_one_line(name + value), "a header that is set is one line");
  }
  for (const config::Address& address : upstream.addresses) {
    const std::string text = to_string(address);
    require(is_one_line(text), "an address is one line");
    require(to_string(config::parse_endpoint_address(text)) == text, "an address reads back");
  }
}

void check_route(const config::Route& route, const config::Config& config) {
  require(route.upstream < config.upstreams.size(), "a route has an upstream");
  require(engine::find_problems(route.operation).empty(), "the engine takes a route's options");
  require(route.rate_key_headers.size() == route.operation.rate_limit.size(),
          "a route's lists are in step");
  require(route.prefix.starts_with('/') && is_one_line(route.prefix + route.operation.name),
          "a route has a path, and a name of one line");
}

void accept(std::string yaml) {
  const config::Config config = config::parse(std::move(yaml), file_name, environment);
  std::ranges::for_each(config.upstreams, check_upstream);
  for (const config::Listener& listener : config.listeners) {
    for (const config::Route& route : listener.routes) {
      check_route(route, config);
    }
  }
  check_warnings(config::warnings_on(config));
}

void check(std::string_view yaml) { check_file(yaml, accept); }

}  // namespace
}  // namespace seawall::fuzz

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  return seawall::fuzz::run(seawall::fuzz::check, data, size);
}
