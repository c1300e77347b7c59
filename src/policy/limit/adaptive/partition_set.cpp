#include "policy/limit/adaptive/partition_set.hpp"

#include <cmath>
#include <iterator>
#include <utility>

#include "policy/limit/adaptive/explain.hpp"

namespace seawall::engine {
namespace {

using Kind = Partition::Kind;

std::optional<OperationId> operation_of(const Partition& partition) {
  const Flows flows = partition.group().flows();
  return flows.size() == 1 ? std::optional{flows.front()->flow.operation} : std::nullopt;
}

}  // namespace

int PartitionSet::whole_limit(const Partition& partition) const noexcept {
  return static_cast<int>(
      std::clamp(std::round(partition.steady_limit()), std::max(floor(), 1.0), 1e8));
}

Partition* PartitionSet::isolate(FlowState& flow, LimitReason reason, TimePoint now) {
  return flow.isolated ? of(flow) : open(Kind::culprit, flow, reason, now);
}

void PartitionSet::hold(FlowState& flow, LimitReason reason, bool slower, TimePoint now) {
  if (Partition* from = of(flow); from != nullptr && !flow.isolated && from->limits_queue()) {
    from->acquit();
  }
  if (Partition* own = isolate(flow, reason, now)) {
    own->protect_others();
    if (slower) {
      flow.note_slowdown(now);
    }
  }
}

Partition* PartitionSet::share(FlowState& flow, LimitReason reason, TimePoint now) {
  for (std::size_t index = 0; index < slots_.size() && !flow.partition; ++index) {
    const Partition* other = at(index);
    if (other == nullptr || other->kind() != Kind::shared ||
        other->criticality() != flow.flow.criticality) {
      continue;
    }
    const auto [quicker, slower] =
        std::minmax({flow.baseline.latency(), other->group().baseline()});
    if (slower <= tuning::incompatible_latencies * quicker) {
      move(flow, index);
    }
  }
  return flow.partition ? of(flow) : open(Kind::shared, flow, reason, now);
}

void PartitionSet::spill_over(FlowState& flow, TimePoint now) {
  if (all_.empty()) {
    open(Kind::spillover, flow, LimitReason::spillover, now)
        ->limit_queue({.limit = tuning::first_spillover_limit}, now);
  } else if (!flow.partition) {
    move(flow, 0);
  }
}

Partition* PartitionSet::open(Kind kind, FlowState& flow, LimitReason reason, TimePoint now) {
  auto* vacant = std::find(slots_.begin(), slots_.end(), nullptr);
  if (vacant == slots_.end()) {
    return nullptr;
  }
  const auto index = static_cast<std::size_t>(vacant - slots_.begin());
  *vacant = std::make_unique<Partition>(kind, flow.flow.criticality, reason, now);
  all_.push_back(vacant->get());
  announced_[index] = {};
  move(flow, index);
  return vacant->get();
}

// A baseline that was for another zone, or for only the slower answers, is of no use afterwards.
void PartitionSet::move(FlowState& flow, std::optional<std::size_t> to) const {
  if (Partition* from = of(flow)) {
    from->group().remove(flow);
    if (!to && (std::exchange(flow.bypass_below, 0) > 0 || from->kind() == Kind::spillover)) {
      flow.baseline = {};
    }
  }
  flow.partition = to;
  flow.isolated = to && at(*to)->kind() == Kind::culprit;
  flow.unexplained_attempts = 0;
  if (to) {
    at(*to)->group().add(flow);
  }
}

void PartitionSet::review(Flows flows, Duration probe_offset, TimePoint now) {
  for (std::size_t index = 0; index < slots_.size() && !all_.empty(); ++index) {
    Partition* partition = at(index);
    if (partition == nullptr) {
      continue;
    }
    if (partition->group().flows().empty() || partition->idle(now)) {
      lift(index);
      continue;
    }
    partition->run_probes(probe_offset, now);
    const bool due = partition->kind() != Kind::spillover && partition->protective().step_due(now);
    if (due) {
      weigh_against_others(*partition, flows, now);
    }
    announce(index, now);
    if (due) {
      revise_members(index, flows, now);
    }
  }
}

void PartitionSet::weigh_against_others(Partition& partition, Flows flows, TimePoint now) {
  using Standing = QueueControl::Standing;
  const FlowGroup& group = partition.group();
  const auto outranks = [&](int least_load) {
    return any([&](const Partition& other) {
      return partition.outranks(other) && other.group().load() >= least_load;
    });
  };
  const Standing unless_victim = outranks(2) ? Standing::favoured : Standing::ordinary;
  partition.set_standing(outranks(0) && !group.surging() ? Standing::victim : unless_victim);

  // A culprit gives way to its equals only down to its usual load, or to what they have.
  const bool outranked = any([&](const Partition& other) {
    const bool has_more = group.load() > std::max(group.usual_load(), other.steady_limit());
    return other.outranks(partition) && other.short_of_capacity(now) &&
           (other.criticality() > partition.criticality() ||
            (has_more && other.group().shedding(now)));
  });
  others_.clear();
  std::ranges::copy_if(flows, std::back_inserter(others_), [&](const FlowState* flow) {
    return partition.protects(*flow, of(*flow), now);
  });
  partition.step_protective(others_, outranked, now);
  if (partition.short_of_capacity(now)) {
    hold_less_critical(partition, flows, now);
  }
}

// Slow calls cannot feel a short queue, so any that have not been seen to bypass it are held.
void PartitionSet::hold_less_critical(const Partition& partition, Flows flows, TimePoint now) {
  for (FlowState* flow : flows) {
    const bool bypasses = !flow->recent.sensitive(now) && flow->baseline.known() &&
                          flow->baseline.latency() < partition.group().baseline();
    if (flow->flow.criticality < partition.criticality() && !flow->partition &&
        flow->load.load() > 0 && !bypasses) {
      if (Partition* own = share(*flow, LimitReason::outranked, now)) {
        own->protect_others();
      }
    }
  }
}

// Flows that turn out to share the queue join a shared partition, and one that fills its slots with
// attempts which the others' overtake leaves it. So does one whose excess is shed further on.
void PartitionSet::revise_members(std::size_t index, Flows flows, TimePoint now) {
  const Partition& partition = *at(index);
  const FlowGroup& group = partition.group();
  const bool open_to_all = partition.kind() == Kind::shared && partition.limits_queue();
  for (FlowState* flow : flows) {
    if (flow->partition != index) {
      if (open_to_all && !flow->partition && flow->flow.criticality == partition.criticality() &&
          flow->recent.sensitive(now) && now >= flow->shed_until &&
          flow->baseline.latency() < tuning::incompatible_latencies * group.baseline()) {
        move(*flow, index);
      }
    } else if (now < flow->shed_until &&
               seconds_between(flow->recent.timed_out_at(), now) > tuning::least_idle) {
      release(*flow);
    } else if (open_to_all && group.flows().size() > 1) {
      const TimePoint stuck =
          after(group.answered_through(), -from_seconds(flow->baseline.beyond_chance()));
      if (flow->baseline.known() &&
          flow->load.sent_before(stuck, false) >= std::max(1.0, partition.steady_limit() / 4)) {
        hold(*flow, LimitReason::others_delayed, true, now);
      }
    }
  }
}

void PartitionSet::announce(std::size_t index, TimePoint now) {
  const Partition& partition = *at(index);
  const int limit = whole_limit(partition);
  const int before = announced_[index].limit;
  if (std::max(limit, before) < tuning::same_latency * std::min(limit, before)) {
    return;
  }
  announced_[index] = {limit, operation_of(partition)};
  changes_.push_back({.kind = before > 0 ? EventKind::limit_changed : EventKind::limit_imposed,
                      .operation = announced_[index].operation,
                      .limit = limit,
                      .cause = explain(partition, now)});
}

void PartitionSet::lift(std::size_t index) {
  Partition& partition = *at(index);
  const bool empty = partition.group().flows().empty();
  if (announced_[index].limit > 0) {
    changes_.push_back(
        {.kind = EventKind::limit_lifted,
         .operation = announced_[index].operation,
         .cause = empty ? "another limit, here or on the service's side, has taken over"
                        : "no call has had to wait for it lately"});
  }
  while (!partition.group().flows().empty()) {
    release(*partition.group().flows().back());
  }
  std::erase(all_, &partition);
  slots_[index].reset();
}

std::optional<Limiter::Change> PartitionSet::take_change() {
  if (changes_.empty()) {
    return std::nullopt;
  }
  Limiter::Change change = std::move(changes_.front());
  changes_.pop_front();
  return change;
}

}  // namespace seawall::engine
