// Follows each upstream's traffic for as long as the proxy runs, for `seawall scenario`.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "admin/reply.hpp"
#include "admin/snapshot.hpp"
#include "proxy/proxy.hpp"
#include "proxy/workload/workload_estimator.hpp"

namespace seawall::admin {

class WorkloadWatch {
 public:
  explicit WorkloadWatch(const proxy::Proxy& proxy) : proxy_(proxy) {}

  /// About once a second, with a snapshot that has just been taken.
  void sample(const Snapshot& snapshot);

  /// The answer to `GET /workload`.
  [[nodiscard]] AdminReply reply() const;

 private:
  struct Watched {
    /// The counts at the last sample, from the upstream's start.
    workload::Interval totals{};
    workload::WorkloadEstimator estimator{};
  };

  const proxy::Proxy& proxy_;
  std::optional<TimePoint> sampled_at_;
  std::map<std::string, Watched> upstreams_;
};

}  // namespace seawall::admin
