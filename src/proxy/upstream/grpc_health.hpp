// The messages of grpc.health.v1.
#pragma once

#include <string>
#include <string_view>

#include "http/message.hpp"

namespace seawall::proxy::grpc_health {

inline constexpr std::string_view check_path = "/grpc.health.v1.Health/Check";

/// The body that asks about `service`, which is empty for the whole server.
[[nodiscard]] std::string request_for(std::string_view service);

/// Why an answer fails the check. Empty if it says SERVING.
[[nodiscard]] std::string fault_in(std::string_view body, http::Fields trailers);

}  // namespace seawall::proxy::grpc_health
