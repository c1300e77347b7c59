// The attempts of one call.
#pragma once

#include <array>
#include <bit>
#include <memory>

#include "guard/attempt_state.hpp"

namespace seawall::engine {

/// Storage for the attempts that may exist at once. Nearly every call has one, so the others' room
/// is neither initialised nor visited.
class AttemptSlots {
 public:
  /// A set of ids, which is also the iterator over them.
  struct Ids {
    [[nodiscard]] Ids begin() const noexcept { return *this; }
    [[nodiscard]] static Ids end() noexcept { return {}; }
    [[nodiscard]] AttemptId operator*() const noexcept {
      return static_cast<AttemptId>(std::countr_zero(bits));
    }
    void operator++() noexcept { bits &= bits - 1; }
    bool operator==(const Ids&) const = default;

    unsigned bits = 0;
  };

  AttemptSlots() = default;
  AttemptSlots(const AttemptSlots&) = delete;
  AttemptSlots& operator=(const AttemptSlots&) = delete;
  ~AttemptSlots() {
    for (const AttemptId id : ids()) {
      remove(id);
    }
  }

  [[nodiscard]] bool has(AttemptId id) const noexcept { return (used_ >> id & 1) != 0; }
  /// The ids that are in use now, lowest first.
  [[nodiscard]] Ids ids() const noexcept { return {used_}; }
  /// The lowest id not in use. There must be one.
  [[nodiscard]] AttemptId vacancy() const noexcept { return *Ids{~used_}; }

  [[nodiscard]] AttemptState& operator[](AttemptId id) noexcept { return slots_[id].state; }
  [[nodiscard]] const AttemptState& operator[](AttemptId id) const noexcept {
    return slots_[id].state;
  }
  AttemptState& add(AttemptId id) noexcept {
    SEAWALL_DEBUG_CHECK(!has(id));
    used_ |= 1U << id;
    return *new (&slots_[id].state) AttemptState;
  }
  void remove(AttemptId id) noexcept {
    if (has(id)) {
      used_ &= ~(1U << id);
      std::destroy_at(&slots_[id].state);
    }
  }

 private:
  union Slot {
    // NOLINTBEGIN(modernize-use-equals-default): those would be deleted.
    Slot() noexcept {}
    ~Slot() {}
    // NOLINTEND(modernize-use-equals-default)
    AttemptState state;
  };

  unsigned used_ = 0;
  std::array<Slot, max_parallel_attempts> slots_;
};

}  // namespace seawall::engine
