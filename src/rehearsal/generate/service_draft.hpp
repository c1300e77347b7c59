// An upstream's workload in a scenario's terms: names, paths and whole workers.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "config/config.hpp"
#include "proxy/workload/workload.hpp"
#include "rehearsal/generate/request_draft.hpp"

namespace seawall::rehearsal {

struct OperationDraft {
  /// Of both the operation and its load. No other in the scenario has it, nor has a service.
  std::string name{};
  RequestDraft request{};
  workload::OperationWorkload seen{};
  Duration timeout{};
};

/// What flags say, in place of what was seen.
struct GivenCapacity {
  /// For each replica.
  std::optional<int> workers{};
  /// Requests a second, of all the replicas together.
  std::optional<double> rate{};
};

struct ServiceDraft {
  workload::UpstreamWorkload seen{};
  GivenCapacity given{};
  /// For each replica. Unset if it is neither known nor given.
  std::optional<int> workers{};
  /// Most work first.
  std::vector<OperationDraft> operations{};
};

struct DraftSettings {
  /// The lightest operations beyond so many become one.
  std::size_t most_operations = 0;
  /// Null for a proxy that routes everything to the upstream.
  const config::Config* config = nullptr;
  GivenCapacity given{};
  std::optional<Duration> timeout{};
  /// Returns its argument, or a name like it that has not been returned before.
  std::function<std::string(const std::string&)> unique_name{};
};

/// `seen` has at least one operation.
[[nodiscard]] ServiceDraft draft_service(workload::UpstreamWorkload seen,
                                         const DraftSettings& settings);

/// The seconds of work in a second that the operations ask of all the replicas' workers.
[[nodiscard]] double busy_workers(const std::vector<OperationDraft>& operations);
/// Requests a second.
[[nodiscard]] double total_rate(const std::vector<OperationDraft>& operations);

}  // namespace seawall::rehearsal
