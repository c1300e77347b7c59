#include "admin/findings/replicas.hpp"

#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "admin/findings/words.hpp"

namespace seawall::admin::findings {
namespace {

bool fails_checks(const ReplicaSnapshot& replica, const UpstreamSnapshot& upstream) {
  return upstream.phi_threshold && replica.stats.phi >= *upstream.phi_threshold;
}

/// Whether requests have been sent lately, and it served none of them.
bool serves_nothing(const UpstreamView& upstream) {
  const Traffic& total = upstream.recent().total;
  const std::uint64_t failed =
      total.failures + total.timeouts + count_of(total, FailureCause::too_many_requests);
  return upstream.history.hung() ||
         (served(total) == 0 &&
          (failed > count_of(total, FailureCause::injected) || callers_give_up(upstream)));
}

void find_unhealthy(const UpstreamView& upstream, Findings& findings) {
  std::vector<std::string> out;
  std::size_t left = 0;
  for (const ReplicaSnapshot& replica : upstream.latest.replicas) {
    if (replica.drained) {
      continue;
    }
    if (replica.stats.available && !replica.stats.outlier) {
      ++left;
    } else {
      out.push_back(
          fmt::format("{} ({})", replica.stats.address, name_of(state_of(replica, upstream))));
    }
  }
  // Where none can be reached, another finding says so.
  if (out.empty() || upstream.history.unreachable()) {
    return;
  }
  const bool down = left == 0 && served(upstream.recent().total) == 0;
  findings.push_back({.cause = "replica_unhealthy",
                      .severity = down ? Severity::critical : Severity::warning,
                      .summary = left == 0
                                     ? "No replica is healthy"
                                     : fmt::format("Has lost {} of its {} replicas", out.size(),
                                                   upstream.latest.replicas.size()),
                      .evidence = {fmt::format("Unhealthy: {}.", words::list(out))},
                      .outage = down});
}

// Scaling down looks the same as a loss, so this is only a notice.
void find_removed(const UpstreamView& upstream, Findings& findings) {
  const auto& samples = upstream.history.samples();
  const auto most =
      std::ranges::max_element(samples.rbegin(), samples.rend(), {}, &Sample::replicas);
  const std::size_t listed = upstream.latest.replicas.size();
  if (most != samples.rend() && most->replicas > listed) {
    findings.push_back({.cause = "replica_removed",
                        .severity = listed == 0 ? Severity::warning : Severity::notice,
                        .summary = fmt::format("Has {}, down from {}",
                                               words::counted(listed, "replica"), most->replicas),
                        .evidence = {fmt::format("The list of its replicas changed {} ago.",
                                                 words::age(upstream.now - most->at))}});
  }
}

}  // namespace

std::string_view name_of(ReplicaState state) {
  return std::array{"unreachable", "suspected", "ejected", "failing",
                    "drained",     "unknown",   "healthy"}
      .at(static_cast<std::size_t>(state));
}

ReplicaState state_of(const ReplicaSnapshot& replica, const UpstreamView& upstream) {
  if (replica.drained) {
    return ReplicaState::drained;
  }
  if (upstream.history.unreachable()) {
    return ReplicaState::unreachable;
  }
  if (fails_checks(replica, upstream.latest)) {
    return ReplicaState::suspected;
  }
  if (!replica.stats.available) {
    return replica.stats.outlier ? ReplicaState::ejected : ReplicaState::suspected;
  }
  if (replica.stats.outlier || serves_nothing(upstream)) {
    return ReplicaState::failing;
  }
  return upstream.latest.phi_threshold || served(upstream.recent().total) > 0
             ? ReplicaState::healthy
             : ReplicaState::unknown;
}

void find_lost_replicas(const UpstreamView& upstream, Findings& findings) {
  find_unhealthy(upstream, findings);
  find_removed(upstream, findings);
}

}  // namespace seawall::admin::findings
