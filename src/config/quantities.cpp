#include "config/quantities.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <limits>
#include <span>

#include <fmt/core.h>

#include "config/diagnostics.hpp"

namespace seawall::config {
namespace {

struct Unit {
  std::string_view name;
  double size;
};

constexpr auto time_units = std::to_array<Unit>({
    {"ns", 1},
    {"us", 1e3},
    {"ms", 1e6},
    {"s", 1e9},
    {"sec", 1e9},
    {"second", 1e9},
    {"m", 60e9},
    {"min", 60e9},
    {"minute", 60e9},
    {"h", 3600e9},
    {"hour", 3600e9},
    {"d", 86400e9},
    {"day", 86400e9},
});

constexpr auto size_units = std::to_array<Unit>({
    {"", 1},
    {"b", 1},
    {"kb", 1e3},
    {"mb", 1e6},
    {"gb", 1e9},
    {"kib", 1 << 10},
    {"mib", 1 << 20},
    {"gib", 1 << 30},
    // As Kubernetes writes them.
    {"ki", 1 << 10},
    {"mi", 1 << 20},
    {"gi", 1 << 30},
});

/// Ten years, in nanoseconds: far from overflow, even after it has been added to a clock's reading.
constexpr double longest_duration = 3650 * 86400e9;

std::optional<double> size_of(std::string_view name, std::span<const Unit> units) {
  const auto unit = std::ranges::find(units, name, &Unit::name);
  return unit == units.end() ? std::nullopt : std::optional{unit->size};
}

/// Removes a number, and the spaces round it, from the front of `text`.
std::optional<double> take_number(std::string_view& text) {
  text = trimmed(text);
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc{} || !std::isfinite(number)) {
    return std::nullopt;
  }
  text = trimmed(text.substr(end - text.data()));
  return number;
}

std::optional<double> as_number(std::string_view text) {
  const auto number = take_number(text);
  return text.empty() ? number : std::nullopt;
}

std::optional<double> as_nanoseconds(std::string_view text) {
  double total = 0;
  do {
    const auto count = take_number(text);
    const auto name = text.substr(0, text.find_first_of("0123456789. "));
    // "ms" is a unit of its own; "mins" and "seconds" are plurals.
    const bool plural = name.size() > 3 && name.ends_with('s');
    const auto unit = size_of(name.substr(0, name.size() - (plural ? 1 : 0)), time_units);
    if (!count || *count < 0 || !unit) {
      return std::nullopt;
    }
    total += *count * *unit;
    text.remove_prefix(name.size());
  } while (!text.empty());
  return total;
}

Duration to_duration(double nanoseconds) {
  if (nanoseconds > longest_duration) {
    throw BadValue{"must be at most ten years"};
  }
  return Duration{std::llround(nanoseconds)};
}

[[noreturn]] void expected(std::string_view what, std::string_view text) {
  throw BadValue{fmt::format("must be {}, not {}", what, quote(text))};
}

}  // namespace

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view blank = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(blank), text.size()));
  return text.substr(0, text.find_last_not_of(blank) + 1);
}

std::optional<bool> as_switch(std::string_view text) {
  const auto word = lower_case(trimmed(text));
  if (word == "true" || word == "on" || word == "yes") {
    return true;
  }
  if (word == "false" || word == "off" || word == "no") {
    return false;
  }
  return std::nullopt;
}

bool parse_switch(std::string_view text) {
  const auto on = as_switch(text);
  if (!on) {
    expected("true or false", text);
  }
  return *on;
}

double parse_number(std::string_view text) {
  const auto number = as_number(text);
  if (!number) {
    expected("a number", text);
  }
  return *number;
}

int parse_integer(std::string_view text) {
  const auto number = as_number(text);
  if (!number || *number != std::floor(*number)) {
    expected("a whole number", text);
  }
  constexpr double most = std::numeric_limits<int>::max();
  return static_cast<int>(std::clamp(*number, -most, most));
}

int parse_integer(std::string_view text, int least, int most) {
  const int number = parse_integer(text);
  if (number < least || number > most) {
    throw BadValue{fmt::format("must be from {} to {}", least, most)};
  }
  return number;
}

