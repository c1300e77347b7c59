// The different ways in which servers divide one path into segments.
#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>

namespace seawall::proxy {

/// A set of the things that some servers do to a path and others do not, such as to take "%2F" for
/// a slash. A server may have any combination of them.
using Quirks = unsigned;

/// Whether every server reads the path alike, and it has nothing to decode or to resolve.
[[nodiscard]] bool is_plain_path(std::string_view path) noexcept;

/// RFC 3986's removal of dot segments, escaped ones included. All else stays as it was written.
[[nodiscard]] std::string without_dot_segments(std::string_view path);

/// The quirks that could change one of the path's first `depth` segments.
[[nodiscard]] Quirks quirks_in(std::string_view path, std::size_t depth);

/// The path as a server with those quirks divides it. The segments stay escaped.
[[nodiscard]] std::string reading_of(std::string_view path, Quirks quirks);

/// Takes the next segment that is not empty off `path`. Empty at the path's end.
[[nodiscard]] inline std::string_view take_segment(std::string_view& path) noexcept {
  path.remove_prefix(std::min(path.find_first_not_of('/'), path.size()));
  const std::string_view segment = path.substr(0, path.find('/'));
  path.remove_prefix(segment.size());
  return segment;
}

/// What follows the first `count` segments that are not empty.
[[nodiscard]] std::string_view after_segments(std::string_view path, std::size_t count) noexcept;

}  // namespace seawall::proxy
