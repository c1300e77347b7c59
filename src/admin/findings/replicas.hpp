// How each replica is doing, by its own state and by the upstream's traffic.
#pragma once

#include <cstdint>
#include <string_view>

#include "admin/findings/rules.hpp"

namespace seawall::admin::findings {

/// The worst first.
enum class ReplicaState : std::uint8_t {
  unreachable,
  suspected,  ///< It fails its health checks.
  ejected,
  failing,  ///< It still gets requests, because the others are out or no better.
  drained,
  unknown,  ///< There are no recent answers and no health checks to judge it by.
  healthy,
};

[[nodiscard]] std::string_view name_of(ReplicaState state);
[[nodiscard]] ReplicaState state_of(const ReplicaSnapshot& replica, const UpstreamView& upstream);

}  // namespace seawall::admin::findings
