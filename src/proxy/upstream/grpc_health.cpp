#include "proxy/upstream/grpc_health.hpp"

#include <cstddef>
#include <optional>

#include <fmt/core.h>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

#include "proxy/request/grpc.hpp"

namespace seawall::proxy::grpc_health {
namespace {

/// Both messages have one field, with this number.
constexpr protozero::pbf_tag_type only_field = 1;
constexpr int serving = 1;
constexpr int not_serving = 2;
constexpr auto not_found = engine::GrpcCode{5};

/// What goes before a message: that it is not compressed, and its length.
std::string frame_prefix(std::size_t size) {
  return {0, static_cast<char>(size >> 24), static_cast<char>(size >> 16),
          static_cast<char>(size >> 8), static_cast<char>(size)};
}

/// Unset unless `body` is one well-formed message.
std::optional<int> serving_status_in(std::string_view body) {
  const std::size_t prefix_size = frame_prefix(0).size();
  if (body.size() < prefix_size || !body.starts_with(frame_prefix(body.size() - prefix_size))) {
    return std::nullopt;
  }
  body.remove_prefix(prefix_size);
  try {
    protozero::pbf_reader message{body.data(), body.size()};
    int status = 0;
    while (message.next(only_field, protozero::pbf_wire_type::varint)) {
      status = message.get_enum();
    }
    return status;
  } catch (const protozero::exception&) {
    return std::nullopt;
  }
}

}  // namespace

std::string request_for(std::string_view service) {
  std::string message;
  if (!service.empty()) {
    protozero::pbf_writer{message}.add_string(only_field, service.data(), service.size());
  }
  return frame_prefix(message.size()) + message;
}

std::string fault_in(std::string_view body, http::Fields trailers) {
  if (!http::find(trailers, engine::header::grpc_status)) {
    return "the answer is not gRPC";
  }
  const engine::GrpcCode code = grpc_status_in(trailers);
  if (code == not_found) {
    return "NOT_FOUND: it knows no service of the name in health.grpc";
  }
  if (code == engine::GrpcCode::unimplemented) {
    return "UNIMPLEMENTED: it does not serve grpc.health.v1";
  }
  if (code != engine::GrpcCode::ok) {
    return fmt::format("grpc-status {}", static_cast<int>(code));
  }
  const auto status = serving_status_in(body);
  if (!status) {
    return "the answer is no HealthCheckResponse";
  }
  if (status == serving) {
    return "";
  }
  return status == not_serving ? "NOT_SERVING" : "UNKNOWN";
}

}  // namespace seawall::proxy::grpc_health
