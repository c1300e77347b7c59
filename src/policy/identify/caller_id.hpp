// Turns what identifies a caller into an id that reveals nothing of it.
#pragma once

#include <array>
#include <string_view>

#include "base/ids.hpp"
#include "base/keyed_hash.hpp"

namespace seawall::engine {

/// Drawn at random, once in each process. For drivers: the engine itself never asks for it.
[[nodiscard]] const HashKey& process_hash_key();

/// The anonymous caller if `identity` is empty.
[[nodiscard]] inline CallerId caller_id(const HashKey& key, std::string_view identity) noexcept {
  return identity.empty() ? anonymous_caller : keyed_hash(key, identity);
}

/// How events show a caller: eight hex digits, or nothing for the anonymous one.
class CallerLabel {
 public:
  explicit CallerLabel(CallerId caller) noexcept;

  [[nodiscard]] std::string_view text() const noexcept { return digits_.data(); }

 private:
  std::array<char, 9> digits_{};
};

}  // namespace seawall::engine
