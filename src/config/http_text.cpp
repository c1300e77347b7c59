#include "config/http_text.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>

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

std::string unescaped(std::string_view text) {
  constexpr std::size_t escape_size = 3;
  std::string plain;
  while (!text.empty()) {
    unsigned char byte = 0;
    const char* end = text.data() + std::min(escape_size, text.size());
    const bool escape = text.size() >= escape_size && text.front() == '%' &&
                        std::from_chars(text.data() + 1, end, byte, 16).ptr == end;
    plain += escape ? static_cast<char>(byte) : text.front();
    text.remove_prefix(escape ? escape_size : 1);
  }
  return plain;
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

std::string parse_matchable_header(std::string_view text) {
  auto name = lower_case(parse_token(text));
  if (name == "host") {
    throw BadValue{R"(can never match; use the route's "host")"};
  }
  if (std::ranges::count(framing_headers, name) > 0) {
    throw BadValue{"can never match, because it governs the connection or the framing; remove it"};
  }
  return name;
}

std::string parse_route_method(std::string_view text) {
  if (text.find_first_of(",|* ") != npos) {
    throw BadValue{"must be a method or a list such as [GET, POST]; leave it out to match any"};
  }
  auto method = parse_token(text);
  std::ranges::transform(method, method.begin(),
                         [](unsigned char letter) { return std::toupper(letter); });
  if (method == "ANY" || method == "ALL") {
    throw BadValue{"is no method; leave it out to match any"};
  }
  if (method == "CONNECT") {
    throw BadValue{"can never match, because the proxy refuses CONNECT; remove it"};
  }
  return method;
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
  if (prefix.find('?') != npos) {
    throw BadValue{"takes no query; remove it"};
  }
  if (prefix.find("//") != npos) {
    throw BadValue{"must have no empty segment"};
  }
  if (prefix.size() > 1 && prefix.ends_with('/')) {
    prefix.pop_back();
  }
  const std::vector<std::string> segments = segments_of(prefix);
  if (std::ranges::count(prefix, '*') != std::ranges::count(segments, "")) {
    throw BadValue{R"(takes "*" only as a whole segment, as in /users/*/export; )"
                   "/api already matches everything under /api/"};
  }
  for (const std::string& segment : segments) {
    if (segment == "." || segment == "..") {
      throw BadValue{R"(must have no "." or ".." segment)"};
    }
    if (segment.find_first_of("/\\;") != npos) {
      throw BadValue{R"(can never match, because servers disagree on "%2F", "\" and ";" in a )"
                     "path; end the prefix before that segment"};
    }
  }
  return prefix;
}

std::vector<std::string> segments_of(std::string_view prefix) {
  std::vector<std::string> segments;
  while (prefix.size() > 1) {
    const std::string_view step = prefix.substr(0, prefix.find('/', 1));
    prefix.remove_prefix(step.size());
    segments.push_back(step == "/*" ? "" : unescaped(step.substr(1)));
  }
  return segments;
}

int parse_status(std::string_view text) { return parse_integer(text, 200, 599); }

}  // namespace seawall::config
