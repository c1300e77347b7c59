#include "guard/counters.hpp"

namespace seawall::engine {

std::uint64_t Counters::operator[](Count count) const noexcept {
  std::uint64_t sum = 0;
  for (const Counts& counts : shards_) {
    sum += counts[static_cast<std::size_t>(count)].load(std::memory_order_relaxed);
  }
  return sum;
}

Stats Counters::stats() const {
  const Counters& total = *this;
  Stats stats;
  // Endings are read before starts, so that no attempt seems to have ended without starting.
  stats.successes = total[Count::recorded_successes];
  for (std::size_t level = 0; level < criticality_levels; ++level) {
    stats.successes += total[nth(Count::fast_path_successes, level)];
  }
  const std::uint64_t ended = stats.successes + total[Count::other_endings];
  for (std::size_t reason = 0; reason < detail::reason_capacity; ++reason) {
    const std::uint64_t unsent = total[nth(Count::unsent_errors, reason)];
    stats.calls += unsent;
    stats.errors[static_cast<Reason>(reason)] = unsent + total[nth(Count::sent_errors, reason)];
    stats.would_refuse[static_cast<Reason>(reason)] = total[nth(Count::would_refuse, reason)];
  }
  const std::uint64_t sent = total[Count::first_attempts];
  stats.calls += sent;
  stats.retries = total[Count::retries];
  stats.hedges = total[Count::hedges];
  stats.attempts = sent + stats.retries + stats.hedges;
  stats.over_budget = total[Count::over_budget];
  stats.in_flight = stats.attempts > ended ? static_cast<int>(stats.attempts - ended) : 0;
  return stats;
}

}  // namespace seawall::engine
