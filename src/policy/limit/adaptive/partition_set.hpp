// The partitions that are in force: who belongs to which, and which gives way to which.
#pragma once

#include <algorithm>
#include <array>
#include <deque>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "policy/limit/adaptive/partition.hpp"

namespace seawall::engine {

/// Whatever makes a partition returns null if there are `Limiter::most_partitions` already. Not
/// thread-safe.
class PartitionSet {
 public:
  /// No limit is reported or enforced below this.
  void set_floor(int floor) noexcept { floor_ = floor; }
  [[nodiscard]] double floor() const noexcept { return floor_; }

  /// These two return null if there is none.
  [[nodiscard]] Partition* at(std::size_t index) const noexcept { return slots_[index].get(); }
  [[nodiscard]] Partition* of(const FlowState& flow) const noexcept {
    return flow.partition ? at(*flow.partition) : nullptr;
  }
  [[nodiscard]] std::span<Partition* const> all() const noexcept { return all_; }
  [[nodiscard]] bool any(const auto& test) const {
    return std::ranges::any_of(all_, [&](const Partition* each) { return test(*each); });
  }
  /// The limit as it is reported: at least 1, and whole.
  [[nodiscard]] int whole_limit(const Partition& partition) const noexcept;

  /// Gives the flow a partition to itself.
  Partition* isolate(FlowState& flow, LimitReason reason, TimePoint now);
  /// Isolates the flow under a protective limit. `slower` says that it has become slower.
  void hold(FlowState& flow, LimitReason reason, bool slower, TimePoint now);
  /// Puts the flow with others of its criticality and latency, unless it has a partition.
  Partition* share(FlowState& flow, LimitReason reason, TimePoint now);
  void spill_over(FlowState& flow, TimePoint now);
  void release(FlowState& flow) { move(flow, std::nullopt); }

  /// Runs each partition's probes and protective steps, and lifts those that are not needed.
  void review(Flows flows, Duration probe_offset, TimePoint now);
  [[nodiscard]] std::optional<Limiter::Change> take_change();

 private:
  Partition* open(Partition::Kind kind, FlowState& flow, LimitReason reason, TimePoint now);
  void move(FlowState& flow, std::optional<std::size_t> to) const;
  void weigh_against_others(Partition& partition, Flows flows, TimePoint now);
  void revise_members(std::size_t index, Flows flows, TimePoint now);
  void hold_less_critical(const Partition& partition, Flows flows, TimePoint now);
  void announce(std::size_t index, TimePoint now);
  void lift(std::size_t index);

  std::array<std::unique_ptr<Partition>, Limiter::most_partitions> slots_;
  std::vector<Partition*> all_;
  int floor_ = 0;
  /// Kept only for its memory.
  std::vector<FlowState*> others_;

  /// What each partition's last change said. The limit is 0 before the first.
  struct Announced {
    int limit = 0;
    std::optional<OperationId> operation{};
  };
  std::array<Announced, Limiter::most_partitions> announced_{};
  std::deque<Limiter::Change> changes_;
};

}  // namespace seawall::engine
