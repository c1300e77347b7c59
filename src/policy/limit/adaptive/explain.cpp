#include "policy/limit/adaptive/explain.hpp"

#include <algorithm>
#include <array>
#include <cstdio>
#include <string_view>

namespace seawall::engine {
namespace {

std::string_view words_for(LimitReason reason) {
  switch (reason) {
    case LimitReason::queue_found:
      return "its calls are queueing";
    case LimitReason::stalled:
      return "it has stopped answering";
    case LimitReason::spillover:
      return "its calls spill over into another zone";
    case LimitReason::short_queue:
      return "its latency is under the target";
    case LimitReason::long_queue:
      return "its latency is over the target";
    case LimitReason::failing:
      return "its calls time out or are refused";
    case LimitReason::slower:
      return "it is slower, and not queueing";
    case LimitReason::quicker:
      return "its baseline was too high";
    case LimitReason::others_delayed:
      return "it delays other operations";
    case LimitReason::outranked:
      return "calls that come before it are short of capacity";
    case LimitReason::others_well:
      return "other operations are no longer delayed";
    default:
      return "a lower limit did not lower its latency";
  }
}

std::string figure(double number) {
  std::array<char, 32> text{};
  std::snprintf(text.data(), text.size(), "%.*f", number < 10 ? 1 : 0, number);
  return text.data();
}

std::string in_milliseconds(double latency) {
  return latency > 0 ? figure(std::max(latency - tuning::latency_floor, 0.0) * 1000) + " ms"
                     : "unknown";
}

}  // namespace

std::string explain(const Partition& partition, TimePoint now) {
  const FlowGroup& group = partition.group();
  const FlowState& first = group.first();
  // A flow that has stalled or slowed is compared with what it was before.
  const double latency = std::max(group.latency(), first.backlog_age(now));
  const double baseline =
      first.isolated && first.former_latency > 0 ? first.former_latency : group.baseline();

  std::string text{words_for(partition.reason())};
  text.append(": latency ").append(in_milliseconds(latency));
  text.append(", baseline ").append(in_milliseconds(baseline));
  text.append("; ").append(std::to_string(group.load()));
  text.append(" in flight, usually ").append(figure(group.usual_load()));
  if (const double stretch = partition.protective().stretch(); stretch > tuning::same_latency) {
    text.append("; others take ").append(figure(stretch)).append(" times their baselines");
  }
  if (group.flows().size() > 1) {
    text.append("; shared by ")
        .append(std::to_string(group.flows().size()))
        .append(" kinds of call");
  }
  return text;
}

}  // namespace seawall::engine
