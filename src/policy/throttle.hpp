// The client-side adaptive throttle, for one criticality.
#pragma once

#include <cstdint>

#include <seawall/options.hpp>

#include "base/random.hpp"
#include "base/sliding_counts.hpp"

namespace seawall::engine {

/// Refuses with probability max(0, (requests - k x accepts) / (requests + 1)). Requests are its own
/// refusals and the calls that were accepted or refused as overload; what other mechanisms
/// refuse, and failures that are the breaker's business, are left out. Not thread-safe.
class Throttle {
 public:
  struct Answers {
    std::int64_t accepts = 0;
    std::int64_t overloads = 0;
  };

  void configure(const ThrottleOptions& options) noexcept;

  [[nodiscard]] bool admit(Random& random, TimePoint now) noexcept;
  void add_accepts(std::int64_t count, TimePoint at) noexcept;
  void add_overload(TimePoint now) noexcept;
  void reset() noexcept;

  /// Whether it may refuse anything at `now`.
  [[nodiscard]] bool active(TimePoint now) noexcept;

  /// Whether the overloads are below half of the share at which it begins to refuse.
  [[nodiscard]] bool calm(TimePoint now) noexcept;
  /// Those in its window.
  [[nodiscard]] Answers answers(TimePoint now) noexcept;

  /// As of the last change.
  [[nodiscard]] double refusal_probability() const noexcept;

 private:
  enum : std::size_t { requests, accepts, overloads };

  ThrottleOptions options_;
  SlidingCounts<3> counts_{options_.window};
  TimePoint last_overload_ = TimePoint::min();
  TimePoint last_admitted_ = TimePoint::min();
  bool accepted_since_overload_ = false;
};

}  // namespace seawall::engine
