// The attempts in flight on one replica.
#pragma once

#include <atomic>

#include "base/sharded.hpp"

namespace seawall::engine {

/// A count in parts, of which a reader adds up those that have ever been used. Threads that pass
/// different shards share no cache line, and threads that all pass 0 keep reading cheap. Every
/// operation is sequentially consistent.
class InFlight {
 public:
  using Part = std::atomic<int>;

  /// Returns the part to lower when the attempt ends.
  [[nodiscard]] Part& raise(unsigned shard) noexcept {
    shard %= Sharded<Part>::size;
    unsigned last = last_used_;
    while (last < shard && !last_used_.compare_exchange_weak(last, shard)) {
    }
    Part& part = parts_[shard];
    ++part;
    return part;
  }

  [[nodiscard]] int total() const noexcept {
    int sum = 0;
    for (unsigned shard = 0, last = last_used_; shard <= last; ++shard) {
      sum += parts_.begin()[shard];
    }
    return sum;
  }

 private:
  std::atomic<unsigned> last_used_ = 0;
  Sharded<Part> parts_;
};

}  // namespace seawall::engine
