#include "policy/breaker.hpp"

#include <algorithm>

#include "base/check.hpp"
#include "policy/backoff.hpp"

namespace seawall::engine {
namespace {

/// A cool-down lasts from 1 to this many times its nominal length.
constexpr double jitter = 1.2;

/// Shorter times without a success are the usual gaps between calls.
constexpr Duration shortest_outage = 500ms;

bool reaches(std::int64_t part, std::int64_t whole, double threshold) {
  return part > 0 && static_cast<double>(part) / static_cast<double>(whole) >= threshold;
}

}  // namespace

Breaker::Breaker(const BreakerOptions& options) noexcept : window_(options.window) {
  configure(options, TimePoint::min());
}

void Breaker::configure(const BreakerOptions& options, TimePoint now) noexcept {
  const bool overridden = options.force != options_.force || options.enabled != options_.enabled;
  options_ = options;
  window_.resize(options.window);
  if (overridden) {
    reset(now);
  }
}

void Breaker::reset(TimePoint now) noexcept {
  const bool held_open = options_.enabled && options_.force == BreakerForce::open;
  enter(held_open ? BreakerState::open : BreakerState::closed, now);
  reopenings_ = 0;
  evidence_ = {};
}

std::optional<Breaker::Permit> Breaker::admit(Random& random, TimePoint now) noexcept {
  if (state_ == BreakerState::open) {
    if (now < open_until_) {
      return std::nullopt;
    }
    enter(BreakerState::half_open, now);
  }
  if (state_ == BreakerState::half_open) {
    return take_probe_slot(options_.probes - probes_passed_ - probes_failed_, now);
  }
  return ramping_ ? admit_while_ramping(random, now) : Permit{.generation = generation_};
}

// A probe that outlasts `probe_timeout` frees its slot for another. Its result still counts if it
// arrives. Reopening instead would never admit a dependency that has come back slower than that.
std::optional<Breaker::Permit> Breaker::take_probe_slot(int slots, TimePoint now) noexcept {
  if (between(last_probe_, now) >= options_.probe_timeout) {
    probe_slots_taken_ = 0;
    probe_round_ = std::max(probe_round_ + 1, 1U);
  }
  if (probe_slots_taken_ >= std::max(slots, 1)) {
    return std::nullopt;
  }
  ++probe_slots_taken_;
  last_probe_ = now;
  return Permit{.generation = generation_, .probe_round = probe_round_};
}

// Admits a rising share of calls. Up to `probes` others at a time are admitted as well, because so
// little traffic cannot overload a dependency that is recovering.
std::optional<Breaker::Permit> Breaker::admit_while_ramping(Random& random,
                                                            TimePoint now) noexcept {
  const Duration elapsed = between(entered_, now);
  ramping_ = elapsed < options_.ramp;
  if (!ramping_ || random.chance(in_seconds(elapsed) / in_seconds(options_.ramp))) {
    return Permit{.generation = generation_};
  }
  return take_probe_slot(options_.probes, now);
}

void Breaker::give_back(Permit permit) noexcept {
  if (permit.generation == generation_ && permit.probe_round == probe_round_) {
    SEAWALL_CHECK(probe_slots_taken_ > 0);
    --probe_slots_taken_;
  }
}

void Breaker::record(Permit permit, Outcome outcome, Duration latency, Random& random,
                     TimePoint now) noexcept {
  give_back(permit);
  const bool neutral = outcome == Outcome::ignored || outcome == Outcome::overload;
  if (neutral || permit.generation != generation_ || !automatic()) {
    return;
  }
  SEAWALL_CHECK(state_ != BreakerState::open);  // An open breaker issues no permits.
  const bool failed = outcome != Outcome::success && outcome != Outcome::permanent;
  const bool slow = latency > options_.slow_call;
  if (state_ == BreakerState::half_open) {
    record_probe(!failed && !slow, random, now);
    return;
  }
  const TimePoint began = after(now, -latency);
  const bool bad = failed || slow;
  if (!bad) {
    note_successes(1, began);
  } else if (in_past_outage(began)) {
    return;
  }
  window_.add(calls, 1, now);
  window_.add(failures, failed ? 1 : 0, now);
  window_.add(slow_calls, slow ? 1 : 0, now);
  (latest_ <<= 1).set(0, bad);
  if (bad && window_[calls] >= options_.min_calls && over_threshold() && still_failing()) {
    evidence_ = {window_[calls], window_[failures], window_[slow_calls]};
    open(random, now);
  }
}

void Breaker::add_successes(std::int64_t count, TimePoint at) noexcept {
  if (state_ == BreakerState::closed) {
    window_.add(calls, count, at);
    latest_ <<= static_cast<std::size_t>(count);
    note_successes(count, at);
  }
}

void Breaker::note_successes(std::int64_t count, TimePoint began) noexcept {
  const bool first = last_success_began_ == TimePoint::min();
  if (!first && between(last_success_began_, began) >= shortest_outage) {
    outage_ = {.from = last_success_began_, .until = began};
  }
  outage_.successes_since += count;
  last_success_began_ = std::max(last_success_began_, began);
}

// Calls that hung go on timing out after the dependency is back, and say nothing of how it is now.
bool Breaker::in_past_outage(TimePoint began) const noexcept {
  return began >= outage_.from && began < outage_.until &&
         outage_.successes_since >= options_.probes_required;
}

// The window's failures may be from before a recovery, so the latest calls must bear them out.
bool Breaker::still_failing() const noexcept {
  const Ratio rate = options_.slow_call == forever
                         ? options_.failure_rate
                         : std::min(options_.failure_rate, options_.slow_call_rate);
  const auto known = std::min(window_[calls], static_cast<std::int64_t>(latest_.size()));
  return reaches(static_cast<std::int64_t>(latest_.count()), known, rate.fraction());
}

bool Breaker::calm() const noexcept { return admits_all() && !over_threshold(0.5); }

bool Breaker::automatic() const noexcept {
  return options_.enabled && options_.force == BreakerForce::none;
}

bool Breaker::over_threshold(double part) const noexcept {
  return reaches(window_[failures], window_[calls], part * options_.failure_rate.fraction()) ||
         reaches(window_[slow_calls], window_[calls], part * options_.slow_call_rate.fraction());
}

void Breaker::record_probe(bool passed, Random& random, TimePoint now) noexcept {
  SEAWALL_CHECK(state_ == BreakerState::half_open);
  ++(passed ? probes_passed_ : probes_failed_);
  evidence_ = {
      .calls = probes_passed_ + probes_failed_, .failures = probes_failed_, .probing = true};
  const int required = std::min(options_.probes_required, options_.probes);
  if (probes_passed_ >= required) {
    enter(BreakerState::closed, now);
    ramping_ = options_.ramp != forever;
  } else if (probes_failed_ > options_.probes - required) {
    open(random, now);
  }
}

void Breaker::open(Random& random, TimePoint now) noexcept {
  SEAWALL_CHECK(state_ != BreakerState::open && automatic());
  const bool had_recovered =
      state_ == BreakerState::closed && between(entered_, now) >= options_.window;
  reopenings_ = had_recovered ? 0 : reopenings_;
  const Duration cap =
      std::max<Duration>(options_.open_for, scaled(options_.max_open_for, 1 / jitter));
  const Duration nominal = doubled(options_.open_for, reopenings_, cap);
  reopenings_ = std::min(reopenings_ + 1, 64);
  enter(BreakerState::open, now);
  open_until_ = after(now, scaled(nominal, 1 + (jitter - 1) * random.fraction()));
}

void Breaker::enter(BreakerState state, TimePoint now) noexcept {
  state_ = state;
  generation_ = std::max(generation_ + 1, 1U);
  entered_ = now;
  open_until_ = never;
  ramping_ = false;
  probe_slots_taken_ = 0;
  probes_passed_ = 0;
  probes_failed_ = 0;
  window_.clear();
  latest_.reset();
}

}  // namespace seawall::engine
