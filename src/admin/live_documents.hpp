// The JSON that is made from the history.
#pragma once

#include <cstdint>

#include "admin/history.hpp"
#include "admin/reply.hpp"

namespace seawall::admin {

/// /findings
[[nodiscard]] AdminReply findings_document(const History& history);

/// What the page asks for once a second: the findings, and one line for each upstream.
[[nodiscard]] AdminReply overview_document(const History& history);

/// What an open card shows. It has only the samples from after `known_until`, which is in
/// milliseconds since the start.
[[nodiscard]] AdminReply upstream_document(const History& history, const UpstreamSnapshot& upstream,
                                           std::int64_t known_until);

}  // namespace seawall::admin
