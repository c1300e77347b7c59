// The slots of an attempt that has been given up, and that its dependency is still working on.
#pragma once

#include "base/time.hpp"
#include "policy/limit/concurrency_limit.hpp"
#include "policy/limit/key_limit.hpp"

namespace seawall::engine {

/// Destroying it frees the slots. It may outlive its call, but not its route.
struct KeptSlots {
  /// When to free them, if the answer has not begun by then.
  TimePoint until{};
  KeyLimit::Permit route_key{};
  KeyLimit::Permit dependency_key{};
  ConcurrencyLimit::Permit bulkhead{};
  ConcurrencyLimit::Permit limit{};

  /// Tells the limit for how long the dependency worked: it is done now, unless `until` has come.
  void settle(TimePoint now) {
    limit.settle({.signal = now < until ? LoadSignal::answered : LoadSignal::timed_out,
                  .latency = between(limit.granted_at(), now),
                  .caller_left = true},
                 now);
  }
};

}  // namespace seawall::engine
