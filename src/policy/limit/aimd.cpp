// Additive increase, multiplicative decrease: a limit that follows drops and ignores queueing.
#include <algorithm>

#include "base/time.hpp"
#include "policy/limit/single_limit.hpp"

namespace seawall::engine {
namespace {

/// A call that takes longer counts as dropped.
constexpr Duration too_slow = 5s;

class Aimd final : public SingleLimit {
 public:
  explicit Aimd(int first_limit) : SingleLimit(first_limit) {}

  void record(const Sample& sample) override {
    if (sample.dropped || sample.latency > too_slow) {
      set_limit(limit() * 9 / 10);
    } else if (2 * sample.in_flight >= limit()) {
      set_limit(std::min(limit() + 1, highest_limiter_limit));
    }
  }
};

}  // namespace

std::unique_ptr<SingleLimit> make_aimd(int first_limit) {
  return std::make_unique<Aimd>(first_limit);
}

}  // namespace seawall::engine
