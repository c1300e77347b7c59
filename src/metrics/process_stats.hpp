// How the proxy itself is doing, as against its upstreams.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include <seawall/units.hpp>

namespace seawall::metrics {

/// Why the proxy answers a request before any guard. The last stands for any that is not listed.
inline constexpr auto rejection_reasons = std::to_array<std::string_view>(
    {"bad_request", "no_route", "loop", "body_too_large", "bulkhead_full", "store_unavailable",
     "idempotency_key_missing", "idempotency_key_invalid", "idempotency_key_in_flight",
     "idempotency_key_reused", "idempotency_key_of_other_caller", "idempotency_outcome_unknown",
     "connection_ceiling", "memory_ceiling", "other"});
using Rejections = std::array<std::uint64_t, rejection_reasons.size()>;

/// A program that uses the library has only the reloads.
struct ProcessStats {
  std::size_t connections = 0;
  /// The configured ceiling, or else what the limit on descriptors leaves for clients.
  std::size_t most_connections = 0;
  /// In bytes.
  std::size_t memory = 0;
  std::size_t most_memory = 0;

  /// These two are of the worst-off worker, over the last second. Lag under 5 ms counts as none.
  double busy_share = 0;
  Duration lag{};
  /// Whether the workers have lately been too busy, or too long without a processor, to keep up.
  bool bottleneck = false;

  std::uint64_t reloads = 0;
  std::uint64_t failed_reloads = 0;
  /// False while the proxy runs on an older configuration than it was last offered.
  bool last_reload_ok = true;

  std::uint64_t log_lines_lost = 0;
  std::uint64_t access_log_lines_lost = 0;
  std::uint64_t spans_lost = 0;
};

}  // namespace seawall::metrics
