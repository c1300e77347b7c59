#include "rehearsal/drill/timeline.hpp"

#include <algorithm>
#include <functional>
#include <tuple>

#include "rehearsal/scenario/wiring.hpp"

namespace seawall::drill {
namespace {

using rehearsal::Fault;
using rehearsal::FaultKind;
using rehearsal::Mishap;

constexpr double largest_control_share = 0.1;

bool passes_marks_on(const rehearsal::Service& service) {
  return service.is_stand_in() || service.calls.empty();
}

}  // namespace

Timeline::Timeline(const rehearsal::Scenario& scenario, rehearsal::Recording& recording)
    : scenario_(scenario),
      spans_(recording.faults),
      marks_get_through_(std::ranges::all_of(scenario.services, passes_marks_on)) {
  for (std::size_t index = 0; index < scenario.faults.size(); ++index) {
    const Fault& fault = scenario.faults[index];
    // One that lasts to the end stays on for the requests that are still under way then.
    const std::size_t count = fault.shares.size() + (fault.until < scenario.duration ? 1 : 0);
    for (std::size_t step = 0; step < count; ++step) {
      changes_.push_back({fault.step_start(step), index, step});
    }
  }
  std::ranges::sort(changes_, std::greater{}, [](const Change& change) {
    return std::tuple{change.at, change.fault, change.step};
  });
}

Duration Timeline::next_change() const {
  return changes_.empty() ? Duration::max() : changes_.back().at;
}

const Fault& Timeline::change() {
  const Change next = changes_.back();
  changes_.pop_back();
  const Fault& fault = scenario_.faults[next.fault];
  std::erase_if(on_, [&](std::size_t span) { return spans_[span].fault == next.fault; });
  if (next.step < fault.shares.size()) {
    on_.push_back(spans_.size());
    spans_.push_back({.fault = next.fault,
                      .from = next.at,
                      .until = fault.step_start(next.step + 1),
                      .share = fault.shares[next.step]});
  }
  return fault;
}

void Timeline::roll_back(Duration now) {
  for (const std::size_t span : on_) {
    spans_[span].until = std::min(spans_[span].until, now);
  }
  on_.clear();
  changes_.clear();
}

std::optional<Duration> Timeline::until(FaultKind kind, std::size_t service,
                                        std::size_t replica) const {
  std::optional<Duration> end;
  for (const std::size_t span : on_) {
    const Fault& fault = fault_of(span);
    if (fault.kind == kind && reaches(scenario_, fault, service, replica)) {
      end = std::max(end.value_or(fault.until), fault.until);
    }
  }
  return end;
}

double Timeline::surge(std::size_t traffic) const {
  double factor = 1;
  for (const std::size_t span : on_) {
    factor *= surge_factor(fault_of(span), traffic);
  }
  return factor;
}

double Timeline::control_share() const {
  double share = marks_get_through_ && !on_.empty() ? largest_control_share : 0;
  for (const std::size_t span : on_) {
    share = std::min(share, 1 - spans_[span].share.fraction());
  }
  return share;
}

Mishap Timeline::strike(std::size_t service, std::size_t replica, Sender sender) {
  Mishap mishap;
  const double exposed = 1 - control_share();
  for (const std::size_t span : on_) {
    const Fault& fault = fault_of(span);
    if (!reaches(scenario_, fault, service, replica)) {
      continue;
    }
    if (fault.kind == FaultKind::cut_off) {
      mishap.blow = Mishap::Blow::black_hole;
    } else if (picks_attempts(fault.kind) && sender != Sender::control_group &&
               random_.chance(spans_[span].share.fraction() / exposed)) {
      spans_[span].hits += sender == Sender::load ? 1 : 0;
      mishap.add(fault, random_);
    }
  }
  return mishap;
}

}  // namespace seawall::drill
