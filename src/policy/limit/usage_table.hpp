// How much slot-time each caller and operation has had lately.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "base/time.hpp"
#include "policy/limit/limiter.hpp"

namespace seawall::engine {

/// Ranks waiting calls so that slot-time is shared fairly: the less a call's caller and operation
/// have had, the sooner it is served.
///
/// Callers who have not been served yet are ranked as if they were all one caller. So a stream of
/// new identities gets one share in all, and a visit that has begun goes ahead of those that have
/// not.
///
/// The memory is fixed. A new caller replaces one that has had little. Not thread-safe.
class UsageTable {
 public:
  /// From 0, which is served first, to 1.
  [[nodiscard]] double share_of(CallerId caller, OperationId operation) const noexcept;
  [[nodiscard]] bool knows(CallerId caller) const noexcept;
  /// The one among several callers that has had most of the slot-time, or else `anonymous_caller`.
  [[nodiscard]] CallerId dominant_caller() const noexcept;

  /// `span` may be negative, to correct an estimate. `newcomer` says that the table did not know
  /// the caller when its call arrived.
  void charge(CallerId caller, OperationId operation, bool newcomer, Duration span, TimePoint now);
  /// A call of about `span` has been refused. That counts a little, so that among callers who get
  /// the same, the one that asks for far more goes last.
  void charge_refusal(CallerId caller, Duration span, TimePoint now);

 private:
  struct Account {
    std::uint32_t tag = 0;
    float usage = 0;
  };
  /// One cache line.
  using Bucket = std::array<Account, 8>;

  [[nodiscard]] const Account* find(CallerId caller) const noexcept;
  [[nodiscard]] float& usage_of(CallerId caller);
  [[nodiscard]] double weight_at(TimePoint now) noexcept;
  void reweigh(TimePoint now) noexcept;

  /// Empty until a call names its caller.
  std::vector<Bucket> buckets_;
  std::vector<float> operations_;
  /// The last that was seen to have over half.
  CallerId heaviest_ = anonymous_caller;
  float anonymous_ = 0;
  float newcomers_ = 0;
  float total_ = 0;
  TimePoint epoch_ = TimePoint::min();
  double weight_ = 1;
  TimePoint weighed_until_ = TimePoint::min();
};

}  // namespace seawall::engine
