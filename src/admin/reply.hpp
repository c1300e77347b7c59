// One of the admin listener's responses.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "http/message.hpp"

namespace seawall::admin {

/// The views are of constants.
struct AdminReply {
  int status = 200;
  std::string_view type = "application/json";
  std::string body{};
  /// Beyond those that every reply has.
  std::optional<http::Field> field{};
  /// For a body that is too large to hold: gives its next piece, or nothing at its end.
  std::function<std::optional<std::string>()> pieces{};
};

}  // namespace seawall::admin
