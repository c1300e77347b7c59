#include "rehearsal/verdict/format.hpp"

#include <array>
#include <cmath>

#include <fmt/core.h>

#include "base/time.hpp"
#include "config/quantities.hpp"
#include "rehearsal/scenario/wiring.hpp"

namespace seawall::rehearsal {
namespace {

using config::format_duration;

/// A system with less success before its faults cannot be called unharmed.
constexpr double least_well_success = 0.9;

template <class Enum, class... Names>
std::string_view name_of(Enum value, Names... names) {
  return std::array<std::string_view, sizeof...(names)>{names...}[static_cast<std::size_t>(value)];
}

}  // namespace

std::string percent(double fraction) {
  return fmt::format("{:g}%", std::floor(fraction * 1e5 + 1e-6) / 1e3);
}

std::string per_second(double rate) {
  return rate < 100 ? fmt::format("{:.3g}/s", rate) : fmt::format("{:.0f}/s", rate);
}

std::string latency(const RequestCounts& counts, double rank) {
  const auto span = counts.latency.at({rank});
  return span ? format_duration(*span) : "-";
}

std::string amount(Measure measure, double value) {
  switch (measure) {
    case Measure::success:
      return percent(value);
    case Measure::goodput:
      return per_second(value);
    case Measure::amplification:
      return fmt::format("{:g}x", std::round(value * 100) / 100);
    case Measure::latency:
    case Measure::recovery:
      break;
  }
  return format_duration(engine::from_seconds(value));
}

std::string describe_shares(std::span<const Ratio> shares) {
  std::string steps;
  for (const Ratio share : shares) {
    steps += (steps.empty() ? "" : ", ") + percent(share.fraction());
  }
  return steps.empty() || steps == "100%" ? "" : fmt::format(" ({} of attempts)", steps);
}

std::string_view to_string(RunVerdict verdict) {
  return name_of(verdict, "held", "collapsed", "inconclusive", "aborted");
}

std::string_view to_string(Conclusion conclusion) {
  return name_of(conclusion, "passed", "failed", "inconclusive");
}

std::string_view to_string(Recovery recovery) {
  return name_of(recovery, "untested", "unharmed", "recovered", "metastable", "still_down");
}

std::string_view to_string(Expectation expectation) {
  return name_of(expectation, "hold", "collapse");
}

std::string_view to_string(Measure measure) {
  return name_of(measure, "success", "latency", "goodput", "amplification", "recovery");
}

std::string describe(const Check& check) {
  const std::string what = check.measure == Measure::latency
                               ? fmt::format("p{:g}", check.percentile.rank)
                               : std::string{to_string(check.measure)};
  std::string whose = check.filter.load ? check.load_name + ": " : "";
  if (check.filter.criticality) {
    whose += fmt::format("{} ", to_string(*check.filter.criticality));
  }
  return fmt::format("{}{} at {} {}", whose, what, check.is_floor() ? "least" : "most",
                     amount(check.measure, check.bound));
}

std::string describe(const Scenario& scenario, const Check& check) {
  if (check.measure == Measure::recovery ||
      (check.from == measured_from(scenario) && check.until == scenario.duration)) {
    return describe(check);
  }
  return fmt::format("{}, {} to {}", describe(check), format_duration(check.from),
                     format_duration(check.until));
}

std::string describe(const CheckResult& result) {
  if (result.measured) {
    return amount(result.check.measure, *result.measured);
  }
  return result.check.measure == Measure::latency ? "timeout" : "none";
}

std::string describe(const RecoveryResult& recovery) {
  const bool was_well = recovery.usual >= least_well_success;
  std::string words{name_of(recovery.state, "-", was_well ? "never harmed" : "no worse", "at once",
                            "no: metastable", "no: the fault goes on")};
  if (recovery.state == Recovery::recovered && recovery.took > Duration::zero()) {
    words = "after " + format_duration(*recovery.took);
  }
  if (recovery.took && !was_well) {
    words += fmt::format(", from only {} before", percent(recovery.usual));
  }
  return recovery.whose.empty() ? words : fmt::format("{} ({})", words, recovery.whose);
}

std::string describe_period(const Scenario& scenario) {
  return fmt::format("{}: {} to {}",
                     scenario.faults.empty() ? "the whole run" : "from the first fault on",
                     format_duration(measured_from(scenario)), format_duration(scenario.duration));
}

std::string describe_scale(const Scenario& scenario) {
  return scenario.scale == 1
             ? ""
             : fmt::format("load and services at {:g} times the file's size", scenario.scale);
}

std::string shortfall(const CheckResult& result) {
  return fmt::format("wanted {}, got {}", describe(result.check), describe(result));
}

}  // namespace seawall::rehearsal
