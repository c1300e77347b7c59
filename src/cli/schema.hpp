// seawall schema print|apply
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/commands.hpp"

namespace seawall::cli {

struct SchemaFlags {
  std::optional<std::string> store;
  std::vector<std::string> roles;
};

ExitStatus print_schema(const SchemaFlags& flags);
ExitStatus apply_schema(const SchemaFlags& flags);

}  // namespace seawall::cli
