// A dependency's breakers, throttles and retry budgets, shared between threads.
#pragma once

#include <array>
#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "base/check.hpp"
#include "base/criticality.hpp"
#include "base/relaxed_atomic.hpp"
#include "base/sharded.hpp"
#include "guard/counters.hpp"
#include "policy/circuit.hpp"
#include "policy/retry_budget.hpp"

namespace seawall::engine {

/// A call must pass two circuits: its operation's, and the whole dependency's. The latter counts
/// only failures of the connection and failures that span operations, and is the one that an
/// operator forces.
///
/// All share one lock, which the common case does not take. While both circuits are calm a success
/// is only counted, and the counts are flushed into the windows periodically and before a failure
/// is judged.
class Gate {
 public:
  /// Permission for one attempt. One that is released unused frees its probe slots.
  class Permit {
   public:
    Permit() noexcept = default;
    Permit(const Permit&) = delete;
    Permit& operator=(const Permit&) = delete;
    ~Permit() { release(); }

    void release() noexcept {
      if (gate_ != nullptr && (own_.is_probe() || shared_.is_probe())) {
        gate_->give_back(*this);
      }
      gate_ = nullptr;
    }

    /// Whether a breaker has changed state since this was issued.
    [[nodiscard]] bool outdated() const noexcept {
      return gate_ != nullptr &&
             (gate_->whole_.generation != shared_.breaker.generation ||
              gate_->scope_of(call_.operation).generation != own_.breaker.generation);
    }

   private:
    friend class Gate;

    Gate* gate_ = nullptr;
    CallTraits call_;
    /// Of the operation's circuit, and of the whole dependency's.
    Circuit::Permit own_;
    Circuit::Permit shared_;
  };

  struct AttemptResult {
    Outcome outcome = Outcome::ignored;
    Duration latency{};
    Criticality criticality = Criticality::critical;
    /// The concurrency limit is dealing with an overload.
    bool limited = false;
    /// It is judged as a timeout, and its caller got a success all the same.
    bool late_success = false;
    /// Another attempt will decide how the call ends, so this one counts only if it is a probe.
    bool superseded = false;
  };

  struct Status {
    BreakerState breaker = BreakerState::closed;
    bool throttled = false;
    /// Only for an operation.
    std::string cause{};
  };

  /// The operation is unset for an event of the whole dependency.
  using Listener = std::function<void(Event, std::optional<OperationId>, CallerId)>;

  Gate(Counters& counters, Listener notify);

  /// A change of a breaker's state that this brings about causes an event only if `announce`.
  void configure(const GuardOptions& options, TimePoint now, bool announce = true);
  /// Makes the id that of a new operation. Every id but the first needs this before its first use.
  void forget(OperationId id);

  /// `permit` must be empty.
  [[nodiscard]] std::optional<Refusal> admit(Permit& permit, const CallTraits& call,
                                             Criticality criticality, Random& random,
                                             TimePoint now) {
    SEAWALL_DEBUG_CHECK(permit.gate_ == nullptr);
    const OperationScope& scope = scope_of(call.operation);
    permit.call_ = call;
    permit.own_ = {.breaker = {.generation = scope.calm_generation}};
    permit.shared_ = {.breaker = {.generation = whole_.calm_generation}};
    if (permit.own_.breaker.generation != 0 && permit.shared_.breaker.generation != 0 &&
        now < scope.next_flush.get()) {
      permit.gate_ = this;
      return std::nullopt;
    }
    return admit_locked(permit, criticality, random, now);
  }

  /// Counts an attempt as ended, and uses up its permit. Without a permit it is only counted.
  /// Returns whether it failed as its caller's or its resource's calls do, while others succeed.
  bool settle(Permit& permit, const AttemptResult& result, unsigned shard, Random& random,
              TimePoint now) {
    OperationScope& scope = scope_of(permit.call_.operation);
    if (result.outcome != Outcome::success || permit.gate_ == nullptr ||
        permit.own_.breaker.generation != scope.calm_generation ||
        permit.shared_.breaker.generation != whole_.calm_generation ||
        now >= scope.next_flush.get() || result.latency > slow_call_.get()) {
      return record(permit, result, shard, random, now);
    }
    counters_.add(shard, nth(Count::fast_path_successes, result.criticality));
    scope.successes[shard][static_cast<std::size_t>(result.criticality)].fetch_add(
        1, std::memory_order_relaxed);
    permit.release();
    return false;
  }

