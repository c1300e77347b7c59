// The status, the controls' replies and errors, as JSON.
#pragma once

#include <string_view>

#include "admin/reply.hpp"
#include "admin/snapshot.hpp"

namespace seawall::admin {

/// /status
[[nodiscard]] AdminReply status(const Snapshot& snapshot);

/// A control's answer. `detail` describes its state afterwards.
[[nodiscard]] AdminReply control_reply(bool changed, std::string_view detail);

/// An error, in the form of RFC 9457.
[[nodiscard]] AdminReply problem(int status, std::string_view detail,
                                 std::optional<http::Field> field = {});

}  // namespace seawall::admin
