#include "policy/limit/adaptive/blame.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>

namespace seawall::engine {
namespace {

/// Whether `count` is far above `expected`, by so many standard deviations of chance.
bool has_grown(double count, double expected, double deviations) {
  return count > tuning::grown_factor * expected &&
         count > expected + 1 + deviations * std::sqrt(expected);
}

struct Surge {
  /// In workers.
  double added_work = 0;
  bool evident = false;
};

// Under a limit, attempts come in bursts that its calls do not have.
Surge surge_of(const FlowState& flow, TimePoint now) {
  if (flow.isolated || now < flow.shed_until || !flow.usual.known() || flow.load.backlog() == 0 ||
      (flow.partition && !flow.surging())) {
    return {};
  }
  const double span = flow.backlog_age(now) + tuning::latency_floor;
  const double expected = flow.usual.rate() * span;
  // The oldest attempt only marks where the span begins.
  const double sent = flow.load.backlog() - 1;
  const double latency = flow.baseline.known() ? flow.baseline.mean_latency() : span;
  const double added_work = (sent - expected) * latency / std::max(span, latency);
  // The test is made at every review, so chance gets many tries.
  return {.added_work = added_work,
          .evident = has_grown(sent, expected, tuning::significant + 1) &&
                     added_work > flow.usual.load() / 2};
}

// The workers that the flow holds beyond its usual number, if that is evident, and otherwise zero.
double workers_hogged(const FlowState& flow, const FlowState& victim, TimePoint now) {
  // Abandoned attempts may have been served since, unless they waited far longer than the victim's.
  const bool with_abandoned = flow.recent.mean() > 2 * victim.recent.last_answer();
  const TimePoint overtaken = victim.load.answered_through();
  const double usual = flow.usual.load();
  const int held = flow.load.sent_before(overtaken, with_abandoned);
  const int late = flow.load.sent_before(
      after(overtaken, -from_seconds(flow.baseline.late_after())), with_abandoned);
  // They were ahead of an attempt that has been served, so if they are overdue it is not for
  // queueing.
  const bool overdue =
      flow.baseline.known() && seconds_between(overtaken, now) > flow.overdue_after();
  return has_grown(held, usual, tuning::significant / (overdue ? 3 : 1)) || late > (1 + usual) / 2
             ? held - usual
             : 0;
}

}  // namespace

std::vector<FlowState*> find_surging(Flows flows, TimePoint now) {
  double added_work = 0;
  double usual_work = 0;
  for (const FlowState* flow : flows) {
    added_work += surge_of(*flow, now).added_work;
    usual_work += flow->recent.sensitive(now) ? flow->usual.load() : 0;
  }
  std::vector<FlowState*> surging;
  std::ranges::copy_if(flows, std::back_inserter(surging), [&](const FlowState* flow) {
    const Surge surge = surge_of(*flow, now);
    return surge.evident &&
           surge.added_work >= tuning::culprit_share * std::max(added_work, usual_work);
  });
  return surging;
}

FlowState* find_hog(Flows flows, const FlowState& victim, TimePoint now) {
  FlowState* hog = nullptr;
  double most = 0;
  for (FlowState* flow : flows) {
    const double hogged =
        flow == &victim || flow->isolated ? 0 : workers_hogged(*flow, victim, now);
    if (hogged > most) {
      hog = flow;
      most = hogged;
    }
  }
  return hog;
}

const FlowState& best_witness(Flows flows, const QueueFinding& finding, const FlowState& latest,
                              TimePoint now) {
  const FlowState* best = &latest;
  for (const FlowState* flow : flows) {
    if (!flow->isolated && flow->load.answered_through() > best->load.answered_through() &&
        is_queueing(*flow, finding, now)) {
      best = flow;
    }
  }
  return *best;
}

// A flow that usually takes longer than the queue cannot show that it is in it.
bool is_queueing(const FlowState& flow, const QueueFinding& finding, TimePoint now) {
  const bool late = seconds_between(flow.recent.late_at(), now) < finding.latency ||
                    flow.baseline.is_late(flow.backlog_age(now));
  return late && flow.recent.sensitive(now) && flow.baseline.latency() < finding.latency;
}

bool is_elsewhere(const FlowState& flow, const FlowState& victim, TimePoint now) {
  const double delay =
      std::max(victim.backlog_age(now), victim.recent.mean()) - victim.baseline.latency();
  return seconds_between(flow.load.answered_through(), now) < delay / 2 &&
         flow.recent.prompt_at() > flow.recent.late_at();
}

bool is_stuck_alone(Flows flows, const FlowState& stuck, TimePoint since, bool victim,
                    TimePoint now) {
  const TimePoint halfway = since + (now - since) / 2;
  const auto well = [&](const FlowState* other) {
    return other != &stuck && !other->isolated && other->recent.prompt_at() > halfway &&
           other->load.answered_through() > since && (!victim || other->recent.ever_sensitive());
  };
  const auto unwell = [&](const FlowState* other) {
    return other != &stuck && !other->isolated && other->recent.sensitive(now) &&
           other->recent.prompt_at() < halfway && other->load.backlog_since() < halfway;
  };
  return std::ranges::count_if(flows, well) > std::ranges::count_if(flows, unwell);
}

bool is_unexplained(double latency, const FlowState& flow, const FlowState& peer, TimePoint now) {
  if (!flow.baseline.known() || !peer.baseline.known()) {
    return false;
  }
  const double own = flow.baseline.latency();
  const double theirs =
      std::max({peer.recent.mean(), peer.backlog_age(now), peer.baseline.latency()});
  const double added = own + theirs - peer.baseline.latency();
  const double stretched = own * theirs / peer.baseline.latency();
  const double explained = std::clamp(stretched, added, tuning::late_stretch * added);
  return latency > tuning::unexplained_stretch * explained + tuning::harmless_delay;
}

}  // namespace seawall::engine
