// A dependency's running totals.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include <seawall/stats.hpp>

#include "base/criticality.hpp"
#include "base/sharded.hpp"

namespace seawall::engine {

/// A call that succeeds at once adds to two of these and writes nothing else that is shared. The
/// statistics and the windows of the breaker, throttle and budget are all derived from them.
enum class Count : std::uint8_t {
  first_attempts,
  /// Successes that the breaker and throttle have not seen one by one, for each criticality.
  fast_path_successes,
  recorded_successes = fast_path_successes + criticality_levels,
  other_endings,
  retries,
  hedges,
  over_budget,
  /// These three for each `Reason`. A call is unsent if it ended with no attempt made.
  unsent_errors,
  sent_errors = unsent_errors + detail::reason_capacity,
  would_refuse = sent_errors + detail::reason_capacity,
  size = would_refuse + detail::reason_capacity,
};

template <class Offset>
[[nodiscard]] constexpr Count nth(Count first, Offset offset) noexcept {
  return static_cast<Count>(static_cast<int>(first) + static_cast<int>(offset));
}

/// Thread-safe. Threads that pass different shards write to different cache lines.
class Counters {
 public:
  void add(unsigned shard, Count count) noexcept {
    shards_[shard][static_cast<std::size_t>(count)].fetch_add(1, std::memory_order_relaxed);
  }

  [[nodiscard]] std::uint64_t operator[](Count count) const noexcept;

  /// Fills in the counts, and `in_flight`.
  [[nodiscard]] Stats stats() const;

 private:
  using Counts = std::array<std::atomic<std::uint64_t>, static_cast<std::size_t>(Count::size)>;

  Sharded<Counts> shards_;
};

}  // namespace seawall::engine
