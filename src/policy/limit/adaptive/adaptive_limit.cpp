#include "policy/limit/adaptive/adaptive_limit.hpp"

#include <algorithm>
#include <cmath>

#include "base/criticality.hpp"
#include "policy/limit/adaptive/explain.hpp"
#include "policy/limit/adaptive/respond.hpp"

namespace seawall::engine {
namespace {

std::size_t index_of(Flow flow) {
  return flow.operation * criticality_levels + static_cast<std::size_t>(flow.criticality);
}

std::optional<Duration> without_floor(double latency) {
  if (latency <= 0) {
    return std::nullopt;
  }
  return from_seconds(std::max(latency - tuning::latency_floor, 0.0));
}

}  // namespace

FlowState& AdaptiveLimit::state_of(Flow flow, TimePoint now) {
  const std::size_t index = index_of(flow);
  return index < table_.size() && table_[index] ? *table_[index] : add_flow(flow, now);
}

FlowState& AdaptiveLimit::add_flow(Flow flow, TimePoint now) {
  const std::size_t index = index_of(flow);
  start_ = std::min(start_, now);
  table_.resize(std::max(table_.size(), index + 1));
  table_[index] = std::make_unique<FlowState>(flow, start_, now);
  return *flows_.emplace_back(table_[index].get());
}

std::optional<std::size_t> AdaptiveLimit::partition_of(Flow flow) const {
  const std::size_t index = index_of(flow);
  return index < table_.size() && table_[index] ? table_[index]->partition : std::nullopt;
}

void AdaptiveLimit::change_load(FlowState& flow, TimePoint now, const auto& change) {
  load_ -= flow.load.load();
  if (Partition* own = partitions_.of(flow)) {
    own->change_load(flow, now, change);
  } else {
    change();
  }
  load_ += flow.load.load();
}

void AdaptiveLimit::arrive(Flow flow, TimePoint now) {
  FlowState& state = state_of(flow, now);
  review(now);
  state.usual.add_arrival();
  if (spillover_) {
    partitions_.spill_over(state, now);
  }
}

bool AdaptiveLimit::has_room(Flow flow, TimePoint now) const {
  const auto index = partition_of(flow);
  return !index || partitions_.at(*index)->has_room(partitions_.floor(), now);
}

Limiter::Entry AdaptiveLimit::admit(Flow flow, TimePoint now) {
  FlowState& state = state_of(flow, now);
  Entry entry{.flow = flow, .sent = now};
  change_load(state, now, [&] { entry.sequence = state.load.send(now); });
  if (Partition* own = partitions_.of(state)) {
    own->note_admission(now);
  }
  return entry;
}

[[gnu::flatten]] void AdaptiveLimit::release(const Entry& entry, const LoadSample& sample,
                                             TimePoint now) {
  FlowState& flow = state_of(entry.flow, now);
  const LoadSignal signal = sample.signal;
  const double latency = in_seconds(sample.latency) + tuning::latency_floor;
  const bool left = signal == LoadSignal::timed_out || signal == LoadSignal::abandoned;
  const bool answered = signal == LoadSignal::answered && latency >= flow.bypass_below;
  const bool timed_out = left && flow.left_a_queue(entry.sequence, signal, latency);

  change_load(flow, now, [&] {
    if (left) {
      flow.load.abandon(entry.sequence);
    } else if (answered) {
      const double usual = std::max(flow.baseline.latency(), flow.recent.last_answer());
      const double horizon = tuning::long_running_latencies * usual + tuning::harmless_delay;
      flow.load.answer(entry.sequence, from_seconds(horizon), now);
    } else {
      flow.load.reply(entry.sequence, now);
    }
  });

  Partition* own = partitions_.of(flow);
  if (answered || timed_out) {
    const LatencySample measured{.sent = entry.sent,
                                 .latency = latency,
                                 .answered = answered,
                                 .wanted = !sample.caller_left};
    flow.add(entry.sequence, measured, now);
    measure(flow, measured, now);
    if (const auto finding = detect(flow, entry.sequence, measured, now)) {
      detector_ = {};
      const bool starting = seconds_between(start_, now) < tuning::wary_period;
      respond_to_queue(partitions_, flows_, *finding, flow, starting, now);
    }
  } else if (signal == LoadSignal::shed) {
    flow.shed_until = after(now, from_seconds(tuning::least_idle));
  } else if (own != nullptr && signal == LoadSignal::overloaded) {
    own->add_refusal(flow, entry.sent, now);
  } else if (own != nullptr && signal == LoadSignal::answered) {
    own->note_bypass();
  }
  review(now);
}

void AdaptiveLimit::measure(FlowState& flow, const LatencySample& sample, TimePoint now) {
  const bool curable = tell_other_partitions(flow, sample, now);
  Partition* own = partitions_.of(flow);
  const bool guess = !flow.baseline.trusted();
  const bool limited = own != nullptr && own->limits_queue();
  if (sample.answered && (!limited || !flow.baseline.known() || (spillover_ && guess))) {
    // Neither a delay that a limit could remove nor one that makes callers give up is learned.
    const bool giving_up =
        seconds_between(flow.recent.timed_out_at(), now) < tuning::overdue_stretch * sample.latency;
    flow.baseline.learn(sample.log_latency, flow.load.queue_load(),
                        (own == nullptr || guess) && !curable && !giving_up, now);
  }
  if (own != nullptr) {
    own->add_sample(flow, sample, now);
    respond_to_slowdown(partitions_, flow, sample.latency, now);
  }
}

// Returns whether any of them could still give way to the flow.
bool AdaptiveLimit::tell_other_partitions(const FlowState& flow, const LatencySample& sample,
                                          TimePoint now) {
  bool curable = false;
  for (Partition* other : partitions_.all()) {
    if (flow.recent.sensitive(now) && other->protects(flow, partitions_.of(flow), now)) {
      other->add_others_sample(flow, sample);
      curable = curable || other->can_give_way();
    }
  }
  return curable;
}

std::optional<QueueFinding> AdaptiveLimit::detect(FlowState& flow, std::uint64_t sequence,
                                                  const LatencySample& sample, TimePoint now) {
  const Partition* own = partitions_.of(flow);
  if (own != nullptr && own->limits_queue()) {
    return std::nullopt;
  }
  if (!sample.answered) {
    return detector_.add_timeout(index_of(flow.flow), sample.latency, now);
  }
  detector_.note_answer(index_of(flow.flow));
  // A Seawall on the dependency's side sees all of its callers, so it is left to manage the queue.
  if (now < flow.shed_until) {
    return std::nullopt;
  }
  const auto lowest = flow.fleet.add({.sequence = sequence,
                                      .sent = sample.sent.time_since_epoch() + probe_offset_,
                                      .latency = sample.latency,
                                      .uptime = seconds_between(start_, now),
                                      .log_latency = sample.log_latency});
  // The probes of other guards would have emptied the queue.
  if (lowest && own == nullptr &&
      (!flow.baseline.trusted() || *lowest < tuning::queue_growth * flow.baseline.latency())) {
    flow.baseline.restart(*lowest);
    flow.recent.mark_sensitive(now);
    const double latency = std::max(flow.recent.mean(), *lowest * tuning::same_latency);
    return QueueFinding{.sign = QueueFinding::Sign::other_guards,
                        .latency = latency,
                        .first_latency = *lowest,
                        .rate = flow.load.load() / latency,
                        .capacity = flow.load.load() * *lowest / latency};
  }
  if (!flow.baseline.is_late(sample.latency)) {
    return std::nullopt;
  }
  flow.late_baseline.learn(sample.log_latency, 0, true, now);
  return detector_.add_late_answer(
      {.flow = index_of(flow.flow),
       .latency = sample.latency,
       .baseline = flow.baseline.latency(),
       .baseline_trusted = flow.baseline.trusted(),
       .first_attempts_answered = flow.first_attempts.count() == tuning::least_samples,
       .backlog = flow.load.backlog(),
       .flow_load = flow.load.load(),
       .usual_load = flow.usual.load(),
       .usual_rate = flow.usual.rate(),
       .bypassed = flow.bypasses(sample.latency, now),
       .load = load_},
      now);
}

void AdaptiveLimit::review_flows(TimePoint now) {
  const bool troubled = partitions_.any(
      [now](const Partition& each) { return each.draining(now) || each.group().shedding(now); });
  const TimePoint long_ago = after(now, -from_seconds(tuning::abandoned_memory));
  for (FlowState* flow : flows_) {
    const bool late =
        flow->recent.sensitive(now) && flow->recent.late_at() > flow->recent.prompt_at();
    flow->usual.pass_time(flow->load.load(), !flow->partition && !troubled && !late, now);
    if (flow->load.load() > flow->load.in_flight()) {
      const Partition* own = partitions_.of(*flow);
      // Under a limit only an answer clears them, since a hung attempt may hold its worker for
      // good. A flow whose answers now all bypass the queue would wait for one for ever.
      const TimePoint by_age =
          own == nullptr || flow->bypass_below > 0 ? long_ago : TimePoint::min();
      const TimePoint served =
          own != nullptr ? std::max(own->group().answered_through(), by_age) : by_age;
      change_load(*flow, now, [&] { flow->load.forget_abandoned(served); });
    }
  }
  if (flows_.size() > 1 && !spillover_) {
    respond_to_victims(partitions_, flows_, reviewed_at_, now);
  }
  partitions_.review(flows_, probe_offset_, now);
  reviewed_at_ = now;
  next_review_ = after(now, from_seconds(tuning::review_interval));
}

void AdaptiveLimit::driver_lagged(Duration lag, TimePoint now) noexcept {
  for (FlowState* flow : flows_) {
    flow->load.excuse_silence(lag, now);
  }
}

void AdaptiveLimit::forget(OperationId operation, TimePoint now) {
  for (FlowState* flow : flows_) {
    if (flow->flow.operation == operation && flow->load.in_flight() == 0) {
      partitions_.release(*flow);
      load_ -= flow->load.load();
      *flow = FlowState{flow->flow, start_, now};
    }
  }
}

Limiter::Capacity AdaptiveLimit::capacity(std::size_t partition) const {
  const Partition* own = partitions_.at(partition);
  if (own == nullptr) {
    return {};
  }
  return {.slots = std::max(own->steady_limit(), partitions_.floor()),
          .latency = from_seconds(own->holding_time())};
}

void AdaptiveLimit::note_demand(std::size_t partition, Demand demand, TimePoint now) {
  if (Partition* own = partitions_.at(partition)) {
    own->group().note_demand(demand, now);
  }
  review(now);
}

bool AdaptiveLimit::reached_new_peak(Flow flow, TimePoint now) noexcept {
  const auto index = partition_of(flow);
  if (!index || !partitions_.at(*index)->reached_new_peak()) {
    return false;
  }
  partitions_.at(*index)->group().note_demand({.shedding = true}, now);
  return true;
}

bool AdaptiveLimit::outlasts_callers(Flow flow) const {
  const auto index = partition_of(flow);
  return index && partitions_.at(*index)->protects_others();
}

void AdaptiveLimit::report(Stats& stats, std::span<OperationStats> operations, TimePoint now) {
  review(now);
  for (const Partition* partition : partitions_.all()) {
    stats.limit = stats.limit.value_or(0) + partitions_.whole_limit(*partition);
  }
  // The busiest of an operation's flows comes last, and speaks for it.
  std::vector<const FlowState*> flows{flows_.begin(), flows_.end()};
  std::ranges::stable_sort(flows, {}, [](const auto* flow) { return flow->usual.recent_rate(); });
  for (const FlowState* flow : flows) {
    stats.unloaded_latency = without_floor(flow->baseline.mean_latency());
    if (flow->flow.operation >= operations.size()) {
      continue;
    }
    OperationStats& operation = operations[flow->flow.operation];
    operation.in_flight += flow->load.in_flight();
    operation.usual_in_flight += flow->usual.load();
    operation.latency = without_floor(flow->recent.mean());
    operation.unloaded_latency = without_floor(flow->baseline.latency());
    if (const Partition* own = partitions_.of(*flow)) {
      operation.limit = partitions_.whole_limit(*own);
      operation.limit_cause = explain(*own, now);
    }
  }
}

}  // namespace seawall::engine
