// Figures and lists as a person reads them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/time.hpp"

namespace seawall::admin::findings::words {

/// A finding names this many operations, routes or replicas at most.
inline constexpr std::size_t most_named = 3;

/// Never "0%" for some, nor "100%" for less than all.
[[nodiscard]] std::string percent(double share);
/// "0.4 ms", "12 ms", "4.1 s", "3 min".
[[nodiscard]] std::string time(Duration span);
/// To the whole second.
[[nodiscard]] std::string age(Duration span);
/// "1 request", "2 requests".
[[nodiscard]] std::string counted(std::uint64_t count, std::string_view noun);
/// "a", "a and b", "a, b, c and 4 more".
[[nodiscard]] std::string list(const std::vector<std::string>& names);

}  // namespace seawall::admin::findings::words
