// A latency that is measured from outside a service includes some waiting for a worker, even at the
// usual load. With few workers, that can be most of a quick operation's latency.
#pragma once

#include <span>

#include "proxy/workload/workload.hpp"

namespace seawall::rehearsal {

/// The mean wait in seconds, if `operations` share so many workers and their work includes that
/// wait.
[[nodiscard]] double wait_within_latencies(std::span<const workload::OperationWorkload> operations,
                                           double workers);

struct WorkerFit {
  /// Of each replica.
  double workers = 1;
  /// The mean wait in seconds.
  double wait = 0;
};

/// The whole workers and the wait that agree best both with what a replica did at `most` and with
/// queueing theory. Neither will do alone: a few seconds' waits are far from the expected ones.
[[nodiscard]] WorkerFit fit_workers(std::span<const workload::OperationWorkload> operations,
                                    int replicas, const workload::Capacity& most);

[[nodiscard]] workload::OperationWorkload without_wait(workload::OperationWorkload operation,
                                                       double wait);

}  // namespace seawall::rehearsal
