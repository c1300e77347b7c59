// Asks DNS for the addresses of names.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include <seawall/units.hpp>

namespace seawall::net {

struct Lookup {
  enum class Result : std::uint8_t { answered, no_such_name, failed };

  Result result = Result::failed;
  /// In order. They are the name's IPv6 addresses only if it has no IPv4 ones, since those are most
  /// often the same machines again. An answer may have none.
  std::vector<std::string> ips{};
  /// The IPv6 addresses of a name that has both. Unset if the question for them got no answer.
  std::optional<std::vector<std::string>> fallback_ips{};
  /// Why it `failed`.
  std::string cause{};
};

struct LookupOptions {
  /// As "10.0.0.2:53" or "[::1]:53". If there are none, those of /etc/resolv.conf.
  std::vector<std::string> servers{};
  Duration timeout{};

  friend bool operator==(const LookupOptions&, const LookupOptions&) = default;
};

using OnLookup = std::function<void(const std::string& name, const Lookup&)>;

/// Looks all of `names` up at once, in /etc/hosts and in DNS, and tells `on_lookup` of each as it
/// ends. Blocks for no longer than the timeout. Once `stop` is requested it tells no more.
void look_up(const std::vector<std::string>& names, const LookupOptions& options,
             const OnLookup& on_lookup, const std::stop_token& stop);

}  // namespace seawall::net
