// seawall scenario
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/commands.hpp"

namespace seawall::cli {

struct ScenarioFlags {
  std::optional<std::string> admin;
  std::vector<std::string> access_logs;
  std::optional<std::string> config;
  std::vector<std::string> upstreams;
  /// Each is VALUE, or UPSTREAM=VALUE.
  std::vector<std::string> workers;
  std::vector<std::string> capacities;
  std::optional<std::string> timeout;
};

ExitStatus run_scenario(const ScenarioFlags& flags);

}  // namespace seawall::cli
