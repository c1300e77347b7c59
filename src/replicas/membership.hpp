// The replicas that a set lists. Its outlier detector and its health tracker act on these.
#pragma once

#include <array>
#include <vector>

#include "base/event_buffer.hpp"
#include "replicas/replica_list.hpp"

namespace seawall::engine {

/// Guarded by the set's mutex, except for the pools.
struct ReplicaMembership {
  /// What choosing reads of one locality, without a lock. It is derived from `replicas`.
  struct Pool {
    /// Neither outliers nor excluded.
    ReplicaList healthy;
    /// Where first attempts go: all that are not ejected or excluded, unless none is healthy.
    ReplicaList rotation;
    RelaxedAtomic<TimePoint> next_probe{never};
    alignas(cache_line) RelaxedAtomic<std::uint32_t> turn;
  };

  [[nodiscard]] Pool& pool(Locality locality) noexcept {
    return pools[static_cast<std::size_t>(locality)];
  }

  void announce(const Replica& replica, Event event) {
    event.endpoint = replica.address;
    events.add(event);
  }

  std::array<Pool, 2> pools;
  /// Of either locality: those that are neither healthy nor drained. Read like a pool.
  ReplicaList unhealthy;
  /// Whether one replica alone is listed. Read like a pool.
  RelaxedAtomic<bool> single;
  /// In the configuration's order.
  std::vector<Replica*> replicas;
  /// Whether the pools must be derived again.
  bool changed = false;
  Duration slow_start{};
  EventBuffer events;
};

}  // namespace seawall::engine
