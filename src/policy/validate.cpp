#include "policy/validate.hpp"

#include <cmath>
#include <set>
#include <stdexcept>
#include <string_view>

#include "base/time.hpp"
#include "policy/rate/rate_limits.hpp"

namespace seawall::engine {
namespace {

constexpr int most_slots = 1'000'000;
constexpr int most_logged_permits = 1'000'000;

/// Collects the requirements that are not met.
class Checks {
 public:
  Checks& that(bool met, std::string_view key, std::string_view cause) {
    if (!met) {
      problems_.push_back({std::string{key}, std::string{cause}});
    }
    return *this;
  }

  Checks& range(std::optional<int> value, std::string_view key, int least, int most) {
    return that(!value || (*value >= least && *value <= most), key,
                "must be from " + std::to_string(least) + " to " + std::to_string(most));
  }

  Checks& positive(std::optional<Duration> value, std::string_view key) {
    return that(!value || *value > 0s, key, "must be longer than 0");
  }

  Checks& finite(std::optional<Duration> value, std::string_view key) {
    return that(!value || (*value >= 0s && *value <= 24h), key, "must be from 0 to 24 hours");
  }

  Checks& window(Duration value, std::string_view key) {
    return that(value >= 1ms && value <= 24h, key, "must be from 1 ms to 24 hours");
  }

  Checks& share(Ratio value, std::string_view key) {
    return that(value >= 0_pct && value <= 100_pct, key, "must be from 0% to 100%");
  }

  Checks& threshold(Ratio value, std::string_view key) {
    return that((value > 0_pct && value <= 100_pct) || value.fraction() == HUGE_VAL, key,
                "must be above 0% and at most 100%, or off");
  }

  Checks& rate(Rate value, std::string_view key) {
    const bool counted = value.count > 0 && value.count <= 1e9;
    const bool timed = value.per > 0s && value.per <= 366 * 24h;
    return that(counted && timed && value.count / in_seconds(value.per) <= 1e9, key,
                "must be above 0 and at most a billion, in a period of up to a year");
  }

  Checks& nested(const std::string& key, const OptionProblems& inner) {
    for (const auto& problem : inner) {
      that(false, key + "." + problem.key, problem.cause);
    }
    return *this;
  }

  OptionProblems found() { return std::move(problems_); }

