// Where the optional components say what they have done.
#pragma once

#include <cstdio>
#include <functional>
#include <string>
#include <string_view>

namespace seawall::library {

using Log = std::function<void(std::string_view line)>;

/// The program's own log, or else standard error.
[[nodiscard]] inline Log or_standard_error(const Log& log) {
  return log ? log : [](std::string_view line) {
    std::fputs(("seawall: " + std::string{line} + '\n').c_str(), stderr);
  };
}

}  // namespace seawall::library
