#include "rehearsal/report/figures.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include <nlohmann/json.hpp>

#include "base/time.hpp"
#include "config/quantities.hpp"
#include "rehearsal/scenario/wiring.hpp"
#include "rehearsal/verdict/format.hpp"

namespace seawall::rehearsal {
namespace {

using engine::in_seconds;
using Json = nlohmann::json;

/// To two decimals, or to as many more as a small value needs for three digits.
double rounded(double value) {
  const double unit =
      value > 0 && value < 1 ? std::pow(10, 2 - std::floor(std::log10(value))) : 100;
  return std::round(value * unit) / unit;
}

/// A value for each slice; null leaves a gap in the line.
template <class Value>
Json series(const RunRecording& recording, Value value) {
  Json values = Json::array();
  for (const Slice& slice : recording.slices) {
    values.push_back(value(slice));
  }
  return values;
}

Json percent_succeeded(const RequestCounts& counts) {
  return counts.ended() > 0 ? Json(rounded(100 * counts.success())) : Json{};
}

/// A count a second for each slice. The run's end may cut the last one short.
template <class Count>
Json rates(const Scenario& scenario, const RunRecording& recording, Count count) {
  Duration left = scenario.duration;
  return series(recording, [&](const Slice& slice) {
    const Duration length = std::min(std::exchange(left, left - recording.width), recording.width);
    return rounded(static_cast<double>(count(slice)) / in_seconds(length));
  });
}

Json request_rates(const Scenario& scenario, const RunRecording& recording) {
  const auto of = [&](std::uint64_t RequestCounts::*field) {
    return rates(scenario, recording, [&](const Slice& slice) { return slice.total().*field; });
  };
  return {{"offered", of(&RequestCounts::offered)},
          {"goodput", of(&RequestCounts::succeeded)},
          {"refused", of(&RequestCounts::refused)},
          {"timed out", of(&RequestCounts::timed_out)},
          {"failed", of(&RequestCounts::failed)}};
}

Json success(const RunRecording& recording) {
  Json lines = Json::object();
  for (std::size_t level = 0; level < criticalities; ++level) {
    lines[std::string{to_string(static_cast<Criticality>(level))}] =
        series(recording, [&](const Slice& slice) {
          return percent_succeeded(slice.total({static_cast<Criticality>(level)}));
        });
  }
  lines["control group"] =
      series(recording, [](const Slice& slice) { return percent_succeeded(slice.control); });
  return lines;
}

Json latency(const RunRecording& recording) {
  const auto at = [&](double rank) {
    return series(recording, [&](const Slice& slice) {
      const auto took = slice.total().latency.at(Percentile{rank});
      return took ? Json(rounded(in_seconds(*took) * 1000)) : Json{};
    });
  };
  return {{"p50", at(50)}, {"p99", at(99)}};
}

Json attempts(const Scenario& scenario, const RunRecording& recording) {
  Json lines = Json::object();
  for (std::size_t index = 0; index < scenario.services.size(); ++index) {
    lines[scenario.services[index].name] = rates(
        scenario, recording, [&](const Slice& slice) { return slice.services[index].attempts; });
  }
  return lines;
}

template <class Value>
Json by_guard(const RunRecording& recording, Value value) {
  Json lines = Json::object();
  for (std::size_t index = 0; index < recording.guards.size(); ++index) {
    lines[recording.guards[index]] = series(recording, [&](const Slice& slice) {
      return index < slice.guards.size() ? value(slice.guards[index]) : Json{};
    });
  }
  return lines;
}

std::string when(const FaultSpan& span) {
  const std::string from = config::format_duration(span.from);
  return span.until > span.from ? from + " to " + config::format_duration(span.until) : from;
}

Json faults(const Scenario& scenario, const RunRecording& recording) {
  Json spans = Json::array();
  for (const FaultSpan& span : recording.faults) {
    spans.push_back({{"from", in_seconds(span.from)},
                     {"until", in_seconds(span.until)},
                     {"share", span.share.fraction()},
                     {"when", when(span)},
                     {"what", describe(scenario, scenario.faults[span.fault])}});
  }
  return spans;
}

Json checks(const Scenario& scenario, const Evaluation& evaluation) {
  Json rows = Json::array();
  for (const CheckResult& result : evaluation.checks) {
    rows.push_back({{"claim", describe(scenario, result.check)},
                    {"measured", describe(result)},
                    {"tooFew", too_few(scenario, result)},
                    {"passed", result.passed}});
  }
  return rows;
}

/// In a check's words, which never round a failure away.
Json overall_success(const RequestCounts& requests) {
  const CheckResult result{.check = {.measure = Measure::success}, .measured = requests.success()};
  return requests.ended() > 0 ? Json(describe(result)) : Json{};
}

Json success_by_load(const Scenario& scenario, const Evaluation& evaluation) {
  Json rows = Json::array();
  for (std::size_t load = 0; load < evaluation.by_load.size(); ++load) {
    rows.push_back({{"name", scenario.load[load].name},
                    {"succeeded", overall_success(evaluation.by_load[load])}});
  }
  return rows;
}

Json figures(const Scenario& scenario, const VariantRun& run) {
  const Variant& variant = scenario.variants[run.variant];
  const RunRecording& recording = run.recording;
  const Evaluation& evaluation = run.evaluation;
  const auto limit = [](const GuardSlice& seen) { return seen.limit ? Json(*seen.limit) : Json{}; };
  const auto in_flight = [](const GuardSlice& seen) { return Json(seen.in_flight); };
  const auto breaker = [](const GuardSlice& seen) { return Json(to_string(seen.breaker)); };
  return {{"name", variant.name},
          {"expected", to_string(variant.expect)},
          {"verdict", to_string(evaluation.verdict)},
          {"asExpected", evaluation.as_expected},
          {"reasons", evaluation.reasons},
          {"checks", checks(scenario, evaluation)},
          {"recovered", describe(evaluation.recovery)},
          {"succeeded", overall_success(evaluation.requests)},
          {"byLoad", success_by_load(scenario, evaluation)},
          {"goodput", per_second(evaluation.goodput)},
          {"amplification", evaluation.amplification},
          {"highestLoad", run.highest_load ? Json(per_second(*run.highest_load)) : Json{}},
          {"width", in_seconds(recording.width)},
          {"faults", faults(scenario, recording)},
          {"requests", request_rates(scenario, recording)},
          {"success", success(recording)},
          {"latency", latency(recording)},
          {"attempts", attempts(scenario, recording)},
          {"limit", by_guard(recording, limit)},
          {"inFlight", by_guard(recording, in_flight)},
          {"breaker", by_guard(recording, breaker)}};
}

}  // namespace

std::string figures_as_json(const Rehearsal& rehearsal) {
  const Scenario& scenario = rehearsal.scenario;
  Json runs = Json::array();
  for (const VariantRun& run : rehearsal.runs) {
    runs.push_back(figures(scenario, run));
  }
  // A seed is text, since JavaScript would round a large one.
  const Json all{{"name", scenario.name},
                 {"description", scenario.description},
                 {"seed", rehearsal.seed ? Json(std::to_string(*rehearsal.seed)) : Json{}},
                 {"duration", in_seconds(scenario.duration)},
                 {"period", describe_period(scenario)},
                 {"scale", describe_scale(scenario)},
                 {"conclusion", to_string(conclusion_of(rehearsal))},
                 {"runs", runs}};
  return all.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace seawall::rehearsal
