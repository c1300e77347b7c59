// The text of a scenario file that models what a proxy has seen.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "proxy/workload/workload.hpp"
#include "rehearsal/generate/service_draft.hpp"

namespace seawall::rehearsal {

/// Without a `deployment`, the scenario's proxy has the default settings, and the file says so.
/// `given_timeout` is whether a flag set the callers' timeout.
[[nodiscard]] std::string write_scenario(std::span<const ServiceDraft> services,
                                         const std::optional<workload::Deployment>& deployment,
                                         bool given_timeout);

}  // namespace seawall::rehearsal
