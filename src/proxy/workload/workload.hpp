// What traffic has shown about an upstream: enough to model it. It holds no id, caller or address.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <seawall/units.hpp>

namespace seawall::workload {

/// While the upstream copes.
struct OperationWorkload {
  /// Such as "GET /items/{}".
  std::string name{};
  /// The name of the route that took it.
  std::string route{};
  /// Requests a second.
  double rate = 0;
  /// The mean time of a success, and the standard deviation of its logarithm.
  double work_seconds = 0;
  double spread = 0;
  /// The share that ends in an error.
  double errors = 0;
  /// False if it stayed prompt while the others queued.
  bool holds_worker = true;
};

/// What an overload revealed.
struct Capacity {
  /// What each replica did in a second: the answers, and their usual latencies added up.
  double answers = 0;
  double busy_workers = 0;
  std::chrono::sys_seconds seen_at{};
};

struct UpstreamWorkload {
  std::string name{};
  int replicas = 1;
  /// How much untroubled traffic the operations' figures rest on.
  double calm_seconds = 0;
  /// Empty if there was none.
  std::vector<OperationWorkload> operations{};
  /// Whether most errors were the upstream's own, and not the requests'.
  bool server_errors = false;
  std::optional<Capacity> capacity{};
  /// How long callers waited before they hung up, if trouble made them.
  std::optional<double> patience_seconds{};
};

/// How a proxy was started.
struct Deployment {
  /// Empty if it was given only flags.
  std::string file{};
  /// What `--deadline` was, if it was given.
  std::optional<Duration> deadline{};
};

struct Workload {
  std::vector<UpstreamWorkload> upstreams{};
  /// An access log does not tell.
  std::optional<Deployment> deployment{};
};

/// The admin listener's `/workload`. The format is private to Seawall.
[[nodiscard]] std::string to_document(const Workload& workload);
/// Unset if `text` is anything else.
[[nodiscard]] std::optional<Workload> from_document(std::string_view text);

}  // namespace seawall::workload
