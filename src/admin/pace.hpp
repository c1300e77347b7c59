// Notices that requests have become slower than usual, or have stopped ending.
#pragma once

#include <cstdint>
#include <optional>

#include "base/time.hpp"

namespace seawall::admin {

/// Whether a wait is so far above the usual latency that a person would call it slow.
[[nodiscard]] bool is_slow(Duration wait, Duration usual);

/// Follows one operation, route or upstream.
class Pace {
 public:
  /// One interval of it.
  struct Reading {
    TimePoint at{};
    /// Of its answers. Unset if it gave none.
    std::optional<Duration> latency{};
    int in_flight = 0;
    /// How many in flight, on average, the requests that ended account for. Unset if none did.
    std::optional<double> accounted_for{};
  };

  struct Slowdown {
    TimePoint since{};
    Duration latency{};
    Duration usual{};
  };

  struct Stall {
    TimePoint since{};
    int in_flight = 0;
    /// No request at all has ended since.
    bool silent = true;
  };

  void add(const Reading& reading);

  [[nodiscard]] std::optional<Duration> usual_latency() const;
  /// False while the usual latency rests on too few answers, or only on the quickest.
  [[nodiscard]] bool learned() const;
  /// These two are as of the last reading, and unset until the state has lasted.
  [[nodiscard]] std::optional<Slowdown> slowdown() const;
  [[nodiscard]] std::optional<Stall> stall() const;

 private:
  void follow_latency(Duration latency);
  void follow_load(const Reading& reading);

  TimePoint now_{};
  /// A mean of logarithms, which one slow start hardly moves.
  double log_usual_ = 0;
  int readings_ = 0;
  Duration latency_{};
  TimePoint answered_at_{};
  std::optional<TimePoint> slow_since_;
  std::optional<Stall> stall_;
};

}  // namespace seawall::admin
