// /metrics
#pragma once

#include "admin/reply.hpp"
#include "admin/snapshot.hpp"

namespace seawall::admin {

/// In Prometheus's text format. Every label's value is a constant or comes from the configuration
/// or DNS, and never from a request. Counts are there while still zero, so that `rate` sees the
/// first of them. The body comes in pieces.
[[nodiscard]] AdminReply metrics(Snapshot snapshot);

}  // namespace seawall::admin
