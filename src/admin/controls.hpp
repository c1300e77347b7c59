// What an operator can change in a running process. Nothing here waits for a request.
#pragma once

#include <string>
#include <string_view>

#include "admin/reply.hpp"
#include "admin/subject.hpp"

namespace seawall::admin {

/// A request to /upstreams/UPSTREAM/CONTROL[/REPLICA], from somebody who has shown the token.
struct ControlRequest {
  std::string upstream{};
  std::string_view control{};
  std::string replica{};
  /// DELETE, and not PUT.
  bool clears = false;
  /// YAML or JSON, in the words of the configuration file.
  std::string_view body{};
  /// The operator's address, for the log.
  std::string_view from{};
};

/// Logs the request only if it changes something.
[[nodiscard]] AdminReply apply_control(const ControlRequest& request, const Subject& subject);

/// Takes the steps of admitted shares that are due, and logs those and the end of faults.
void review_controls(const Subject& subject);

}  // namespace seawall::admin
