// The admin listener's settings. Each parser throws `BadValue`, and never repeats a token.
#pragma once

#include <string>
#include <string_view>

#include "config/config.hpp"
#include "config/setting.hpp"

namespace seawall::config {

/// Holds the token if the file gives none.
inline constexpr std::string_view admin_token_variable = "SEAWALL_ADMIN_TOKEN";

/// A listener's address that asks for no protocol but plain HTTP.
[[nodiscard]] Address parse_admin_address(std::string_view text);
/// Drops the white space at either end, which a secret's file often brings along.
[[nodiscard]] std::string parse_admin_token(std::string_view text);

/// `off`, an address, or a map. The listeners must have been read.
Reader into_admin(Config& config);

}  // namespace seawall::config
