#include "rehearsal/verdict/verdict.hpp"

#include <algorithm>
#include <ranges>

#include <fmt/core.h>

#include "config/quantities.hpp"
#include "rehearsal/scenario/wiring.hpp"
#include "rehearsal/verdict/format.hpp"
#include "rehearsal/verdict/measure.hpp"

namespace seawall::rehearsal {
namespace {

constexpr std::string_view recovery_unseen =
    "too few requests succeeded before the faults, or came after them, to judge recovery";

std::string too_few_reason(const Scenario& scenario, const CheckResult& result) {
  if (result.check.measure == Measure::recovery) {
    return std::string{recovery_unseen};
  }
  return fmt::format("{} requests are too few to judge {} (min_samples is {})", result.samples,
                     describe(result.check), scenario.min_samples);
}

/// What became of a check's requests: a wrong path looks quite unlike too few workers.
std::string failure_counts(const RunRecording& recording, const Check& check) {
  const RequestCounts counts = recording.total(check.from, check.until, check.filter);
  if (counts.succeeded == counts.ended()) {
    return "";
  }
  return fmt::format(
      " ({} refused, {} timed out, {} failed{})", counts.refused, counts.timed_out, counts.failed,
      recording.first_error ? fmt::format("; the first error was {}", *recording.first_error) : "");
}

/// Those sent to the services that a fault reaches, from the start of the run.
std::uint64_t attempts_near(const Scenario& scenario, const RunRecording& recording,
                            const Fault& fault) {
  std::uint64_t attempts = 0;
  for (std::size_t service = 0; service < scenario.services.size(); ++service) {
    const auto replicas =
        std::views::iota(std::size_t{0}, scenario.services[service].replicas.size());
    const auto hit = [&](std::size_t replica) {
      return reaches(scenario, fault, service, replica);
    };
    if (std::ranges::any_of(replicas, hit)) {
      for (const Slice& slice : recording.slices) {
        attempts += slice.services[service].attempts;
      }
    }
  }
  return attempts;
}

void doubt_faults(const Scenario& scenario, const RunRecording& recording,
                  std::vector<std::string>& doubts) {
  const auto enough = static_cast<std::uint64_t>(scenario.min_hits);
  for (std::size_t index = 0; index < scenario.faults.size(); ++index) {
    const Fault& fault = scenario.faults[index];
    bool began = false;
    std::uint64_t hits = 0;
    for (const FaultSpan& span : recording.faults) {
      began = began || span.fault == index;
      hits += span.fault == index ? span.hits : 0;
    }
    if (!began) {
      doubts.push_back(fmt::format("the fault ({}) never began", describe(scenario, fault)));
    } else if (picks_attempts(fault.kind) && hits < enough) {
      doubts.push_back(fmt::format(
          "the fault ({}) hit only {} attempts; make it last longer, or lower min_hits from {}",
          describe(scenario, fault), hits, scenario.min_hits));
    } else if (!picks_attempts(fault.kind) && fault.kind != FaultKind::surge &&
               attempts_near(scenario, recording, fault) < enough) {
      doubts.push_back(
          fmt::format("the fault ({}) hit nothing that the load uses", describe(scenario, fault)));
    }
  }
}

std::vector<std::string> doubts_about(const Scenario& scenario, const RunRecording& recording,
                                      const Evaluation& evaluation) {
  std::vector<std::string> doubts = recording.doubts;
  for (const ServiceSpec& service : scenario.services) {
    if (service.unknown_workers && service.is_fake()) {
      doubts.push_back(describe_unknown_workers(service));
    }
  }
  if (const auto lag = recording.lag.at({99}); lag > scenario.max_lag) {
    doubts.push_back(fmt::format("the load generator fell {} behind (max_lag is {})",
                                 config::format_duration(*lag),
                                 config::format_duration(scenario.max_lag)));
  }
  // A run that was cut short lacks samples and faults for a reason that is known already.
  if (const auto why = unsteady(scenario, recording); why && recording.doubts.empty()) {
    doubts.push_back(*why);
  }
  if (!doubts.empty() || recording.aborted) {
    return doubts;
  }
  // A collapse leaves few successes to time, and is no less a collapse for that.
  const auto refutes = [&](const CheckResult& it) { return !it.passed && !too_few(scenario, it); };
  const bool refuted = std::ranges::any_of(evaluation.checks, refutes);
  for (const CheckResult& result : evaluation.checks) {
    if (too_few(scenario, result) && !refuted) {
      doubts.push_back(too_few_reason(scenario, result));
    }
  }
  doubt_faults(scenario, recording, doubts);
  // Even with no check on it, a run must not pass when nobody saw what the faults left behind.
  const auto ends = [&scenario](const Fault& fault) { return fault.until < scenario.duration; };
  if (doubts.empty() && evaluation.recovery.state == Recovery::untested &&
      !scenario.steady.empty() && std::ranges::any_of(scenario.faults, ends)) {
    doubts.emplace_back(recovery_unseen);
  }
  return doubts;
}

std::optional<RequestCounts> control_group(const RunRecording& recording) {
  RequestCounts control;
  for (std::size_t index = 0; index < recording.slices.size(); ++index) {
    const Duration start = recording.width * Duration::rep(index);
    const auto covers = [start](const FaultSpan& span) {
      return span.from <= start && start < span.until;
    };
    if (std::ranges::any_of(recording.faults, covers)) {
      control += recording.slices[index].control;
    }
  }
  return control.offered > 0 ? std::optional{control} : std::nullopt;
}

Evaluation figures(const Scenario& scenario, const RunRecording& recording) {
  Evaluation evaluation;
  for (const Check& check : scenario.hypothesis) {
    evaluation.checks.push_back(measure(scenario, recording, check));
  }
  const auto recovery = std::ranges::find(scenario.hypothesis, Measure::recovery, &Check::measure);
  evaluation.recovery =
      measure_recovery(scenario, recording,
                       recovery != scenario.hypothesis.end() ? recovery->filter : RequestFilter{});

  const Duration from = measured_from(scenario);
  const auto overall = [&](Measure what) {
    const Check check{.measure = what, .from = from, .until = scenario.duration};
    return measure(scenario, recording, check).measured.value_or(0);
  };
  evaluation.requests = recording.total(recording.round_down(from), scenario.duration);
  for (std::size_t load = 0; load < scenario.load.size(); ++load) {
    evaluation.by_load.push_back(
        recording.total(recording.round_down(from), scenario.duration, {.load = load}));
  }
  evaluation.goodput = overall(Measure::goodput);
  evaluation.amplification = overall(Measure::amplification);
  evaluation.control = control_group(recording);
  return evaluation;
}

}  // namespace

Evaluation evaluate(const Scenario& scenario, const Variant& variant,
                    const RunRecording& recording) {
  Evaluation evaluation = figures(scenario, recording);
  std::vector<std::string>& reasons = evaluation.reasons;
  reasons = doubts_about(scenario, recording, evaluation);
  if (!reasons.empty()) {
    return evaluation;
  }
  if (recording.aborted) {
    reasons.push_back(fmt::format("aborted at {}: {}",
                                  config::format_duration(recording.aborted->at),
                                  recording.aborted->why));
  }
  for (const CheckResult& result : evaluation.checks) {
    if (!result.passed && !too_few(scenario, result) && !recording.aborted) {
      reasons.push_back(shortfall(result));
    }
  }
  if (evaluation.recovery.state == Recovery::metastable) {
    reasons.emplace_back("it stayed down after the faults had ended");
  }
  const RunVerdict bad = recording.aborted ? RunVerdict::aborted : RunVerdict::collapsed;
  evaluation.verdict = reasons.empty() ? RunVerdict::held : bad;
  evaluation.as_expected = reasons.empty() == (variant.expect == Expectation::hold);
  return evaluation;
}

bool too_few(const Scenario& scenario, const CheckResult& result) {
  return result.samples < static_cast<std::uint64_t>(scenario.min_samples);
}

std::optional<std::string> unsteady(const Scenario& scenario, const RunRecording& recording) {
  for (Check check : scenario.steady) {
    // The slice in which the first fault begins is not calm throughout.
    check.until = recording.round_down(check.until);
    const CheckResult result = measure(scenario, recording, check);
    if (too_few(scenario, result)) {
      return fmt::format(R"(before the first fault, {}; begin it later, or set "steady: off")",
                         too_few_reason(scenario, result));
    }
    if (!result.passed) {
      return "not steady before the first fault: " + shortfall(result) +
             failure_counts(recording, check);
    }
  }
  return std::nullopt;
}

Conclusion conclusion_of(const Rehearsal& rehearsal) {
  auto conclusion = Conclusion::passed;
  for (const VariantRun& run : rehearsal.runs) {
    if (run.evaluation.verdict == RunVerdict::inconclusive) {
      conclusion = Conclusion::inconclusive;
    } else if (!run.evaluation.as_expected) {
      return Conclusion::failed;
    }
  }
  return conclusion;
}

}  // namespace seawall::rehearsal
