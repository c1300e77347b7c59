#include "proxy/upstream/grpc_health.hpp"

#include <cstdint>
#include <optional>

#include <fmt/core.h>

#include "proxy/request/grpc.hpp"

namespace seawall::proxy::grpc_health {
namespace {

enum class WireType : std::uint8_t { varint = 0, fixed64 = 1, bytes = 2, fixed32 = 5 };

/// Both messages have one field, with this number.
constexpr std::uint64_t only_field = 1;
constexpr std::uint64_t serving = 1;
constexpr std::uint64_t not_serving = 2;
constexpr auto not_found = engine::GrpcCode{5};

constexpr std::uint64_t tag_of(WireType type) {
  return only_field << 3 | static_cast<std::uint64_t>(type);
}

/// What goes before a message: that it is not compressed, and its length.
std::string frame_prefix(std::size_t size) {
  return {0, static_cast<char>(size >> 24), static_cast<char>(size >> 16),
          static_cast<char>(size >> 8), static_cast<char>(size)};
}

void put_varint(std::string& bytes, std::uint64_t value) {
  for (; value >= 0x80; value >>= 7) {
    bytes += static_cast<char>(value | 0x80);
  }
  bytes += static_cast<char>(value);
}

std::optional<std::uint64_t> take_varint(std::string_view& bytes) {
  std::uint64_t value = 0;
  for (int shift = 0; shift < 64 && !bytes.empty(); shift += 7) {
    const std::uint64_t byte = static_cast<unsigned char>(bytes.front());
    bytes.remove_prefix(1);
    value |= (byte & 0x7f) << shift;
    if (byte < 0x80) {
      return value;
    }
  }
  return std::nullopt;
}

bool skip_bytes(std::string_view& bytes, std::optional<std::uint64_t> count) {
  if (!count || *count > bytes.size()) {
    return false;
  }
  bytes.remove_prefix(*count);
  return true;
}

/// For a field that a later version of the protocol may add.
bool skip_field(std::string_view& bytes, std::uint64_t tag) {
  switch (static_cast<WireType>(tag & 7)) {
    case WireType::varint:
      return take_varint(bytes).has_value();
    case WireType::fixed64:
      return skip_bytes(bytes, sizeof(std::uint64_t));
    case WireType::bytes:
      return skip_bytes(bytes, take_varint(bytes));
    case WireType::fixed32:
      return skip_bytes(bytes, sizeof(std::uint32_t));
  }
  return false;
}

/// Unset unless `body` is one well-formed message.
std::optional<std::uint64_t> serving_status_in(std::string_view body) {
  const std::size_t prefix_size = frame_prefix(0).size();
  if (body.size() < prefix_size || !body.starts_with(frame_prefix(body.size() - prefix_size))) {
    return std::nullopt;
  }
  body.remove_prefix(prefix_size);
  std::optional<std::uint64_t> status = 0;
  while (status && !body.empty()) {
    const auto tag = take_varint(body);
    if (tag == tag_of(WireType::varint)) {
      status = take_varint(body);
    } else if (!tag || !skip_field(body, *tag)) {
      return std::nullopt;
    }
  }
  return status;
}

}  // namespace

std::string request_for(std::string_view service) {
  std::string message;
  if (!service.empty()) {
    put_varint(message, tag_of(WireType::bytes));
    put_varint(message, service.size());
    message += service;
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