  /// Takes one retry or hedge from the dependency's budget, or else from the operation's own.
  [[nodiscard]] bool try_spend(OperationId operation, TimePoint now);

  /// What is left of the cool-down; zero unless a breaker is open for this call.
  [[nodiscard]] Duration open_for(const CallTraits& call, TimePoint now);
  /// Whether no call of the operation may be refused.
  [[nodiscard]] bool healthy(OperationId operation) const noexcept {
    return !whole_.restricting && !scope_of(operation).restricting;
  }
  /// Whether the dependency has just said that it is overloaded.
  [[nodiscard]] bool overloaded(TimePoint now) const noexcept {
    return now < overloaded_until_.get();
  }

  /// That of the whole dependency's circuit, or what holds for every operation in use.
  [[nodiscard]] Status status(TimePoint now);
  [[nodiscard]] Status status(OperationId operation, TimePoint now);

 private:
  using Lock = std::unique_lock<std::mutex>;

  /// What is kept for the whole dependency, and for each operation. Only the atomics may be read
  /// without the lock.
  struct Scope {
    /// The breaker's generation while the circuit is calm, and otherwise 0. It is one word so that
    /// a call admitted under one state never gets a permit of the next.
    RelaxedAtomic<std::uint32_t> calm_generation;
    RelaxedAtomic<std::uint32_t> generation;
    RelaxedAtomic<bool> restricting;
    RelaxedAtomic<TimePoint> next_flush{TimePoint::min()};

    alignas(cache_line) Circuit circuit;
    Circuit::Change last_change;
    RetryBudget budget{{}};
    TimePoint flushed_at = TimePoint::min();
    std::array<std::uint64_t, criticality_levels> flushed_successes{};
  };

  struct OperationScope : Scope {
    Sharded<std::array<std::atomic<std::uint64_t>, criticality_levels>> successes;
    /// Whether the last call to end was accepted, or none has ended.
    bool doing_well = true;
  };

  [[nodiscard]] OperationScope& scope_of(OperationId id) const noexcept { return *operations_[id]; }
  [[nodiscard]] std::optional<Refusal> admit_locked(Permit& permit, Criticality criticality,
                                                    Random& random, TimePoint now);
  bool record(Permit& permit, const AttemptResult& result, unsigned shard, Random& random,
              TimePoint now);
  void give_back(const Permit& permit) noexcept;
  void configure(OperationScope& scope, TimePoint now);
  void flush(OperationScope& scope, TimePoint now);
  [[nodiscard]] static std::int64_t flush_successes(Scope& scope, const auto& total_of);
  [[nodiscard]] std::array<std::optional<Circuit::Change>, 2> publish(Scope& scope, TimePoint now);
  void publish_and_announce(Lock lock, OperationId operation, TimePoint now);
  void announce(const Circuit::Change& change, std::optional<OperationId> operation,
                TimePoint now) const;

  Counters& counters_;
  RelaxedAtomic<TimePoint> overloaded_until_{TimePoint::min()};
  RelaxedAtomic<Duration> slow_call_{forever};
  std::array<std::unique_ptr<OperationScope>, most_operations> operations_;
  Scope whole_;

  std::mutex mutex_;
  BreakerOptions breaker_options_;
  ThrottleOptions throttle_options_;
  RetryOptions retry_options_;
  Duration flush_interval_{};
  std::uint64_t flushed_calls_ = 0;
  int operations_used_ = 0;
  /// The operation of the last call to end, if that failed.
  std::optional<OperationId> last_failed_;
  Listener notify_;
};

}  // namespace seawall::engine
