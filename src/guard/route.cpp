#include "guard/route.hpp"

#include <algorithm>
#include <utility>

#include "policy/validate.hpp"

namespace seawall::engine {
namespace {

constexpr double counted_timeout_latencies = 4;
constexpr Duration counted_timeout_floor = 10ms;
constexpr Duration counted_timeout_unsampled = 1s;

}  // namespace

Route::Route(std::shared_ptr<Dependency> dependency, const OperationOptions& options, TimePoint now,
             Operations operations)
    : dependency_(std::move(dependency)), name_(options.name) {
  const std::lock_guard configuring{dependency_->configuring_};
  configure(options, now);
  if (operations == Operations::learned) {
    templates_ = std::make_unique<PathTemplates>(dependency_->operations(), name_);
  } else {
    operation_ = dependency_->operations().hold(name_, now);
    meter_ = &dependency_->meters_[operation_];
  }
  dependency_->routes_.push_back(this);
}

Route::~Route() {
  const std::lock_guard configuring{dependency_->configuring_};
  std::erase(dependency_->routes_, this);
  if (!templates_) {
    dependency_->operations().release(operation_);
  }
}

void Route::configure(const OperationOptions& options, TimePoint now) {
  const std::lock_guard configuring{dependency_->configuring_};
  options_ = validated(options);
  const BulkheadOptions& own = options.concurrency;
  rate_limits_.configure(options.rate_limit, now);
  key_limit_.configure(own.enabled ? own.per_key : std::nullopt);
  bulkhead_.configure({.enabled = own.enabled && own.limit,
                       .limit = own.limit,
                       .queue = own.queue,
                       .max_wait = own.max_wait},
                      now);
  fault_timer_.configure(options.fault.value_or(FaultOptions{}), now);
  inherit(*dependency_->options());
}

void Route::inherit(const GuardOptions& guard) {
  settings_.deadline.update(options_.deadline.value_or(guard.deadline));
  settings_.least_remaining.update(
      std::max<Duration>(guard.min_remaining, guard.deadline_margin + 1ns));
  settings_.deadline_margin.update(guard.deadline_margin);
  settings_.attempt_timeout.update(options_.attempt_timeout.value_or(guard.attempt_timeout));
  settings_.usual_criticality.update(options_.criticality.value_or(Criticality::critical));
  settings_.highest_criticality.update(options_.criticality.value_or(Criticality::critical_plus));
  settings_.observe.update(options_.observe.value_or(guard.observe));

  const Overrides& overrides = dependency_->overrides_;
  const RecoveryOptions merged{
      .retry = options_.retry.value_or(guard.retry),
      .hedge = options_.hedge.value_or(guard.hedge),
      .fault = options_.fault.value_or(overrides.fault.value_or(guard.fault))};
  const auto* percentile = std::get_if<Percentile>(&merged.hedge.after);
  const Duration fixed = percentile != nullptr ? 0s : std::get<Duration>(merged.hedge.after);
  fixed_hedge_delay_.update(fixed);
  settings_.hedge_rank.update(percentile != nullptr ? percentile->rank : 0);
  settings_.hedges.update(merged.hedge.enabled && fixed != forever);

  const TimePoint shared_until =
      overrides.fault ? overrides.fault_until : dependency_->fault_timer_.until();
  settings_.fault_until.update(options_.fault ? fault_timer_.until() : shared_until);

  const std::lock_guard lock{recovery_mutex_};
  recovery_ = merged;
}

Route::RecoveryOptions Route::recovery_options() const {
  const std::lock_guard lock{recovery_mutex_};
  return recovery_;
}

// A configured timeout always counts, however short it is. The factor of 0.9 allows for the time
// that admission takes.
Duration Route::least_counted_timeout(const LatencyProfile& latency) const noexcept {
  if (trusts_timeouts_) {
    return 0s;
  }
  const Duration typical = latency.typical();
  const Duration usual =
      typical > 0s ? std::max(counted_timeout_floor, scaled(typical, counted_timeout_latencies))
                   : counted_timeout_unsampled;
  const Duration whole = settings_.deadline.get() - settings_.deadline_margin.get();
  return std::min({usual, scaled(settings_.attempt_timeout.get(), 0.9), scaled(whole, 0.9)});
}

Duration Route::hedge_delay(const LatencyProfile& latency) const noexcept {
  const Duration fixed = fixed_hedge_delay_.get();
  return fixed > 0s ? fixed : latency.percentile();
}

RateDecision Route::take_from_both(const Request& request, Duration max_delay, TimePoint now) {
  RateLimits& shared = dependency_->rate_limits();
  const RateDecision own = rate_limits_.take(request.weight, own_keys(request), max_delay, now);
  if (own.refusal || shared.empty()) {
    return own;
  }
  RateDecision both = shared.take(request.weight, dependency_keys(request), max_delay, now);
  if (both.refusal) {
    rate_limits_.give_back(request.weight, own_keys(request), now, after(now, own.wait));
  }
  both.wait = std::max(both.wait, own.wait);
  return both;
}

// With rules in both scopes only the later of their two times is known, so neither gets a refund.
void Route::give_back_rate(const Request& request, TimePoint due, TimePoint now) {
  RateLimits& shared = dependency_->rate_limits();
  if (rate_limits_.empty()) {
    shared.give_back(request.weight, dependency_keys(request), now, due);
  } else if (shared.empty()) {
    rate_limits_.give_back(request.weight, own_keys(request), now, due);
  }
}

std::optional<Quota> Route::quota(const Request& request, TimePoint now) {
  const auto own = rate_limits_.quota(own_keys(request), now);
  const auto shared = dependency_->rate_limits().quota(dependency_keys(request), now);
  return !shared || (own && own->remaining <= shared->remaining) ? own : shared;
}

}  // namespace seawall::engine
