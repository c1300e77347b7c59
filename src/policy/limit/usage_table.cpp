#include "policy/limit/usage_table.hpp"

#include <algorithm>
#include <cmath>

namespace seawall::engine {
namespace {

/// 16,384 callers in 128 KiB.
constexpr std::size_t bucket_count = 2048;
/// Usage falls to 37% in this time: long enough to span a visit's calls, and short enough for a
/// caller that has calmed down to be forgiven.
constexpr Duration usage_memory = 4s;
/// The weight of new usage rises in steps, each of an eighth of a percent.
constexpr Duration weight_step = 5ms;
/// Newcomers go first while they have had less than this share, so that callers with a history
/// cannot shut them out for good.
constexpr double newcomers_reserve = 1.0 / 32;
/// What a refused call counts, as a share of one that was served.
constexpr double refusal_weight = 1.0 / 8;
/// A caller with more is as good as the only one, so naming it would explain nothing.
constexpr double sole_caller_share = 0.99;

std::uint32_t tag_of(CallerId caller) { return static_cast<std::uint32_t>(caller >> 32) | 1; }

}  // namespace

double UsageTable::share_of(CallerId caller, OperationId operation) const noexcept {
  if (total_ <= 0) {
    return 0;
  }
  double usage = anonymous_;
  if (const Account* account = find(caller)) {
    usage = account->usage;
  } else if (caller != anonymous_caller) {
    usage = newcomers_ < newcomers_reserve * total_ ? 0 : newcomers_;
  }
  const double by_operation = operation < operations_.size() ? operations_[operation] : 0;
  return std::min(usage / total_ * by_operation / total_, 1.0);
}

bool UsageTable::knows(CallerId caller) const noexcept {
  return caller == anonymous_caller || find(caller) != nullptr;
}

CallerId UsageTable::dominant_caller() const noexcept {
  const Account* account = find(heaviest_);
  const double share = account != nullptr ? account->usage / total_ : 0;
  return share > 0.5 && share < sole_caller_share ? heaviest_ : anonymous_caller;
}

void UsageTable::charge(CallerId caller, OperationId operation, bool newcomer, Duration span,
                        TimePoint now) {
  const auto amount = static_cast<float>(in_seconds(span) * weight_at(now));
  const auto add_to = [amount](float& usage) { usage = std::max(usage + amount, 0.0F); };
  if (operation >= operations_.size()) {
    operations_.resize(operation + 1);
  }
  add_to(operations_[operation]);
  float& own = usage_of(caller);
  add_to(own);
  add_to(total_);
  heaviest_ = 2 * own > total_ ? caller : heaviest_;
  if (newcomer) {
    add_to(newcomers_);
  }
}

void UsageTable::charge_refusal(CallerId caller, Duration span, TimePoint now) {
  const auto amount = static_cast<float>(refusal_weight * in_seconds(span) * weight_at(now));
  (knows(caller) ? usage_of(caller) : newcomers_) += amount;
  total_ += amount;
}

const UsageTable::Account* UsageTable::find(CallerId caller) const noexcept {
  if (caller == anonymous_caller || buckets_.empty()) {
    return nullptr;
  }
  const Bucket& bucket = buckets_[caller % bucket_count];
  const auto* found = std::ranges::find(bucket, tag_of(caller), &Account::tag);
  return found != bucket.end() ? found : nullptr;
}

float& UsageTable::usage_of(CallerId caller) {
  if (caller == anonymous_caller) {
    return anonymous_;
  }
  if (buckets_.empty()) {
    buckets_.resize(bucket_count);
  }
  Bucket& bucket = buckets_[caller % bucket_count];
  auto* account = std::ranges::find(bucket, tag_of(caller), &Account::tag);
  if (account == bucket.end()) {
    account = std::ranges::min_element(bucket, {}, &Account::usage);
    *account = {.tag = tag_of(caller)};
  }
  return account->usage;
}

// Only shares are read. So instead of old usage decaying, new usage weighs more, and all of it is
// scaled down now and then.
double UsageTable::weight_at(TimePoint now) noexcept {
  if (now >= weighed_until_) {
    weighed_until_ = after(now, weight_step);
    reweigh(now);
  }
  return weight_;
}

void UsageTable::reweigh(TimePoint now) noexcept {
  const double age = in_seconds(between(epoch_, now)) / in_seconds(usage_memory);
  if (age < 4) {
    weight_ = std::exp(age);
    return;
  }
  const auto decay = static_cast<float>(std::exp(-age));
  for (Bucket& bucket : buckets_) {
    for (Account& account : bucket) {
      account.usage *= decay;
    }
  }
  for (float& usage : operations_) {
    usage *= decay;
  }
  anonymous_ *= decay;
  newcomers_ *= decay;
  total_ *= decay;
  epoch_ = now;
  weight_ = 1;
}

}  // namespace seawall::engine
