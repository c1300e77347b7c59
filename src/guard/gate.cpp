#include "guard/gate.hpp"

#include <algorithm>
#include <array>
#include <tuple>
#include <utility>
#include <vector>

namespace seawall::engine {
namespace {

/// How long the dependency counts as under pressure after it has said that it is overloaded.
constexpr Duration overload_memory = 1s;
/// Successes reach the windows at most this part of the shortest window late.
constexpr int flushes_in_a_window = 100;

}  // namespace

Gate::Gate(Counters& counters, Listener notify) : counters_(counters), notify_(std::move(notify)) {
  forget(0);
}

// Adds the successes that were only counted to a scope's windows, and returns their number.
std::int64_t Gate::flush_successes(Scope& scope, const auto& total_of) {
  std::int64_t all = 0;
  for (std::size_t level = 0; level < criticality_levels; ++level) {
    const std::uint64_t total = total_of(level);
    if (const auto count = static_cast<std::int64_t>(
            total - std::exchange(scope.flushed_successes[level], total))) {
      scope.circuit.add_successes(static_cast<Criticality>(level), count, scope.flushed_at);
      all += count;
    }
  }
  return all;
}

void Gate::configure(const GuardOptions& options, TimePoint now, bool announce) {
  std::vector<std::pair<Circuit::Change, std::optional<OperationId>>> changes;
  const auto publish_for = [&](Scope& scope, std::optional<OperationId> operation) {
    for (const auto& change : publish(scope, now)) {
      // A breaker that gives way to one that is forced open has not recovered.
      if (change && announce && (!operation || options.breaker.force != BreakerForce::open)) {
        changes.emplace_back(*change, operation);
      }
    }
  };

  Lock lock{mutex_};
  breaker_options_ = options.breaker;
  throttle_options_ = options.throttle;
  retry_options_ = options.retry;
  slow_call_.update(options.breaker.slow_call);
  flush_interval_ =
      std::min<Duration>({options.breaker.window, options.throttle.window, RetryBudget::window}) /
      flushes_in_a_window;
  whole_.circuit.configure(options.breaker, options.throttle, now);
  whole_.budget.configure(options.retry);
  publish_for(whole_, std::nullopt);
  for (OperationId id = 0; id < most_operations; ++id) {
    if (operations_[id]) {
      configure(scope_of(id), now);
      publish_for(scope_of(id), id);
    }
  }
  lock.unlock();
  for (const auto& [change, operation] : changes) {
    this->announce(change, operation, now);
  }
}

void Gate::configure(OperationScope& scope, TimePoint now) {
  BreakerOptions own = breaker_options_;
  own.enabled = own.enabled && own.force == BreakerForce::none;
  own.force = BreakerForce::none;
  scope.circuit.configure(own, throttle_options_, now);
  scope.budget.configure(retry_options_);
  scope.next_flush.update(TimePoint::min());
}

void Gate::forget(OperationId id) {
  const Lock lock{mutex_};
  if (!operations_[id]) {
    operations_[id] = std::make_unique<OperationScope>();
  }
  OperationScope& scope = scope_of(id);
  const TimePoint last_used = scope.flushed_at;
  if (last_used != TimePoint::min()) {
    flush(scope, last_used);
    --operations_used_;
  }
  configure(scope, last_used);
  scope.circuit.reset(last_used);
  scope.budget.reset();
  scope.flushed_at = TimePoint::min();
  scope.doing_well = true;
  std::ignore = publish(scope, last_used);
}

std::optional<Refusal> Gate::admit_locked(Permit& permit, Criticality criticality, Random& random,
                                          TimePoint now) {
  const CallTraits& call = permit.call_;
  OperationScope& scope = scope_of(call.operation);
  Lock lock{mutex_};
  if (now >= scope.next_flush.get()) {
    flush(scope, now);
  }
  auto refusal = whole_.circuit.admit(permit.shared_, call, criticality, random, now);
  if (!refusal) {
    refusal = scope.circuit.admit(permit.own_, call, criticality, random, now);
    if (refusal) {
      whole_.circuit.give_back(permit.shared_);
    }
  }
  permit.gate_ = refusal ? nullptr : this;
  publish_and_announce(std::move(lock), call.operation, now);
  return refusal;
}

bool Gate::record(Permit& permit, const AttemptResult& result, unsigned shard, Random& random,
                  TimePoint now) {
  const Outcome outcome = result.outcome;
  const bool succeeded = outcome == Outcome::success || result.late_success;
  counters_.add(shard, succeeded ? Count::recorded_successes : Count::other_endings);
  if (permit.gate_ == nullptr || outcome == Outcome::ignored) {
    permit.release();
    return false;
  }
  permit.gate_ = nullptr;

  const CallTraits& call = permit.call_;
  OperationScope& scope = scope_of(call.operation);
  Lock lock{mutex_};
  flush(scope, now);
  const auto tell = [&](Circuit& circuit, Circuit::Permit granted, bool concerned) {
    if (granted.is_probe() || (concerned && !result.superseded)) {
      circuit.record(granted, call, {outcome, result.latency, result.criticality, result.limited},
                     random, now);
    }
  };
  const bool accepted = outcome == Outcome::success || outcome == Outcome::permanent;
  const bool good = accepted && result.latency <= slow_call_.get();
  // A dependency's only operation stands for all of it.
  const bool connections_fault = outcome == Outcome::not_sent && operations_used_ > 1;
  // However busy one operation is, a run of its failures says nothing of the others.
  const bool spans_operations = last_failed_ && last_failed_ != call.operation;
  tell(scope.circuit, permit.own_, !connections_fault);
  tell(whole_.circuit, permit.shared_,
       good || connections_fault || spans_operations || permit.shared_.exempt);
  if (good && permit.shared_.exempt && whole_.circuit.state(now) != BreakerState::closed) {
    whole_.circuit.reset(now);  // Part of it works, so the operations' own breakers take over.
  }
  if (!result.superseded) {
    scope.budget.deposit(1, now);
    scope.doing_well = accepted;
    last_failed_ = good ? std::nullopt : std::optional{call.operation};
  }

  const bool confined = !accepted && scope.circuit.singles_out(call, now);
  if (outcome == Outcome::overload && !confined) {
    overloaded_until_.update(after(now, overload_memory));
  }
  publish_and_announce(std::move(lock), call.operation, now);
  return confined;
}

void Gate::give_back(const Permit& permit) noexcept {
  const Lock lock{mutex_};
  whole_.circuit.give_back(permit.shared_);
  scope_of(permit.call_.operation).circuit.give_back(permit.own_);
}

// The floor is for an operation that was well until now. If each that fails had one, an outage of
// many operations would multiply it.
bool Gate::try_spend(OperationId operation, TimePoint now) {
  OperationScope& scope = scope_of(operation);
  const Lock lock{mutex_};
  flush(scope, now);
  const bool allowed = whole_.budget.allows(now) ||
                       (scope.doing_well ? scope.budget.allows(now) : scope.budget.earned(now));
  if (allowed) {
    whole_.budget.withdraw(now);
    scope.budget.withdraw(now);
  }
  return allowed;
}

Duration Gate::open_for(const CallTraits& call, TimePoint now) {
  const Lock lock{mutex_};
  return std::max(whole_.circuit.open_for(call, now),
                  scope_of(call.operation).circuit.open_for(call, now));
}

Gate::Status Gate::status(TimePoint now) {
  const Lock lock{mutex_};
  int in_use = 0;
  int open = 0;
  int half_open = 0;
  int throttled = 0;
  for (const auto& scope : operations_) {
    if (scope && between(scope->flushed_at, whole_.flushed_at) < breaker_options_.window &&
        scope->flushed_at != TimePoint::min()) {
      ++in_use;
      if (Circuit& circuit = scope->circuit; !circuit.spares_some(now)) {
        open += circuit.state(now) == BreakerState::open ? 1 : 0;
        half_open += circuit.state(now) == BreakerState::half_open ? 1 : 0;
        throttled += circuit.throttling(now) ? 1 : 0;
      }
    }
  }
  Status status{.breaker = whole_.circuit.state(now),
                .throttled = whole_.circuit.throttling(now) || (in_use > 0 && throttled == in_use)};
  if (status.breaker == BreakerState::closed && in_use > 0 && open + half_open == in_use) {
    status.breaker = open > 0 ? BreakerState::open : BreakerState::half_open;
  }
  return status;
}

Gate::Status Gate::status(OperationId operation, TimePoint now) {
  const Lock lock{mutex_};
  OperationScope& scope = scope_of(operation);
  Status status{.breaker = scope.circuit.state(now), .throttled = scope.circuit.throttling(now)};
  if (status.breaker != BreakerState::closed || status.throttled) {
    status.cause = scope.last_change.cause.data();
  }
  return status;
}

// Whatever begins or ends after its operation's `next_flush` comes here first. So all that was only
// counted belongs at the time of the last flush, however long ago that was.
void Gate::flush(OperationScope& scope, TimePoint now) {
  const std::int64_t own = flush_successes(scope, [&scope](std::size_t level) {
    std::uint64_t total = 0;
    for (const auto& shard : scope.successes) {
      total += shard[level].load(std::memory_order_relaxed);
    }
    return total;
  });
  scope.budget.deposit(own, scope.flushed_at);
  scope.doing_well = scope.doing_well || own > 0;

  const std::int64_t all = flush_successes(whole_, [this](std::size_t level) {
    return counters_[nth(Count::fast_path_successes, level)];
  });
  if (all > 0) {
    last_failed_.reset();
  }
  const std::uint64_t calls = counters_[Count::first_attempts];
  whole_.budget.deposit(static_cast<std::int64_t>(calls - std::exchange(flushed_calls_, calls)),
                        whole_.flushed_at);

  if (now >= scope.next_flush.get()) {
    operations_used_ += scope.flushed_at == TimePoint::min() ? 1 : 0;
    scope.flushed_at = now;
    scope.next_flush.update(after(now, flush_interval_));
    whole_.flushed_at = std::max(whole_.flushed_at, now);
  }
}

// Updates what is read without the lock, and returns the changes that are to be announced.
std::array<std::optional<Circuit::Change>, 2> Gate::publish(Scope& scope, TimePoint now) {
  Circuit& circuit = scope.circuit;
  const auto of_breaker = circuit.take_breaker_change(now);
  if (&scope == &whole_ && of_breaker && of_breaker->kind == EventKind::breaker_closed) {
    for (const auto& each : operations_) {
      if (each) {
        each->circuit.reset_throttles();
      }
    }
  }
  scope.calm_generation.update(circuit.calm(now) ? circuit.generation() : 0);
  scope.generation.update(circuit.generation());
  scope.restricting.update(circuit.restricting(now));
  const auto of_throttle = circuit.take_throttle_change(now);
  if (of_breaker || of_throttle) {
    scope.last_change = of_breaker ? *of_breaker : *of_throttle;
  }
  return {of_breaker, of_throttle};
}

void Gate::publish_and_announce(Lock lock, OperationId operation, TimePoint now) {
  const auto of_whole = publish(whole_, now);
  const auto of_operation = publish(scope_of(operation), now);
  lock.unlock();
  for (const auto& change : of_whole) {
    if (change) {
      announce(*change, std::nullopt, now);
    }
  }
  for (const auto& change : of_operation) {
    if (change) {
      announce(*change, operation, now);
    }
  }
}

void Gate::announce(const Circuit::Change& change, std::optional<OperationId> operation,
                    TimePoint now) const {
  notify_({.kind = change.kind, .at = now, .cause = change.cause.data(), .wait = change.wait},
          operation, change.caller);
}

}  // namespace seawall::engine
