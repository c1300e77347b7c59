// Requests that were admitted, and came to nothing.
#include <algorithm>
#include <set>

#include <fmt/core.h>

#include "admin/findings/loss.hpp"
#include "admin/findings/words.hpp"

namespace seawall::admin::findings {
namespace {

/// With no usual latency to go by, callers who wait this long are not being impatient.
constexpr Duration patient_wait = std::chrono::seconds{2};
/// Half of the default retry budget.
constexpr double notable_retry_share = 0.1;

/// It is still so when the breaker has opened, and no recent request has tried to connect.
void find_unreachable(const UpstreamView& upstream, Findings& findings) {
  Finding finding = measure_loss(upstream, FailureCause::unreachable, Origin::upstream);
  finding.cause = "unreachable";
  finding.summary = "Some requests cannot connect";
  if (upstream.history.unreachable()) {
    const Rates rates = rates_in(upstream.recent());
    const bool callers_suffer = rates.failed + rates.refused > rates.fallback * critical_share;
    finding.severity = callers_suffer ? Severity::critical : Severity::warning;
    finding.summary = "Down: no connection can be made";
    finding.outage = true;
    // The few that the breaker lets through would understate it.
    finding.per_second.reset();
    finding.share.reset();
    finding.operations.clear();
    finding.caller.clear();
    std::vector<std::string> addresses;
    for (const ReplicaSnapshot& replica : upstream.latest.replicas) {
      if (!replica.drained) {
        addresses.push_back(replica.stats.address);
      }
    }
    const auto& last = upstream.history.last_failure();
    finding.evidence = {fmt::format(
        "The last attempts to connect to {} failed{}.",
        addresses.empty() ? "it" : words::list(addresses),
        last ? fmt::format(", {} ago", words::age(upstream.now - last->at)) : std::string{})};
    if (rates.fallback > 0) {
      finding.evidence.emplace_back(callers_suffer ? "Some callers get a fallback."
                                                   : "Callers get a fallback.");
    }
  } else if (!finding.share) {
    return;
  }
  findings.push_back(std::move(finding));
}

std::string describe_server_errors(const Traffic& total) {
  std::set<int> statuses;
  for (const ErrorSample& sample : samples_of(total, FailureCause::server_error)) {
    statuses.insert(sample.status);
  }
  std::vector<std::string> errors;
  // The status of a gRPC call that fails is 200.
  for (auto each = statuses.lower_bound(300); each != statuses.end(); ++each) {
    errors.push_back(std::to_string(*each));
  }
  return errors.empty() ? "Requests fail" : "Answers with status " + words::list(errors);
}

/// Unset for an operation that has never been answered.
std::optional<Duration> usual_latency_of(engine::OperationId id, const UpstreamView& upstream) {
  const auto name = upstream.latest.operation_names.find(id);
  if (name == upstream.latest.operation_names.end()) {
    return std::nullopt;
  }
  if (const auto timed = upstream.history.operations().find(name->second);
      timed != upstream.history.operations().end()) {
    return timed->second.usual_latency();
  }
  const bool answered = std::ranges::any_of(
      upstream.latest.stats.operations,
      [&](const OperationStats& each) { return each.name == name->second && each.successes > 0; });
  return answered ? upstream.history.whole().usual_latency() : std::nullopt;
}

/// The median over the callers who left, each by its operation.
std::optional<Duration> latency_to_expect(const UpstreamView& upstream) {
  std::vector<std::optional<Duration>> latencies;
  for (const ErrorSample& sample : samples_of(upstream.recent().total, FailureCause::hung_up)) {
    latencies.push_back(usual_latency_of(sample.operation, upstream));
  }
  std::ranges::sort(latencies);
  return latencies.empty() ? upstream.history.whole().usual_latency()
                           : latencies[latencies.size() / 2];
}

/// Of the callers who left. There must be some.
Duration mean_wait(const Traffic& total) {
  return std::chrono::microseconds{total.cancelled_microseconds /
                                   count_of(total, FailureCause::hung_up)};
}

// Callers who leave are the upstream's doing only if it kept them waiting.
void find_hang_ups(const UpstreamView& upstream, Findings& findings) {
  const Traffic& total = upstream.recent().total;
  Finding finding = measure_loss(upstream, FailureCause::hung_up, Origin::callers);
  if (!finding.share) {
    return;
  }
  const Duration wait = mean_wait(total);
  const auto usual = latency_to_expect(upstream);
  if (callers_give_up(upstream)) {
    finding = measure_loss(upstream, FailureCause::hung_up, Origin::upstream);
    finding.cause = "abandoned";
    finding.outage = finding.severity == Severity::critical && served(total) == 0;
    finding.summary = finding.outage ? "No answer comes before callers give up"
                                     : "Answers so late that callers give up";
  } else {
    finding.cause = "hung_up";
    finding.summary = "Callers hang up without waiting for the answer";
  }
  if (wait > Duration{}) {
    finding.evidence.push_back(fmt::format("They leave after {} on average.", words::time(wait)));
  }
  if (usual) {
    finding.evidence.push_back(fmt::format("An answer usually takes {}.", words::time(*usual)));
  }
  findings.push_back(std::move(finding));
}

void find_hidden_failures(const Interval& recent, Findings& findings) {
  const std::uint64_t failed = recent.total.failures + recent.total.timeouts;
  if (recent.attempts >= UpstreamHistory::enough_requests &&
      share_of(recent.retries, recent.attempts) >= notable_retry_share &&
      share_of(failed, requests(recent.total)) < critical_share) {
    findings.push_back(
        {.cause = "retrying",
         .summary = "Attempts fail, and retries make up for it",
         .evidence = {fmt::format("{} of its {} attempts in the last {} were retries.",
                                  recent.retries, recent.attempts, words::age(recent.span))}});
  }
}

}  // namespace

bool callers_give_up(const UpstreamView& upstream) {
  const Traffic& total = upstream.recent().total;
  if (count_of(total, FailureCause::hung_up) == 0) {
    return false;
  }
  const auto usual = latency_to_expect(upstream);
  return usual ? is_slow(mean_wait(total), *usual) : mean_wait(total) >= patient_wait;
}

void find_failures(const UpstreamView& upstream, Findings& findings) {
  const auto find = [&](FailureCause cause, std::string_view name, std::string summary) {
    if (Finding finding = measure_loss(upstream, cause, Origin::upstream); finding.share) {
      finding.cause = name;
      finding.summary = std::move(summary);
      findings.push_back(std::move(finding));
    }
  };
  find_unreachable(upstream, findings);
  find(FailureCause::timeout, "timeout", "Requests time out");
  find(FailureCause::server_error, "server_error", describe_server_errors(upstream.recent().total));
  find(FailureCause::disconnected, "disconnected", "Connections break before a valid answer");
  find(FailureCause::too_many_requests, "too_many_requests", "Turns requests away with status 429");
  find_hang_ups(upstream, findings);
  find_hidden_failures(upstream.recent(), findings);
}

}  // namespace seawall::admin::findings
