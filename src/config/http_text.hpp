// Text that the proxy will write into HTTP messages, or match against them. Each parser throws
// `BadValue`.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace seawall::config {

/// A header's name, or any other word that HTTP leaves unquoted.
[[nodiscard]] std::string parse_token(std::string_view text);

/// The name of a header that is neither framing nor the proxy's own to write.
[[nodiscard]] std::string parse_settable_header(std::string_view text);

/// The name of a header that a route can match on, in lower case.
[[nodiscard]] std::string parse_matchable_header(std::string_view text);

/// A method that a route can match on, in upper case.
[[nodiscard]] std::string parse_route_method(std::string_view text);

/// The message never repeats the value, which may be a secret.
[[nodiscard]] std::string parse_header_value(std::string_view text);

/// A name that will appear in logs, and so must keep to one line.
[[nodiscard]] std::string parse_label(std::string_view text);

/// A path, with or without a query.
[[nodiscard]] std::string parse_target(std::string_view text);

/// A path of whole segments, any of which may be "*". Only "/" itself is returned with a slash at
/// the end.
[[nodiscard]] std::string parse_prefix(std::string_view text);

/// The segments of what `parse_prefix` returned, without their escapes. A wildcard is empty.
[[nodiscard]] std::vector<std::string> segments_of(std::string_view prefix);

/// The status of a final response.
[[nodiscard]] int parse_status(std::string_view text);

}  // namespace seawall::config
