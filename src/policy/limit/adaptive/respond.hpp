// Decides which flows are limited when there is trouble, and how far at first.
#pragma once

#include "policy/limit/adaptive/partition_set.hpp"

namespace seawall::engine {

/// Limits the flows that surge, or else the one that hogs the workers, or else all that queue.
/// `latest` is the flow whose attempt completed the finding. `starting` says that the guard has
/// only just begun, so that its baselines may include a queue which other guards keep.
void respond_to_queue(PartitionSet& partitions, Flows flows, const QueueFinding& finding,
                      FlowState& latest, bool starting, TimePoint now);

/// Looks for a flow that has stalled, or has had late answers after `since`, and holds whichever is
/// to blame. That is long before a queue could be seen to grow.
void respond_to_victims(PartitionSet& partitions, Flows flows, TimePoint since, TimePoint now);

/// For each sample of a flow in a partition: isolates it if it has become slower than the rest.
void respond_to_slowdown(PartitionSet& partitions, FlowState& flow, double latency, TimePoint now);

}  // namespace seawall::engine
