// The concurrency limit that needs no tuning. docs/limiter.md explains it.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "policy/limit/adaptive/partition_set.hpp"
#include "policy/limit/adaptive/queue_detector.hpp"
#include "policy/limit/limiter.hpp"

namespace seawall::engine {

/// Limits nothing until it finds a queue or a stall. Then it puts the flows that are to blame in
/// partitions, whose limits are lifted again when they are no longer needed.
///
///     FlowLoad, UsualTraffic, Baseline    count each flow's attempts, and learn its latency
///     QueueDetector, FleetDetector        find a queue
///     blame, respond                      decide which flows are limited, and how far at first
///     QueueControl, ProtectiveControl     gather windows of measurements under a limit
///     step                                turns a window into the next limit, and a reason
class AdaptiveLimit final : public Limiter {
 public:
  /// A spillover limit is always in force, and aims at less queueing.
  explicit AdaptiveLimit(bool spillover = false) noexcept : spillover_(spillover) {}

  /// The clock that guards in other processes share is `offset` ahead of this one.
  void align_probes(Duration offset) noexcept { probe_offset_ = offset; }
  void set_floor(int floor) noexcept { partitions_.set_floor(floor); }
  /// The driver itself ran `lag` late, so that much silence is not the dependency's.
  void driver_lagged(Duration lag, TimePoint now) noexcept;
  /// The id is about to stand for another operation.
  void forget(OperationId operation, TimePoint now);
  /// For `observe` mode. Unenforced, a limit never sees its load fall. What it would have refused
  /// is then what the dependency fails to keep up with: each attempt that makes a new peak.
  [[nodiscard]] bool reached_new_peak(Flow flow, TimePoint now) noexcept;

  void arrive(Flow flow, TimePoint now) override;
  [[nodiscard]] bool has_room(Flow flow, TimePoint now) const override;
  [[nodiscard]] Entry admit(Flow flow, TimePoint now) override;
  void release(const Entry& entry, const LoadSample& sample, TimePoint now) override;
  [[nodiscard]] std::optional<std::size_t> partition_of(Flow flow) const override;
  [[nodiscard]] Capacity capacity(std::size_t partition) const override;
  void note_demand(std::size_t partition, Demand demand, TimePoint now) override;
  [[nodiscard]] bool under_pressure() const override { return !partitions_.all().empty(); }
  [[nodiscard]] bool outlasts_callers(Flow flow) const override;
  [[nodiscard]] std::optional<Change> take_change() override { return partitions_.take_change(); }
  void report(Stats& stats, std::span<OperationStats> operations, TimePoint now) override;

 private:
  [[nodiscard]] FlowState& state_of(Flow flow, TimePoint now);
  [[nodiscard]] FlowState& add_flow(Flow flow, TimePoint now);
  void change_load(FlowState& flow, TimePoint now, const auto& change);
  void measure(FlowState& flow, const LatencySample& sample, TimePoint now);
  [[nodiscard]] bool tell_other_partitions(const FlowState& flow, const LatencySample& sample,
                                           TimePoint now);
  [[nodiscard]] std::optional<QueueFinding> detect(FlowState& flow, std::uint64_t sequence,
                                                   const LatencySample& sample, TimePoint now);
  void review(TimePoint now) {
    if (now >= next_review_) {
      review_flows(now);
    }
  }
  void review_flows(TimePoint now);

  bool spillover_;
  Duration probe_offset_{};
  /// The first call.
  TimePoint start_ = never;
  TimePoint reviewed_at_ = TimePoint::min();
  TimePoint next_review_ = TimePoint::min();

  /// By operation and criticality, and made when first called.
  std::vector<std::unique_ptr<FlowState>> table_;
  std::vector<FlowState*> flows_;
  /// Of all flows.
  int load_ = 0;
  QueueDetector detector_;
  PartitionSet partitions_;
};

}  // namespace seawall::engine
