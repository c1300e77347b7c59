// No rate algorithm exceeds its bound, whatever is taken, given back and reconfigured.
#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "base/random.hpp"
#include "base/time.hpp"
#include "policy/rate/rate_limits.hpp"

namespace seawall::engine {
namespace {

constexpr std::array<std::string_view, 4> callers{"a", "b", "c", "d"};

struct Grant {
  TimePoint due;
  int weight = 0;
  std::string_view key;
};

RateLimitOptions any_rule(Random& random, bool keyed) {
  RateLimitOptions rule{.algorithm = static_cast<RateAlgorithm>(random.below(5)),
                        .rate = {3.0 + random.below(10), 100ms * (1 + random.below(10))},
                        .max_wait = 300ms * random.below(4),
                        .keyed = keyed,
                        .max_keys = 2};
  if (rule.algorithm == RateAlgorithm::token_bucket) {
    rule.burst = 1 + static_cast<int>(random.below(12));
  }
  return rule;
}

/// The most that `rule` lets go in a closed interval of length `span`, which ends with `last`.
double bound(const RateLimitOptions& rule, Duration span, int last) {
  const double steady = rule.rate.count * in_seconds(span + 1ns) / in_seconds(rule.rate.per);
  const auto periods = [&](Duration time) { return static_cast<double>(time / rule.rate.per); };
  switch (rule.algorithm) {
    case RateAlgorithm::token_bucket:
      return rule.burst.value_or(0) + steady;
    case RateAlgorithm::leaky_bucket:
      return last + steady;
    case RateAlgorithm::sliding_log:
      return rule.rate.count * (periods(span) + 1);
    default:
      return rule.rate.count * (periods(span + rule.rate.per - 1ns) + 1);
  }
}

bool within_bound(const RateLimitOptions& rule, std::vector<Grant> grants) {
  std::ranges::stable_sort(grants, {}, &Grant::due);
  for (auto first = grants.begin(); first != grants.end(); ++first) {
    int sum = 0;
    for (auto last = first; last != grants.end(); ++last) {
      if (rule.keyed && last->key != first->key) {
        continue;
      }
      sum += last->weight;
      if (sum > bound(rule, last->due - first->due, last->weight)) {
        return false;
      }
    }
  }
  return true;
}

/// The calls that went ahead. Reconfiguration lowers the rates and restores them.
std::vector<Grant> run(const std::vector<RateLimitOptions>& rules, Random& random) {
  RateLimits limits;
  TimePoint now{Duration{random.next() >> 4}};
  limits.configure(rules, now);
  std::vector<Grant> grants;
  for (int step = 0; step < 300; ++step) {
    const auto action = random.below(20);
    if (action < 12) {
      const int weight = 1 + static_cast<int>(random.below(3));
      const auto key = callers.at(random.below(callers.size()));
      const auto decision = limits.take(weight, {key}, 400ms * random.below(3), now);
      if (!decision.refusal) {
        grants.push_back({now + decision.wait, weight, key});
      }
    } else if (action < 16) {
      now += random.chance(0.1) ? 1s : 20ms * random.below(8) + 1ns * random.below(2);
    } else if (action < 19 && !grants.empty()) {
      const auto age = std::min<std::size_t>(random.below(4), grants.size() - 1);
      const auto undone = grants.end() - 1 - static_cast<std::ptrdiff_t>(age);
      limits.give_back(undone->weight, {undone->key}, now, undone->due);
      grants.erase(undone);
    } else {
      auto changed = rules;
      changed.at(random.below(2) % changed.size()).rate.count -= random.below(3);
      limits.configure(changed, now);
    }
  }
  return grants;
}

RC_GTEST_PROP(RateBounds, NoListOfRulesExceedsAnyOfItsBounds, (std::uint64_t seed)) {
  Random random{seed};
  std::size_t granted = 0;
  for (int round = 0; round < 20; ++round) {
    const bool keyed = random.chance(0.3);
    std::vector rules{any_rule(random, keyed)};
    if (random.chance(0.4)) {
      rules.push_back(any_rule(random, keyed));
      // Rules of one period could be mistaken for each other when their counts change.
      rules.back().rate.per += 50ms;
    }
    const auto grants = run(rules, random);
    granted += grants.size();
    for (const auto& rule : rules) {
      RC_LOG() << "round " << round << ", algorithm " << static_cast<int>(rule.algorithm) << "\n";
      RC_ASSERT(within_bound(rule, grants));
    }
  }
  RC_ASSERT(granted > 100U);
}

RC_GTEST_PROP(RateBounds, AClientThatKeepsUnderTheRateIsNeverRefused, (std::uint64_t seed)) {
  Random random{seed};
  for (int algorithm = 0; algorithm < 5; ++algorithm) {
    const auto count = static_cast<int>(1 + random.below(random.chance(0.7) ? 4 : 100));
    const RateLimitOptions rule{
        .algorithm = static_cast<RateAlgorithm>(algorithm),
        .rate = {static_cast<double>(count), 100ms * (1 + random.below(20))},
        .keyed = random.chance(0.5)};
    RateLimits limits;
    TimePoint now{Duration{random.next() >> 4}};
    limits.configure(std::array{rule}, now);
    // A leaky bucket spaces a batch out, which is its purpose.
    const int batch =
        rule.algorithm != RateAlgorithm::leaky_bucket && random.chance(0.3) ? count : 1;
    const Duration least_gap = rule.rate.per * batch / count + 1ns;
    const Duration gap = least_gap + scaled(least_gap, random.below(100) / 100.0);
    const double jitter = random.chance(0.5) ? 0 : 0.01;
    for (int step = 0; step < 300; ++step) {
      for (int call = 0; call < batch; ++call) {
        RC_LOG() << "algorithm " << algorithm << ", step " << step << "\n";
        RC_ASSERT(!limits.take(1, {"a"}, 0s, now).refusal);
      }
      now += gap + scaled(gap, jitter * random.below(100));
    }
  }
}

RC_GTEST_PROP(RateBounds, TheAtomicBucketDecidesAsTheLockedOneDoes, (std::uint64_t seed)) {
  Random random{seed};
  const RateLimitOptions rule{.rate = {1.0 + random.below(1'000'000'000), 1s},
                              .burst = 1 + static_cast<int>(random.below(1'000'000)),
                              .max_wait = 1ms * random.below(3)};
  auto keyed = rule;
  keyed.keyed = true;
  RateLimits atomic;
  RateLimits locked;
  TimePoint now{};
  atomic.configure(std::array{rule}, now);
  locked.configure(std::array{keyed}, now);
  for (int step = 0; step < 1'000; ++step) {
    now += random.chance(0.01) ? 1s : Duration{random.below(500'000)};
    const auto weight = static_cast<int>(random.below(500'000));
    const auto expected = locked.take(weight, {}, forever, now);
    const auto decision = atomic.take(weight, {}, forever, now);
    RC_ASSERT(decision.refusal == expected.refusal);
    RC_ASSERT(decision.wait.count() == expected.wait.count());
  }
}

}  // namespace
}  // namespace seawall::engine
