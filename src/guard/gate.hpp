// A dependency's breaker, throttle and retry budget, shared between threads.
#pragma once

#include <array>
#include <functional>
#include <mutex>
#include <optional>

#include "base/check.hpp"
#include "base/criticality.hpp"
#include "base/relaxed_atomic.hpp"
#include "guard/counters.hpp"
#include "policy/breaker.hpp"
#include "policy/retry_budget.hpp"
#include "policy/throttle.hpp"

namespace seawall::engine {

struct Refusal {
  Reason reason = Reason::shed;
  /// `forever` if it is not known.
  Duration retry_after = forever;
};

/// The three share one lock, which the common cases do not take. While the gate is `healthy` a
/// success is only counted, and the counts are flushed into the windows periodically and before any
/// decision. While the breaker is open a refusal is one atomic load.
class Gate {
 public:
  /// Permission for one attempt. One that is released unused frees its probe slot.
  class Permit {
   public:
    Permit() noexcept = default;
    Permit(const Permit&) = delete;
    Permit& operator=(const Permit&) = delete;
    ~Permit() { release(); }

    void release() noexcept {
      if (gate_ != nullptr && breaker_permit_.probe_round != 0) {
        gate_->give_back(breaker_permit_);
      }
      gate_ = nullptr;
    }

    /// Whether the breaker has changed state since this was issued.
    [[nodiscard]] bool outdated() const noexcept {
      return gate_ != nullptr && gate_->generation_.get() != breaker_permit_.generation;
    }

   private:
    friend class Gate;

    Gate* gate_ = nullptr;
    Breaker::Permit breaker_permit_;
  };

  struct AttemptResult {
    Outcome outcome = Outcome::ignored;
    Duration latency{};
    Criticality criticality = Criticality::critical;
    /// The concurrency limit is dealing with an overload.
    bool limited = false;
    /// It is judged as a timeout, and its caller got a success all the same.
    bool late_success = false;
  };

  Gate(Counters& counters, std::function<void(Event)> notify);

  /// A change of the breaker's state that this brings about causes an event only if `announce`.
  void configure(const GuardOptions& options, TimePoint now, bool announce = true);

  /// `permit` must be empty.
  [[nodiscard]] std::optional<Refusal> admit(Permit& permit, Criticality criticality,
                                             Random& random, TimePoint now) {
    SEAWALL_DEBUG_CHECK(permit.gate_ == nullptr);
    if (const std::uint32_t generation = healthy_generation_.get();
        generation != 0 && now < next_flush_.get()) {
      permit.gate_ = this;
      permit.breaker_permit_ = {.generation = generation};
      return std::nullopt;
    }
    if (const Duration wait = open_for(now); wait > 0s) {
      return Refusal{.reason = Reason::breaker_open, .retry_after = wait};
    }
    return admit_locked(permit, criticality, random, now);
  }

  /// Counts an attempt as ended, and uses up its permit. Without a permit it is only counted.
  void settle(Permit& permit, const AttemptResult& result, unsigned shard, Random& random,
              TimePoint now) {
    if (result.outcome == Outcome::success && permit.gate_ != nullptr &&
        permit.breaker_permit_.generation == healthy_generation_.get() && now < next_flush_.get() &&
        result.latency <= slow_call_.get()) {
      counters_.add(shard, nth(Count::fast_path_successes, result.criticality));
      permit.release();
    } else {
      record(permit, result, shard, random, now);
    }
  }

  /// Takes one retry or hedge from the budget.
  [[nodiscard]] bool try_spend(TimePoint now);

  /// What is left of the breaker's cool-down; zero unless it is open.
  [[nodiscard]] Duration open_for(TimePoint now) const noexcept {
    return between(now, open_until_.get());
  }
  /// Whether the breaker is `settled` and no throttle is active.
  [[nodiscard]] bool healthy() const noexcept { return healthy_generation_.get() != 0; }
  /// Whether the dependency has just said that it is overloaded.
  [[nodiscard]] bool overloaded(TimePoint now) const noexcept {
    return now < overloaded_until_.get();
  }

  /// Half open once the cool-down is over, even if no call has come to probe.
  [[nodiscard]] BreakerState state(TimePoint now);

 private:
  using Lock = std::unique_lock<std::mutex>;

  [[nodiscard]] std::optional<Refusal> admit_locked(Permit& permit, Criticality criticality,
                                                    Random& random, TimePoint now);
  void record(Permit& permit, const AttemptResult& result, unsigned shard, Random& random,
              TimePoint now);
  [[nodiscard]] bool merely_overloaded(const AttemptResult& result, TimePoint now) const noexcept;
  void give_back(Breaker::Permit breaker_permit) noexcept;
  [[nodiscard]] Throttle& throttle(Criticality criticality) noexcept;
  [[nodiscard]] Lock flush(TimePoint now);
  void publish(Lock lock, TimePoint now, bool announce = true);

  Counters& counters_;
  /// The breaker's generation while the gate is healthy, and otherwise 0. It is one word so that a
  /// call admitted under one state never gets a permit of the next.
  RelaxedAtomic<std::uint32_t> healthy_generation_;
  RelaxedAtomic<std::uint32_t> generation_;
  RelaxedAtomic<TimePoint> open_until_{TimePoint::min()};
  RelaxedAtomic<TimePoint> overloaded_until_{TimePoint::min()};
  RelaxedAtomic<TimePoint> next_flush_{TimePoint::min()};
  RelaxedAtomic<Duration> slow_call_{forever};

  alignas(cache_line) std::mutex mutex_;
  Breaker breaker_{{}};
  std::array<Throttle, criticality_levels> throttles_;
  RetryBudget budget_{{}};
  BreakerState announced_ = BreakerState::closed;
  Duration flush_interval_{};
  TimePoint flushed_at_ = TimePoint::min();
  std::uint64_t flushed_calls_ = 0;
  std::array<std::uint64_t, criticality_levels> flushed_successes_{};
  TimePoint last_success_ = TimePoint::min();
  std::function<void(Event)> notify_;
};

}  // namespace seawall::engine
