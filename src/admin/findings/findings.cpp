#include "admin/findings/findings.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <iterator>
#include <tuple>
#include <utility>

#include "admin/findings/rules.hpp"

namespace seawall::admin::findings {
namespace {

/// Shares are compared in tenths, so that upstreams do not change places each second.
constexpr double share_steps = 10;

/// Callers who are over their limits come after a service in trouble, however many they are.
auto rank_of(const Findings& group) {
  const Finding& worst = *std::ranges::max_element(group, {}, &Finding::severity);
  double share = 0;
  for (const Finding& finding : group) {
    share += finding.severity == worst.severity ? finding.share.value_or(0) : 0;
  }
  return std::tuple{worst.severity, std::ranges::any_of(group, &Finding::outage),
                    worst.origin != Origin::callers, std::round(share * share_steps)};
}

Findings findings_of(const UpstreamView& upstream) {
  Findings findings;
  // Causes come before their effects, and that order holds among findings of one severity.
  for (const auto find :
       {find_delays, find_lost_replicas, find_failures, find_controls, find_refusals}) {
    find(upstream, findings);
  }
  for (Finding& finding : findings) {
    finding.upstream = upstream.latest.name;
    if (!upstream.has_routes) {
      auto operations = std::exchange(finding.routes, {});
      if (finding.operations.empty()) {
        finding.operations = std::move(operations);
      }
    }
  }
  return findings;
}

}  // namespace

std::string_view name_of(Severity severity) {
  return std::array{"notice", "warning", "critical"}.at(static_cast<std::size_t>(severity));
}

std::string_view name_of(Origin origin) {
  return std::array{"upstream", "callers", "control", "proxy"}.at(static_cast<std::size_t>(origin));
}

std::vector<Finding> findings_in(const History& history) {
  std::vector<Findings> groups;
  const Snapshot& latest = history.latest();
  groups.reserve(latest.upstreams.size() + 1);
  for (const UpstreamSnapshot& upstream : latest.upstreams) {
    groups.push_back(findings_of({upstream, history.of(upstream.name), latest.at, latest.proxy}));
  }
  find_process_trouble(history, groups.emplace_back());

  std::erase_if(groups, [](const Findings& group) { return group.empty(); });
  std::ranges::stable_sort(groups, std::greater{}, rank_of);
  Findings all;
  for (Findings& group : groups) {
    std::ranges::stable_sort(group, std::greater{}, &Finding::severity);
    std::ranges::move(group, std::back_inserter(all));
  }
  return all;
}

}  // namespace seawall::admin::findings
