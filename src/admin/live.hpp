// The live page, and the findings that it shows.
#pragma once

#include <optional>
#include <string_view>

#include "admin/history.hpp"
#include "admin/reply.hpp"

namespace seawall::admin {

/// Answers a GET of "/", "/findings" or anything under "/live/". `target` includes the query.
[[nodiscard]] std::optional<AdminReply> live_reply(std::string_view target, const History& history);

}  // namespace seawall::admin
