// Rewrites a response head that breaks HTTP's syntax in the ways that clients put up with.
#pragma once

#include <string>
#include <string_view>

namespace seawall::http {

struct TidyHead {
  std::string text{};
  /// Why the head cannot be passed on. Empty if it can.
  std::string fault{};
  /// False if the server and this reading of its head might disagree on where the body ends.
  bool reusable = true;
};

/// `head` includes its final blank line. Folded lines are joined, blanks before a colon removed,
/// control characters replaced by spaces, and lines that are no fields dropped. `chunked` counts
/// once, and outranks a length.
[[nodiscard]] TidyHead tidy_response_head(std::string_view head);

}  // namespace seawall::http
