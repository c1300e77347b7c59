// The replicas of one dependency: which are listed, and which gets the next attempt.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include <seawall/events.hpp>
#include <seawall/options.hpp>
#include <seawall/stats.hpp>

#include "base/check.hpp"
#include "base/random.hpp"
#include "replicas/health_tracker.hpp"
#include "replicas/outlier_detector.hpp"

namespace seawall::engine {

/// Thread-safe. Choosing a replica and reporting a success take no contended lock and allocate
/// nothing.
class ReplicaSet {
 public:
  /// One attempt's load on a replica, counted until this is destroyed.
  class Pick {
   public:
    Pick() noexcept = default;

    explicit operator bool() const noexcept { return replica_ != nullptr; }
    [[nodiscard]] ReplicaId id() const noexcept { return replica_ != nullptr ? replica_->id : 0; }
    /// Valid as long as this pick.
    [[nodiscard]] std::string_view address() const noexcept {
      return replica_ != nullptr ? std::string_view{replica_->address} : std::string_view{};
    }

    /// At most once.
    void report(const ReplicaReport& report, TimePoint now);

   private:
    friend class ReplicaSet;

    struct Release {
      ReplicaSet* set;
      InFlight::Part* counted_in;
      std::uint32_t generation;
      /// The attempt is a probe of an outlier, and has not reported yet.
      bool probe;

      void operator()(Replica* replica) const noexcept {
        if (probe) {
          set->cancel_probe(*replica, generation);
        }
        const int before = counted_in->fetch_sub(1);
        SEAWALL_DEBUG_CHECK(before > 0);
      }
    };

    Pick(ReplicaSet& set, Replica& replica, bool probe, unsigned shard) noexcept;

    std::unique_ptr<Replica, Release> replica_;
  };

  /// `notify` hears of ejections and returns, outside every lock.
  explicit ReplicaSet(std::function<void(Event)> notify);

  /// Reads `endpoints`, `zone`, `health`, `ejection` and `slow_start`, while calls are under way if
  /// need be. What is known of an address that stays is kept.
  void configure(const GuardOptions& options, TimePoint now);

  [[nodiscard]] bool empty() const noexcept { return localities_in_use_ == 0; }
  /// Whether there are both local and remote replicas.
  [[nodiscard]] bool zoned() const noexcept { return localities_in_use_ == 2; }

  /// Whether `locality` has a replica that is not in `tried`, and is healthy or due for a probe.
  [[nodiscard]] bool has_healthy(Locality locality, const Tried& tried, TimePoint now);

  /// The same in either locality. For a call that is `Tried::unreached`, an unhealthy replica that
  /// is not drained counts too, as a last resort.
  [[nodiscard]] bool has_another(const Tried& tried, TimePoint now);

  /// Prefers a healthy replica not in `tried`, then a last resort, then a healthy one; if none is
  /// healthy it spreads the load over them all. The pick is empty only if `locality` has no
  /// replica. With a single replica, threads that pass different shards share no cache line.
  [[nodiscard]] Pick choose(Locality locality, const Tried& tried, Random& random, TimePoint now,
                            unsigned shard = 0);

  /// A health check of `address` passed. An unknown address is ignored.
  void heartbeat(std::string_view address, TimePoint now);

  /// Whoever runs the health checks was itself running at `now`. Heartbeats that are missed during
  /// a gap in these calls count against no replica.
  void observer_alive(TimePoint now);

  enum class Draining : std::uint8_t { done, unknown_address, last_replica };

  /// A drained replica finishes its attempts and gets no more, for as long as its address stays
  /// listed. It returns with a slow start. The last one cannot be drained.
  [[nodiscard]] Draining drain(std::string_view address, bool drained, TimePoint now);
  [[nodiscard]] std::vector<std::string> drained();

  [[nodiscard]] std::vector<EndpointStats> stats(TimePoint now);

 private:
  /// Runs `change` under the mutex, publishes what it did, and then tells the listener.
  void update(const auto& change);
  void suspect_overdue(TimePoint now);
  void cancel_probe(Replica& replica, std::uint32_t generation) noexcept;

  // These need the mutex held.
  Replica& add(const std::string& address, TimePoint now);
  void publish();
  void publish(Locality locality);

  ReplicaMembership members_;
  RelaxedAtomic<int> localities_in_use_;
  OutlierDetector outliers_{members_};
  HealthTracker health_{members_};
  const std::function<void(Event)> notify_;

  std::mutex mutex_;
  /// Indexed by id. It grows only while every replica in it is listed or has attempts in flight.
  std::vector<std::unique_ptr<Replica>> replicas_;
  std::map<std::string_view, Replica*> by_address_;
};

}  // namespace seawall::engine
