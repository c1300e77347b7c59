// seawall what-if SCENARIO
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/rehearsal.hpp"

namespace seawall::cli {

struct WhatIfFlags : RehearsalFlags {
  std::optional<std::string> seed;
  std::vector<std::string> operations;
  std::optional<std::string> slowdown;
};

ExitStatus run_what_if(const WhatIfFlags& flags);

}  // namespace seawall::cli
