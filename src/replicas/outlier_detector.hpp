// Passive ejection: when an outlier leaves the rotation, for how long, and how it returns.
#pragma once

#include <algorithm>

#include <seawall/options.hpp>

#include "replicas/membership.hpp"

namespace seawall::engine {

/// Owns each replica's `status`, `outlier_stats` and `ejection`. An outlier returns when one
/// attempt, usually a probe, shows that it has recovered. Needs the set's mutex, except where said.
class OutlierDetector {
 public:
  explicit OutlierDetector(ReplicaMembership& members) noexcept : members_(members) {}

  /// Call it after every change of the members, too.
  void configure(const EjectionOptions& options, TimePoint now);

  /// Needs no lock.
  [[nodiscard]] bool enabled() const noexcept { return failures_to_eject_ != 0; }
  /// Records an attempt on a replica that is no outlier, and returns the cause if it has now become
  /// one. Needs no lock.
  [[nodiscard]] EjectionCause record(Replica& replica, const ReplicaReport& report,
                                     TimePoint now) const {
    // With no peer to be compared with, a clean record gains nothing from another success.
    if (members_.single && served(report) && replica.outlier_stats.clean()) {
      return EjectionCause::none;
    }
    const int run = std::max(failures_to_eject_.get(), 1);
    const EjectionCause suspected = replica.outlier_stats.add(report, run, now);
    return suspected == EjectionCause::none ? suspected
                                            : compare_with_peers(replica, suspected, run, now);
  }

  /// Only marks the replica if `max_ejected` has been reached.
  void eject(Replica& replica, EjectionCause cause, TimePoint now);
  /// Judges an attempt on an outlier. Besides probes, an outlier gets attempts while its ejection
  /// is capped or no replica is healthy.
  void review(Replica& replica, const ReplicaReport& report, bool probe, TimePoint now);

  /// Null if no outlier is due.
  [[nodiscard]] Replica* due_for_probe(Locality locality, const Tried& tried, TimePoint now) const;
  /// The same, and no other probe goes to that replica until this one ends or times out.
  [[nodiscard]] Replica* begin_probe(Locality locality, const Tried& tried, TimePoint now);
  /// For a probe that ended without a result. The next one is due at once.
  void cancel_probe(Replica& replica) noexcept;

 private:
  [[nodiscard]] EjectionCause compare_with_peers(const Replica& replica, EjectionCause suspected,
                                                 int run, TimePoint now) const;
  [[nodiscard]] Duration next_length(const Replica& replica, TimePoint now) const;
  void restore(Replica& replica, TimePoint now);
  void set_status(Replica& replica, OutlierStatus status);

  ReplicaMembership& members_;
  /// 0 while ejection is off.
  RelaxedAtomic<int> failures_to_eject_;
  EjectionOptions options_;
  /// How many more replicas `max_ejected` allows to be ejected.
  int ejections_left_ = 0;
};

}  // namespace seawall::engine
