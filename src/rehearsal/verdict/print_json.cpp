// Results for programs. Times are in seconds, and shares are fractions.
#include <ostream>

#include <nlohmann/json.hpp>

#include "rehearsal/scenario/wiring.hpp"
#include "rehearsal/verdict/format.hpp"
#include "rehearsal/verdict/print.hpp"

namespace seawall::rehearsal {
namespace {

using Json = nlohmann::ordered_json;

Json seconds(std::optional<Duration> span) {
  return span ? Json(std::chrono::duration<double>{*span}.count()) : Json();
}

template <class Value>
Json or_null(const std::optional<Value>& value) {
  return value ? Json(*value) : Json();
}

Json json_of(const RequestCounts& counts) {
  return {{"offered", counts.offered},
          {"succeeded", counts.succeeded},
          {"refused", counts.refused},
          {"timed_out", counts.timed_out},
          {"failed", counts.failed},
          {"success", counts.ended() > 0 ? Json(counts.success()) : Json()},
          {"p50", seconds(counts.latency.at({50}))},
          {"p99", seconds(counts.latency.at({99}))}};
}

Json json_of(const Scenario& scenario, const CheckResult& result) {
  const Check& check = result.check;
  return {{"measure", to_string(check.measure)},
          {"percentile", check.measure == Measure::latency ? Json(check.percentile.rank) : Json()},
          {"criticality",
           check.filter.criticality ? Json(to_string(*check.filter.criticality)) : Json()},
          {"load", check.filter.load ? Json(check.load_name) : Json()},
          {"from", seconds(check.from)},
          {"until", seconds(check.until)},
          {"bound", check.bound},
          {"measured", or_null(result.measured)},
          {"samples", result.samples},
          {"passed", too_few(scenario, result) ? Json() : Json(result.passed)}};
}

Json faults_of(const Scenario& scenario, const RunRecording& recording) {
  Json faults = Json::array();
  for (const FaultSpan& span : recording.faults) {
    const Fault& fault = scenario.faults[span.fault];
    faults.push_back({{"kind", to_string(fault.kind)},
                      {"description", describe(scenario, fault)},
                      {"from", seconds(span.from)},
                      {"until", seconds(span.until)},
                      {"share", span.share.fraction()},
                      {"hits", picks_attempts(fault.kind) ? Json(span.hits) : Json()}});
  }
  return faults;
}

Json timeline_of(const RunRecording& recording) {
  Json timeline = Json::array();
  for (std::size_t index = 0; index < recording.slices.size(); ++index) {
    const Duration start = recording.width * Duration::rep(index);
    Json entry = {{"at", seconds(start)}};
    entry.update(json_of(recording.total(start, start + recording.width)));
    timeline.push_back(std::move(entry));
  }
  return timeline;
}

Json json_of(const Scenario& scenario, const VariantRun& run) {
  const Variant& variant = scenario.variants[run.variant];
  const Evaluation& evaluation = run.evaluation;
  Json checks = Json::array();
  for (const CheckResult& result : evaluation.checks) {
    checks.push_back(json_of(scenario, result));
  }
  Json by_load = Json::object();
  for (std::size_t load = 0; load < evaluation.by_load.size(); ++load) {
    by_load[scenario.load[load].name] = json_of(evaluation.by_load[load]);
  }
  return {{"name", variant.name},
          {"expect", to_string(variant.expect)},
          {"verdict", to_string(evaluation.verdict)},
          {"as_expected", evaluation.as_expected},
          {"reasons", evaluation.reasons},
          {"recovery", to_string(evaluation.recovery.state)},
          {"recovery_time", seconds(evaluation.recovery.took)},
          {"highest_load", or_null(run.highest_load)},
          {"requests", json_of(evaluation.requests)},
          {"load", std::move(by_load)},
          {"goodput", evaluation.goodput},
          {"amplification", evaluation.amplification},
          {"control", evaluation.control ? json_of(*evaluation.control) : Json()},
          {"checks", std::move(checks)},
          {"faults", faults_of(scenario, run.recording)},
          {"timeline", timeline_of(run.recording)}};
}

}  // namespace

void print_json(const Rehearsal& rehearsal, std::ostream& out) {
  Json variants = Json::array();
  for (const VariantRun& run : rehearsal.runs) {
    variants.push_back(json_of(rehearsal.scenario, run));
  }
  const Json all = {
      {"scenario", rehearsal.scenario.name}, {"mode", rehearsal.seed ? "simulation" : "drill"},
      {"seed", or_null(rehearsal.seed)},     {"duration", seconds(rehearsal.scenario.duration)},
      {"scale", rehearsal.scenario.scale},   {"result", to_string(conclusion_of(rehearsal))},
      {"variants", std::move(variants)}};
  out << all.dump(2, ' ', false, Json::error_handler_t::replace) << '\n';
}

}  // namespace seawall::rehearsal
