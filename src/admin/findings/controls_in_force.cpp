// What an operator has set. Each is at least a warning, so that none is forgotten.
#include <algorithm>

#include <fmt/core.h>

#include "admin/findings/loss.hpp"
#include "admin/findings/words.hpp"

namespace seawall::admin::findings {
namespace {

/// With the requests that the control itself ended, and no others.
Finding control_finding(const UpstreamView& upstream, Ending ending, std::string_view cause,
                        std::string summary) {
  Finding finding = measure_loss(upstream, ending, Origin::control);
  finding.severity = std::max(finding.severity, Severity::warning);
  finding.cause = cause;
  finding.summary = std::move(summary);
  finding.operations.clear();
  return finding;
}

void find_forced_breaker(const UpstreamView& upstream, Findings& findings) {
  const BreakerForce forced = upstream.latest.forced;
  if (forced == BreakerForce::none) {
    return;
  }
  Finding finding = forced == BreakerForce::open
                        ? control_finding(upstream, Reason::breaker_open, "breaker_forced",
                                          "The breaker is forced open")
                        : Finding{.cause = "breaker_forced",
                                  .origin = Origin::control,
                                  .summary = "The breaker is forced closed"};
  finding.evidence.emplace_back(upstream.latest.overrides.breaker == forced
                                    ? "An operator set that, and it holds until it is lifted."
                                    : "The configuration sets that.");
  findings.push_back(std::move(finding));
}

std::string describe_fault(const FaultOptions& fault) {
  std::vector<std::string> parts;
  if (fault.delay > Duration{}) {
    parts.push_back(fmt::format("a delay of {}", words::time(fault.delay)));
  }
  if (fault.error) {
    parts.push_back(fmt::format("the error \"{}\"", to_string(*fault.error)));
  }
  return fmt::format("A fault is injected: {} in {} of attempts", words::list(parts),
                     words::percent(fault.share.fraction()));
}

void find_fault(const UpstreamView& upstream, Findings& findings) {
  const engine::Overrides& overrides = upstream.latest.overrides;
  Finding finding =
      control_finding(upstream, FailureCause::injected, "fault_injected", "A fault is injected");
  if (overrides.fault && upstream.now < overrides.fault_until) {
    finding.summary = describe_fault(*overrides.fault);
    finding.evidence.push_back(fmt::format("An operator set it, and it ends in {}.",
                                           words::age(overrides.fault_until - upstream.now)));
  } else if (upstream.latest.fault_injected) {
    finding.evidence.emplace_back("The configuration sets it.");
  } else if (finding.share) {
    finding.severity = Severity::notice;
    finding.summary = "An injected fault has just ended";
  } else {
    return;
  }
  findings.push_back(std::move(finding));
}

void find_admitted_share(const UpstreamView& upstream, Findings& findings) {
  const engine::AdmittedShare& admission = upstream.latest.overrides.admission;
  if (admission.share >= 100_pct) {
    return;
  }
  Finding finding = control_finding(upstream, Reason::held_back, "held_back",
                                    fmt::format("An operator admits only {} of requests",
                                                words::percent(admission.share.fraction())));
  finding.evidence.push_back(admission.step > 0_pct
                                 ? fmt::format("{} more are admitted every {} while it copes.",
                                               words::percent(admission.step.fraction()),
                                               words::time(admission.every))
                                 : "That holds until it is lifted.");
  findings.push_back(std::move(finding));
}

void find_drained(const UpstreamSnapshot& upstream, Findings& findings) {
  std::vector<std::string> drained;
  for (const ReplicaSnapshot& replica : upstream.replicas) {
    if (replica.drained) {
      drained.push_back(replica.stats.address);
    }
  }
  if (!drained.empty()) {
    findings.push_back({.cause = "replica_drained",
                        .origin = Origin::control,
                        .summary = fmt::format("An operator has drained {} of its {} replicas",
                                               drained.size(), upstream.replicas.size()),
                        .evidence = {fmt::format("Drained: {}.", words::list(drained))}});
  }
}

}  // namespace

void find_controls(const UpstreamView& upstream, Findings& findings) {
  find_forced_breaker(upstream, findings);
  find_fault(upstream, findings);
  find_admitted_share(upstream, findings);
  find_drained(upstream.latest, findings);
}

}  // namespace seawall::admin::findings
