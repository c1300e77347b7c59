// The rules that make findings. Each file of this folder has those about one subject.
#pragma once

#include <vector>

#include "admin/findings/findings.hpp"

namespace seawall::admin::findings {

using Findings = std::vector<Finding>;

/// All that a rule may know of one upstream.
struct UpstreamView {
  const UpstreamSnapshot& latest;
  const UpstreamHistory& history;
  TimePoint now;
  /// In a program that uses the library, the routes are the operations.
  bool has_routes = true;

  [[nodiscard]] const Interval& recent() const { return history.recent(); }
};

/// Whether callers have left lately because the upstream kept them waiting.
[[nodiscard]] bool callers_give_up(const UpstreamView& upstream);

void find_controls(const UpstreamView& upstream, Findings& findings);
void find_delays(const UpstreamView& upstream, Findings& findings);
void find_failures(const UpstreamView& upstream, Findings& findings);
void find_lost_replicas(const UpstreamView& upstream, Findings& findings);
void find_refusals(const UpstreamView& upstream, Findings& findings);
void find_process_trouble(const History& history, Findings& findings);

}  // namespace seawall::admin::findings
