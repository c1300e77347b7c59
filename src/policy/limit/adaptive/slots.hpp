// Enforces a limit that need not be a whole number.
#pragma once

#include <algorithm>
#include <cmath>

#include "base/time.hpp"

namespace seawall::engine {

/// Under a limit of 2.25 two slots are always open, and a third is used for a quarter of the time:
/// after each use it rests. So guards that outnumber a service's workers can each have less than
/// one. Not thread-safe.
class Slots {
 public:
  [[nodiscard]] bool has_room(double limit, int load, TimePoint now) const noexcept {
    return load + 1 <= limit || (load < limit && debt_at(limit, load, now) <= 0);
  }

  /// Call it before the load changes. The last slot never rests for more than `longest_rest`.
  void pass_time(double limit, int load, double longest_rest, TimePoint now) noexcept {
    debt_ = std::clamp(debt_at(limit, load, now), 0.0, fraction_of(limit) * longest_rest);
    updated_ = now;
  }

 private:
  [[nodiscard]] static double fraction_of(double limit) noexcept {
    return std::isinf(limit) ? 0 : limit - std::floor(limit);
  }
  [[nodiscard]] double debt_at(double limit, int load, TimePoint now) const noexcept {
    const double in_use = load > limit ? 1 : 0;
    return debt_ + (in_use - fraction_of(limit)) * seconds_between(updated_, now);
  }

  /// Seconds for which the last slot has been used beyond its share.
  double debt_ = 0;
  TimePoint updated_ = never;
};

}  // namespace seawall::engine
