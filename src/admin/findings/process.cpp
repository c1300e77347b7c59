// The state of the process itself, and the requests that it answers before any guard.
#include <algorithm>
#include <array>
#include <numeric>

#include <fmt/core.h>

#include "admin/findings/loss.hpp"
#include "admin/findings/words.hpp"

namespace seawall::admin::findings {
namespace {

/// Long enough for somebody who was paged because of a restart to open the page.
constexpr Duration start_noted_for = std::chrono::minutes{15};

struct RejectionWords {
  std::string_view reason;
  Origin origin;
  std::string_view summary;
};

/// The last stands for any that is not listed.
constexpr auto rejection_words = std::to_array<RejectionWords>({
    {"connection_ceiling", Origin::proxy, "Has as many connections as it may"},
    {"memory_ceiling", Origin::proxy, "Is short of memory"},
    {"bulkhead_full", Origin::proxy, "Has no room for more requests"},
    {"store_unavailable", Origin::proxy, "The store of idempotency keys is not answering"},
    {"idempotency_outcome_unknown", Origin::proxy,
     "Nobody knows what became of an idempotency key's first request"},
    {"bad_request", Origin::callers, "Requests are malformed, ambiguous or too slow to arrive"},
    {"no_route", Origin::callers, "Requests match no route"},
    {"loop", Origin::callers, "Requests have passed through too many proxies"},
    {"body_too_large", Origin::callers, "Bodies are too large to keep with their keys"},
    {"idempotency_key_missing", Origin::callers, "Requests lack a required Idempotency-Key"},
    {"idempotency_key_invalid", Origin::callers, "Requests have a malformed Idempotency-Key"},
    {"idempotency_key_in_flight", Origin::callers,
     "Requests repeat an idempotency key that is still in use"},
    {"idempotency_key_reused", Origin::callers,
     "Requests reuse the idempotency key of a different request"},
    {"idempotency_key_of_other_caller", Origin::callers,
     "Requests use another caller's idempotency key"},
    {"other", Origin::callers, "Requests are rejected"},
});

void find_rejections(const History& history, Findings& findings) {
  const auto [span, counts] = history.rejections();
  double all = per_second(std::reduce(counts.begin(), counts.end()), span);
  for (const UpstreamSnapshot& upstream : history.latest().upstreams) {
    const Interval& recent = history.of(upstream.name).current();
    all += per_second(requests(recent.total), recent.span);
  }
  for (std::size_t index = 0; index < counts.size(); ++index) {
    if (counts[index] == 0) {
      continue;
    }
    const std::string_view reason = rejection_reasons[index];
    const RejectionWords& known = *std::ranges::find(
        rejection_words.begin(), rejection_words.end() - 1, reason, &RejectionWords::reason);
    const double rate = per_second(counts[index], span);
    const double share = share_of(rate, all);
    const bool own = known.origin == Origin::proxy;
    const Severity if_many = own ? Severity::critical : Severity::warning;
    const Severity if_few = own ? Severity::warning : Severity::notice;
    findings.push_back(
        {.cause = reason,
         .severity = share >= critical_share ? if_many : if_few,
         .origin = known.origin,
         .summary = std::string{known.summary},
         .evidence = {fmt::format("{} refused in the last {}.",
                                  words::counted(counts[index], "request"), words::age(span))},
         .per_second = rate,
         .share = share});
  }
}

}  // namespace

void find_process_trouble(const History& history, Findings& findings) {
  const Snapshot& latest = history.latest();
  const auto note = [&](std::string_view cause, Severity severity, std::string summary,
                        std::string evidence) {
    findings.push_back({.cause = cause,
                        .severity = severity,
                        .origin = Origin::proxy,
                        .summary = std::move(summary),
                        .evidence = {std::move(evidence)}});
  };
  if (latest.readiness == metrics::Readiness::starting) {
    note("starting", Severity::warning, "Is not ready yet",
         "It has not found its Kubernetes Services. The log says why.");
  } else if (latest.readiness == metrics::Readiness::draining) {
    note("draining", Severity::warning, "Is draining",
         "It has been told to stop, and is not ready.");
  } else if (latest.readiness == metrics::Readiness::not_ready) {
    note("not_ready", Severity::warning, "Is not ready",
         "The program says so, and /readyz answers 503.");
  }
  if (const auto& process = latest.process_stats; process.bottleneck) {
    note("bottleneck", Severity::warning, "Cannot keep up, and needs more CPU",
         fmt::format("Its busiest worker is {} busy, and up to {} behind.",
                     words::percent(process.busy_share), words::time(process.lag)));
  }
  if (!latest.process_stats.last_reload_ok) {
    note("reload_failed", Severity::warning, "The last reload failed",
         "An older configuration is in force. The log says what is wrong with the new one.");
  }
  find_rejections(history, findings);
  if (const Duration uptime = latest.at - history.started(); uptime < start_noted_for) {
    note("started", Severity::notice, fmt::format("Started {} ago", words::age(uptime)),
         "If that was a restart, it cleared all controls and counts.");
  }
}

}  // namespace seawall::admin::findings
