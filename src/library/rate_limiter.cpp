#include <seawall/rate_limiter.hpp>

#include "library/call_deadline.hpp"
#include "library/constructed.hpp"
#include "library/parker.hpp"
#include "library/require.hpp"
#include "policy/rate/rate_limits.hpp"

namespace seawall {
namespace {

constexpr Duration usual_max_wait = std::chrono::seconds{30};

Error error_for(const engine::RateDecision& decision, const CallOptions& options) {
  Error error = library::refusal(decision.refusal.value_or(Reason::rate_limited), options);
  if (error.reason == Reason::rate_limited) {
    error.retry_after = decision.wait;
  }
  return error;
}

}  // namespace

struct RateLimiter::State {
  engine::RateLimits limits;
  Clock clock;
};

RateLimiter::RateLimiter(const RateLimiterOptions& options) : state_(std::make_shared<State>()) {
  state_->clock = options.clock;
  reconfigure(options);
}

RateLimiter::RateLimiter(const RateLimitOptions& rule)
    : RateLimiter(RateLimiterOptions{.rules = {rule}}) {}

void RateLimiter::reconfigure(const RateLimiterOptions& options) const {
  auto rules = options.rules;
  library::require(rules.size() <= engine::RateLimits::max_rules, "rules", "must be at most 16");
  for (auto& rule : rules) {
    rule.max_wait = engine::validated(rule).max_wait.value_or(usual_max_wait);
  }
  auto& [limits, clock] = *library::constructed(state_, "RateLimiter");
  limits.configure(rules, clock.now());
}

Result<void> RateLimiter::try_acquire(const CallOptions& options) const {
  const TimePoint now = library::constructed(state_, "RateLimiter")->clock.now();
  if (const auto reason = library::too_late(options, now)) {
    return library::refusal(*reason, options);
  }
  const auto decision = state_->limits.take(
      std::max(options.weight, 1), {.common = library::key_of(options)}, Duration::zero(), now);
  return decision.refusal ? error_for(decision, options) : Result<void>{};
}

Result<void> RateLimiter::acquire(const CallOptions& options) const {
  auto& [limits, clock] = *library::constructed(state_, "RateLimiter");
  const TimePoint now = clock.now();
  if (const auto reason = library::too_late(options, now)) {
    return library::refusal(*reason, options);
  }
  const std::stop_token stop = library::stop_of(options);
  const TimePoint deadline = library::deadline_of(options, now);
  const int weight = std::max(options.weight, 1);
  const engine::RateKeys keys{.common = library::key_of(options)};
  const auto decision = limits.take(weight, keys, engine::between(now, deadline), now);
  if (decision.refusal) {
    return error_for(decision, options);
  }
  if (decision.wait > Duration::zero()) {
    const TimePoint due = engine::after(now, decision.wait);
    library::Parker{}.sleep(clock, due, stop);
    if (stop.stop_requested()) {
      limits.give_back(weight, keys, clock.now(), due);
      return library::refusal(Reason::cancelled, options);
    }
  }
  return {};
}

}  // namespace seawall
