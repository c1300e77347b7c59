// Active health checks.
#pragma once

#include <map>
#include <memory>

#include "net/loop.hpp"
#include "proxy/topology.hpp"

namespace seawall::proxy {

/// Checks each replica of one upstream at every interval, and tells the engine of each 2xx or 3xx,
/// or of each SERVING from grpc.health.v1. What silence means is for the engine to say.
class HealthChecks {
 public:
  /// A check that has gone unanswered for this long, and for an interval, makes way for another.
  static constexpr Duration patience = std::chrono::seconds{2};

  explicit HealthChecks(net::Loop& loop);
  HealthChecks(const HealthChecks&) = delete;
  HealthChecks& operator=(const HealthChecks&) = delete;
  ~HealthChecks();

  [[nodiscard]] static bool wanted(const Upstream& upstream);

  /// Checks go by these settings from now on, and keep their beat unless that is what has changed.
  void follow(std::shared_ptr<const Upstream> upstream);

 private:
  class Probe;

  void tick();

  net::Loop& loop_;
  std::shared_ptr<const Upstream> upstream_;
  std::map<std::shared_ptr<Cluster::Member>, std::unique_ptr<Probe>> probes_;
  net::Timer timer_;
  TimePoint due_;
  /// A check could not be made for want of a descriptor, which says nothing about the replica.
  bool blind_ = false;
};

}  // namespace seawall::proxy
