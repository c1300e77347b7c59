#include "proxy/workload/workload.hpp"

#include <cstdint>

#include <nlohmann/json.hpp>

namespace seawall::workload {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(OperationWorkload, name, route, rate, work_seconds, spread,
                                   errors, holds_worker)

namespace {

nlohmann::json upstream_to_json(const UpstreamWorkload& upstream) {
  nlohmann::json json{{"name", upstream.name},
                      {"replicas", upstream.replicas},
                      {"calm_seconds", upstream.calm_seconds},
                      {"operations", upstream.operations},
                      {"server_errors", upstream.server_errors}};
  if (upstream.capacity) {
    json["answers"] = upstream.capacity->answers;
    json["busy_workers"] = upstream.capacity->busy_workers;
    json["overloaded_at"] = upstream.capacity->seen_at.time_since_epoch().count();
  }
  if (upstream.patience_seconds) {
    json["patience_seconds"] = *upstream.patience_seconds;
  }
  return json;
}

UpstreamWorkload upstream_from_json(const nlohmann::json& json) {
  UpstreamWorkload upstream{.name = json.at("name"),
                            .replicas = json.at("replicas"),
                            .calm_seconds = json.at("calm_seconds"),
                            .operations = json.at("operations"),
                            .server_errors = json.at("server_errors")};
  if (json.contains("busy_workers")) {
    const std::chrono::seconds at{json.at("overloaded_at").get<std::int64_t>()};
    upstream.capacity =
        Capacity{json.at("answers"), json.at("busy_workers"), std::chrono::sys_seconds{at}};
  }
  if (json.contains("patience_seconds")) {
    upstream.patience_seconds = json.at("patience_seconds").get<double>();
  }
  return upstream;
}

}  // namespace

std::string to_document(const Workload& workload) {
  const Deployment deployment = workload.deployment.value_or(Deployment{});
  nlohmann::json json{{"file", deployment.file}, {"upstreams", nlohmann::json::array()}};
  if (deployment.deadline) {
    json["deadline_ns"] = deployment.deadline->count();
  }
  for (const UpstreamWorkload& upstream : workload.upstreams) {
    json["upstreams"].push_back(upstream_to_json(upstream));
  }
  return json.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) + '\n';
}

std::optional<Workload> from_document(std::string_view text) {
  try {
    const auto json = nlohmann::json::parse(text);
    Deployment deployment{.file = json.at("file")};
    if (json.contains("deadline_ns")) {
      deployment.deadline = Duration{json.at("deadline_ns").get<Duration::rep>()};
    }
    Workload workload{.deployment = std::move(deployment)};
    for (const nlohmann::json& upstream : json.at("upstreams")) {
      workload.upstreams.push_back(upstream_from_json(upstream));
    }
    return workload;
  } catch (const nlohmann::json::exception&) {
    return std::nullopt;
  }
}

}  // namespace seawall::workload
