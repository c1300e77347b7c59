// From an upstream's traffic, second by second, to its workload. The admin listener feeds one as
// time passes, and `seawall scenario` feeds one from an access log.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "proxy/workload/interval.hpp"
#include "proxy/workload/workload.hpp"

namespace seawall::workload {

/// Its memory does not depend on how long it is fed. It reads no clock.
class WorkloadEstimator {
 public:
  void add(Interval interval);

  /// Has no operations if the upstream has never been seen to cope.
  [[nodiscard]] UpstreamWorkload estimate(std::string name) const;

 private:
  /// The busiest block of calm traffic.
  struct Peak {
    double rate = 0;
    std::chrono::sys_seconds at{};
  };

  /// Sums up `block_`, and empties it.
  void close_block();
  void add_calm(const Interval& calm);
  void add_trouble(const Interval& trouble);

  /// The newest intervals, which are judged together.
  std::vector<Interval> block_;
  Interval usual_;
  Peak peak_;
  int replicas_ = 1;
  /// The steady part of each of the troubles in which the upstream did most.
  std::vector<Interval> troubles_;
  std::optional<double> patience_seconds_;
};

}  // namespace seawall::workload
