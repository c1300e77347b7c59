// Whose calls are failing.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

#include <seawall/units.hpp>

#include "base/time.hpp"

namespace seawall::engine {

/// Sorts calls by one property, such as their caller, and tells whether the failures are confined
/// to some of its values. A value that keeps failing is a suspect. If the calls of the others fail
/// often too, the failures are widespread, and the property explains nothing. Not thread-safe.
class Suspects {
 public:
  using Value = std::uint64_t;

  void add_failure(Value value, TimePoint now) noexcept;
  /// `failure_rate` is the share of failures at which calls are refused.
  void add_success(Value value, Ratio failure_rate, TimePoint now) noexcept;
  void clear() noexcept;

  /// Whether the failures are confined to other values than this one.
  [[nodiscard]] bool clears(Value value, TimePoint now) const noexcept;
  /// Whether this value keeps failing while others succeed.
  [[nodiscard]] bool singles_out(Value value, TimePoint now) const noexcept;

  /// Zero if the failures are widespread.
  [[nodiscard]] int count() const noexcept;
  /// The suspect that failed last.
  [[nodiscard]] std::optional<Value> latest() const noexcept { return latest_; }

 private:
  struct Entry {
    Value value = 0;
    TimePoint failed_at{};
    /// Failures less successes, within bounds. An entry with none is free.
    int strikes = 0;
    bool succeeded_last = false;
  };

  /// More values than this that fail at once count as widespread.
  static constexpr std::size_t capacity = 64;

  [[nodiscard]] std::size_t index_of(Value value) const noexcept;
  [[nodiscard]] bool is_suspect(Value value) const noexcept;
  [[nodiscard]] bool widespread() const noexcept;

  std::array<Entry, capacity> entries_{};
  std::size_t size_ = 0;
  /// It is never cleared, so that there is always somebody whose calls probe for a recovery.
  std::optional<Value> latest_;
  /// Rises with the failures of values that are not suspects, and falls with their successes.
  double spread_ = 0;
  TimePoint others_succeeded_at_ = TimePoint::min();
};

}  // namespace seawall::engine
