// A flag's value is written as it would be in a file, and read by the same parser.
#pragma once

#include <string_view>

#include <fmt/core.h>

#include "cli/commands.hpp"
#include "config/diagnostics.hpp"

namespace seawall::cli {

/// Throws `BadUsage`, which names the flag, if `parse` throws `BadValue`.
template <class Parse>
auto parse_flag(std::string_view flag, std::string_view text, Parse parse) {
  try {
    return parse(text);
  } catch (const config::BadValue& error) {
    throw BadUsage{fmt::format("{} {}", flag, error.what())};
  }
}

}  // namespace seawall::cli
