// What follows from a scenario: which way calls go, and what faults reach.
#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "http/message.hpp"
#include "rehearsal/scenario/scenario.hpp"

namespace seawall::rehearsal {

/// A call, and the service or load entry that makes it.
struct CallSite {
  const std::string& caller;
  const CallSpec& call;
  /// Null if the caller is a service.
  const LoadSpec* load = nullptr;
};

[[nodiscard]] std::vector<CallSite> call_sites(const Scenario& scenario);

/// The route that a call takes through a proxy.
struct ProxyRoute {
  /// Indexes into `Variant::guards`, that file's listeners, and that listener's routes.
  std::size_t guard = 0;
  std::size_t listener = 0;
  std::size_t route = 0;
  /// What to ask the listener for.
  std::string path{};
  /// Whether it is the one that the call's `route` names.
  bool named = false;
};

/// The first of the variant's files that guards this call of a service or load entry. Unset
/// if the call goes straight to the service.
[[nodiscard]] std::optional<ProxyRoute> find_proxy_route(const Scenario& scenario,
                                                         const Variant& variant,
                                                         std::string_view caller,
                                                         const CallSpec& call);

/// Of the routes that take the call to that upstream, it prefers the one that the call names, then
/// one that asks for no header, then the shortest path, and then the first.
[[nodiscard]] std::optional<ProxyRoute> find_route_in(const config::Config& config,
                                                      std::size_t upstream, const CallSpec& call);

/// The header that a request needs to match the route. It has no name if there is none.
[[nodiscard]] http::Field header_for(const config::Route& route);

[[nodiscard]] const config::Route& route_of(const Variant& variant, const ProxyRoute& place);

/// One of the file's proxies that are in service at that time, at random.
[[nodiscard]] std::size_t pick_proxy(const GuardFile& file, Duration time, engine::Random& random);

/// For `RunRecording::guards`: the upstream's name, and what tells it from others of that name.
[[nodiscard]] std::string label_of(const Variant& variant, std::size_t guard,
                                   std::string_view upstream, std::size_t proxy);

[[nodiscard]] std::optional<std::size_t> find_upstream(const config::Config& config,
                                                       std::string_view name);

[[nodiscard]] std::optional<std::size_t> find_service(const Scenario& scenario,
                                                      std::string_view name);

/// For each service, the attempts that one request to `service` causes if nothing is retried and
/// nothing is cached.
[[nodiscard]] std::vector<double> fan_out(const Scenario& scenario, std::size_t service);

[[nodiscard]] bool reaches(const Scenario& scenario, const Fault& fault, std::size_t service,
                           std::size_t replica);

/// Whether faults of this kind pick attempts one by one, and so have a share and count their hits.
[[nodiscard]] constexpr bool picks_attempts(FaultKind kind) { return kind < FaultKind::cut_off; }

/// The start of the first fault; the end of the run if there is none.
[[nodiscard]] Duration first_fault_at(const Scenario& scenario);
/// Where figures and checks begin unless told otherwise: at the first fault, or else at the start.
[[nodiscard]] Duration measured_from(const Scenario& scenario);

/// In the order of `FaultKind`.
inline constexpr std::array<std::string_view, 11> fault_names{
    "delay",   "error", "reset", "black_hole", "lossy_link", "lost_reply",
    "cut_off", "surge", "kill",  "pause",      "flush"};

/// The name in files, such as "black_hole".
[[nodiscard]] std::string_view to_string(FaultKind kind);

/// What is missing from a service with `unknown_workers`, and how to give it.
[[nodiscard]] std::string describe_unknown_workers(const ServiceSpec& service);

/// A few words for a chart or a table: "coupons delayed by 5 s".
[[nodiscard]] std::string describe(const Scenario& scenario, const Fault& fault);

}  // namespace seawall::rehearsal
