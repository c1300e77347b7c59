// Which of a request's headers say who makes it, for the proxy and the library alike.
#pragma once

#include <string_view>

namespace seawall::engine {

/// A gateway may send one credential for all of its tenants, so every credential and tenant of a
/// request counts. Only a request that has none is told by its first session.
struct CallerEvidence {
  /// Empty if the header says nothing about the caller.
  std::string_view text{};
  bool is_session = false;
};

[[nodiscard]] CallerEvidence caller_evidence(std::string_view name,
                                             std::string_view value) noexcept;

}  // namespace seawall::engine
