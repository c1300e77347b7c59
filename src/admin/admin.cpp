#include "admin/admin.hpp"

#include <memory>

#include "admin/workload_watch.hpp"
#include "proxy/telemetry/event_log.hpp"
#include "proxy/topology.hpp"

namespace seawall::admin {
namespace {

class ProxySubject final : public Subject {
 public:
  explicit ProxySubject(const proxy::Proxy& proxy) : proxy_(proxy) {}

  [[nodiscard]] Snapshot snapshot(TimePoint now) const override {
    const auto topology = proxy_.topology();
    Snapshot snapshot{.at = now,
                      .name = topology->config.name,
                      .readiness = readiness(),
                      .controls = !topology->config.admin.token.empty(),
                      .proxy = true,
                      .process_stats = proxy_.process_stats(),
                      .rejections = topology->rejections->read()};
    for (const proxy::Upstream& upstream : topology->upstreams) {
      snapshot.upstreams.push_back(metrics::snapshot_of(*upstream.dependency, now));
    }
    for (const proxy::Listener& listener : topology->listeners) {
      for (const auto& route : listener.routes) {
        auto& routes = snapshot.upstreams[route->config.upstream].routes;
        route->state->traffic.read_into(routes[{listener.key, route->config.operation.name}]);
      }
    }
    return snapshot;
  }

  [[nodiscard]] metrics::Readiness readiness() const override { return proxy_.readiness(); }

  [[nodiscard]] std::string token() const override { return proxy_.topology()->config.admin.token; }

  [[nodiscard]] std::vector<ControlledUpstream> upstreams() const override {
    const auto topology = proxy_.topology();
    std::vector<ControlledUpstream> all;
    all.reserve(topology->upstreams.size());
    for (const proxy::Upstream& upstream : topology->upstreams) {
      all.push_back({upstream.config.guard.name, upstream.dependency});
    }
    return all;
  }

  void log(Severity severity, std::string_view line) const override {
    if (severity == Severity::warning) {
      proxy_.log().warn(line);
    } else {
      proxy_.log().info(line);
    }
  }

  void on_sample(const Snapshot& snapshot) override { workload_.sample(snapshot); }

  [[nodiscard]] std::optional<AdminReply> show(std::string_view path) const override {
    return path == "/workload" ? std::optional{workload_.reply()} : std::nullopt;
  }

 private:
  const proxy::Proxy& proxy_;
  WorkloadWatch workload_{proxy_};
};

}  // namespace

Admin::Admin(const proxy::Proxy& proxy, const config::Address& address,
             std::shared_ptr<net::ListeningSocket> socket)
    : Listener(std::make_unique<ProxySubject>(proxy), address, std::move(socket)) {}

}  // namespace seawall::admin
