#include "rehearsal/what_if/what_if.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "base/time.hpp"
#include "rehearsal/simulator/simulate.hpp"

namespace seawall::rehearsal {
namespace {

/// Unless they are named, so many operations are asked about.
constexpr std::size_t most_operations_asked = 5;
/// A change is measured for this long. A light load gets longer, to have so many requests, and so
/// does slow work, to have so many latencies. A heavy load gets less, to have at most so many.
constexpr double usual_trial_seconds = 30;
constexpr double least_trial_requests = 3000;
constexpr double least_trial_latencies = 50;
constexpr double most_trial_requests = 30'000;
constexpr double least_trial_seconds = 10;
constexpr double most_trial_seconds = 8 * 3600;
/// The search for a factor stops where the whole load has grown or shrunk this much.
constexpr double widest_growth = 32;
constexpr double factor_precision = 1.03;
/// An entry with fewer requests cannot be called the worst.
constexpr std::uint64_t least_entry_requests = 20;
/// A request that hangs holds its worker for longer than any trial.
constexpr Duration hang_length = std::chrono::hours{24};

struct CalledOperation {
  std::string name;
  std::size_t service;
  std::size_t operation;

  [[nodiscard]] bool is_called_by(const LoadSpec& load) const {
    return std::ranges::any_of(load.calls, [this](const CallSpec& call) {
      return call.service == service && call.operation == operation;
    });
  }
};

std::vector<CalledOperation> find_called(const Scenario& scenario) {
  std::map<std::pair<std::size_t, std::size_t>, double> work;
  for (const LoadSpec& load : scenario.load) {
    for (const CallSpec& call : load.calls) {
      if (call.operation) {
        const Duration each = scenario.services[call.service].work_of(call.operation).mean;
        work[{call.service, *call.operation}] += load.rate * call.cost * engine::in_seconds(each);
      }
    }
  }
  std::vector<CalledOperation> called;
  std::map<std::string, int> uses;
  for (const auto& [place, unused] : work) {
    const auto [service, operation] = place;
    called.push_back({scenario.services[service].operations[operation].name, service, operation});
    ++uses[called.back().name];
  }
  for (CalledOperation& each : called) {
    each.name.insert(0, uses[each.name] > 1 ? scenario.services[each.service].name + '.' : "");
  }
  std::ranges::stable_sort(called, std::greater{}, [&work](const CalledOperation& each) {
    return work.at({each.service, each.operation});
  });
  return called;
}

double rate_of_all(const Scenario& scenario) {
  double rate = 0;
  for (const LoadSpec& load : scenario.load) {
    rate += load.rate;
  }
  return rate;
}

Duration trial_length(const Scenario& scenario) {
  double slowest = 0;
  for (const LoadSpec& load : scenario.load) {
    for (const CallSpec& call : load.calls) {
      const Duration work = scenario.services[call.service].work_of(call.operation).mean;
      slowest = std::max(slowest, engine::in_seconds(work));
    }
  }
  const double rate = rate_of_all(scenario);
  const double for_rate =
      std::clamp(usual_trial_seconds, least_trial_requests / rate, most_trial_requests / rate);
  const double seconds = std::clamp(std::max(for_rate, least_trial_latencies * slowest),
                                    least_trial_seconds, most_trial_seconds);
  return std::chrono::seconds{10 * std::lround(seconds / 10)};
}

RequestCounts sum_of(const std::vector<RequestCounts>& entries) {
  RequestCounts sum;
  for (const RequestCounts& each : entries) {
    sum += each;
  }
  return sum;
}

/// Plays the system with one change at a time, after a calm in which its guards learn what is
/// usual.
class Trials {
 public:
  static constexpr std::size_t guarded = 0;
  static constexpr std::size_t unguarded = 1;

  Trials(Scenario scenario, const WhatIfQuestion& question,
         const std::function<void(const std::string&)>& on_run)
      : scenario_(std::move(scenario)),
        question_(question),
        on_run_(on_run),
        length_(trial_length(scenario_)) {
    scenario_.duration = length_ * 3 / 2;
    scenario_.variants = {scenario_.variants[question.variant], {}};
    usual_ = play({.kind = FaultKind::surge}, guarded, "the usual load");
  }

  [[nodiscard]] Duration length() const { return length_; }
  [[nodiscard]] RequestCounts usual() const { return sum_of(usual_); }

  /// Of one load entry, or of all.
  Headroom headroom(std::optional<std::size_t> load) {
    const double all = rate_of_all(scenario_);
    Headroom found{.load = load ? scenario_.load[*load].name : "",
                   .rate = load ? scenario_.load[*load].rate : all};
    const double highest = 1 + (widest_growth - 1) * all / found.rate;
    double too_much = HUGE_VAL;
    for (double factor = 1; too_much > found.factor * factor_precision && found.factor < highest &&
                            factor >= 1 / widest_growth;) {
      const auto entries = factor == 1
                               ? usual_
                               : play({.kind = FaultKind::surge, .load = load, .factor = factor},
                                      guarded, load ? "more of " + found.load : "more load");
      if (copes(entries)) {
        found.factor = factor;
        found.p99 = sum_of(entries).latency.at({99});
      } else {
        too_much = factor;
      }
      const double between = found.factor > 0 ? std::sqrt(found.factor * too_much) : 0;
      factor = std::min(std::clamp(between, factor / 2, factor * 2), highest);
    }
    found.at_least = found.factor >= highest;
    return found;
  }

