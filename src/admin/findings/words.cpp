#include "admin/findings/words.hpp"

#include <algorithm>
#include <chrono>

#include <fmt/core.h>

namespace seawall::admin::findings::words {
namespace {

/// Two digits, or as many as come before the point.
std::string figure(double number) {
  return number < 10 ? fmt::format("{:.2g}", number) : fmt::format("{:.0f}", number);
}

}  // namespace

std::string percent(double share) {
  if (share > 0 && share < 0.001) {
    return "under 0.1%";
  }
  return share > 0.99 && share < 1 ? "over 99%" : figure(share * 100) + "%";
}

std::string time(Duration span) {
  const double seconds = engine::in_seconds(span);
  if (seconds < 0.9995) {
    return figure(seconds * 1000) + " ms";
  }
  if (seconds < 120) {
    return figure(seconds) + " s";
  }
  return seconds < 7200 ? fmt::format("{:.0f} min", seconds / 60) : figure(seconds / 3600) + " h";
}

std::string age(Duration span) {
  using std::chrono::seconds;
  return time(std::max(std::chrono::round<seconds>(span), seconds{1}));
}

std::string counted(std::uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string list(const std::vector<std::string>& names) {
  std::string text;
  for (std::size_t index = 0; index < std::min(names.size(), most_named); ++index) {
    text += index == 0 ? "" : index + 1 == names.size() ? " and " : ", ";
    text += names[index];
  }
  return names.size() > most_named ? fmt::format("{} and {} more", text, names.size() - most_named)
                                   : text;
}

}  // namespace seawall::admin::findings::words
