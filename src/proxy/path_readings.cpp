#include "proxy/path_readings.hpp"

#include <array>

#include "http/message.hpp"
#include "http/percent.hpp"

namespace seawall::proxy {
namespace {

/// A ";" hides all up to the next slash that was written as one.
constexpr Quirks drops_parameters_first = 1U << 0U;
/// A ";" hides the rest of its segment, once the path has been divided.
constexpr Quirks drops_parameters_last = 1U << 1U;
/// A "." or ".." that another quirk brings out is applied.
constexpr Quirks resolves_dots = 1U << 2U;
constexpr Quirks keeps_empty_segments = 1U << 3U;

/// The quirk of taking some text for a delimiter.
struct Alias {
  Quirks quirk;
  std::string_view text;
  char delimiter;
};

constexpr std::array<Alias, 4> aliases{{{1U << 4U, "%2F", '/'},
                                        {1U << 5U, "\\", '/'},
                                        {1U << 6U, "%5C", '/'},
                                        {1U << 7U, "%3B", ';'}}};

/// Null unless `text` begins with the alias of one of `quirks`.
const Alias* alias_at(std::string_view text, Quirks quirks) {
  for (const Alias& alias : aliases) {
    if ((quirks & alias.quirk) != 0 && http::begins_with(text, alias.text)) {
      return &alias;
    }
  }
  return nullptr;
}

/// The quirks that concern a delimiter which `text` has.
Quirks delimiter_quirks(std::string_view text) {
  Quirks quirks = 0;
  for (; !text.empty(); text.remove_prefix(1)) {
    if (text.front() == ';') {
      quirks |= drops_parameters_first | drops_parameters_last;
    } else if (text.starts_with("//")) {
      quirks |= keeps_empty_segments;
    } else if (const Alias* alias = alias_at(text, ~Quirks{})) {
      quirks |= alias->quirk | (alias->delimiter == ';' ? drops_parameters_last : 0);
    }
  }
  return quirks;
}

std::string with_plain_delimiters(std::string_view path, Quirks quirks) {
  std::string result;
  while (!path.empty()) {
    if (path.front() == ';' && (quirks & drops_parameters_first) != 0) {
      path.remove_prefix(std::min(path.find('/'), path.size()));
    } else {
      const Alias* alias = alias_at(path, quirks);
      result += alias != nullptr ? alias->delimiter : path.front();
      path.remove_prefix(alias != nullptr ? alias->text.size() : 1);
    }
  }
  return result;
}

}  // namespace

bool is_plain_path(std::string_view path) noexcept {
  char previous = 0;
  for (const char c : path) {
    if (c == '%' || c == '\\' || c == ';' || (previous == '/' && (c == '.' || c == '/'))) {
      return false;
    }
    previous = c;
  }
  return true;
}

std::string without_dot_segments(std::string_view path) {
  std::string result;
  while (!path.empty()) {
    const std::string_view step = path.substr(0, path.find('/', 1));
    path.remove_prefix(step.size());
    const std::string name = http::percent_decode(step.substr(1));
    if (name != "." && name != "..") {
      result += step;
      continue;
    }
    if (name == ".." && !result.empty()) {
      result.erase(result.rfind('/'));
    }
    if (path.empty()) {
      result += '/';
    }
  }
  return result;
}

Quirks quirks_in(std::string_view path, std::size_t depth) {
  const std::string decoded = http::percent_decode(path);
  const auto has = [&decoded](std::string_view text) {
    return decoded.find(text) != std::string::npos;
  };
  // Only a ".." lets the rest of a path change its beginning.
  const std::size_t rest = depth > 0 && has("..") ? 0 : after_segments(path, depth).size();
  if (delimiter_quirks(path.substr(0, path.size() - rest)) == 0) {
    return 0;
  }
  return delimiter_quirks(path) | keeps_empty_segments |
         (has("/.") || has("\\.") ? resolves_dots : 0);
}

std::string reading_of(std::string_view path, Quirks quirks) {
  const std::string divided = with_plain_delimiters(path, quirks);
  std::string result;
  for (std::string_view rest = divided; !rest.empty();) {
    std::string_view step = rest.substr(0, rest.find('/', 1));
    rest.remove_prefix(step.size());
    if ((quirks & drops_parameters_last) != 0) {
      step = step.substr(0, step.find(';'));
    }
    if (step != "/" || (quirks & keeps_empty_segments) != 0) {
      result += step;
    }
  }
  return (quirks & resolves_dots) != 0 ? without_dot_segments(result) : result;
}

std::string_view after_segments(std::string_view path, std::size_t count) noexcept {
  while (count > 0 && !take_segment(path).empty()) {
    --count;
  }
  return path;
}

}  // namespace seawall::proxy
