// Keeps the replicas of upstreams that name Kubernetes Services up to date.
#pragma once

#include <atomic>
#include <memory>

#include "proxy/upstream/discovery.hpp"

namespace seawall::proxy {

/// Has one watch for each Service and port, however many upstreams name it, and keeps it over a
/// reload. While the API server is away, the replicas stay as they are.
class KubernetesDiscovery final : public Discovery {
 public:
  explicit KubernetesDiscovery(EventLog& log);
  KubernetesDiscovery(const KubernetesDiscovery&) = delete;
  KubernetesDiscovery& operator=(const KubernetesDiscovery&) = delete;
  ~KubernetesDiscovery() override;

  void check(const config::Config& config) const override;
  void follow(const Topology& topology) override;
  /// Once the Services that it started with have been listed, so that a rollout does not replace
  /// working proxies with ones that know no replica. Nor is a proxy ready that serves other
  /// programs from Services alone, and has named none of those correctly.
  [[nodiscard]] bool ready() const override { return ready_; }
  [[nodiscard]] bool informed() const override { return ready_; }

 private:
  class Service;
  class Watches;

  EventLog& log_;
  std::atomic<bool> ready_ = false;
  /// Null until some endpoint is a Service.
  std::unique_ptr<Watches> watches_;
};

}  // namespace seawall::proxy
