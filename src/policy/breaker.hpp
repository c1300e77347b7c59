// The circuit breaker.
#pragma once

#include <bitset>
#include <cstdint>
#include <optional>

#include <seawall/options.hpp>

#include "base/random.hpp"
#include "base/sliding_counts.hpp"

namespace seawall::engine {

/// Closed, it watches the rates of failed and of slow calls. Open, it refuses until a cool-down
/// has passed. Half open, it lets a few probes decide. Not thread-safe.
class Breaker {
 public:
  /// Proof of admission, to be handed back once.
  struct Permit {
    /// Changes with the state, so that an attempt admitted under one state cannot affect the next.
    /// Never 0 in a permit that was issued.
    std::uint32_t generation = 0;
    /// Not zero if the attempt holds a probe slot. It changes when the probes in flight time out.
    std::uint32_t probe_round = 0;
  };

  /// What it had seen when it last opened or closed by itself. Empty if something else did that.
  struct Evidence {
    std::int64_t calls = 0;
    std::int64_t failures = 0;
    std::int64_t slow = 0;
    /// The calls were probes, of which a slow one counts as a failure.
    bool probing = false;
  };

  explicit Breaker(const BreakerOptions& options) noexcept;

  void configure(const BreakerOptions& options, TimePoint now) noexcept;
  /// Forgets all that it has seen. A forced state stays.
  void reset(TimePoint now) noexcept;

  [[nodiscard]] std::optional<Permit> admit(Random& random, TimePoint now) noexcept;
  void record(Permit permit, Outcome outcome, Duration latency, Random& random,
              TimePoint now) noexcept;

  /// For a permit whose attempt says nothing about the dependency.
  void give_back(Permit permit) noexcept;

  /// Prompt successes that ended while `calm()`, in bulk.
  void add_successes(std::int64_t count, TimePoint at) noexcept;

  [[nodiscard]] bool admits_all() const noexcept {
    return state_ == BreakerState::closed && !ramping_;
  }
  /// Whether it admits all, and the rates are below half of those that open it.
  [[nodiscard]] bool calm() const noexcept;

  [[nodiscard]] const BreakerOptions& options() const noexcept { return options_; }
  [[nodiscard]] BreakerState state() const noexcept { return state_; }
  [[nodiscard]] std::uint32_t generation() const noexcept { return generation_; }
  [[nodiscard]] const Evidence& evidence() const noexcept { return evidence_; }
  /// While open, the end of the cool-down; `never` if it was forced open.
  [[nodiscard]] TimePoint open_until() const noexcept { return open_until_; }

 private:
  enum : std::size_t { calls, failures, slow_calls };

  /// The last time for which nothing succeeded, by when the calls began.
  struct Outage {
    TimePoint from = TimePoint::min();
    TimePoint until = TimePoint::min();
    std::int64_t successes_since = 0;
  };

  [[nodiscard]] bool automatic() const noexcept;
  [[nodiscard]] bool over_threshold(double part = 1) const noexcept;
  [[nodiscard]] bool still_failing() const noexcept;
  void note_successes(std::int64_t count, TimePoint began) noexcept;
  [[nodiscard]] bool in_past_outage(TimePoint began) const noexcept;
  [[nodiscard]] std::optional<Permit> take_probe_slot(int slots, TimePoint now) noexcept;
  [[nodiscard]] std::optional<Permit> admit_while_ramping(Random& random, TimePoint now) noexcept;
  void record_probe(bool passed, Random& random, TimePoint now) noexcept;
  void open(Random& random, TimePoint now) noexcept;
  void enter(BreakerState state, TimePoint now) noexcept;

  BreakerOptions options_;
  SlidingCounts<3> window_;
  /// One bit for each of the latest calls, the last lowest: set if it failed or was slow.
  std::bitset<10> latest_;
  Outage outage_;
  TimePoint last_success_began_ = TimePoint::min();

  BreakerState state_ = BreakerState::closed;
  std::uint32_t generation_ = 1;
  TimePoint entered_ = TimePoint::min();
  TimePoint open_until_ = never;
  Evidence evidence_;
  int reopenings_ = 0;
  bool ramping_ = false;

  std::uint32_t probe_round_ = 1;
  int probe_slots_taken_ = 0;
  TimePoint last_probe_{};
  int probes_passed_ = 0;
  int probes_failed_ = 0;
};

}  // namespace seawall::engine
