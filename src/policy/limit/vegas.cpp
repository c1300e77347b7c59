// Vegas: estimates the queue from how far latency stands above the lowest seen, and keeps it short.
#include <algorithm>
#include <cmath>

#include "base/time.hpp"
#include "policy/limit/single_limit.hpp"

namespace seawall::engine {
namespace {

class Vegas final : public SingleLimit {
 public:
  Vegas(int first_limit, Random random) : SingleLimit(first_limit), random_(random) {
    reset_baseline();
  }

  void record(const Sample& sample) override {
    // A drop's latency is that of a timeout or a refusal, not of the work.
    if (sample.dropped) {
      move_by(-step());
      return;
    }
    const Duration latency = std::max<Duration>(sample.latency, 1ns);
    if (--samples_left_ <= 0) {
      reset_baseline();
    }
    if (latency < baseline_) {
      baseline_ = latency;
    } else if (2 * sample.in_flight >= limit()) {
      move_by(change_for(latency));
    }
  }

 private:
  [[nodiscard]] int step() const { return std::max(1, static_cast<int>(std::log10(limit()))); }

  [[nodiscard]] int change_for(Duration latency) const {
    const double queue = std::ceil(limit() * in_seconds(latency - baseline_) / in_seconds(latency));
    if (queue <= step()) {
      return 6 * step();
    }
    if (queue < 3 * step()) {
      return step();
    }
    return queue > 6 * step() ? -step() : 0;
  }

  void move_by(int change) { set_limit(std::min(limit() + change, highest_limiter_limit)); }

  /// Forgets the baseline, so that a service that has become slower for good is accepted. The time
  /// between resets is random, or a fleet of clients would all reset together.
  void reset_baseline() {
    baseline_ = forever;
    samples_left_ = static_cast<int>(limit() * (15 + 15 * random_.fraction()));
  }

  Random random_;
  Duration baseline_ = forever;
  int samples_left_ = 0;
};

}  // namespace

std::unique_ptr<SingleLimit> make_vegas(int first_limit, Random random) {
  return std::make_unique<Vegas>(first_limit, random);
}

}  // namespace seawall::engine
