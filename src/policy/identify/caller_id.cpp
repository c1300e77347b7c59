#include "policy/identify/caller_id.hpp"

#include <cstdio>
#include <random>

namespace seawall::engine {

const HashKey& process_hash_key() {
  static const HashKey key = [] {
    std::random_device device;
    std::uniform_int_distribution<std::uint64_t> word;
    return HashKey{word(device), word(device)};
  }();
  return key;
}

CallerLabel::CallerLabel(CallerId caller) noexcept {
  if (caller != anonymous_caller) {
    std::snprintf(digits_.data(), digits_.size(), "%08x", static_cast<std::uint32_t>(caller));
  }
}

}  // namespace seawall::engine
