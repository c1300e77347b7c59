#include "proxy/upstream/kubernetes/endpoint_slices.hpp"

#include <algorithm>
#include <limits>
#include <set>
#include <tuple>
#include <utility>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "config/address.hpp"

namespace seawall::proxy::kubernetes {
namespace {

using Json = nlohmann::json;
using Condition = Slice::Condition;

/// Keeps a line of the log readable.
constexpr std::size_t longest_message = 400;

/// Kubernetes leaves out what is empty, or writes null. Both are null here.
const Json& field(const Json& object, const char* key) {
  static const Json null;
  const auto found = object.find(key);
  return found != object.end() ? *found : null;
}

std::string text_of(const Json& value) { return value.is_string() ? value.get<std::string>() : ""; }

bool flag_of(const Json& value, bool usual) {
  return value.is_boolean() ? value.get<bool>() : usual;
}

/// 0 for anything but a number that fits.
std::uint16_t number_of(const Json& value) {
  const bool fits =
      value.is_number_unsigned() && value <= std::numeric_limits<std::uint16_t>::max();
  return fits ? value.get<std::uint16_t>() : std::uint16_t{0};
}

Json parse_leniently(std::string_view json) { return Json::parse(json, nullptr, false); }

Status status_of(const Json& object) {
  return {number_of(field(object, "code")),
          text_of(field(object, "message")).substr(0, longest_message)};
}

std::string metadata_of(const Json& object, const char* key) {
  std::string value = text_of(field(field(object, "metadata"), key));
  if (value.empty()) {
    throw std::runtime_error{fmt::format("the API server's answer has no metadata.{}", key)};
  }
  return value;
}

Condition condition_of(const Json& conditions) {
  if (flag_of(field(conditions, "ready"), true)) {
    return Condition::ready;
  }
  const bool lingers = flag_of(field(conditions, "serving"), true) &&
                       flag_of(field(conditions, "terminating"), false);
  return lingers ? Condition::terminating_but_serving : Condition::unready;
}

Slice slice_of(const Json& object) {
  Slice slice;
  for (const Json& port : field(object, "ports")) {
    const std::string protocol = text_of(field(port, "protocol"));
    const std::string application = text_of(field(port, "appProtocol"));
    const std::uint16_t number = number_of(field(port, "port"));
    if (number != 0 && (protocol.empty() || protocol == "TCP")) {
      slice.ports.push_back({text_of(field(port, "name")), number,
                             application == "kubernetes.io/h2c" || application == "grpc"});
    }
  }
  for (const Json& endpoint : field(object, "endpoints")) {
    // The API gives no meaning to any address but the first.
    if (const Json& addresses = field(endpoint, "addresses"); !addresses.empty()) {
      slice.endpoints.push_back({.address = text_of(addresses.front()),
                                 .pod = text_of(field(field(endpoint, "targetRef"), "name")),
                                 .zone = text_of(field(endpoint, "zone")),
                                 .condition = condition_of(field(endpoint, "conditions"))});
    }
  }
  return slice;
}

void add_slice(std::map<std::string, Slice>& slices, const Json& object) {
  const std::string name = metadata_of(object, "name");
  if (slices.size() == EndpointSlices::most_slices && !slices.contains(name)) {
    throw std::runtime_error{
        fmt::format("it has more than the {} EndpointSlices allowed", EndpointSlices::most_slices)};
  }
  slices[name] = slice_of(object);
}

const Slice::Port* find_port(const Slice& slice, std::string_view wanted) {
  const auto found = std::ranges::find_if(slice.ports, [&](const Slice::Port& port) {
    return wanted.empty() ? slice.ports.size() == 1
                          : port.name == wanted || std::to_string(port.number) == wanted;
  });
  return found != slice.ports.end() ? &*found : nullptr;
}

struct Candidate {
  const Slice::Endpoint* endpoint;
  const Slice::Port* port;

