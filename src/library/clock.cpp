#include <algorithm>

#include <seawall/clock.hpp>

#include "base/time.hpp"
#include "library/manual_time.hpp"

namespace seawall {
namespace {

/// Its first backoffs are short, so that a test of three attempts fits a deadline of 50 ms.
constexpr std::uint64_t usual_seed = 304;

}  // namespace

namespace detail {

ManualTime::Watch::Watch(ManualTime& time, engine::Waker& waker) : time_(time), waker_(waker) {
  const std::lock_guard lock{time_.mutex_};
  time_.watchers_.push_back(&waker_);
}

ManualTime::Watch::~Watch() {
  const std::lock_guard lock{time_.mutex_};
  std::erase(time_.watchers_, &waker_);
}

void ManualTime::advance(Duration step, TimePoint at_least) {
  const std::lock_guard lock{mutex_};
  now_ = std::max(engine::after(now(), std::max(step, Duration::zero())), at_least);
  for (auto* watcher : watchers_) {
    watcher->wake();
  }
}

}  // namespace detail

TimePoint Clock::manual_now() const noexcept { return manual_->now(); }

ManualClock::ManualClock() : ManualClock(usual_seed) {}

ManualClock::ManualClock(std::uint64_t seed) {
  manual_ = std::make_shared<detail::ManualTime>(seed);
}

void ManualClock::advance(Duration step) { manual_->advance(step); }

}  // namespace seawall
