// What `simulate` and `what-if` have in common.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>

namespace seawall::cli {

/// A line on standard error now and then, so that a quick run says nothing. A terminal's line is
/// written over, and wiped at the end.
class ProgressLine {
 public:
  ProgressLine();
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine();

  /// Asks for the text only if it is time for a line.
  void show(const std::function<std::string()>& text);

 private:
  bool terminal_;
  std::chrono::steady_clock::time_point shown_ = std::chrono::steady_clock::now();
};

/// From here on, a scenario that needs too much memory ends the program with a message.
void bound_memory();

/// Of `--seed`.
[[nodiscard]] std::uint64_t parse_seed(const std::optional<std::string>& flag);

}  // namespace seawall::cli
