// The values whose `Result` or `Answer` would mislead as the condition of an `if`.
#pragma once

#include <type_traits>

#include <seawall/detail/standard.hpp>

namespace seawall::detail {

/// A `T` holds something until it is destroyed. In `if (acquire()) { ... }` that is before the
/// block.
template <class T>
inline constexpr bool is_held = false;

/// A `T` may itself say "no", which `if (ask()) { ... }` would take for a "yes".
template <class T>
inline constexpr bool may_say_no = std::is_enum_v<T>;

}  // namespace seawall::detail
