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

[[nodiscard]] workload::OperationWorkload without_wait(workload::OperationWorkload operation,
                                                       double wait);

}  // namespace seawall::rehearsal
