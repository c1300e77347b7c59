// The metrics, for the proxy and for programs alike.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "metrics/snapshot.hpp"

namespace seawall::metrics {

/// Returns a function that gives the text's next piece, or nothing at its end. Counts are there
/// while still zero, so that `rate` sees the first of them.
[[nodiscard]] std::function<std::optional<std::string>()> prometheus_text(Snapshot snapshot);

}  // namespace seawall::metrics
