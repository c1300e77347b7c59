#include "proxy/workload/phases.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>

namespace seawall::workload {
namespace {

/// Added to both sides when latencies are compared, since scheduling alone moves them this much.
constexpr double latency_noise_seconds = 0.005;
/// A second is strained if more than these shares are shed, or are given up by caller or deadline.
constexpr double strained_shed_share = 0.02;
constexpr double strained_given_up_share = 0.05;
/// It is late from this `lateness` on. A few slow answers do that too, so it takes so many seconds
/// in a row, with so many answers in all.
constexpr double late_from = 1.5;
constexpr std::ptrdiff_t least_late_seconds = 3;
constexpr double least_late_answers = 30;
/// An operation's typical latency is read from groups of at least so many answers.
constexpr double answers_in_group = 20;
/// A second with under this share of the typical requests is a pause in the traffic, provided that
/// so many are typical that chance cannot explain it.
constexpr double pause_share = 0.1;
constexpr double least_calls_to_tell_a_pause = 10;

enum class Phase : std::uint8_t { calm, troubled, paused };

bool is_strained(const Interval& interval) {
  const double calls = interval.total().calls;
  return interval.shed > strained_shed_share * calls ||
         interval.timeouts + interval.hang_ups > std::max(1.0, strained_given_up_share * calls);
}

double geometric_mean(const OperationCounts& counts) {
  return std::exp(counts.latency.log_seconds / counts.latency.count);
}

/// For each operation, the lower quartile of its groups of answers, since a queue that nothing
/// sheds may fill most of the time.
Interval typical_latencies(std::span<const Interval> intervals) {
  std::map<OperationKey, std::vector<OperationCounts>> seen;
  for (const Interval& interval : intervals) {
    const bool strained = is_strained(interval);
    for (const auto& [name, counts] : interval.operations) {
      if (!strained && counts.latency.count > 0) {
        std::vector<OperationCounts>& groups = seen[name];
        const bool full = groups.empty() || groups.back().latency.count >= answers_in_group;
        (full ? groups.emplace_back() : groups.back()).add(counts);
      }
    }
  }
  Interval typical;
  for (auto& [name, groups] : seen) {
    if (groups.size() > 1 && groups.back().latency.count < answers_in_group) {
      groups.pop_back();
    }
    std::ranges::sort(groups, {}, geometric_mean);
    typical.operations[name] = groups[groups.size() / 4];
  }
  return typical;
}

/// Whether seconds that are all strained or late are more than chance.
bool is_trouble(std::span<const Interval> run) {
  double answers = 0;
  for (const Interval& interval : run) {
    answers += interval.total().successes;
  }
  return std::ranges::any_of(run, is_strained) ||
         (std::ssize(run) >= least_late_seconds && answers >= least_late_answers);
}

/// Calls `visit` with the first and the end of each run of equal phases.
void for_each_run(std::vector<Phase>& phases, const auto& visit) {
  for (auto first = phases.begin(); first != phases.end();) {
    const auto end = std::find_if(first, phases.end(), [&](Phase it) { return it != *first; });
    visit(std::exchange(first, end), end);
  }
}

std::vector<Phase> find_troubles(std::span<const Interval> intervals) {
  const Interval typical = typical_latencies(intervals);
  std::vector<Phase> phases;
  for (const Interval& interval : intervals) {
    const bool troubled = is_strained(interval) || lateness(interval, typical) >= late_from;
    phases.push_back(troubled ? Phase::troubled : Phase::calm);
  }
  for_each_run(phases, [&](auto first, auto end) {
    if (!is_trouble(intervals.subspan(first - phases.begin(), end - first))) {
      std::fill(first, end, Phase::calm);
    }
  });
  return phases;
}

/// What is typical is the second in which the median calm request came, however long the pauses.
void find_pauses(std::span<const Interval> intervals, std::vector<Phase>& phases) {
  std::vector<double> calls;
  double left = 0;
  for (std::size_t index = 0; index < intervals.size(); ++index) {
    if (phases[index] == Phase::calm) {
      left += calls.emplace_back(intervals[index].total().calls) / 2;
    }
  }
  std::ranges::sort(calls);
  const auto typical = std::ranges::find_if(calls, [&](double it) { return (left -= it) <= 0; });
  if (typical == calls.end()) {
    return;
  }
  for (std::size_t index = 0; index < intervals.size(); ++index) {
    if (phases[index] == Phase::calm && is_pause(intervals[index].total().calls, *typical)) {
      phases[index] = Phase::paused;
    }
  }
}

}  // namespace

bool is_pause(double rate, double typical_rate) {
  return typical_rate >= least_calls_to_tell_a_pause && rate < pause_share * typical_rate;
}

double lateness(const Interval& interval, const Interval& usual) {
  double answers = 0;
  double logs = 0;
  for (const auto& [name, counts] : interval.operations) {
    const auto known = usual.operations.find(name);
    if (counts.latency.count > 0 && known != usual.operations.end() &&
        known->second.latency.count > 0) {
      answers += counts.latency.count;
      logs +=
          counts.latency.count * std::log((geometric_mean(counts) + latency_noise_seconds) /
                                          (geometric_mean(known->second) + latency_noise_seconds));
    }
  }
  return answers > 0 ? std::exp(logs / answers) : 1;
}

Phases split_into_phases(std::span<const Interval> intervals) {
  std::vector<Phase> phases = find_troubles(intervals);
  find_pauses(intervals, phases);
  Phases found;
  // The edges of a calm run are partly something else. They count only if there is nothing better.
  Interval edges;
  for_each_run(phases, [&](auto first, auto end) {
    const auto run = intervals.subspan(first - phases.begin(), end - first);
    if (*first == Phase::troubled) {
      found.troubles.push_back(run);
    }
    for (std::size_t index = 0; *first == Phase::calm && index < run.size(); ++index) {
      (index == 0 || index + 1 == run.size() ? edges : found.calm).add(run[index]);
    }
  });
  if (found.troubles.empty() && found.calm.total().calls == 0) {
    found.calm.add(edges);
  }
  return found;
}

}  // namespace seawall::workload
