// One rate limit for many processes, through Redis.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include <seawall/options.hpp>
#include <seawall/store/store.hpp>

namespace seawall::store {

struct FleetLimitOptions {
  /// Rules with the same name on the same Redis count each other's calls.
  std::string name{};
  /// The size of the fleet until Redis has told the real one, and so what the limit is divided by
  /// in a process that starts during an outage.
  int instances = 1;
  /// Hears when Redis is lost, and when it is back. It runs on the limit's own thread, and must not
  /// throw.
  std::function<void(const Answer<void>&)> on_change{};
};

/// The value for one rule's `RateLimitOptions::store`. While it lives, a thread trades counts with
/// the fleet ten times a second; no call ever waits for Redis. Without Redis, the process keeps to
/// an equal share of the limit. Throws `std::invalid_argument` unless the store is Redis and the
/// options are in range.
[[nodiscard]] std::shared_ptr<FleetLimit> fleet_limit(const Store& redis,
                                                      const FleetLimitOptions& options);

}  // namespace seawall::store
