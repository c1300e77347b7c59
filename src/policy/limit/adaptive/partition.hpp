// Flows that share a limit, and the slots of that limit.
#pragma once

#include <optional>
#include <utility>

#include "policy/limit/adaptive/protective_control.hpp"
#include "policy/limit/adaptive/queue_control.hpp"
#include "policy/limit/adaptive/slots.hpp"

namespace seawall::engine {

/// It has up to two limits, and the lower one applies. The *queue limit* keeps its own latency near
/// the baseline. The *protective limit* keeps it from delaying other flows. Not thread-safe.
class Partition {
 public:
  /// Among equally critical partitions, the first gives way to the second.
  enum class Kind : std::uint8_t {
    culprit,    ///< One flow.
    shared,     ///< Late flows of like latency, when none of them stands out.
    spillover,  ///< Every flow.
  };

  Partition(Kind kind, Criticality criticality, LimitReason reason, TimePoint now) noexcept
      : kind_(kind), criticality_(criticality), reason_(reason), group_(now), active_at_(now) {}
  Partition(const Partition&) = delete;
  Partition& operator=(const Partition&) = delete;

  [[nodiscard]] Kind kind() const noexcept { return kind_; }
  [[nodiscard]] Criticality criticality() const noexcept { return criticality_; }
  [[nodiscard]] bool outranks(const Partition& other) const noexcept {
    return std::pair{criticality_, kind_} > std::pair{other.criticality_, other.kind_};
  }
  /// Why its limit last changed.
  [[nodiscard]] LimitReason reason() const noexcept { return reason_; }
  [[nodiscard]] FlowGroup& group() noexcept { return group_; }
  [[nodiscard]] const FlowGroup& group() const noexcept { return group_; }
  [[nodiscard]] const ProtectiveControl& protective() const noexcept { return protective_; }

  void limit_queue(const QueueControl::Start& start, TimePoint now) noexcept;
  /// The flow that did the harm has left.
  void acquit() noexcept { protective_.lift(); }
  void protect_others() noexcept { protective_.impose(); }
  [[nodiscard]] bool limits_queue() const noexcept { return queue_.has_value(); }
  [[nodiscard]] bool protects_others() const noexcept { return protective_.limit().has_value(); }

  /// With the long-running attempts, which the queue limit lets past.
  [[nodiscard]] double limit(TimePoint now) const noexcept;
  /// The same, as it is between probes.
  [[nodiscard]] double steady_limit() const noexcept { return limit(never); }
  [[nodiscard]] bool has_room(double floor, TimePoint now) const noexcept;

  /// Every change to what a member adds to the load is made through this.
  void change_load(FlowState& flow, TimePoint now, const auto& change) {
    slots_.pass_time(limit(now), group_.load(), group_.answer_latency() / tuning::least_limit, now);
    group_.change(flow, change);
  }
  void note_admission(TimePoint now) noexcept { active_at_ = now; }
  /// An answer has bypassed the queue, so its attempt was no trial.
  void note_bypass() noexcept { active_at_ = group_.answered_at(); }
  void add_sample(const FlowState& flow, const LatencySample& sample, TimePoint now) noexcept;
  void add_refusal(const FlowState& flow, TimePoint sent, TimePoint now) noexcept;

  /// Whether a delay to `flow`, which is in `theirs` or in none, is a reason to lower this limit.
  [[nodiscard]] bool protects(const FlowState& flow, const Partition* theirs,
                              TimePoint now) const noexcept;
  void add_others_sample(const FlowState& flow, const LatencySample& sample) noexcept;

  /// The clock that guards share is `offset` ahead of `now`.
  void run_probes(Duration offset, TimePoint now) noexcept;
  void set_standing(QueueControl::Standing standing) noexcept;
  void step_protective(Flows others, bool outranked, TimePoint now) noexcept;

  /// For how many seconds one of its attempts usually holds a slot.
  [[nodiscard]] double holding_time() const noexcept;
  /// Whether a lower protective limit could still help the others.
  [[nodiscard]] bool can_give_way() const noexcept;
  /// Whether it has lately been cut to protect others, and its attempts have yet to leave.
  [[nodiscard]] bool draining(TimePoint now) const noexcept;
  /// Whether calls wait that more of the dependency's capacity would serve.
  [[nodiscard]] bool short_of_capacity(TimePoint now) const noexcept;
  /// Whether it can be lifted.
  [[nodiscard]] bool idle(TimePoint now) const noexcept;
  /// For `observe` mode: whether the load is higher than at any earlier asking.
  [[nodiscard]] bool reached_new_peak() noexcept;

 private:
  [[nodiscard]] double trial_interval(TimePoint now) const noexcept;
  [[nodiscard]] double slot_time(TimePoint now) const noexcept;
  [[nodiscard]] bool queues_under_protective_limit(const FlowState& flow,
                                                   const LatencySample& sample) const noexcept;
  [[nodiscard]] TimePoint answerable_from() const noexcept;
  void note_queue_step(LimitReason reason, TimePoint now) noexcept;

  Kind kind_;
  Criticality criticality_;
  LimitReason reason_;
  FlowGroup group_;
  std::optional<QueueControl> queue_;
  ProtectiveControl protective_{group_, group_.opened()};

  Slots slots_;
  /// The last admission or answer.
  TimePoint active_at_;
  bool victim_ = false;
  int peak_load_ = 0;
};

}  // namespace seawall::engine
