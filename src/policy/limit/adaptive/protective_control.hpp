// Runs a partition's protective limit: watches the other flows, and applies its steps.
#pragma once

#include <optional>

#include "policy/limit/adaptive/blame.hpp"
#include "policy/limit/adaptive/flow_group.hpp"
#include "policy/limit/adaptive/step.hpp"

namespace seawall::engine {

/// A slow flow delays quick ones long before it notices a queue itself. So this limit is steered by
/// their latency, and not by its own. Not thread-safe.
class ProtectiveControl {
 public:
  /// What the partition knows, for one step. Times are in seconds.
  struct Situation {
    /// The flows that it must not delay.
    Flows others{};
    /// Their silence before then is not held against the partition.
    TimePoint answerable_from{};
    bool outranked = false;
    /// How long its attempts usually hold a slot, and how long they have at least been doing now.
    double holding_time = 0;
    double slot_time = 0;
    /// Its limit, which the queue limit may be setting.
    double limit = 0;
  };

  ProtectiveControl(const FlowGroup& group, TimePoint now) noexcept
      : group_(group), window_start_(now) {}

  /// Admits no more than the partition has now, until it is seen how the others fare.
  void impose() noexcept;
  void lift() noexcept { state_.reset(); }

  /// An attempt of one of the others, which is sensitive to the queue, has ended.
  /// `harmless` is a delay that hardly counts, in seconds.
  void add_sample(const FlowState& flow, const LatencySample& sample, double harmless) noexcept;
  [[nodiscard]] bool step_due(TimePoint now) const noexcept;
  /// Harm imposes the limit, if nothing has yet.
  LimitReason take_step(const Situation& situation, TimePoint now) noexcept;

  [[nodiscard]] std::optional<double> limit() const noexcept {
    return state_ ? std::optional{state_->limit} : std::nullopt;
  }
  /// The others' mean stretch in the last window.
  [[nodiscard]] double stretch() const noexcept { return stretch_; }
  /// Whether they have slowed by about as much as the partition, so that everything is slower.
  [[nodiscard]] bool all_slower() const noexcept { return all_slower_; }
  /// When it was last cut to any purpose.
  [[nodiscard]] TimePoint harm_at() const noexcept { return harm_at_; }

 private:
  /// What the others' unanswered attempts show.
  struct Backlogs {
    bool any_sensitive = false;
    bool waiting = false;
    bool stalled = false;
  };

  [[nodiscard]] Backlogs look_at(Flows others, TimePoint from, TimePoint now) noexcept;
  void compare_slowdowns(Flows others, double slot_time, TimePoint now) noexcept;

  const FlowGroup& group_;
  std::optional<ProtectiveLimit> state_;

  TimePoint window_start_;
  /// The last cut. Attempts that were sent before it say nothing about the limit.
  TimePoint measured_from_ = TimePoint::min();
  SampleMean window_;
  bool timeouts_ = false;

  double stretch_ = 1;
  double others_baseline_ = 0;
  bool others_were_well_ = false;
  bool all_slower_ = false;
  TimePoint harm_at_ = TimePoint::min();
};

}  // namespace seawall::engine
