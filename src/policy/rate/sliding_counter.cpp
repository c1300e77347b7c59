// The sliding counter: two counts that approximate a sliding log.
#include <algorithm>

#include "base/time.hpp"
#include "policy/rate/meter.hpp"

namespace seawall::engine {
namespace {

/// Takes the previous window's calls to have been evenly spread from its first call to its last,
/// and counts those that still lie within one period. That is exact for an even pace and for a
/// batch.
class SlidingCounter final : public Meter {
 public:
  using Meter::Meter;

  [[nodiscard]] TimePoint earliest(std::int64_t weight, TimePoint now) const override {
    Windows windows = as_of(now);
    if (windows.current.count + weight > allowance().capacity) {
      windows = next(windows);
    }
    const std::int64_t excess =
        windows.previous.count + windows.current.count + weight - allowance().capacity;
    const TimePoint turn = std::max(now, windows.start);
    return excess <= 0 ? turn : std::max(turn, after(windows.previous.time_of(excess), period()));
  }

  void charge(std::int64_t weight, TimePoint at) override {
    windows_ = as_of(at);
    Calls& calls = windows_.current;
    const bool opens = calls.count == 0;
    calls = {.count = calls.count + weight,
             .first = opens ? at : std::min(calls.first, at),
             .last = opens ? at : std::max(calls.last, at),
             .opening = opens ? weight : calls.opening};
  }

  void refund(std::int64_t weight, TimePoint at) override {
    if (at >= windows_.start && at < after(windows_.start, period())) {
      windows_.current.count -= std::min(weight, windows_.current.count);
    }
  }

  [[nodiscard]] std::int64_t used(TimePoint now) const override {
    const Windows windows = as_of(now);
    if (now < windows.start) {
      return allowance().capacity;
    }
    const std::int64_t live =
        windows.previous.count - windows.previous.made_by(after(now, -period()));
    return std::min(live + windows.current.count, allowance().capacity);
  }

  [[nodiscard]] TimePoint whole_at() const override { return after(windows_.start, 2 * period()); }

 private:
  /// The permits of one window. Those after its opening call's are evenly spread.
  struct Calls {
    /// When the permit of that number, from 1 to `count`, was taken.
    [[nodiscard]] TimePoint time_of(std::int64_t permit) const {
      if (permit <= opening) {
        return first;
      }
      const Wide span = between(first, last).count();
      const Wide rest = count - opening;
      return first +
             Duration{static_cast<std::int64_t>((span * (permit - opening) + rest - 1) / rest)};
    }

    /// How many permits had been taken by `time`.
    [[nodiscard]] std::int64_t made_by(TimePoint time) const {
      if (time < first) {
        return 0;
      }
      if (time >= last || count <= opening) {
        return count;
      }
      return opening +
             static_cast<std::int64_t>(Wide{count - opening} * between(first, time).count() /
                                       between(first, last).count());
    }

    std::int64_t count = 0;
    TimePoint first{};
    TimePoint last{};
    std::int64_t opening = 0;
  };

  struct Windows {
    /// Of the current window.
    TimePoint start = TimePoint::min();
    Calls previous{};
    Calls current{};
  };

  [[nodiscard]] Duration period() const { return allowance().rate.per; }

  [[nodiscard]] Windows next(const Windows& windows) const {
    return {.start = after(windows.start, period()), .previous = windows.current};
  }

  [[nodiscard]] Windows as_of(TimePoint now) const {
    if (now >= whole_at()) {
      return {.start = now};
    }
    return now < after(windows_.start, period()) ? windows_ : next(windows_);
  }

  Windows windows_;
};

}  // namespace

std::unique_ptr<Meter> make_sliding_counter(const Allowance& allowance) {
  return std::make_unique<SlidingCounter>(allowance);
}

}  // namespace seawall::engine
