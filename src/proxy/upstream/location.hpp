// What discovery finds.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace seawall::proxy {

/// One replica of a DNS name or of a Kubernetes Service.
struct Discovered {
  std::string ip{};
  /// 0 for the one that the endpoint has.
  std::uint16_t port = 0;
  /// The same replica in the other address family. Empty if there is none.
  std::string fallback_ip{};
  std::string zone{};
  /// It is said to speak HTTP/2 in cleartext.
  bool h2c = false;

  friend bool operator==(const Discovered&, const Discovered&) = default;
};

/// All that one name stands for.
using Location = std::vector<Discovered>;

}  // namespace seawall::proxy
