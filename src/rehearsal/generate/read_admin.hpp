// The workload that a running proxy has seen.
#pragma once

#include "config/config.hpp"
#include "proxy/workload/workload.hpp"

namespace seawall::rehearsal {

/// Asks the admin listener at `address`. Throws `std::runtime_error`, which says what to check.
[[nodiscard]] workload::Workload read_admin(const config::Address& address);

}  // namespace seawall::rehearsal
