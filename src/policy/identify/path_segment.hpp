// Which segments of a path are parameters by their spelling alone.
#pragma once

#include <string_view>

namespace seawall::engine {

/// Whether a segment is, or holds, a number, a hash, a UUID, a token or encoded text. Words with a
/// version in them, such as "v1beta1" and "oauth2", are not.
[[nodiscard]] bool looks_like_parameter(std::string_view segment) noexcept;

/// Whether a segment is short, and has only characters that are safe to show anywhere.
[[nodiscard]] bool is_plain(std::string_view segment) noexcept;

}  // namespace seawall::engine
