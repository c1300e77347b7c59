#include "policy/throttle.hpp"

#include <algorithm>

namespace seawall::engine {
namespace {

constexpr int least_overloads = 4;

}  // namespace

void Throttle::configure(const ThrottleOptions& options) noexcept {
  options_ = options;
  counts_.resize(options.window);
}

// By the formula alone, recovery from many refusals takes many windows. So a trickle always passes,
// and half a window in which all of it was accepted ends the throttling.
bool Throttle::admit(Random& random, TimePoint now) noexcept {
  counts_.slide(now);
  const bool recovered =
      accepted_since_overload_ && between(last_overload_, now) >= options_.window / 2;
  if (recovered && refusal_probability() > 0) {
    reset();
  }
  const bool trickle = between(last_admitted_, now) >= options_.window / 10;
  if (!trickle && random.chance(refusal_probability())) {
    counts_.add(requests, 1, now);
    return false;
  }
  last_admitted_ = now;
  return true;
}

void Throttle::add_accepts(std::int64_t count, TimePoint at) noexcept {
  counts_.add(requests, count, at);
  counts_.add(accepts, count, at);
  accepted_since_overload_ = accepted_since_overload_ || count > 0;
}

void Throttle::add_overload(TimePoint now) noexcept {
  counts_.add(requests, 1, now);
  counts_.add(overloads, 1, now);
  last_overload_ = now;
  accepted_since_overload_ = false;
}

bool Throttle::active(TimePoint now) noexcept {
  counts_.slide(now);
  return refusal_probability() > 0;
}

bool Throttle::calm(TimePoint now) noexcept {
  counts_.slide(now);
  const auto asked = static_cast<double>(counts_[requests]);
  const double unaccepted = asked - static_cast<double>(counts_[accepts]);
  return !options_.enabled || unaccepted <= asked * (1 - 1 / options_.k) / 2;
}

Throttle::Answers Throttle::answers(TimePoint now) noexcept {
  counts_.slide(now);
  return {.accepts = counts_[accepts], .overloads = counts_[overloads]};
}

void Throttle::reset() noexcept { counts_.clear(); }

double Throttle::refusal_probability() const noexcept {
  const auto asked = static_cast<double>(counts_[requests]);
  const double excess = asked - options_.k * static_cast<double>(counts_[accepts]);
  // On a quiet dependency, one refusal would otherwise turn away half of what follows.
  const bool evident = counts_[overloads] >= least_overloads;
  return options_.enabled && evident ? std::max(0.0, excess / (asked + 1)) : 0;
}

}  // namespace seawall::engine
