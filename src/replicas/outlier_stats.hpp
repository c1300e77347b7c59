// A replica's latest attempts, and whether they stand out from its peers'.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "base/relaxed_atomic.hpp"
#include "base/time.hpp"
#include "replicas/report.hpp"

namespace seawall::engine {

enum class EjectionCause : std::uint8_t {
  none,
  failures,    ///< Refused connections and transient errors, in a row.
  error_rate,  ///< Those and server faults, far more often than its peers.
  slowness,    ///< Timeouts or answers that are far slower than its peers', in a row.
};

/// Whether the attempt took several times what is usual for its operation.
[[nodiscard]] bool far_slower_than_usual(const ReplicaReport& report) noexcept;

/// Thread-safe and lock-free; reports that race may overwrite each other.
class OutlierStats {
 public:
  using Peers = std::span<const OutlierStats* const>;

  /// Returns the cause that `confirm` should now test. `run` is how many bad attempts it takes.
  [[nodiscard]] EjectionCause add(const ReplicaReport& report, int run, TimePoint now) noexcept;

  /// Tests what `add` suspected against some healthy peers.
  [[nodiscard]] EjectionCause confirm(EjectionCause suspected, Peers peers, int run,
                                      TimePoint now) const noexcept;

  /// Whether the latest attempt to end was free of errors.
  [[nodiscard]] bool doing_well() const noexcept { return (errors_ & 1U) == 0; }
  /// Whether a full memory of attempts holds no error, and the latest was not slow.
  [[nodiscard]] bool clean() const noexcept {
    return errors_ == 0 && errors_known_ == errors_kept && slow_run_ == 0;
  }

 private:
  struct Proportion;
  static constexpr unsigned errors_kept = 64;
  static constexpr unsigned paces_kept = 32;

  void add_error_bit(bool error) noexcept;
  [[nodiscard]] EjectionCause add_error(const ReplicaReport& report, int run,
                                        TimePoint now) noexcept;
  [[nodiscard]] EjectionCause add_pace(const ReplicaReport& report, int run,
                                       TimePoint now) noexcept;

  [[nodiscard]] Proportion errors(unsigned latest, unsigned skipped = 0) const noexcept;
  [[nodiscard]] Proportion paces_from(int bar, unsigned latest) const noexcept;
  [[nodiscard]] int pace(unsigned age) const noexcept;

  [[nodiscard]] bool fails_in_a_row(Peers peers, int run) const noexcept;
  [[nodiscard]] bool fails_more_than(Peers peers, int run) const noexcept;
  [[nodiscard]] bool slower_than(Peers peers, int run, TimePoint now) const noexcept;

  /// One bit an attempt, the latest lowest.
  RelaxedAtomic<std::uint64_t> errors_;
  RelaxedAtomic<unsigned> errors_known_;
  RelaxedAtomic<int> failure_run_;
  RelaxedAtomic<TimePoint> errors_since_;

  /// When the latest attempt that was served in about the usual time began.
  RelaxedAtomic<TimePoint> prompt_at_{TimePoint::min()};
  RelaxedAtomic<TimePoint> slow_since_;
  /// After a run of timeouts, others are not compared with this replica until this time.
  RelaxedAtomic<TimePoint> recovering_until_{TimePoint::min()};
  RelaxedAtomic<unsigned> slow_run_;
  RelaxedAtomic<std::uint64_t> paces_added_;
  /// A ring of latencies, each relative to what is usual for its operation.
  std::array<RelaxedAtomic<std::int8_t>, paces_kept> paces_;
};

}  // namespace seawall::engine
