// Requests that are stuck, and answers that are slower than usual.
#include <algorithm>
#include <functional>

#include <fmt/core.h>

#include "admin/findings/loss.hpp"
#include "admin/findings/words.hpp"

namespace seawall::admin::findings {
namespace {

/// A few long requests may be uploads or reports.
constexpr int critically_stuck = 10;
/// Answers that take this long, and so many times the usual, are as bad as none to most callers.
constexpr Duration critical_latency = std::chrono::seconds{1};
constexpr int critical_slowdown = 10;
/// Twice the longest of the common waits of a long poll.
constexpr Duration longest_poll = std::chrono::minutes{2};
constexpr std::string_view never_timed =
    "The usual latency is not known yet, so these may be long polls.";

/// Until its usual latency is known, only a silent upstream tells a hang from long polls.
bool may_be_polling(const UpstreamView& upstream, const Pace& pace, const Pace::Stall& stall) {
  return !pace.learned() && !upstream.history.hung() && upstream.now - stall.since < longest_poll;
}

/// Notes the injected delay, if that can account for much of `added`.
void weigh_injected_delay(const UpstreamView& upstream, Duration added, Finding& finding) {
  const auto& fault = upstream.latest.overrides.fault;
  if (upstream.latest.fault_injected && fault && 2 * fault->delay >= added) {
    finding.origin = Origin::control;
    finding.evidence.push_back(
        fmt::format("The injected delay of {} accounts for it.", words::time(fault->delay)));
  }
}

void find_stall(const UpstreamView& upstream, Findings& findings) {
  Finding finding{.cause = "stalled"};
  std::multimap<int, std::pair<const std::string*, const Pace*>, std::greater<>> stalled;
  for (const auto& [name, pace] : upstream.history.operations()) {
    if (const auto stall = pace.stall(); stall && !may_be_polling(upstream, pace, *stall)) {
      stalled.emplace(stall->in_flight, std::pair{&name, &pace});
    }
  }
  int stuck = 0;
  for (const auto& [in_flight, operation] : stalled) {
    stuck += in_flight;
    if (finding.operations.size() < words::most_named && !operation.first->empty()) {
      finding.operations.push_back(*operation.first);
    }
  }
  const Stats& stats = upstream.latest.stats;
  // Each operation is judged by its own latency, so that long polls and streams are no hang. The
  // whole upstream is judged only where no operation is timed.
  const Pace& pace = stalled.empty() ? upstream.history.whole() : *stalled.begin()->second.second;
  const auto stall = pace.stall();
  if (!stall || may_be_polling(upstream, pace, *stall) ||
      (stalled.empty() && !upstream.history.operations().empty())) {
    return;
  }
  stuck = stalled.empty() ? stall->in_flight : std::min(stuck, stats.in_flight);

  const Duration lasted = upstream.now - stall->since;
  const bool many = stuck + stats.queued >= critically_stuck;
  finding.severity = many ? Severity::critical : Severity::warning;
  finding.outage = many && upstream.history.hung();
  finding.summary = many ? fmt::format("Hung: {} stuck", words::counted(stuck, "request"))
                         : fmt::format("No answer yet to {}", words::counted(stuck, "request"));
  finding.evidence.push_back(
      stall->silent
          ? fmt::format("None has ended for {}.", words::age(lasted))
          : fmt::format("For {}, far fewer have ended than are in flight.", words::age(lasted)));
  if (stats.queued > 0) {
    finding.evidence.push_back(fmt::format("{} more wait in the queue.", stats.queued));
  }
  if (const auto usual = pace.usual_latency()) {
    finding.evidence.push_back(fmt::format("An answer usually takes {}.", words::time(*usual)));
  } else {
    finding.evidence.emplace_back(never_timed);
  }
  weigh_injected_delay(upstream, lasted, finding);
  findings.push_back(std::move(finding));
}

void find_possible_polls(const UpstreamView& upstream, Findings& findings) {
  Finding finding{.cause = "waiting", .severity = Severity::notice};
  int waiting = 0;
  for (const auto& [name, pace] : upstream.history.operations()) {
    if (const auto stall = pace.stall(); stall && may_be_polling(upstream, pace, *stall)) {
      waiting += stall->in_flight;
      if (finding.operations.size() < words::most_named && !name.empty()) {
        finding.operations.push_back(name);
      }
    }
  }
  if (waiting > 0) {
    finding.summary = fmt::format("No answer yet to {}", words::counted(waiting, "request"));
    finding.evidence.emplace_back(never_timed);
    findings.push_back(std::move(finding));
  }
}

/// The slowest first.
template <class Name>
auto slowdowns_among(const std::map<Name, Pace>& paces) {
  std::vector<std::pair<Name, Pace::Slowdown>> slow;
  for (const auto& [name, pace] : paces) {
    if (const auto slowdown = pace.slowdown()) {
      slow.emplace_back(name, *slowdown);
    }
  }
  std::ranges::stable_sort(slow, std::greater{},
                           [](const auto& each) { return each.second.latency; });
  slow.resize(std::min(slow.size(), words::most_named));
  return slow;
}

void find_slowdown(const UpstreamView& upstream, Findings& findings) {
  Finding finding{.cause = "slow"};
  std::optional<Pace::Slowdown> worst;
  for (const auto& [name, slowdown] : slowdowns_among(upstream.history.operations())) {
    worst = worst.value_or(slowdown);
    if (!name.empty()) {
      finding.operations.push_back(name);
    }
  }
  // A route's latency also changes with its mix of operations, so it is the second choice.
  if (upstream.history.operations().empty()) {
    for (const auto& [name, slowdown] : slowdowns_among(upstream.history.routes())) {
      worst = worst.value_or(slowdown);
      finding.routes.push_back(route_label(name, upstream.latest));
    }
  }
  if (!worst) {
    return;
  }
  if (worst->latency >= std::max(critical_latency, critical_slowdown * worst->usual)) {
    finding.severity = Severity::critical;
  }
  finding.summary = fmt::format("Slow: answers take {}, up from {}", words::time(worst->latency),
                                words::time(worst->usual));
  finding.evidence.push_back(
      fmt::format("It has been slow for {}.", words::age(upstream.now - worst->since)));
  weigh_injected_delay(upstream, worst->latency - worst->usual, finding);
  findings.push_back(std::move(finding));
}

}  // namespace

void find_delays(const UpstreamView& upstream, Findings& findings) {
  find_stall(upstream, findings);
  find_possible_polls(upstream, findings);
  find_slowdown(upstream, findings);
}

}  // namespace seawall::admin::findings
