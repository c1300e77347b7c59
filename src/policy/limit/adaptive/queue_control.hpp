// Runs a partition's queue limit: gathers its windows, applies its steps, and probes.
#pragma once

#include <cmath>

#include "policy/limit/adaptive/flow_group.hpp"
#include "policy/limit/adaptive/probe.hpp"
#include "policy/limit/adaptive/step.hpp"

namespace seawall::engine {

/// Not thread-safe.
class QueueControl {
 public:
  /// Where the partition stands among the others.
  enum class Standing : std::uint8_t {
    ordinary,
    favoured,  ///< One that should give way to it has attempts in flight.
    victim,    ///< The same, and its own calls have not grown, so it is not the cause.
    spillover,
  };

  struct Start {
    double limit = 0;
    /// The logarithm of the stretch at which the queue was found.
    double stretch = 0;
    /// Whether the limit may not rise before the first probe.
    bool small = false;
  };

  QueueControl(FlowGroup& group, const Start& start, TimePoint now) noexcept;

  void set_standing(Standing standing) noexcept { standing_ = standing; }
  /// The limit is not raised far above another that is lower.
  void set_other_limit(double limit) noexcept { other_limit_ = limit; }

  /// These three follow the group's own accounting, and return the reason of any step.
  LimitReason add_sample(const FlowState& flow, const LatencySample& sample,
                         TimePoint now) noexcept;
  LimitReason add_refusal(const FlowState& flow, TimePoint sent, TimePoint now) noexcept;
  /// The clock that guards share is `offset` ahead of `now`.
  LimitReason run_probes(Duration offset, TimePoint now) noexcept;

  /// It is lower during a probe.
  [[nodiscard]] double limit(TimePoint now) const noexcept {
    return probe_.limit(now).value_or(state_.limit);
  }
  /// When the load came down after the last deep cut; `never` until it has.
  [[nodiscard]] TimePoint drained_at() const noexcept { return drained_at_; }
  /// Whether the first cut has lowered latency, or been found not to.
  [[nodiscard]] bool verified() const noexcept { return verified_; }
  /// Whether latency has risen just after the limit had room for every call. The overload that it
  /// was made for is then over, and this may be none: the dependency may only be slower.
  [[nodiscard]] bool outdated() const noexcept { return outdated_; }

 private:
  struct Window {
    TimePoint start{};
    SampleMean stretch{};
    int timeouts = 0;
    int refusals = 0;
  };

  [[nodiscard]] bool settled(TimePoint sent, TimePoint now) noexcept;
  [[nodiscard]] double target() const noexcept;
  [[nodiscard]] double samples_needed() const noexcept;
  [[nodiscard]] LimitReason step_if_due(const Baseline& latest, TimePoint now) noexcept;
  [[nodiscard]] QueueWindow summarise(const Baseline& latest) const noexcept;
  void revise_baselines(LimitReason reason, const QueueWindow& window, TimePoint now) noexcept;
  void note_spare_room(LimitReason reason) noexcept;
  [[nodiscard]] LimitReason apply_probe(const Probe::Result& result) noexcept;
  void shift_baselines(double stretch) noexcept;

  FlowGroup& group_;
  QueueLimit state_;
  Standing standing_ = Standing::ordinary;
  double other_limit_ = HUGE_VAL;
  /// After a small start, until the first probe.
  double cap_ = HUGE_VAL;
  int steps_ = 0;
  bool verified_ = false;

  /// The samples since a call last had to wait, and for how many more steps that speaks of room.
  int unhindered_ = 0;
  int spare_steps_left_ = 0;
  bool outdated_ = false;

  /// The last deep cut, and how many attempts must still end before a window reflects it alone.
  TimePoint cut_at_;
  TimePoint drained_at_ = never;
  int unsettled_ = 0;
  /// The stretches of the attempts that were in flight when the limit was imposed.
  SampleMean before_;
  Window window_;
  QueueWindow last_;

  Probe probe_;
  /// Whether the last probe agreed with the baseline, and whether one set it.
  bool confirmed_ = false;
  bool set_by_probe_ = false;
};

}  // namespace seawall::engine
