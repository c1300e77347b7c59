// The HTTP statuses by which a server says that it has not acted on a request.
#pragma once

#include <algorithm>
#include <array>

namespace seawall::engine {

/// Whether `status` asks for the same request again: elsewhere, later, or with credentials.
[[nodiscard]] constexpr bool asks_again(int status) noexcept {
  constexpr std::array statuses{307, 308, 401, 407, 408, 421, 425, 426, 428, 429, 511};
  return std::ranges::count(statuses, status) > 0;
}

}  // namespace seawall::engine
