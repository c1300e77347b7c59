#include "config/variables.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include "config/diagnostics.hpp"
#include "config/document.hpp"

namespace seawall::config {
namespace {

bool is_name(std::string_view text) {
  return !text.empty() &&
         lower_case(text).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") == npos;
}

}  // namespace

Environment process_environment() {
  Environment environment;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view assignment = *entry;
    if (const auto equals = assignment.find('='); equals != npos) {
      environment.emplace(assignment.substr(0, equals), assignment.substr(equals + 1));
    }
  }
  return environment;
}

std::string Variables::expand(std::string_view text) {
  std::string result;
  for (auto start = text.find("${"); start != npos; start = text.find("${")) {
    result += text.substr(0, start);
    const bool escaped = start > 0 && text[start - 1] == '$';
    text.remove_prefix(start + 2);
    if (escaped) {
      result += '{';
      continue;
    }
    const auto end = text.find('}');
    const std::string_view inside = text.substr(0, end);
    const auto mark = inside.find(":-");
    if (end == npos || !is_name(inside.substr(0, mark)) || inside.find("${") != npos) {
      throw BadValue{R"(has a "${" that is not of the form ${NAME} or ${NAME:-default}; )"
                     R"(write "$${" to keep it)"};
    }
    const std::string_view name = inside.substr(0, mark);
    result += mark != npos && !has_value(name) ? inside.substr(mark + 2) : value_of(name);
    text.remove_prefix(end + 1);
  }
  return result.append(text);
}

bool Variables::has_value(std::string_view name) const {
  const auto variable = environment_.find(name);
  return variable != environment_.end() && !variable->second.empty();
}

std::string_view Variables::value_of(std::string_view name) {
  const auto variable = environment_.find(name);
  if (variable == environment_.end()) {
    throw BadValue{fmt::format(
        R"(needs the environment variable {}, which is not set; set it, or write "$${{" for "${{")",
        quote(name))};
  }
  expanded_bytes_ += variable->second.size();
  if (expanded_bytes_ > most_expanded_bytes) {
    throw BadValue{fmt::format("takes the text from environment variables past {} MiB in all",
                               most_expanded_bytes >> 20)};
  }
  return variable->second;
}

}  // namespace seawall::config
