// What needs attention, worst first. A pure function of the history.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "admin/history.hpp"

namespace seawall::admin::findings {

enum class Severity : std::uint8_t {
  notice,    ///< Worth knowing, and no reason to act.
  warning,   ///< Somebody should look.
  critical,  ///< Callers are losing requests.
};

/// Whose doing a finding is.
enum class Origin : std::uint8_t { upstream, callers, control, proxy };

[[nodiscard]] std::string_view name_of(Severity severity);
[[nodiscard]] std::string_view name_of(Origin origin);

/// One cause of trouble at one upstream, however many routes it touches.
struct Finding {
  /// Empty if it concerns the process.
  std::string upstream{};
  /// A name for programs, such as "unreachable". A refusal's is its reason.
  std::string_view cause{};
  Severity severity = Severity::warning;
  Origin origin = Origin::upstream;
  std::string summary{};
  /// Whole sentences, with the figures.
  std::vector<std::string> evidence{};
  /// The few that are most affected. Each is empty unless the evidence singles some out.
  std::vector<std::string> operations{};
  std::vector<std::string> routes{};
  std::string caller{};
  /// The requests that it ended, if it ends any, and their share of the upstream's.
  std::optional<double> per_second{};
  std::optional<double> share{};
  /// The upstream answers nothing at all.
  bool outage = false;
};

/// An upstream's findings are together, the worst first, and causes before their effects. Upstreams
/// are in the order of their worst findings.
[[nodiscard]] std::vector<Finding> findings_in(const History& history);

}  // namespace seawall::admin::findings