Duration parse_duration(std::string_view text) {
  text = trimmed(text);
  if (text.starts_with('-')) {
    throw BadValue{"must not be negative"};
  }
  if (const auto bare = as_number(text)) {
    if (*bare == 0) {
      return Duration::zero();
    }
    throw BadValue{fmt::format(R"(needs a unit; did you mean "{0}ms" or "{0}s"?)", *bare)};
  }
  const auto nanoseconds = as_nanoseconds(text);
  if (!nanoseconds) {
    expected("a duration such as 250ms, 1.5s, 10min, 2h or 7d", text);
  }
  return to_duration(*nanoseconds);
}

Duration parse_duration_within(std::string_view text, Duration least, Duration most) {
  const Duration span = parse_duration(text);
  if (span < least || span > most) {
    throw BadValue{
        fmt::format("must be from {} to {}", format_duration(least), format_duration(most))};
  }
  return span;
}

std::string format_duration(Duration span) {
  const double seconds = std::chrono::duration<double>{span}.count();
  const auto in = [](double count, std::string_view unit) {
    return count < 100 ? fmt::format("{:.3g} {}", count, unit)
                       : fmt::format("{:.0f} {}", count, unit);
  };
  if (seconds < 1) {
    return in(std::round(seconds * 1e6) / 1e3, "ms");
  }
  if (std::fmod(seconds, 3600) == 0) {
    return in(seconds / 3600, "h");
  }
  return seconds < 600 ? in(seconds, "s") : in(seconds / 60, "min");
}

Duration parse_socket_timeout(std::string_view text) {
  return parse_duration_within(text, std::chrono::milliseconds{1}, std::chrono::hours{24});
}

Ratio parse_ratio(std::string_view text) {
  auto rest = text;
  const auto number = take_number(rest);
  if (number && rest.empty() && *number != 0) {
    const double percent = *number < 1 ? *number * 100 : *number;
    throw BadValue{fmt::format(R"(needs a percent sign; did you mean "{:g}%"?)", percent)};
  }
  if (!number || (rest != "%" && !rest.empty())) {
    expected("a percentage such as 10%", text);
  }
  return Ratio{*number / 100};
}

Ratio parse_share(std::string_view text) {
  const Ratio share = parse_ratio(text);
  if (share < Ratio{0} || share > Ratio{1}) {
    throw BadValue{"must be from 0% to 100%"};
  }
  return share;
}

Percentile parse_percentile(std::string_view text) {
  const auto rank = lower_case(text).starts_with('p') ? as_number(text.substr(1)) : std::nullopt;
  if (!rank) {
    expected("a percentile such as p95", text);
  }
  return Percentile{*rank};
}

Rate parse_rate(std::string_view text) {
  auto rest = text;
  const auto count = take_number(rest);
  if (count && rest.empty()) {
    throw BadValue{fmt::format(R"(needs a period; did you mean "{0}/s" or "{0}/min"?)", *count)};
  }
  std::optional<double> period;
  if (rest.starts_with('/')) {
    rest = trimmed(rest.substr(1));
    period = rest.find_first_of("0123456789") == std::string_view::npos ? size_of(rest, time_units)
                                                                        : as_nanoseconds(rest);
  }
  if (!count || !period) {
    expected("a rate such as 500/s, 1000/min or 20/10s", text);
  }
  return Rate{*count, to_duration(*period)};
}

std::size_t parse_size(std::string_view text, std::size_t least, std::size_t most) {
  auto rest = text;
  const auto count = take_number(rest);
  const auto unit = size_of(lower_case(rest), size_units);
  if (!count || !unit) {
    expected("a size such as 512B, 64KiB or 10MiB", text);
  }
  const double bytes = *count * *unit;
  if (bytes < static_cast<double>(least) || bytes > static_cast<double>(most)) {
    throw BadValue{fmt::format("must be from {}KiB to {}MiB", least >> 10, most >> 20)};
  }
  return static_cast<std::size_t>(bytes);
}

}  // namespace seawall::config
