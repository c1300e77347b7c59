// Whether an operation fails on one replica, or wherever it is sent.
#pragma once

#include "base/relaxed_atomic.hpp"

namespace seawall::engine {

/// Thread-safe; a race misjudges one attempt at most.
class FailureSpread {
 public:
  void add_success() noexcept { failing_on_.update(none); }

  /// Returns whether the operation has failed on another replica too since its last success. Then
  /// the failure says nothing about this one.
  [[nodiscard]] bool add_failure(int replica) noexcept {
    const int before = failing_on_;
    const bool elsewhere = before != none && before != replica;
    failing_on_.update(elsewhere ? several : replica);
    return elsewhere;
  }

 private:
  static constexpr int none = -1;
  static constexpr int several = -2;

  RelaxedAtomic<int> failing_on_{none};
};

}  // namespace seawall::engine
