#include "admin/documents.hpp"

#include <cmath>

#include <nlohmann/json.hpp>

#include "config/mechanisms.hpp"

namespace seawall::admin {
namespace {

using Json = nlohmann::ordered_json;

constexpr int indented = 2;
constexpr int compact = -1;

/// Text from the environment or from a request need not be UTF-8.
std::string text_of(const Json& json, int indent) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace) + '\n';
}

double rounded(double number) { return std::round(number * 100) / 100; }

template <class Number>
Json or_null(const std::optional<Number>& number) {
  return number ? Json(*number) : Json();
}

Json seconds(std::optional<Duration> span) {
  return span && *span != engine::forever
             ? Json(engine::in_seconds(std::chrono::round<std::chrono::microseconds>(*span)))
             : Json();
}

Json json_of(const ReasonCounts& counts) {
  Json json;
  for (const Reason reason : refusal_reasons) {
    json[to_string(reason)] = counts[reason];
  }
  return json;
}

Json json_of(const RouteName& name, const Traffic& traffic) {
  Json requests;
  for (const auto& [outcome, count] : outcomes_of(traffic)) {
    requests[outcome] = count;
  }
  return {{"name", name.route},
          {"listener", name.listener},
          {"requests", requests},
          {"refusals", json_of(traffic.refusals)},
          {"fallbacks", traffic.fallbacks}};
}

Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json json_of(const OperationStats& operation) {
  return {{"name", operation.name},
          {"calls", operation.calls},
          {"successes", operation.successes},
          {"refusals", operation.refusals},
          {"in_flight", operation.in_flight},
          {"usual_in_flight", rounded(operation.usual_in_flight)},
          {"latency_seconds", seconds(operation.latency)},
          {"unloaded_latency_seconds", seconds(operation.unloaded_latency)},
          {"limit", or_null(operation.limit)},
          {"limit_cause", text_or_null(operation.limit_cause)},
          {"breaker", to_string(operation.breaker)},
          {"throttled", operation.throttled},
          {"refusal_cause", text_or_null(operation.refusal_cause)}};
}

Json json_of(const engine::Overrides& overrides, TimePoint now) {
  Json json = Json::object();
  if (overrides.breaker != BreakerForce::none) {
    json["breaker"] = config::force_names.at(static_cast<std::size_t>(overrides.breaker));
  }
  if (const auto& fault = overrides.fault; fault && now < overrides.fault_until) {
    json["fault"] = {{"delay_seconds", seconds(fault->delay)},
                     {"error", fault->error ? Json(to_string(*fault->error)) : Json()},
                     {"share", fault->share.fraction()},
                     {"expires_in_seconds", seconds(overrides.fault_until - now)}};
  }
  if (const engine::AdmittedShare& admission = overrides.admission; admission.share < 100_pct) {
    json["admission"] = {{"share", admission.share.fraction()},
                         {"step", admission.step.fraction()},
                         {"every_seconds", seconds(admission.every)}};
  }
  return json;
}

Json json_of(const UpstreamSnapshot& upstream, TimePoint now) {
  Json replicas = Json::array();
  for (const auto& [stats, drained] : upstream.replicas) {
    replicas.push_back({{"address", stats.address},
                        {"zone", text_or_null(stats.zone)},
                        {"available", stats.available},
                        {"drained", drained},
                        {"in_flight", stats.in_flight},
                        {"phi", upstream.phi_threshold ? Json(rounded(stats.phi)) : Json()}});
  }
  Json routes = Json::array();
  for (const auto& [name, traffic] : upstream.routes) {
    routes.push_back(json_of(name, traffic));
  }
  const Stats& stats = upstream.stats;
  Json operations = Json::array();
  for (const OperationStats& operation : stats.operations) {
    operations.push_back(json_of(operation));
  }
  return {{"name", upstream.name},
          {"observe", upstream.observing},
          {"breaker", to_string(stats.breaker)},
          {"breaker_forced", upstream.forced != BreakerForce::none},
          {"fault_injected", upstream.fault_injected},
          {"under_pressure", stats.under_pressure},
          {"limit", or_null(stats.limit)},
          {"in_flight", stats.in_flight},
          {"queued", stats.queued},
          {"attempts", stats.attempts},
          {"retries", stats.retries},
          {"hedges", stats.hedges},
          {"over_budget", stats.over_budget},
          {"would_refuse", json_of(stats.would_refuse)},
          {"overrides", json_of(upstream.overrides, now)},
          {"phi_threshold", or_null(upstream.phi_threshold)},
          {"replicas", replicas},
          {"routes", routes},
          {"operations", operations}};
}

Json json_of(const Snapshot& snapshot) {
  Json rejections;
  for (std::size_t index = 0; index < snapshot.rejections.size(); ++index) {
    rejections[rejection_reasons[index]] = snapshot.rejections[index];
  }
  Json upstreams = Json::array();
  for (const UpstreamSnapshot& upstream : snapshot.upstreams) {
    upstreams.push_back(json_of(upstream, snapshot.at));
  }
  const ProcessStats& process_stats = snapshot.process_stats;
  return {{"name", snapshot.name},
          {"version", SEAWALL_VERSION},
          {"ready", snapshot.ready()},
          {"controls", snapshot.controls},
          {"connections", process_stats.connections},
          {"connections_ceiling", process_stats.most_connections},
          {"memory_bytes", process_stats.memory},
          {"memory_ceiling_bytes", process_stats.most_memory},
          {"worker_busy_ratio", rounded(process_stats.busy_share)},
          {"worker_lag_seconds", seconds(process_stats.lag)},
          {"bottleneck", process_stats.bottleneck},
          {"last_reload_successful", process_stats.last_reload_ok},
          {"rejections", rejections},
          {"upstreams", upstreams}};
}

}  // namespace

AdminReply status(const Snapshot& snapshot) {
  return {.body = text_of(json_of(snapshot), indented)};
}

AdminReply control_reply(bool changed, std::string_view detail) {
  return {.body = text_of({{"changed", changed}, {"detail", detail}}, compact)};
}

AdminReply problem(int status, std::string_view detail, std::optional<http::Field> field) {
  const Json json{{"title", http::reason_phrase(status)}, {"status", status}, {"detail", detail}};
  return {status, "application/problem+json", text_of(json, compact), field};
}

}  // namespace seawall::admin
