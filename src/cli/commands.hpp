// The subcommands. Flags reach them as typed, so that only usage/ needs the flag parser.
#pragma once

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

namespace seawall::cli {

enum class ExitStatus : std::uint8_t { fine = 0, failed = 1, bad_input = 2, inconclusive = 3 };

/// Flags that cannot be acted on.
class BadUsage : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

ExitStatus run_check(const std::vector<std::string>& files);

ExitStatus run_demo();

}  // namespace seawall::cli
