// How often a flow is usually called, and how many of its attempts are usually in flight.
#pragma once

#include <algorithm>
#include <utility>

#include "base/time.hpp"
#include "policy/limit/adaptive/tuning.hpp"

namespace seawall::engine {

/// The averages leave out the last period or two, so that a surge is compared with what came before
/// it. Not thread-safe.
class UsualTraffic {
 public:
  /// The flow has been idle from `start` to `now`.
  UsualTraffic(TimePoint start, TimePoint now) noexcept
      : updated_(now), history_(std::min(seconds_between(start, now), tuning::usual_memory)) {}

  void add_arrival() noexcept { ++current_.arrivals; }

  /// Call it often. A period that is not `ordinary` is left out of the averages.
  void pass_time(int load, bool ordinary, TimePoint now) noexcept {
    const double span = seconds_between(std::exchange(updated_, now), now);
    current_.length += span;
    current_.load_time += load * span;
    if (current_.length < tuning::usual_period) {
      return;
    }
    if (ordinary && last_.length > 0) {
      history_ = std::min(history_, tuning::usual_memory) + last_.length;
      rate_ += (last_.arrivals - rate_ * last_.length) / history_;
      load_ += (last_.load_time - load_ * last_.length) / history_;
    }
    last_ = std::exchange(current_, {});
  }

  [[nodiscard]] bool known() const noexcept { return history_ >= tuning::usual_period; }
  /// Calls a second.
  [[nodiscard]] double rate() const noexcept { return rate_; }
  [[nodiscard]] double load() const noexcept { return load_; }
  /// Calls a second in the periods that the averages leave out.
  [[nodiscard]] double recent_rate() const noexcept {
    return (last_.arrivals + current_.arrivals) /
           std::max(last_.length + current_.length, tuning::review_interval);
  }

 private:
  struct Period {
    double length = 0;
    double arrivals = 0;
    double load_time = 0;
  };

  TimePoint updated_;
  Period current_;
  Period last_;
  double history_;
  double rate_ = 0;
  double load_ = 0;
};

}  // namespace seawall::engine
