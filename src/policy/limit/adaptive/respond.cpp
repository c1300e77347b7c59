#include "policy/limit/adaptive/respond.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <iterator>

namespace seawall::engine {
namespace {

using Sign = QueueFinding::Sign;

bool any_draining(const PartitionSet& partitions, TimePoint now) {
  return partitions.any([now](const Partition& each) { return each.draining(now); });
}

bool hold_hog(PartitionSet& partitions, Flows flows, const FlowState& victim, TimePoint now) {
  if (any_draining(partitions, now)) {
    return false;
  }
  FlowState* hog = find_hog(flows, victim, now);
  if (hog == nullptr || hog->flow.criticality > victim.flow.criticality || now < hog->shed_until ||
      is_elsewhere(*hog, victim, now)) {
    return false;
  }
  partitions.hold(*hog, LimitReason::others_delayed, true, now);
  return true;
}

// Unless it is `certain` that there is a queue, everything may just have become slower, and only a
// flow that is called more often is held. Returns whether any is.
bool hold_culprits(PartitionSet& partitions, Flows flows, const FlowState& victim, bool certain,
                   TimePoint now) {
  std::vector<FlowState*> surging = find_surging(flows, now);
  if (surging.empty()) {
    return certain && hold_hog(partitions, flows, victim, now);
  }
  std::erase_if(surging, [&](const FlowState* flow) {
    return flow == &victim || flow->flow.criticality > victim.flow.criticality ||
           is_elsewhere(*flow, victim, now);
  });
  for (FlowState* flow : surging) {
    partitions.hold(*flow, LimitReason::others_delayed, false, now);
  }
  return !surging.empty();
}

// Whether the flow needs a queue limit. One that is limited to protect others does so only if it
// surges, or is itself the evidence.
bool needs_queue_limit(const PartitionSet& partitions, const FlowState& flow,
                       const QueueFinding& finding, const FlowState& latest, TimePoint now) {
  const Partition* own = partitions.of(flow);
  if (own != nullptr && own->limits_queue()) {
    return false;
  }
  if (&flow == &latest) {
    return finding.sign != Sign::growth ||
           flow.baseline.latency() * tuning::same_latency < finding.latency;
  }
  return is_queueing(flow, finding, now) &&
         (own == nullptr || !own->protects_others() || flow.surging());
}

// Returns the flows that are to get a queue limit, the largest first.
std::vector<FlowState*> assign_blame(PartitionSet& partitions, Flows flows,
                                     const QueueFinding& finding, const FlowState& latest,
                                     TimePoint now) {
  const auto queueing = [&](const FlowState* flow) {
    return needs_queue_limit(partitions, *flow, finding, latest, now);
  };
  std::vector<FlowState*> limited;
  std::vector<FlowState*> surging = find_surging(flows, now);
  std::erase_if(surging, [&](const FlowState* flow) { return is_elsewhere(*flow, latest, now); });
  for (FlowState* flow : surging) {
    if (!queueing(flow)) {
      partitions.hold(*flow, LimitReason::others_delayed, false, now);
    } else if (partitions.isolate(*flow, LimitReason::queue_found, now) != nullptr) {
      limited.push_back(flow);
    }
  }
  if (!surging.empty() ||
      hold_hog(partitions, flows, best_witness(flows, finding, latest, now), now)) {
    return limited;
  }

  // Until callers give up, a culprit that can still be cut is the cure, and not its victims.
  const bool has_culprit = partitions.any(
      [](const Partition& each) { return each.protects_others() && each.can_give_way(); });
  if (has_culprit && finding.sign != Sign::timeouts && !latest.isolated) {
    return {};
  }
  std::ranges::copy_if(flows, std::back_inserter(limited), queueing);
  std::ranges::stable_sort(limited, std::greater{}, [](auto* flow) { return flow->load.load(); });
  double excess = 0;
  for (const FlowState* flow : limited) {
    excess += flow->load.load() - tuning::grown_factor * flow->usual.load();
  }
  return finding.sign != Sign::growth || excess >= 0 ? limited : std::vector<FlowState*>{};
}

// Corrects what the finding shows to be wrong with the baseline of the flow that is its evidence.
// Returns the capacity that the finding then implies.
double revise_baseline(Partition& own, FlowState& flow, const QueueFinding& finding,
                       TimePoint now) {
  // Answers that are still prompt bypass the queue, so only the others are measured from now on.
  if (flow.bypasses(finding.latency, now)) {
    // What they took before is the better guess, unless those were answers of another kind.
    const double before = flow.late_baseline.latency();
    const auto [lower, higher] = std::minmax(before, finding.first_latency);
    const double baseline =
        higher < tuning::unexplained_stretch * lower ? before : finding.first_latency;
    own.change_load(flow, now, [&] { flow.bypass_below = baseline / tuning::bypass_factor; });
    flow.baseline.restart(baseline);
    flow.recent.assume(baseline);
    own.group().assume_latency(finding.latency);
    // The quick answers need slots too.
    return tuning::queue_growth * finding.rate * baseline;
  }
  // A baseline so near to callers' patience was learned in the queue.
  if (finding.sign == Sign::timeouts && flow.baseline.latency() > finding.latency / 2) {
    flow.baseline = {};
  }
  return finding.capacity;
}

QueueControl::Start first_limit(const PartitionSet& partitions, const Partition& own,
                                const QueueFinding& finding, double capacity, bool starting) {
  const FlowGroup& group = own.group();
  const double baseline = group.baseline();
  const double latency = std::max(finding.latency, group.latency());
  const double stretch = baseline > 0 ? std::log(latency / baseline) : 0;
  if (starting && baseline > tuning::harmless_delay && baseline < tuning::longest_wary_latency) {
    return {
        .limit = std::max(capacity * tuning::small_start, 1.0), .stretch = stretch, .small = true};
  }
  // What the dependency has usually coped with is the least that it is thought to serve.
  const bool trusted = group.baseline_trusted();
  const double served = std::max({capacity, trusted ? group.usual_load() : 0, 1.0});
  const double most =
      std::max(finding.sign == Sign::other_guards ? std::max(1.0 * group.load(), served)
                                                  : group.load() / 2.0,
               1.0);
  double limit = std::max(served * (trusted ? target_stretch(served) : 1), 2.0);
  if (own.protects_others()) {
    limit = most;
  } else if (partitions.any([&](const Partition& other) { return own.outranks(other); })) {
    limit = std::max(limit, 2 * group.recent_rate() * baseline);
  }
  return {.limit = std::min(limit, most), .stretch = stretch};
}

}  // namespace

void respond_to_queue(PartitionSet& partitions, Flows flows, const QueueFinding& finding,
                      FlowState& latest, bool starting, TimePoint now) {
  const std::vector<FlowState*> limited = assign_blame(partitions, flows, finding, latest, now);
  double capacity = finding.capacity;
  for (FlowState* flow : limited) {
    Partition* own = partitions.share(*flow, LimitReason::queue_found, now);
    if (own != nullptr && flow == &latest) {
      capacity = revise_baseline(*own, latest, finding, now);
    }
  }
  for (const FlowState* flow : limited) {
    if (Partition* own = partitions.of(*flow); own != nullptr && !own->limits_queue()) {
      own->limit_queue(first_limit(partitions, *own, finding, capacity, starting), now);
    }
  }
}

void respond_to_victims(PartitionSet& partitions, Flows flows, TimePoint since, TimePoint now) {
  FlowState* stalled = nullptr;
  const FlowState* late = nullptr;
  FlowState* helpless = nullptr;
  for (FlowState* flow : flows) {
    const Partition* own = partitions.of(*flow);
    if (own != nullptr && own->protects_others()) {
      continue;
    }
    const bool silent = flow->stalled_for(now) > 0;
    const double age = flow->backlog_age(now);
    if (silent || (flow->baseline.is_late(age) && age > flow->baseline.beyond_chance())) {
      flow->recent.mark_sensitive(now);
    }
    // The flow that was answered last is the likeliest victim, and proves the most about others.
    const auto keep_best = [flow](auto*& best) {
      if (best == nullptr || flow->load.answered_through() > best->load.answered_through()) {
        best = flow;
      }
    };
    if (silent) {
      keep_best(stalled);
    } else if (flow->recent.late_at() > since && own != nullptr && !flow->isolated &&
               (own->reason() == LimitReason::failing || own->reason() == LimitReason::no_effect)) {
      keep_best(helpless);
    } else if (flow->recent.late_at() > since && flow->recent.sensitive(now) &&
               flow->baseline.is_late(flow->recent.mean())) {
      late = flow;
    }
  }
  FlowState* stuck = stalled != nullptr ? stalled : helpless;
  if (stuck == nullptr) {
    if (late != nullptr) {
      hold_culprits(partitions, flows, *late, false, now);
    }
    return;
  }
  if (hold_culprits(partitions, flows, *stuck, true, now) || stuck->isolated ||
      any_draining(partitions, now)) {
    return;
  }
  // Each further attempt of a flow that is stuck by itself may take a worker from the rest.
  const bool maybe_victim = stuck->partition || partitions.any([](const Partition& each) {
    return each.kind() == Partition::Kind::culprit && each.group().load() > 0;
  });
  const TimePoint stuck_since = stalled != nullptr
                                    ? stuck->load.silent_since()
                                    : after(now, -from_seconds(stuck->recent.mean()));
  if (is_stuck_alone(flows, *stuck, stuck_since, maybe_victim, now)) {
    partitions.hold(*stuck, LimitReason::stalled, true, now);
  }
}

void respond_to_slowdown(PartitionSet& partitions, FlowState& flow, double latency, TimePoint now) {
  const Partition& own = *partitions.of(flow);
  const FlowState* peer = own.group().peer();
  if (own.kind() != Partition::Kind::shared || peer == nullptr) {
    return;
  }
  flow.unexplained_attempts =
      std::max(flow.unexplained_attempts + (is_unexplained(latency, flow, *peer, now) ? 1 : -1), 0);
  if (flow.unexplained_attempts >= tuning::slow_attempts) {
    partitions.hold(flow, LimitReason::others_delayed, true, now);
  }
}

}  // namespace seawall::engine
