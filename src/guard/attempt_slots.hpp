// The attempts of one call.
#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <ranges>

#include "guard/attempt_state.hpp"

namespace seawall::engine {

/// Storage for the attempts that may exist at once.
class AttemptSlots {
 public:
  [[nodiscard]] bool has(AttemptId id) const noexcept { return slots_[id].has_value(); }
  /// The ids in use, lowest first.
  [[nodiscard]] auto ids() const noexcept {
    return std::views::iota(AttemptId{0}, AttemptId{max_parallel_attempts}) |
           std::views::filter([this](AttemptId id) { return has(id); });
  }
  /// The lowest id not in use. There must be one.
  [[nodiscard]] AttemptId vacancy() const noexcept {
    return static_cast<AttemptId>(std::find(slots_.begin(), slots_.end(), std::nullopt) -
                                  slots_.begin());
  }

  [[nodiscard]] AttemptState& operator[](AttemptId id) noexcept { return *slots_[id]; }
  [[nodiscard]] const AttemptState& operator[](AttemptId id) const noexcept { return *slots_[id]; }
  AttemptState& add(AttemptId id) noexcept { return slots_[id].emplace(); }
  void remove(AttemptId id) noexcept { slots_[id].reset(); }

 private:
  std::array<std::optional<AttemptState>, max_parallel_attempts> slots_;
};

}  // namespace seawall::engine
