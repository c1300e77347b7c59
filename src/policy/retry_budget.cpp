#include "policy/retry_budget.hpp"

#include <cmath>

namespace seawall::engine {

void RetryBudget::configure(const RetryOptions& options) noexcept {
  ratio_ = options.budget.fraction();
  floor_ = options.budget_floor;
}

void RetryBudget::deposit(std::int64_t calls, TimePoint now) noexcept {
  counts_.add(calls_made, calls, now);
}

bool RetryBudget::try_withdraw(TimePoint now) noexcept {
  const bool allowed = allows(now);
  if (allowed) {
    withdraw(now);
  }
  return allowed;
}

bool RetryBudget::earned(TimePoint now) noexcept {
  counts_.slide(now);
  // 29% of 100 is 28.999... in binary.
  constexpr double rounding = 1e-6;
  return std::isinf(ratio_) || static_cast<double>(counts_[retries_made] + 1) <=
                                   ratio_ * static_cast<double>(counts_[calls_made]) + rounding;
}

bool RetryBudget::allows(TimePoint now) noexcept {
  return earned(now) || counts_[retries_made] < floor_;
}

}  // namespace seawall::engine