  Spillover spillover(const CalledOperation& called, OperationTrouble trouble) {
    const Fault fault = fault_for(called, trouble);
    const auto with = play(fault, guarded, "trouble with " + called.name);
    const auto without = play(fault, unguarded, "trouble with " + called.name);
    Spillover found{.operation = called.name, .trouble = trouble};
    for (std::size_t load = 0; load < with.size(); ++load) {
      if (called.is_called_by(scenario_.load[load])) {
        found.own += with[load];
        continue;
      }
      found.rest += with[load];
      found.rest_unguarded += without[load];
      if (with[load].ended() >= least_entry_requests &&
          with[load].success() < found.worst_success) {
        found.worst = scenario_.load[load].name;
        found.worst_success = with[load].success();
      }
    }
    return found;
  }

 private:
  /// What becomes of each load entry from the change on.
  std::vector<RequestCounts> play(Fault change, std::size_t variant, const std::string& what) {
    on_run_(what);
    const Duration measured_from = scenario_.duration - length_;
    // Less load is tried when the usual is too much, and must not inherit that one's backlog.
    change.at = change.kind == FaultKind::surge && change.factor < 1 ? Duration{} : measured_from;
    change.until = scenario_.duration;
    scenario_.faults = {change};
    const RunRecording recording = simulate(scenario_, variant, question_.seed).recording;
    std::vector<RequestCounts> entries;
    for (std::size_t load = 0; load < scenario_.load.size(); ++load) {
      RequestCounts& counts = entries.emplace_back(
          recording.total(recording.round_down(measured_from), change.until, {.load = load}));
      // A run that is cut short, for having too many calls under way, leaves some unanswered.
      counts.timed_out += counts.offered - counts.ended();
    }
    return entries;
  }

  [[nodiscard]] bool copes(const std::vector<RequestCounts>& entries) const {
    for (std::size_t load = 0; load < entries.size(); ++load) {
      const RequestCounts& counts = entries[load];
      const auto usual = usual_[load].latency.at({99});
      if ((counts.ended() > 0 && counts.success() < coping_success) ||
          (usual && counts.latency.at({99}) > *usual + std::max(*usual, coping_delay))) {
        return false;
      }
    }
    return true;
  }

  [[nodiscard]] Fault fault_for(const CalledOperation& called, OperationTrouble trouble) const {
    Fault fault{.service = called.service, .operation = called.operation};
    const Duration work = scenario_.services[called.service].work_of(called.operation).mean;
    if (trouble == OperationTrouble::fails) {
      fault.kind = FaultKind::error;
    } else if (trouble == OperationTrouble::slow) {
      fault.slowdown = question_.slowdown;
    } else if (work > Duration::zero()) {
      fault.slowdown = engine::in_seconds(hang_length) / engine::in_seconds(work);
    } else {
      fault.kind = FaultKind::black_hole;
    }
    return fault;
  }

  Scenario scenario_;
  const WhatIfQuestion& question_;
  const std::function<void(const std::string&)>& on_run_;
  Duration length_;
  std::vector<RequestCounts> usual_;
};

}  // namespace

Scenario steady_state(Scenario scenario) {
  std::erase_if(scenario.load, [](const LoadSpec& load) {
    return load.from > Duration::zero() || load.per_lost_replica;
  });
  for (LoadSpec& load : scenario.load) {
    load.until = Duration::max();
  }
  for (ServiceSpec& service : scenario.services) {
    service.errors = {};
    for (OperationSpec& operation : service.operations) {
      operation.errors = {};
    }
  }
  for (Variant& variant : scenario.variants) {
    for (GuardFile& file : variant.guards) {
      file.rollout.reset();
    }
  }
  scenario.faults.clear();
  scenario.steady.clear();
  scenario.hypothesis.clear();
  return scenario;
}

std::vector<std::string> called_operations(const Scenario& scenario) {
  std::vector<std::string> names;
  for (CalledOperation& each : find_called(scenario)) {
    names.push_back(std::move(each.name));
  }
  return names;
}

WhatIf what_if(const Scenario& scenario, const WhatIfQuestion& question,
               const std::function<void(const std::string&)>& on_run) {
  std::vector<CalledOperation> asked = find_called(scenario);
  const std::size_t all = asked.size();
  if (question.operations.empty()) {
    asked.resize(std::min(all, most_operations_asked));
  } else {
    std::erase_if(asked, [&question](const CalledOperation& each) {
      return std::ranges::count(question.operations, each.name) == 0;
    });
  }
  Trials trials{scenario, question, on_run};
  WhatIf answer{.question = question,
                .scenario = scenario.name,
                .variant = scenario.variants[question.variant].name,
                .measured = trials.length(),
                .usual = trials.usual(),
                .headroom = {trials.headroom(std::nullopt)},
                .left_out = all - asked.size()};
  for (std::size_t load = 0; load < scenario.load.size() && scenario.load.size() > 1; ++load) {
    const auto calls = [&](const CalledOperation& it) {
      return it.is_called_by(scenario.load[load]);
    };
    if (std::ranges::any_of(asked, calls)) {
      answer.headroom.push_back(trials.headroom(load));
    }
  }
  for (const CalledOperation& called : asked) {
    for (const OperationTrouble trouble : operation_troubles) {
      answer.spillover.push_back(trials.spillover(called, trouble));
    }
  }
  return answer;
}

}  // namespace seawall::rehearsal
