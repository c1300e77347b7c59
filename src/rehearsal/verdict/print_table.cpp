// Results for people.
#include <algorithm>
#include <functional>
#include <ostream>

#include <fmt/core.h>

#include "config/quantities.hpp"
#include "rehearsal/scenario/wiring.hpp"
#include "rehearsal/verdict/columns.hpp"
#include "rehearsal/verdict/format.hpp"
#include "rehearsal/verdict/print.hpp"

namespace seawall::rehearsal {
namespace {

using config::format_duration;

/// A column for each variant.
class Table {
 public:
  explicit Table(const std::vector<VariantRun>& runs) : runs_(runs) {}

  void add(std::string label, const std::function<std::string(const VariantRun&)>& cell) {
    auto& row = rows_.emplace_back();
    row.push_back(std::move(label));
    std::ranges::transform(runs_, std::back_inserter(row), cell);
  }

  void add_gap() { rows_.emplace_back(); }

  void print(std::ostream& out) const { print_columns(rows_, out); }

 private:
  const std::vector<VariantRun>& runs_;
  Rows rows_;
};

/// Many quick requests that succeed would hide a few of another kind that do not.
void add_success_by_load(Table& table, const Scenario& scenario) {
  for (std::size_t load = 0; load < scenario.load.size() && scenario.load.size() > 1; ++load) {
    table.add("  " + scenario.load[load].name, [load](const VariantRun& run) {
      const RequestCounts& counts = run.evaluation.by_load[load];
      return counts.ended() > 0 ? percent(counts.success()) : "-";
    });
  }
}

void add_figures(Table& table, const Scenario& scenario, const std::vector<VariantRun>& runs) {
  const auto add = [&table](std::string label, std::string (*cell)(const Evaluation&)) {
    table.add(std::move(label), [cell](const VariantRun& run) {
      return run.evaluation.requests.ended() > 0 ? cell(run.evaluation) : "-";
    });
  };
  table.add("requests",
            [](const VariantRun& run) { return std::to_string(run.evaluation.requests.offered); });
  add("succeeded", [](const Evaluation& it) { return percent(it.requests.success()); });
  add_success_by_load(table, scenario);
  add("goodput", [](const Evaluation& it) { return per_second(it.goodput); });
  add("p50, p99 of successes", [](const Evaluation& it) {
    return latency(it.requests, 50) + ", " + latency(it.requests, 99);
  });
  add("amplification",
      [](const Evaluation& it) { return amount(Measure::amplification, it.amplification); });
  add("recovered", [](const Evaluation& it) { return describe(it.recovery); });
  if (std::ranges::any_of(
          runs, [](const VariantRun& run) { return run.evaluation.control.has_value(); })) {
    add("control group succeeded",
        [](const Evaluation& it) { return it.control ? percent(it.control->success()) : "-"; });
  }
  if (std::ranges::any_of(runs,
                          [](const VariantRun& run) { return run.highest_load.has_value(); })) {
    table.add("highest load that recovers", [](const VariantRun& run) {
      return run.highest_load > 0 ? per_second(*run.highest_load) : "none";
    });
  }
}

void add_checks(Table& table, const Scenario& scenario) {
  for (std::size_t index = 0; index < scenario.hypothesis.size(); ++index) {
    const std::string label = describe(scenario, scenario.hypothesis[index]);
    table.add(label, [index, &scenario](const VariantRun& run) {
      const CheckResult& result = run.evaluation.checks[index];
      if (too_few(scenario, result)) {
        return std::string{"too few"};
      }
      return (result.passed ? "ok " : "FAILED ") + describe(result);
    });
  }
}

void print_heading(const Rehearsal& rehearsal, std::ostream& out) {
  const Scenario& scenario = rehearsal.scenario;
  out << fmt::format("{}: {} {}\n", scenario.name, format_duration(scenario.duration),
                     rehearsal.seed ? fmt::format("simulated, seed {}", *rehearsal.seed) : "drill");
  if (const std::string scale = describe_scale(scenario); !scale.empty()) {
    out << "  " << scale << '\n';
  }
  std::vector<Fault> faults = scenario.faults;
  std::ranges::stable_sort(faults, {}, &Fault::at);
  for (const Fault& fault : faults) {
    const bool instant = fault.until == fault.at;
    out << fmt::format("  at {}{}: {}{}\n", format_duration(fault.at),
                       instant ? "" : " for " + format_duration(fault.until - fault.at),
                       describe(scenario, fault), describe_shares(fault.shares));
  }
  out << '\n';
}

void print_conclusion(const Rehearsal& rehearsal, std::ostream& out) {
  out << '\n';
  for (const VariantRun& run : rehearsal.runs) {
    const Variant& variant = rehearsal.scenario.variants[run.variant];
    const Evaluation& evaluation = run.evaluation;
    if (evaluation.verdict == RunVerdict::held && !evaluation.as_expected) {
      out << variant.name << ": it was expected to collapse\n";
    } else if (evaluation.verdict == RunVerdict::aborted || !evaluation.as_expected) {
      for (const std::string& reason : evaluation.reasons) {
        out << variant.name << ": " << reason << '\n';
      }
    }
  }
  switch (conclusion_of(rehearsal)) {
    case Conclusion::passed:
      out << "Passed: every variant did as expected.\n";
      break;
    case Conclusion::failed:
      out << "Failed: a variant did not do as expected.\n";
      break;
    case Conclusion::inconclusive:
      out << "Inconclusive: this run proves nothing either way.\n";
      break;
  }
}

}  // namespace

void print_table(const Rehearsal& rehearsal, std::ostream& out) {
  const Scenario& scenario = rehearsal.scenario;
  Table table{rehearsal.runs};
  table.add(scenario.faults.empty() ? "" : "from the first fault on",
            [&](const VariantRun& run) { return scenario.variants[run.variant].name; });
  add_figures(table, scenario, rehearsal.runs);
  table.add_gap();
  add_checks(table, scenario);
  table.add("verdict", [](const VariantRun& run) {
    return fmt::format("{}{}", to_string(run.evaluation.verdict),
                       run.evaluation.as_expected ? ", as expected" : "");
  });
  print_heading(rehearsal, out);
  table.print(out);
  print_conclusion(rehearsal, out);
}

}  // namespace seawall::rehearsal
