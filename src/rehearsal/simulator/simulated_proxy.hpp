// A variant's Seawall files on the production engine, with the model's replicas behind them.
#pragma once

#include <array>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "guard/call.hpp"
#include "rehearsal/model/system_model.hpp"

namespace seawall::rehearsal::simulator {

/// The health checks of one replica. It acts when a good answer arrives.
class HealthProbe final : public Actor {
 public:
  HealthProbe(SystemModel& model, engine::Dependency& dependency, const ServiceReplica& replica)
      : model_(model), dependency_(dependency), replica_(replica) {}

  void send();
  void act() override;

 private:
  SystemModel& model_;
  engine::Dependency& dependency_;
  const ServiceReplica& replica_;
  TimePoint busy_until_{};
};

/// One upstream of one proxy. It acts to check its replicas' health.
class SimulatedUpstream final : public Actor {
 public:
  SimulatedUpstream(SystemModel& model, const config::Upstream& settings, std::size_t service);

  void act() override;

  [[nodiscard]] const std::shared_ptr<engine::Dependency>& dependency() const {
    return dependency_;
  }

 private:
  EventQueue& events_;
  Duration health_interval_;
  std::shared_ptr<engine::Dependency> dependency_;
  std::deque<HealthProbe> probes_;
};

/// What one proxy does around the engine for the calls of one `CallPath`.
class SimulatedRoute {
 public:
  SimulatedRoute(const Variant& variant, const CallPath& path, engine::Route& guard);

  [[nodiscard]] engine::Route& guard() { return guard_; }
  /// False for `guard: off`, with which the engine chooses no replica.
  [[nodiscard]] bool guarded() const { return settings_.guarded; }
  /// Whether the upstream can be told to stop work on a request, which HTTP/1.1 has no way to say.
  [[nodiscard]] bool can_cancel() const {
    return upstream_.addresses.front().scheme == config::Scheme::h2c;
  }

  [[nodiscard]] engine::Request request_for(const PropagatedContext& context) const;
  /// Recognizes the call's path, with its placeholders filled at random by the request's seed.
  void add_operation(engine::Request& request, TimePoint now);
  /// Gives `key` to each limit that is keyed by the load's identity header, and names the caller.
  void add_keys(engine::Request& request, std::string_view key,
                std::vector<std::string_view>& rate_keys) const;
  [[nodiscard]] PropagatedContext context_of(const engine::Plan& plan, TimePoint now) const;
  [[nodiscard]] engine::Report report_on(const CallReply& reply) const;
  /// What the proxy answers once `call` has ended. `last` ended its last attempt.
  [[nodiscard]] CallReply final_reply(const engine::Call& call, const CallReply& last,
                                      TimePoint now);

 private:
  const CallPath& path_;
  const config::Route& settings_;
  const config::Upstream& upstream_;
  engine::Route& guard_;
  /// Callers stand for the peers that the listener trusts, if there are any.
  bool trusts_callers_;
  bool repeatable_;
  /// When an answer was last cached for `fallback.stale`. All requests are for the same resource.
  std::optional<TimePoint> cached_at_;
};

/// Upstreams and routes that no call uses are left out.
class SimulatedProxies {
 public:
  explicit SimulatedProxies(SystemModel& model);

  /// At one of the proxies that are in service. `path` must have a proxy.
  [[nodiscard]] SimulatedRoute& pick_route(const CallPath& path);

  /// By file, upstream and proxy.
  using UpstreamMap = std::map<std::array<std::size_t, 3>, SimulatedUpstream>;
  [[nodiscard]] const UpstreamMap& upstreams() const { return upstreams_; }

 private:
  [[nodiscard]] engine::Route& guard_for(const CallPath& path, std::size_t proxy);

  SystemModel& model_;
  UpstreamMap upstreams_;
  /// By file, listener, route and proxy.
  std::map<std::array<std::size_t, 4>, engine::Route> guards_;
  /// By `CallPath::index` and proxy.
  std::vector<std::vector<SimulatedRoute>> routes_;
};

}  // namespace seawall::rehearsal::simulator
