#include "policy/circuit.hpp"

#include <algorithm>
#include <cinttypes>
#include <cstdarg>
#include <cstdio>
#include <cstring>
#include <utility>

namespace seawall::engine {
namespace {

/// A dependency that has answered within this time, or within two latencies, still answers.
constexpr Duration answering_memory = 1s;

bool accepted(Outcome outcome) {
  return outcome == Outcome::success || outcome == Outcome::permanent;
}

EventKind event_for(BreakerState state) {
  if (state == BreakerState::open) {
    return EventKind::breaker_opened;
  }
  return state == BreakerState::closed ? EventKind::breaker_closed : EventKind::breaker_half_opened;
}

[[gnu::format(printf, 2, 3)]] void append(Circuit::Change& change, const char* format, ...) {
  const std::size_t used = std::strlen(change.cause.data());
  std::va_list figures;
  va_start(figures, format);
  std::vsnprintf(change.cause.data() + used, change.cause.size() - used, format, figures);
  va_end(figures);
}

}  // namespace

void Circuit::configure(const BreakerOptions& breaker, const ThrottleOptions& throttle,
                        TimePoint now) noexcept {
  breaker_.configure(breaker, now);
  for (Throttle& each : throttles_) {
    each.configure(throttle);
  }
  throttle_window_ = throttle.window;
}

void Circuit::reset(TimePoint now) noexcept {
  breaker_.reset(now);
  reset_throttles();
  std::ranges::for_each(suspects_, &Suspects::clear);
  unreachable_ = false;
  last_exempt_success_ = TimePoint::min();
  last_throttled_ = TimePoint::min();
}

void Circuit::reset_throttles() noexcept { std::ranges::for_each(throttles_, &Throttle::reset); }

std::optional<Refusal> Circuit::admit(Permit& permit, const CallTraits& call,
                                      Criticality criticality, Random& random,
                                      TimePoint now) noexcept {
  if (exempts(call, now) && restricting(now)) {
    // Those who failed have gone, so no probe will come to close the breaker.
    if (between(last_covered_, now) >= breaker_.options().window) {
      reset(now);
    }
    permit = {.breaker = {.generation = generation()}, .exempt = true};
    return std::nullopt;
  }
  last_covered_ = now;
  const auto granted = breaker_.admit(random, now);
  if (!granted) {
    const bool open = breaker_.state() == BreakerState::open;
    return Refusal{.reason = Reason::breaker_open,
                   .retry_after = open ? between(now, breaker_.open_until()) : forever};
  }
  if (breaker_.state() == BreakerState::closed && !throttle(criticality).admit(random, now)) {
    breaker_.give_back(*granted);
    last_throttled_ = now;
    last_throttled_level_ = criticality;
    return Refusal{.reason = Reason::throttled};
  }
  permit = {.breaker = *granted};
  return std::nullopt;
}

void Circuit::record(Permit permit, const CallTraits& call, const Ending& ending, Random& random,
                     TimePoint now) noexcept {
  const bool good = accepted(ending.outcome) && ending.latency <= breaker_.options().slow_call;
  if (!permit.exempt) {
    count(permit.breaker, ending, random, now);
    last_covered_ = good ? last_covered_ : now;
  } else if (good) {
    last_exempt_success_ = now;
  }
  unreachable_ = ending.outcome == Outcome::not_sent;
  if (calm(now)) {
    std::ranges::for_each(suspects_, &Suspects::clear);
    return;
  }
  const auto values = values_of(call);
  for (std::size_t trait = 0; trait < traits; ++trait) {
    Suspects& suspects = suspects_[trait];
    if (!good) {
      suspects.add_failure(values[trait], now);
    } else if (!permit.exempt || suspects.clears(values[trait], now)) {
      // A healthy caller's successes do not show that a failing caller's resources are well.
      suspects.add_success(values[trait], breaker_.options().failure_rate, now);
    }
  }
}

void Circuit::count(Breaker::Permit permit, const Ending& ending, Random& random,
                    TimePoint now) noexcept {
  if (accepted(ending.outcome)) {
    last_success_ = now;
    throttle(ending.criticality).add_accepts(1, now);
  } else if (ending.outcome == Outcome::overload) {
    throttle(ending.criticality).add_overload(now);
  }
  if (merely_overloaded(ending, now)) {
    breaker_.give_back(permit);
  } else {
    breaker_.record(permit, ending.outcome, ending.latency, random, now);
  }
}

// A dependency that is late but still answers is overloaded, not broken. The limit sheds the excess
// steadily, whereas the breaker would alternate between admitting everything and nothing.
bool Circuit::merely_overloaded(const Ending& ending, TimePoint now) const noexcept {
  const bool late = ending.outcome == Outcome::timeout ||
                    (accepted(ending.outcome) && ending.latency > breaker_.options().slow_call);
  const Duration lately = std::max(answering_memory, scaled(ending.latency, 2));
  return ending.limited && late && between(last_success_, now) < lately;
}

void Circuit::add_successes(Criticality criticality, std::int64_t count, TimePoint at) noexcept {
  breaker_.add_successes(count, at);
  throttle(criticality).add_accepts(count, at);
  last_success_ = std::max(last_success_, at);
}

bool Circuit::calm(TimePoint now) noexcept {
  return breaker_.calm() &&
         std::ranges::all_of(throttles_, [now](Throttle& each) { return each.calm(now); });
}

bool Circuit::restricting(TimePoint now) noexcept {
  return !breaker_.admits_all() || throttling(now);
}

bool Circuit::throttling(TimePoint now) noexcept {
  return std::ranges::any_of(throttles_, [now](Throttle& each) { return each.active(now); });
}

bool Circuit::exempts(const CallTraits& call, TimePoint now) const noexcept {
  const auto values = values_of(call);
  bool cleared = false;
  for (std::size_t trait = 0; trait < traits; ++trait) {
    cleared = cleared || suspects_[trait].clears(values[trait], now);
  }
  return cleared && !unreachable_ && breaker_.options().force != BreakerForce::open;
}

bool Circuit::singles_out(const CallTraits& call, TimePoint now) const noexcept {
  return suspects_[by_caller].singles_out(call.caller, now) ||
         suspects_[by_resource].singles_out(call.resource, now);
}

bool Circuit::spares_some(TimePoint now) const noexcept {
  return between(last_exempt_success_, now) < breaker_.options().window;
}

Duration Circuit::open_for(const CallTraits& call, TimePoint now) const noexcept {
  const bool open = breaker_.state() == BreakerState::open && !exempts(call, now);
  return open ? between(now, breaker_.open_until()) : 0s;
}

BreakerState Circuit::state(TimePoint now) const noexcept {
  return now >= breaker_.open_until() ? BreakerState::half_open : breaker_.state();
}

std::optional<Circuit::Change> Circuit::take_breaker_change(TimePoint now) noexcept {
  const BreakerState state = breaker_.state();
  if (std::exchange(announced_state_, state) == state) {
    return std::nullopt;
  }
  Change change{.kind = event_for(state)};
  if (state == BreakerState::closed) {
    reset_throttles();
  } else if (state == BreakerState::open) {
    change.wait = between(now, breaker_.open_until());
  }
  if (const Breaker::Evidence& evidence = breaker_.evidence(); evidence.calls > 0) {
    if (state == BreakerState::half_open) {
      append(change, "before the cool-down, ");
    }
    append(change, "%" PRId64 " of %" PRId64 " %s failed", evidence.failures, evidence.calls,
           evidence.probing ? "probes" : "calls");
    if (evidence.slow > 0) {
      append(change, ", %" PRId64 " slow", evidence.slow);
    }
    name_suspects(change, now);
  }
  return change;
}

// A throttle near its threshold acts on and off, so it counts as acting for a window afterwards.
std::optional<Circuit::Change> Circuit::take_throttle_change(TimePoint now) noexcept {
  const bool acting =
      last_throttled_ != TimePoint::min() && between(last_throttled_, now) < throttle_window_;
  if (std::exchange(announced_throttling_, acting) == acting) {
    return std::nullopt;
  }
  Change change{.kind = acting ? EventKind::throttle_started : EventKind::throttle_ended};
  const Throttle::Answers answers = throttle(last_throttled_level_).answers(now);
  append(change, "%" PRId64 " of %" PRId64 " answers said overloaded", answers.overloads,
         answers.overloads + answers.accepts);
  name_suspects(change, now);
  return change;
}

void Circuit::name_suspects(Change& change, TimePoint now) const noexcept {
  if (unreachable_) {
    append(change, "; no connection");
    return;
  }
  const Suspects& callers = suspects_[by_caller];
  const Suspects& resources = suspects_[by_resource];
  if (callers.count() == 1) {
    change.caller = callers.latest().value_or(anonymous_caller);
  } else if (callers.count() > 1) {
    append(change, "; confined to %d callers", callers.count());
  }
  const int count = resources.count();
  if (count > 0 && resources.singles_out(resources.latest().value_or(0), now)) {
    append(change, "; confined to %d resource%s", count, count == 1 ? "" : "s");
  }
}

std::array<Suspects::Value, Circuit::traits> Circuit::values_of(const CallTraits& call) {
  return {call.operation, call.caller, call.resource};
}

Throttle& Circuit::throttle(Criticality criticality) noexcept {
  return throttles_[static_cast<std::size_t>(criticality)];
}

}  // namespace seawall::engine
