#include "config/limit_key.hpp"

#include <string_view>

#include <fmt/core.h>

#include "config/config.hpp"
#include "net/address.hpp"

namespace seawall::config {
namespace {

void check_overridden_address(const Setting& entry) {
  const std::string& written = entry.key();
  const auto ip = net::parse_ip(std::string_view{written}.substr(0, written.find('/')));
  const std::string key = ip ? net::client_network_text(*ip) : "";
  if (key.empty() || key != written) {
    throw BadValue{fmt::format("must be one client's address, or its /64 for public IPv6{}",
                               ip ? fmt::format("; did you mean {}?", quote(key)) : "")};
  }
}

}  // namespace

Reader into_key(std::string& key_header) {
  return [&key_header](const Setting& setting) {
    if (setting.text() != "client_address") {
      throw BadValue{R"(can only be "client_address"; name a header with "key_header")"};
    }
    if (!key_header.empty()) {
      throw BadValue{R"(cannot go with "key_header"; keep one)"};
    }
    key_header = client_address_key;
  };
}

bool has_key(const Setting& limit) { return limit.find("key_header") || limit.find("key"); }

void check_address_rule(const Setting& rule) {
  if (!rule.find("key") || !rule.sound()) {
    return;
  }
  if (const auto missing = rule.find("missing_key")) {
    missing->report("has no effect, because every client has an address; remove it");
  }
  if (const auto overrides = rule.find("overrides")) {
    overrides->read_entries(check_overridden_address);
  }
}

}  // namespace seawall::config
