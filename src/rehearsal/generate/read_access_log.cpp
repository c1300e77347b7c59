#include "rehearsal/generate/read_access_log.hpp"

#include <cerrno>
#include <cstdint>
#include <fstream>
#include <iostream>
#include <limits>
#include <map>
#include <optional>
#include <string_view>
#include <system_error>
#include <utility>

#include <fmt/core.h>

#include "config/diagnostics.hpp"
#include "config/quantities.hpp"
#include "rehearsal/generate/logged_upstream.hpp"

namespace seawall::rehearsal {
namespace {

/// The proxy's longest line, with every text at its limit and escaped twice, is shorter.
constexpr std::size_t longest_log_line = std::size_t{128} * 1024;
constexpr std::size_t most_logged_upstreams = 1000;

using LoggedUpstreams = std::map<std::string, LoggedUpstream>;

/// The next line, cut to the size of `buffer`. Unset at the end of the input.
std::optional<std::string_view> next_log_line(std::istream& input, std::string& buffer) {
  input.getline(buffer.data(), std::ssize(buffer));
  const auto size = static_cast<std::size_t>(input.gcount());
  if (size == 0 || input.bad()) {
    return std::nullopt;
  }
  const bool has_line_feed = input.good();
  if (input.fail()) {
    input.clear();
    input.ignore(std::numeric_limits<std::streamsize>::max(), '\n');
  }
  return config::trimmed(std::string_view{buffer}.substr(0, size - (has_line_feed ? 1 : 0)));
}

struct LineTally {
  std::uint64_t requests = 0;
  std::uint64_t foreign = 0;
  std::uint64_t damaged = 0;
  /// "FILE:LINE: the line has ...".
  std::string first_damage{};
};

void add_logged(LoggedRequest request, const std::string& file, LoggedUpstreams& upstreams) {
  if (request.upstream.empty()) {
    return;
  }
  LoggedUpstream& upstream = upstreams[request.upstream];
  if (upstreams.size() > most_logged_upstreams) {
    throw config::BadFile{fmt::format("{}: names over {} upstreams; keep only some, with grep",
                                      file, most_logged_upstreams)};
  }
  upstream.add(std::move(request));
}

LineTally read_log_lines(std::istream& input, const std::string& file, LoggedUpstreams& upstreams) {
  LineTally tally;
  std::string buffer(longest_log_line, '\0');
  for (std::uint64_t number = 1; const auto line = next_log_line(input, buffer); ++number) {
    try {
      if (auto request = parse_log_line(*line)) {
        ++tally.requests;
        add_logged(std::move(*request), file, upstreams);
      } else if (!line->empty()) {
        ++tally.foreign;
      }
    } catch (const config::BadValue& error) {
      if (tally.damaged++ == 0) {
        tally.first_damage = fmt::format("{}:{}: the line {}", file, number, error.what());
      }
    }
  }
  return tally;
}

void read_log_file(const std::string& path, LoggedUpstreams& upstreams,
                   std::vector<std::string>& notes) {
  const std::string file = path == "-" ? "standard input" : path;
  std::ifstream opened;
  if (path != "-") {
    opened.open(path, std::ios::binary);
  }
  std::istream& input = path == "-" ? std::cin : opened;
  const LineTally tally = read_log_lines(input, file, upstreams);
  if ((path != "-" && !opened.is_open()) || input.bad()) {
    throw config::BadFile{
        fmt::format("{}: cannot be read: {}", file, std::generic_category().message(errno))};
  }
  // Rates from what is left of a badly damaged log would be too low.
  if (tally.damaged > 1 + tally.requests / 100) {
    throw config::BadFile{fmt::format("{}; {} lines of {} are damaged, so give the log unchanged",
                                      tally.first_damage, tally.damaged,
                                      tally.damaged + tally.requests)};
  }
  if (tally.requests == 0 && tally.foreign + tally.damaged > 0) {
    throw config::BadFile{
        file +
        ": has no line of Seawall's access log, which is one JSON object for each line, in UTF-8. "
        "If it is compressed, use: zcat FILE | seawall scenario --access-log -"};
  }
  if (tally.damaged > 0) {
    notes.push_back(
        fmt::format("{}; skipped {} damaged in all", tally.first_damage, tally.damaged));
  }
  if (tally.foreign > 0) {
    notes.push_back(fmt::format("{}: skipped {} of {} lines as not the access log's", file,
                                tally.foreign, tally.foreign + tally.damaged + tally.requests));
  }
}

}  // namespace

workload::Workload read_access_log(std::span<const std::string> files,
                                   std::vector<std::string>& notes) {
  LoggedUpstreams upstreams;
  for (const std::string& file : files) {
    read_log_file(file, upstreams, notes);
  }
  workload::Workload all;
  for (auto& [name, upstream] : upstreams) {
    all.upstreams.push_back(upstream.finish(name));
  }
  return all;
}

}  // namespace seawall::rehearsal
