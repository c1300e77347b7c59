// The log of what changes state.
#pragma once

#include <map>
#include <mutex>
#include <string>
#include <vector>

#include <seawall/events.hpp>
#include <seawall/stats.hpp>

#include "proxy/telemetry/line_writer.hpp"

namespace seawall::proxy {

/// One line about `event`. Empty for one that concerns a single call, of which there are too many.
[[nodiscard]] std::string describe(const Event& event, bool observing = false);

/// One line about what was refused, or would have been, between two readings that lie `span` apart.
/// Empty if nothing was.
[[nodiscard]] std::string describe_refusals(std::string_view upstream, const Stats& before,
                                            const Stats& after, std::chrono::seconds span);

/// Writes to standard error. If that falls behind, lines are lost and nobody waits. Thread-safe.
class EventLog {
 public:
  explicit EventLog(bool enabled);

  /// Names the upstreams whose refusals are all waived.
  void set_observed(std::vector<std::string> names);

  void write(const Event& event);
  void info(std::string_view line) { write("info", line); }
  void warn(std::string_view line) { write("warning", line); }
  /// With the program's name in place of time and level, for scripts that wait for a port.
  void announce(std::string_view line) { finish_line("seawall: ", line); }

  [[nodiscard]] LineWriter::Losses losses() const { return writer_.losses(); }

 private:
  void write(std::string_view level, std::string_view text);
  void finish_line(std::string line, std::string_view text);

  const bool enabled_;
  std::mutex mutex_;
  std::vector<std::string> observed_;
  /// By upstream.
  std::map<std::string, TimePoint> next_limit_change_;
  LineWriter writer_;
};

}  // namespace seawall::proxy