  [[nodiscard]] bool is_ipv6() const { return endpoint->address.find(':') != std::string::npos; }
  [[nodiscard]] auto order() const {
    return std::tuple{is_ipv6(), std::string_view{endpoint->address}, port->number};
  }
};

/// A pod of a dual-stack Service is one replica, at its IPv4 address. While an address moves from
/// one slice to another it is in both, and counts once.
Location replicas_among(std::vector<Candidate> candidates) {
  std::ranges::stable_sort(candidates, {}, &Candidate::order);
  const auto repeats = std::ranges::unique(candidates, {}, &Candidate::order);
  candidates.erase(repeats.begin(), repeats.end());
  Location location;
  std::map<std::string_view, std::size_t> ipv4_by_pod;
  for (const Candidate& each : candidates) {
    const auto& [address, pod, zone, condition] = *each.endpoint;
    if (const auto twin = ipv4_by_pod.find(pod); each.is_ipv6() && twin != ipv4_by_pod.end()) {
      location[twin->second].fallback_ip = address;
      continue;
    }
    if (!each.is_ipv6() && !pod.empty()) {
      ipv4_by_pod.emplace(pod, location.size());
    }
    location.push_back(
        {.ip = address, .port = each.port->number, .zone = zone, .h2c = each.port->h2c});
  }
  return location;
}

/// Why a Service gives no candidate.
std::string explain_absence(const std::map<std::string, Slice>& slices, std::string_view wanted) {
  if (slices.empty()) {
    return "has no EndpointSlice; check the Service's name and namespace";
  }
  std::set<std::string> ports;
  bool has_endpoints = false;
  for (const auto& [name, slice] : slices) {
    if (slice.endpoints.empty()) {
      continue;
    }
    if (find_port(slice, wanted) != nullptr) {
      return "has only DNS names for endpoints; give the upstream those instead";
    }
    has_endpoints = true;
    for (const Slice::Port& port : slice.ports) {
      ports.insert(port.name.empty() ? std::to_string(port.number)
                                     : fmt::format("{} ({})", port.name, port.number));
    }
  }
  if (ports.empty()) {
    return has_endpoints ? "has no TCP port" : "has no pod";
  }
  return fmt::format("{}; give a port's name, or its number on the pods: {}",
                     wanted.empty() ? "has several ports" : "has no such port",
                     fmt::join(ports, ", "));
}

}  // namespace

Status read_status(std::string_view json) { return status_of(parse_leniently(json)); }

void EndpointSlices::take_list(std::string_view json) {
  const Json list = parse_leniently(json);
  std::string version = metadata_of(list, "resourceVersion");
  std::map<std::string, Slice> slices;
  for (const Json& item : field(list, "items")) {
    add_slice(slices, item);
  }
  slices_ = std::move(slices);
  version_ = std::move(version);
}

EndpointSlices::Event EndpointSlices::take_event(std::string_view json) {
  const Json event = parse_leniently(json);
  const std::string type = text_of(field(event, "type"));
  const Json& object = field(event, "object");
  if (type == "ERROR") {
    return {Event::Kind::error, status_of(object)};
  }
  std::string version = metadata_of(object, "resourceVersion");
  if (type == "ADDED" || type == "MODIFIED") {
    add_slice(slices_, object);
  } else if (type == "DELETED") {
    slices_.erase(metadata_of(object, "name"));
  }
  version_ = std::move(version);
  return {type == "BOOKMARK" ? Event::Kind::bookmark : Event::Kind::change};
}

Selection EndpointSlices::select(std::string_view port) const {
  std::map<Condition, std::vector<Candidate>> candidates;
  for (const auto& [name, slice] : slices_) {
    const Slice::Port* found = find_port(slice, port);
    for (const Slice::Endpoint& endpoint : slice.endpoints) {
      if (found != nullptr && config::is_ip(endpoint.address)) {
        candidates[endpoint.condition].push_back({&endpoint, found});
      }
    }
  }
  if (candidates.empty()) {
    const auto has_no_pod = [](const auto& each) { return each.second.endpoints.empty(); };
    return {.remark = explain_absence(slices_, port),
            .misnamed = slices_.empty() || !std::ranges::all_of(slices_, has_no_pod)};
  }
  auto& [condition, best] = *candidates.rbegin();
  if (condition == Condition::unready) {
    return {.remark = "has no pod that is ready"};
  }
  return {replicas_among(std::move(best)),
          condition == Condition::ready ? "" : "has only pods that are terminating"};
}

}  // namespace seawall::proxy::kubernetes
