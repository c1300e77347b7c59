// The flows of one partition, and what is counted and measured of them together.
#pragma once

#include <span>
#include <vector>

#include "base/check.hpp"
#include "policy/limit/adaptive/flow_state.hpp"

namespace seawall::engine {

/// Latencies are in seconds. Not thread-safe.
class FlowGroup {
 public:
  explicit FlowGroup(TimePoint now) noexcept : opened_(now), answered_at_(now), needed_at_(now) {}

  void add(FlowState& flow);
  void remove(FlowState& flow) noexcept;
  [[nodiscard]] std::span<FlowState* const> flows() const noexcept { return flows_; }
  [[nodiscard]] const FlowState& first() const noexcept {
    SEAWALL_CHECK(!flows_.empty());
    return *flows_.front();
  }
  [[nodiscard]] TimePoint opened() const noexcept { return opened_; }

  /// Every change to what a member adds to the load is made through this.
  void change(FlowState& flow, const auto& change) {
    count(flow, -1);
    change();
    count(flow, 1);
  }
  // As in `FlowLoad`.
  [[nodiscard]] int load() const noexcept { return load_; }
  [[nodiscard]] int queue_load() const noexcept { return queue_load_; }
  [[nodiscard]] int in_flight() const noexcept { return in_flight_; }
  [[nodiscard]] double usual_load() const noexcept;
  /// Calls a second.
  [[nodiscard]] double recent_rate() const noexcept;
  [[nodiscard]] bool surging() const noexcept;

  void add_sample(const FlowState& flow, const LatencySample& sample, TimePoint now) noexcept;
  /// Starts the average afresh.
  void assume_latency(double latency) noexcept { latency_ = latency; }
  /// Of recent attempts with their timeouts, and of recent answers alone.
  [[nodiscard]] double latency() const noexcept { return latency_; }
  [[nodiscard]] double answer_latency() const noexcept { return answer_latency_; }
  /// When the last answer came, and when the newest attempt that has had one was sent.
  [[nodiscard]] TimePoint answered_at() const noexcept { return answered_at_; }
  [[nodiscard]] TimePoint answered_through() const noexcept { return answered_through_; }
  /// When the last answer came whose caller was still there.
  [[nodiscard]] TimePoint served_at() const noexcept { return served_at_; }
  /// The member with the latest sample, not counting the one that gave the very last. May be null.
  [[nodiscard]] const FlowState* peer() const noexcept { return peer_; }

  /// Of the members that are being called.
  [[nodiscard]] double baseline() const noexcept;
  [[nodiscard]] bool baseline_trusted() const noexcept;
  [[nodiscard]] bool baseline_raised() const noexcept;
  /// Applies `change` to each member's `Baseline`.
  /// Those that are known.
  void change_baselines(const auto& change) {
    for (FlowState* flow : flows_) {
      if (flow->baseline.known()) {
        change(flow->baseline);
      }
    }
    baseline_ = flows_.front()->baseline.latency();
  }

  void note_demand(Limiter::Demand demand, TimePoint now) noexcept;
  /// When a call last had to wait, and how many were waiting then.
  [[nodiscard]] TimePoint needed_at() const noexcept { return needed_at_; }
  [[nodiscard]] int waiting() const noexcept { return waiting_; }
  [[nodiscard]] bool shedding(TimePoint now) const noexcept;

 private:
  void count(const FlowState& flow, int sign) noexcept;

  std::vector<FlowState*> flows_;
  TimePoint opened_;
  int load_ = 0;
  int queue_load_ = 0;
  int in_flight_ = 0;

  double latency_ = 0;
  double answer_latency_ = 0;
  double baseline_ = 0;
  TimePoint answered_at_;
  TimePoint served_at_ = TimePoint::min();
  TimePoint answered_through_ = TimePoint::min();
  const FlowState* latest_ = nullptr;
  const FlowState* peer_ = nullptr;

  TimePoint needed_at_;
  TimePoint shed_at_ = TimePoint::min();
  int waiting_ = 0;
};

/// Moves a geometric average of recent samples, which starts from zero, towards `sample`.
inline void follow(double& average, double sample) noexcept {
  average =
      average > 0 ? average * std::pow(sample / average, 1.0 / tuning::recent_samples) : sample;
}

}  // namespace seawall::engine
