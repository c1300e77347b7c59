// Results for people.
#include <algorithm>
#include <functional>
#include <ostream>

#include <fmt/core.h>

#include "config/quantities.hpp"
#include "rehearsal/scenario/wiring.hpp"
#include "rehearsal/verdict/print.hpp"
#include "rehearsal/verdict/words.hpp"

namespace seawall::rehearsal {
namespace {

using config::format_duration;

/// A column for each variant.
class Table {
 public:
  explicit Table(const std::vector<Run>& runs) : runs_(runs) {}

  void add(std::string label, const std::function<std::string(const Run&)>& cell) {
    auto& row = rows_.emplace_back();
    row.push_back(std::move(label));
    std::ranges::transform(runs_, std::back_inserter(row), cell);
  }

  void add_gap() { rows_.emplace_back(); }

  void print(std::ostream& out) const {
    std::vector<std::size_t> widths(runs_.size() + 1);
    for (const auto& row : rows_) {
      for (std::size_t column = 0; column < row.size(); ++column) {
        widths[column] = std::max(widths[column], row[column].size());
      }
    }
    for (const auto& row : rows_) {
      for (std::size_t column = 0; column < row.size(); ++column) {
        const bool last = column + 1 == row.size();
        out << fmt::format("{:{}}", row[column], last ? 1 : widths[column] + 3);
      }
      out << '\n';
    }
  }

 private:
  const std::vector<Run>& runs_;
  std::vector<std::vector<std::string>> rows_;
};

void add_figures(Table& table, const std::vector<Run>& runs) {
  const auto add = [&table](std::string label, std::string (*cell)(const Judgement&)) {
    table.add(std::move(label), [cell](const Run& run) {
      return run.judgement.requests.ended() > 0 ? cell(run.judgement) : "-";
    });
  };
  table.add("requests",
            [](const Run& run) { return std::to_string(run.judgement.requests.offered); });
  add("succeeded", [](const Judgement& it) { return percent(it.requests.success()); });
  add("goodput", [](const Judgement& it) { return per_second(it.goodput); });
  add("p50, p99 of successes", [](const Judgement& it) {
    return latency(it.requests, 50) + ", " + latency(it.requests, 99);
  });
  add("amplification",
      [](const Judgement& it) { return amount(Measure::amplification, it.amplification); });
  add("recovered", [](const Judgement& it) { return describe(it.comeback); });
  if (std::ranges::any_of(runs, [](const Run& run) { return run.judgement.control.has_value(); })) {
    add("control group succeeded",
        [](const Judgement& it) { return it.control ? percent(it.control->success()) : "-"; });
  }
  if (std::ranges::any_of(runs, [](const Run& run) { return run.highest_load.has_value(); })) {
    table.add("highest load that recovers", [](const Run& run) {
      return run.highest_load > 0 ? per_second(*run.highest_load) : "none";
    });
  }
}

void add_checks(Table& table, const Scenario& scenario) {
  for (std::size_t index = 0; index < scenario.hypothesis.size(); ++index) {
    const std::string label = describe(scenario, scenario.hypothesis[index]);
    table.add(label, [index, &scenario](const Run& run) {
      const CheckResult& result = run.judgement.checks[index];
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
  for (const Fault& fault : scenario.faults) {
    const bool instant = fault.until == fault.at;
    out << fmt::format("  at {}{}: {}{}\n", format_duration(fault.at),
                       instant ? "" : " for " + format_duration(fault.until - fault.at),
                       describe(scenario, fault), describe_shares(fault.shares));
  }
  out << '\n';
}

void print_conclusion(const Rehearsal& rehearsal, std::ostream& out) {
  out << '\n';
  for (const Run& run : rehearsal.runs) {
    const Variant& variant = rehearsal.scenario.variants[run.variant];
    const Judgement& judgement = run.judgement;
    if (judgement.finding == Finding::held && !judgement.as_expected) {
      out << variant.name << ": it was expected to collapse\n";
    } else if (judgement.finding == Finding::aborted || !judgement.as_expected) {
      for (const std::string& reason : judgement.reasons) {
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
            [&](const Run& run) { return scenario.variants[run.variant].name; });
  add_figures(table, rehearsal.runs);
  table.add_gap();
  add_checks(table, scenario);
  table.add("verdict", [](const Run& run) {
    return fmt::format("{}{}", to_string(run.judgement.finding),
                       run.judgement.as_expected ? ", as expected" : "");
  });
  print_heading(rehearsal, out);
  table.print(out);
  print_conclusion(rehearsal, out);
}

}  // namespace seawall::rehearsal
