#include "config/http_text.hpp"

#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "config/diagnostics.hpp"
#include "config/quantities.hpp"

namespace seawall::config {
namespace {

constexpr std::size_t longest_text = 16384;

constexpr auto framing_headers = std::to_array<std::string_view>(
    {"connection", "content-length", "expect", "keep-alive", "proxy-connection", "te", "trailer",
     "transfer-encoding", "upgrade"});

bool is_control(unsigned char letter) { return (letter < ' ' && letter != '\t') || letter == 0x7f; }

bool is_visible(unsigned char letter) { return letter > ' ' && letter < 0x7f; }

std::string bounded(std::string_view text) {
  if (text.size() > longest_text) {
    throw BadValue{fmt::format("must be at most {} KiB long", longest_text >> 10)};
  }
  return std::string{text};
}

}  // namespace

std::string parse_token(std::string_view text) {
  if (text.empty() || !std::ranges::all_of(text, is_visible) ||
      text.find_first_of(R"("(),/:;<=>?@[\]{})") != npos) {
    throw BadValue{
        fmt::format("must be one word of letters, digits and hyphens, not {}", quote(text))};
  }
  return bounded(text);
}

std::string parse_settable_header(std::string_view text) {
  const auto name = lower_case(text);
  if (name == "host") {
    throw BadValue{R"(cannot be set here; use the upstream's "host")"};
  }
  if (std::ranges::count(framing_headers, name) > 0) {
    throw BadValue{"cannot be set, because it governs the connection or the framing; remove it"};
  }
  if (name.starts_with("seawall-")) {
    throw BadValue{"cannot be set, because the proxy writes the Seawall-* headers; remove it"};
  }
  return parse_token(text);
}

std::string parse_header_value(std::string_view text) {
  text = trimmed(text);
  if (std::ranges::any_of(text, is_control)) {
    throw BadValue{"must be one line, with no control characters"};
  }
  return bounded(text);
}

std::string parse_label(std::string_view text) {
  if (text.empty() || parse_header_value(text) != text) {
    throw BadValue{"must be a name with no space or line break at either end"};
  }
  return std::string{text};
}

std::string parse_target(std::string_view text) {
  if (!std::ranges::all_of(text, is_visible) || text.find('#') != npos) {
    throw BadValue{"must have spaces, \"#\" and all but ASCII percent-encoded, as in /a%20b"};
  }
  if (!text.starts_with('/')) {
    throw BadValue{
        fmt::format("must start with a slash; did you mean {}?", quote(fmt::format("/{}", text)))};
  }
  return bounded(text);
}

std::string parse_prefix(std::string_view text) {
  auto prefix = parse_target(text);
  if (prefix.find_first_of("*?") != npos) {
    throw BadValue{"takes no wildcard or query; /api already matches everything under /api/"};
  }
  if (!prefix.ends_with('/')) {
    prefix += '/';
  }
  if (prefix.find("//") != npos || prefix.find("/./") != npos || prefix.find("/../") != npos) {
    throw BadValue{R"(must have no empty, "." or ".." segment)"};
  }
  if (prefix.size() > 1) {
    prefix.pop_back();
  }
  return prefix;
}

int parse_status(std::string_view text) { return parse_integer(text, 200, 599); }

}  // namespace seawall::config
