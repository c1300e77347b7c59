#include "policy/retry_rule.hpp"

#include "policy/backoff.hpp"

namespace seawall::engine {
namespace {

using Kind = RetryDecision::Kind;

constexpr int most_resends = 7;

bool worth_repeating(const FailedAttempt& failed) {
  switch (failed.verdict.outcome) {
    case Outcome::not_sent:
      return true;
    case Outcome::transient:
    case Outcome::overload:
    case Outcome::timeout:
      return failed.repeatable;
    default:
      return false;
  }
}

}  // namespace

RetryDecision decide_retry(const FailedAttempt& failed, const RetryOptions& options,
                           Random& random) noexcept {
  const Verdict& verdict = failed.verdict;
  if (verdict.retry == RetryHint::no) {
    return {.kind = Kind::spent};
  }
  if (!worth_repeating(failed)) {
    return {.kind = Kind::give_up};
  }
  // A stale connection is the pool's fault, so the call is resent even with retries switched off.
  const bool unreached = verdict.outcome == Outcome::not_sent && failed.elsewhere;
  if (failed.resends < most_resends &&
      (failed.stale_connection || (unreached && options.enabled))) {
    return {.kind = Kind::resend};
  }
  if (!options.enabled || options.attempts == 1 || failed.within_retry) {
    return {.kind = Kind::give_up};
  }
  if (failed.tries >= options.attempts) {
    return {.kind = Kind::spent};
  }

  // One replica's overload says little about the next. Two say that the whole service is full.
  if (verdict.outcome == Outcome::overload && failed.elsewhere && failed.overloads == 0) {
    return {.kind = Kind::retry};
  }
  // The caller decides whether a longer wait is worth its while.
  if (verdict.retry_after > options.cap) {
    return {.kind = Kind::give_up};
  }
  if (verdict.retry_after) {
    return {.kind = Kind::retry, .wait = std::max(*verdict.retry_after, Duration::zero())};
  }
  if (verdict.retry == RetryHint::elsewhere) {
    return {.kind = Kind::spent};
  }
  return {.kind = Kind::retry, .wait = backoff(options.base, options.cap, failed.tries, random)};
}

}  // namespace seawall::engine
