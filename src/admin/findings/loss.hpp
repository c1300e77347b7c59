// Measures the requests that ended in one way: how many, where, whose, and what their callers got.
#pragma once

#include <variant>
#include <vector>

#include "admin/findings/rules.hpp"

namespace seawall::admin::findings {

/// A failure's cause, or a refusal's reason.
using Ending = std::variant<FailureCause, Reason>;

/// As in deploy/alerts.yaml.
inline constexpr double critical_share = 0.05;

[[nodiscard]] std::uint64_t count_ended(const Traffic& traffic, Ending ending);
[[nodiscard]] std::vector<ErrorSample> samples_of(const Traffic& traffic, Ending ending);

/// A finding with all but its cause and summary. If no recent request ended so, it has no figures,
/// and is a notice. What callers bring on themselves is never critical.
[[nodiscard]] Finding measure_loss(const UpstreamView& upstream, Ending ending, Origin origin);

/// Lists a route with its listener if another route has the same name.
[[nodiscard]] std::string route_label(const RouteName& route, const UpstreamSnapshot& upstream);

}  // namespace seawall::admin::findings
