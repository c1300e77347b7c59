#include <array>

#include <seawall/store/answer.hpp>

namespace seawall::store {

std::string_view to_string(Cause cause) noexcept {
  constexpr std::array names{"unavailable", "unknown", "refused", "taken"};
  return names[static_cast<std::size_t>(cause)];
}

}  // namespace seawall::store
