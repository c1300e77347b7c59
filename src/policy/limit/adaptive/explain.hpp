// Puts the evidence for a limit into words.
#pragma once

#include <string>

#include "policy/limit/adaptive/partition.hpp"

namespace seawall::engine {

/// As in "its calls are queueing: latency 212 ms, baseline 18 ms; 340 in flight, usually 4.8".
[[nodiscard]] std::string explain(const Partition& partition, TimePoint now);

}  // namespace seawall::engine
