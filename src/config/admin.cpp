#include "config/admin.hpp"

#include <algorithm>

#include "config/address.hpp"
#include "config/quantities.hpp"

namespace seawall::config {
namespace {

Address plain(Address address) {
  if (address.scheme != Scheme::http) {
    throw BadValue{"must be a plain address such as 127.0.0.1:9901; the admin listener has no TLS"};
  }
  return address;
}

}  // namespace

Address parse_admin_address(std::string_view text) { return plain(parse_listen_address(text)); }

std::string parse_admin_token(std::string_view text) {
  const std::string_view token = trimmed(text);
  const auto visible = [](char letter) { return letter > ' ' && letter <= '~'; };
  if (token.size() < 16 || token.size() > 1024 || !std::ranges::all_of(token, visible)) {
    throw BadValue{
        "must be 16 to 1024 ASCII characters with no spaces; `openssl rand -hex 16` makes one"};
  }
  return std::string{token};
}

Reader into_admin(Config& config) {
  return [&config](const Setting& setting) {
    if (setting.is_off()) {
      return;
    }
    if (setting.is_on()) {
      throw BadValue{"must be an address, such as 127.0.0.1:9901"};
    }
    const Reader address = [&config](const Setting& value) {
      config.admin.address = plain(parse_listen_address_in(value.text(), value.folder()));
      for (const Listener& listener : config.listeners) {
        if (listener.address.port != 0 && receives(listener.address, *config.admin.address)) {
          throw BadValue{"is a listener's address too; give it another port"};
        }
      }
    };
    if (setting.is_map()) {
      setting.read_keys(
          {required("address", address), {"token", into(config.admin.token, parse_admin_token)}});
    } else {
      address(setting);
    }
  };
}

}  // namespace seawall::config
