// Requests that a guard refuses, and the states in which it would.
#include <algorithm>
#include <functional>

#include <fmt/core.h>

#include "admin/findings/loss.hpp"
#include "admin/findings/words.hpp"

namespace seawall::admin::findings {
namespace {

std::string_view plain_words_for(Reason reason) {
  switch (reason) {
    case Reason::expired:
      return "Too little of the deadline is left to send requests";
    case Reason::rate_limited:
      return "Callers are over a rate limit";
    case Reason::never_fits:
      return "Requests weigh more than a rate limit can ever grant";
    case Reason::missing_key:
      return "Requests lack the header that a limit goes by";
    case Reason::bulkhead_full:
      return "A fixed concurrency limit is full";
    case Reason::shed:
      return "Overloaded";
    case Reason::throttled:
      return "Says that it is overloaded, so requests are throttled";
    case Reason::breaker_open:
      return "The breaker is open";
    case Reason::no_endpoint:
      return "There is no replica to try";
    default:
      return "An operator admitted only a share of requests";
  }
}

/// The operations that the mechanism behind `reason` acts on, the most refused first.
std::vector<const OperationStats*> restricted_operations(const Stats& stats, Reason reason) {
  std::vector<const OperationStats*> found;
  for (const OperationStats& operation : stats.operations) {
    if ((reason == Reason::shed && operation.limit) ||
        (reason == Reason::throttled && operation.throttled) ||
        (reason == Reason::breaker_open && operation.breaker != BreakerState::closed)) {
      found.push_back(&operation);
    }
  }
  std::ranges::stable_sort(found, std::greater{}, &OperationStats::refusals);
  return found;
}

/// The mechanism knows better than a sample of errors which operations it acts on, and why.
void name_restricted(const std::vector<const OperationStats*>& restricted, Reason reason,
                     Finding& finding) {
  finding.operations.clear();
  for (const OperationStats* operation : restricted) {
    if (finding.operations.size() < words::most_named && !operation->name.empty()) {
      finding.operations.push_back(operation->name);
    }
  }
  const OperationStats& first = *restricted.front();
  if (reason == Reason::shed) {
    finding.evidence.push_back(fmt::format("{} to {} at a time. The limit's last decision: {}.",
                                           first.name.empty() ? "Held" : first.name + " is held",
                                           words::counted(*first.limit, "request"),
                                           first.limit_cause));
  } else if (!first.refusal_cause.empty()) {
    finding.evidence.push_back(fmt::format("Why: {}.", first.refusal_cause));
  }
}

std::string describe_failure(const ErrorSample& failure) {
  switch (*failure.cause) {
    case FailureCause::unreachable:
      return "could not connect";
    case FailureCause::disconnected:
      return "lost its connection";
    case FailureCause::timeout:
      return "timed out";
    case FailureCause::injected:
      return "met an injected fault";
    default:
      return failure.status >= 300 ? fmt::format("got status {}", failure.status) : "got an error";
  }
}

void explain_breaker(const UpstreamView& upstream, bool for_operations, Finding& finding) {
  if (upstream.latest.stats.breaker == BreakerState::closed) {
    finding.summary = for_operations ? "An operation's breaker is open"
                                     : "The breaker has closed, and traffic is returning";
  }
  if (upstream.history.unreachable()) {
    finding.operations.clear();  // No operation explains that.
  } else if (const auto& last = upstream.history.last_failure()) {
    finding.evidence.push_back(fmt::format("The last request to fail {}, {} ago.",
                                           describe_failure(*last),
                                           words::age(upstream.now - last->at)));
  }
}

bool has_own_finding_as_control(const UpstreamSnapshot& upstream, Reason reason) {
  return (reason == Reason::breaker_open && upstream.forced == BreakerForce::open) ||
         (reason == Reason::held_back && upstream.overrides.admission.share < 100_pct);
}

Origin origin_of(Reason reason) {
  if (reason == Reason::held_back) {
    return Origin::control;
  }
  return is_callers_doing(reason) ? Origin::callers : Origin::upstream;
}

/// Whether the mechanism would refuse a request now. A limit stays for a while after an overload,
/// and a breaker stays half open until requests come, so neither of those shows it.
bool is_acting(const Stats& stats, Reason reason) {
  switch (reason) {
    case Reason::shed:
      return stats.under_pressure && !restricted_operations(stats, reason).empty();
    case Reason::throttled:
      return std::ranges::any_of(stats.operations, &OperationStats::throttled);
    case Reason::breaker_open:
      return stats.breaker == BreakerState::open ||
             std::ranges::count(stats.operations, BreakerState::open, &OperationStats::breaker) > 0;
    default:
      return false;
  }
}

void find_refusal(const UpstreamView& upstream, Reason reason, Findings& findings) {
  const Stats& stats = upstream.latest.stats;
  const auto restricted = restricted_operations(stats, reason);
  const bool acting = is_acting(stats, reason);
  Finding finding = measure_loss(upstream, reason, origin_of(reason));
  if (!finding.share && !acting) {
    return;
  }
  finding.severity = std::max(finding.severity, acting ? Severity::warning : Severity::notice);
  finding.cause = to_string(reason);
  // A limit also comes when an operation turns slow, which is no overload.
  finding.summary = reason == Reason::shed && !finding.share
                        ? "Concurrency is limited, and nothing is refused"
                        : plain_words_for(reason);
  if (!restricted.empty()) {
    name_restricted(restricted, reason, finding);
  } else if (reason == Reason::shed && stats.limit) {
    finding.evidence.push_back(
        fmt::format("Held to {} at a time.", words::counted(*stats.limit, "request")));
  }
  if (reason == Reason::breaker_open) {
    explain_breaker(upstream, !restricted.empty(), finding);
  }
  findings.push_back(std::move(finding));
}

void find_waived(const Interval& recent, Findings& findings) {
  Finding finding{.cause = "would_refuse",
                  .summary = "Only observing, and would otherwise refuse requests"};
  for (const Reason reason : refusal_reasons) {
    if (const std::uint64_t count = recent.would_refuse[reason]; count > 0) {
      finding.evidence.push_back(fmt::format("{}: {} let through in the last {}.",
                                             plain_words_for(reason), count,
                                             words::age(recent.span)));
    }
  }
  if (!finding.evidence.empty()) {
    finding.severity = Severity::notice;
    findings.push_back(std::move(finding));
  }
}

}  // namespace

void find_refusals(const UpstreamView& upstream, Findings& findings) {
  for (const Reason reason : refusal_reasons) {
    if (!has_own_finding_as_control(upstream.latest, reason)) {
      find_refusal(upstream, reason, findings);
    }
  }
  find_waived(upstream.recent(), findings);
}

}  // namespace seawall::admin::findings
