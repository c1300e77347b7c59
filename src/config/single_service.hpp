// The configuration for which a few flags are enough.
#pragma once

#include <vector>

#include "config/config.hpp"

namespace seawall::config {

/// One cleartext listener that sends everything to the replicas of one service, with every default.
[[nodiscard]] Config single_service(Address listen, std::vector<Address> replicas);

}  // namespace seawall::config
