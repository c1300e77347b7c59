#include "http/http1/tidy.hpp"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <optional>
#include <vector>

#include "base/count.hpp"
#include "http/message.hpp"

namespace seawall::http {
namespace {

std::string_view without_blanks(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
  return text.substr(0, text.find_last_not_of(" \t") + 1);
}

std::vector<std::string> unfolded_lines(std::string_view head) {
  const auto is_control = [](unsigned char byte) {
    return (byte < ' ' && byte != '\t') || byte == '\x7f';
  };
  std::vector<std::string> lines;
  while (!head.empty()) {
    std::string line{head.substr(0, head.find('\n'))};
    head.remove_prefix(std::min(line.size() + 1, head.size()));
    const bool continues = lines.size() > 1 && (line.starts_with(' ') || line.starts_with('\t'));
    std::ranges::replace_if(line, is_control, ' ');
    if (continues) {
      lines.back().append(" ").append(without_blanks(line));
    } else {
      lines.emplace_back(without_blanks(line));
    }
  }
  return lines;
}

/// What a head's fields say about the end of its body.
struct BodyEnd {
  void add_codings(std::string_view list) {
    for (auto coding = take_member(list); !coding.empty(); coding = take_member(list)) {
      chunked = chunked || same(coding, "chunked");
      coded = coded || (!same(coding, "chunked") && !same(coding, "identity"));
    }
  }

  void add_lengths(std::string_view list) {
    constexpr std::uint64_t too_long = std::numeric_limits<std::int64_t>::max();
    for (auto each = take_member(list); !each.empty(); each = take_member(list)) {
      const std::uint64_t number = engine::parse_count(each, too_long).value_or(too_long);
      unclear = unclear || number == too_long || length.value_or(number) != number;
      length = number;
    }
  }

  bool chunked = false;
  bool coded = false;
  std::optional<std::uint64_t> length{};
  bool unclear = false;
};

}  // namespace

TidyHead tidy_response_head(std::string_view head) {
  constexpr std::size_t version_size = std::string_view{"HTTP/1.1"}.size();
  constexpr std::size_t status_size = 3;
  const std::vector<std::string> lines = unfolded_lines(head);
  const std::string_view first = lines.front();
  const std::string_view rest = without_blanks(first.substr(std::min(version_size, first.size())));
  const std::string_view status = rest.substr(0, rest.find(' '));
  if (!begins_with(first, "HTTP/1.") || status.size() != status_size ||
      engine::parse_count(status).value_or(0) < 100) {
    return {.fault = "Its status line is malformed."};
  }

  TidyHead tidy;
  std::string fields;
  BodyEnd end;
  int framing_fields = 0;
  for (auto line = lines.begin() + 1; line != lines.end(); ++line) {
    const std::size_t colon = line->find(':');
    const std::string_view name = without_blanks(std::string_view{*line}.substr(0, colon));
    if (colon == std::string::npos || !is_token(name)) {
      tidy.reusable = tidy.reusable && line->empty();
      continue;
    }
    const std::string_view value = without_blanks(std::string_view{*line}.substr(colon + 1));
    if (same(name, "Transfer-Encoding")) {
      end.add_codings(value);
      ++framing_fields;
    } else if (same(name, "Content-Length")) {
      end.add_lengths(value);
      ++framing_fields;
    } else {
      fields.append(name).append(": ").append(value).append("\r\n");
    }
  }
  if (end.coded) {
    return {.fault = "Its Transfer-Encoding names a coding other than chunked."};
  }
  if (end.chunked) {
    fields += "Transfer-Encoding: chunked\r\n";
  } else if (end.unclear) {
    return {.fault = "Its Content-Length is not one whole number."};
  } else if (end.length) {
    fields.append("Content-Length: ").append(Digits{*end.length}).append("\r\n");
  }
  const bool old = first[version_size - 1] == '0';
  tidy.reusable = tidy.reusable && framing_fields <= 1 && !old;
  tidy.text.append("HTTP/1.1 ").append(status).append(" ");
  tidy.text.append(without_blanks(rest.substr(status_size))).append("\r\n" + fields + "\r\n");
  return tidy;
}

}  // namespace seawall::http
