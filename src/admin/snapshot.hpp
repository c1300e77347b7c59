// The names under which this folder knows a snapshot and its parts.
#pragma once

#include "metrics/snapshot.hpp"

namespace seawall::admin {

using engine::Traffic;
using metrics::outcomes_of;
using metrics::ProcessStats;
using metrics::refusal_reasons;
using metrics::rejection_reasons;
using metrics::ReplicaSnapshot;
using metrics::RouteName;
using metrics::Snapshot;
using metrics::UpstreamSnapshot;

}  // namespace seawall::admin
