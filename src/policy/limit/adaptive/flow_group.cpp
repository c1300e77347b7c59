#include "policy/limit/adaptive/flow_group.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

namespace seawall::engine {
namespace {

double sum_of(std::span<FlowState* const> flows, double (UsualTraffic::*figure)() const noexcept) {
  return std::accumulate(flows.begin(), flows.end(), 0.0, [&](double sum, const FlowState* flow) {
    return sum + (flow->usual.*figure)();
  });
}

}  // namespace

void FlowGroup::add(FlowState& flow) {
  flows_.push_back(&flow);
  count(flow, 1);
  if (baseline_ == 0) {
    answer_latency_ = baseline_ = flow.baseline.latency();
    latency_ = flow.recent.mean();
  }
}

void FlowGroup::remove(FlowState& flow) noexcept {
  std::erase(flows_, &flow);
  count(flow, -1);
  latest_ = peer_ = nullptr;
}

// Answers that bypass the queue have made the attempts in it look long-running.
void FlowGroup::count(const FlowState& flow, int sign) noexcept {
  load_ += sign * flow.load.load();
  queue_load_ += sign * (flow.bypass_below > 0 ? flow.load.load() : flow.load.queue_load());
  in_flight_ += sign * flow.load.in_flight();
}

double FlowGroup::usual_load() const noexcept { return sum_of(flows_, &UsualTraffic::load); }

double FlowGroup::recent_rate() const noexcept {
  return sum_of(flows_, &UsualTraffic::recent_rate);
}

bool FlowGroup::surging() const noexcept {
  return recent_rate() > tuning::grown_factor * sum_of(flows_, &UsualTraffic::rate);
}

void FlowGroup::add_sample(const FlowState& flow, const LatencySample& sample,
                           TimePoint now) noexcept {
  if (&flow != latest_) {
    peer_ = std::exchange(latest_, &flow);
  }
  follow(latency_, sample.latency);
  follow(baseline_, flow.baseline.known() ? flow.baseline.latency() : sample.latency);
  if (sample.answered) {
    follow(answer_latency_, sample.latency);
    answered_at_ = now;
    served_at_ = sample.wanted ? now : served_at_;
    answered_through_ = std::max(answered_through_, sample.sent);
  }
}

double FlowGroup::baseline() const noexcept {
  const bool own = flows_.size() == 1 && flows_.front()->baseline.known();
  return own ? flows_.front()->baseline.latency() : baseline_;
}

bool FlowGroup::baseline_trusted() const noexcept {
  return std::ranges::any_of(flows_, &Baseline::trusted, &FlowState::baseline);
}

bool FlowGroup::baseline_raised() const noexcept {
  return std::ranges::any_of(flows_, &Baseline::raised, &FlowState::baseline);
}

void FlowGroup::note_demand(Limiter::Demand demand, TimePoint now) noexcept {
  needed_at_ = now;
  shed_at_ = demand.shedding ? now : shed_at_;
  waiting_ = demand.waiting;
}

bool FlowGroup::shedding(TimePoint now) const noexcept {
  return seconds_between(shed_at_, now) <
         std::max(tuning::protective_window, tuning::overdue_stretch * latency_);
}

}  // namespace seawall::engine