 private:
  OptionProblems problems_;
};

OptionProblems find_problems(const HedgeOptions& options) {
  const auto* delay = std::get_if<Duration>(&options.after);
  const auto* percentile = std::get_if<Percentile>(&options.after);
  return Checks{}
      .that(delay == nullptr || *delay > 0s, "after", "must be longer than 0")
      .that(percentile == nullptr || (percentile->rank >= 50 && percentile->rank <= 99.9), "after",
            "must be a percentile from 50 to 99.9")
      .range(options.attempts, "attempts", 2, 4)
      .found();
}

OptionProblems find_problems(const ThrottleOptions& options) {
  return Checks{}
      .that(options.k >= 1 && options.k <= 100, "k", "must be from 1 to 100")
      .window(options.window, "window")
      .found();
}

template <class Options>
OptionProblems find_slot_problems(const Options& options) {
  return Checks{}
      .range(options.limit, "limit", 1, most_slots)
      .range(options.per_key, "per_key", 1, most_slots)
      .range(options.queue, "queue", 0, most_slots)
      .that(options.max_wait.value_or(0s) >= 0s, "max_wait", "must not be negative")
      .found();
}

OptionProblems find_problems(const HealthOptions& options) {
  return Checks{}
      .that(options.interval == forever || (options.interval >= 1ms && options.interval <= 24h),
            "interval", "must be from 1 ms to 24 hours")
      .that(options.phi >= 1 && options.phi <= 100, "phi", "must be from 1 to 100")
      .found();
}

OptionProblems find_problems(const EjectionOptions& options) {
  return Checks{}
      .range(options.failures, "failures", 1, 1'000)
      .window(options.base, "base")
      .window(options.cap, "cap")
      .share(options.max_ejected, "max_ejected")
      .found();
}

void check_rules(Checks& checks, const std::vector<RateLimitOptions>& rules) {
  checks.that(rules.size() <= RateLimits::max_rules, "rate_limit", "must have at most 16 rules");
  for (std::size_t i = 0; i < rules.size(); ++i) {
    checks.nested("rate_limit." + std::to_string(i), engine::find_problems(rules[i]));
  }
}

void check_endpoints(Checks& checks, const std::vector<EndpointOptions>& endpoints) {
  checks.that(endpoints.size() <= most_endpoints, "endpoints", "must be at most 1000");
  std::set<std::string_view> seen;
  for (std::size_t i = 0; i < endpoints.size(); ++i) {
    const auto key = "endpoints." + std::to_string(i);
    checks.that(!endpoints[i].address.empty(), key, "must have an address")
        .that(seen.insert(endpoints[i].address).second, key, "must not repeat an earlier address");
  }
}

}  // namespace

OptionProblems find_problems(const RetryOptions& options) {
  return Checks{}
      .range(options.attempts, "attempts", 1, 100)
      .finite(options.base, "base")
      .finite(options.cap, "cap")
      .that(options.budget >= 0_pct &&
                (options.budget <= 10'000_pct || std::isinf(options.budget.fraction())),
            "budget", "must be from 0% to 10000%, or off")
      .range(options.budget_floor, "budget_floor", 0, 1'000'000)
      .found();
}

OptionProblems find_problems(const BreakerOptions& options) {
  return Checks{}
      .threshold(options.failure_rate, "failure_rate")
      .positive(options.slow_call, "slow_call")
      .threshold(options.slow_call_rate, "slow_call_rate")
      .window(options.window, "window")
      .range(options.min_calls, "min_calls", 1, 1'000'000)
      .window(options.open_for, "open_for")
      .window(options.max_open_for, "max_open_for")
      .range(options.probes, "probes", 1, 1'000)
      .range(options.probes_required, "probes_required", 1, 1'000)
      .window(options.probe_timeout, "probe_timeout")
      .that(options.ramp == forever || (options.ramp >= 0s && options.ramp <= 24h), "ramp",
            "must be from 0 to 24 hours, or off")
      .found();
}

OptionProblems find_problems(const ConcurrencyOptions& options) {
  if (options.limit && options.algorithm != LimitAlgorithm::adaptive) {
    return {{"limit", "must be left out when an algorithm is chosen to find it"}};
  }
  if (options.limit && options.min_limit != 0) {
    return {{"min_limit", "must be left out beside a fixed limit"}};
  }
  if (OptionProblems found = Checks{}.range(options.min_limit, "min_limit", 0, most_slots).found();
      !found.empty()) {
    return found;
  }
  return find_slot_problems(options);
}

OptionProblems find_problems(const RateLimitOptions& options) {
  const bool bucket = options.algorithm == RateAlgorithm::token_bucket ||
                      options.algorithm == RateAlgorithm::leaky_bucket;
  Checks checks;
  const auto check_rate = [&](Rate rate, const std::string& key) {
    checks.rate(rate, key)
        .that(bucket || rate.count == std::floor(rate.count), key,
              "must be a whole number for a window; lengthen the period instead")
        .that(options.algorithm != RateAlgorithm::sliding_log || rate.count <= most_logged_permits,
              key, "must be at most a million for a sliding log; use a sliding counter");
  };
  check_rate(options.rate, "rate");
  std::set<std::string_view> seen;
  for (const auto& [key, rate] : options.overrides) {
    check_rate(rate, "overrides." + key);
    checks.that(!key.empty() && seen.insert(key).second, "overrides." + key,
                "must name a key, and one that no other override names");
  }
  return checks.range(options.burst, "burst", 1, 1'000'000'000)
      .that(!options.burst || options.algorithm == RateAlgorithm::token_bucket, "burst",
            "applies only to a token bucket")
      .that(options.max_wait.value_or(0s) >= 0s, "max_wait", "must not be negative")
      .that(options.keyed || options.overrides.empty(), "overrides", "apply only to a keyed rule")
      .range(options.max_keys, "max_keys", 1, 10'000'000)
      .found();
}

OptionProblems find_problems(const FaultOptions& options) {
  return Checks{}
      .finite(options.delay, "delay")
      .that(options.error != Outcome::success, "error", "must be a way to fail, not success")
      .share(options.share, "share")
      .positive(options.expires_after, "expires_after")
      .found();
}

OptionProblems find_problems(const GuardOptions& options) {
  const auto fits = [&](Duration span) {
    return span < options.deadline || options.deadline <= 0s;
  };
  Checks checks;
  checks.positive(options.deadline, "deadline")
      .finite(options.min_remaining, "min_remaining")
      .that(fits(options.min_remaining), "min_remaining", "must be shorter than the deadline")
      .finite(options.deadline_margin, "deadline_margin")
      .that(fits(options.deadline_margin), "deadline_margin", "must be shorter than the deadline")
      .positive(options.attempt_timeout, "attempt_timeout")
      .nested("retry", find_problems(options.retry))
      .nested("hedge", find_problems(options.hedge))
      .nested("breaker", find_problems(options.breaker))
      .nested("throttle", find_problems(options.throttle))
      .nested("concurrency", find_problems(options.concurrency))
      .nested("health", find_problems(options.health))
      .nested("ejection", find_problems(options.ejection))
      .that(options.slow_start >= 0s, "slow_start", "must not be negative")
      .nested("fault", find_problems(options.fault));
  check_rules(checks, options.rate_limit);
  check_endpoints(checks, options.endpoints);
  return checks.found();
}

OptionProblems find_problems(const OperationOptions& options) {
  Checks checks;
  checks.positive(options.deadline, "deadline")
      .positive(options.attempt_timeout, "attempt_timeout")
      .nested("retry", find_problems(options.retry.value_or(RetryOptions{})))
      .nested("hedge", find_problems(options.hedge.value_or(HedgeOptions{})))
      .nested("concurrency", find_slot_problems(options.concurrency))
      .nested("fault", find_problems(options.fault.value_or(FaultOptions{})));
  check_rules(checks, options.rate_limit);
  return checks.found();
}

void reject(const OptionProblem& problem) {
  throw std::invalid_argument("seawall: " + problem.key + " " + problem.cause);
}

}  // namespace seawall::engine
