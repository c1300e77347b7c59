// Tells a queue's culprits from its victims. Nothing here changes a flow.
//
// Victims have more attempts in flight too, so that alone blames nobody. Flows that are already
// isolated are never blamed again.
#pragma once

#include <span>
#include <vector>

#include "policy/limit/adaptive/flow_state.hpp"
#include "policy/limit/adaptive/queue_detector.hpp"

namespace seawall::engine {

using Flows = std::span<FlowState* const>;

/// The flows that are called far more often than usual, and each have a large share of all the work
/// that this adds. There are none if it is spread over many flows.
[[nodiscard]] std::vector<FlowState*> find_surging(Flows flows, TimePoint now);

/// The flow that holds the most workers beyond its usual number, or null if none stands out. An
/// attempt is known to hold a worker, and not to be queueing, if it was sent before one of
/// `victim`'s that has been answered.
[[nodiscard]] FlowState* find_hog(Flows flows, const FlowState& victim, TimePoint now);

/// Of the flows in the queue, the one that was answered most recently, which proves the most about
/// the others. `latest` is the one whose attempt completed the finding.
[[nodiscard]] const FlowState& best_witness(Flows flows, const QueueFinding& finding,
                                            const FlowState& latest, TimePoint now);

/// Whether the flow's own attempts are seen to wait in the queue.
[[nodiscard]] bool is_queueing(const FlowState& flow, const QueueFinding& finding, TimePoint now);

/// Whether the flow is being answered too promptly to share a queue that holds `victim` up.
[[nodiscard]] bool is_elsewhere(const FlowState& flow, const FlowState& victim, TimePoint now);

/// Whether other flows are well while this one has been stuck `since`. If it may be a `victim`,
/// they must be flows that have shown that they would feel a queue.
[[nodiscard]] bool is_stuck_alone(Flows flows, const FlowState& stuck, TimePoint since, bool victim,
                                  TimePoint now);

/// Whether one of `flow`'s attempts took far longer than `peer`'s recent ones explain, be it that
/// the queue adds the same time to both or stretches both alike.
[[nodiscard]] bool is_unexplained(double latency, const FlowState& flow, const FlowState& peer,
                                  TimePoint now);

}  // namespace seawall::engine
