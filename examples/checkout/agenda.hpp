// One thread's event loop: things to do, by the millisecond.
#pragma once

#include <algorithm>
#include <chrono>
#include <deque>
#include <functional>
#include <thread>
#include <vector>

#include <seawall/units.hpp>

namespace checkout {

using namespace std::chrono_literals;
using seawall::Duration;
using seawall::TimePoint;

inline TimePoint now() { return std::chrono::steady_clock::now(); }

class Agenda {
 public:
  void after(Duration span, std::function<void()> task) { at(now() + span, std::move(task)); }

  /// Runs `task` in the first tick that is not before `moment`.
  void at(TimePoint moment, std::function<void()> task) {
    const auto ticks = std::chrono::ceil<std::chrono::milliseconds>(moment - next_tick_);
    const std::size_t place = std::max(ticks, 0ms).count();
    if (place >= ticks_.size()) {
      ticks_.resize(place + 1);
    }
    ticks_[place].reserve(usual_tasks);
    ticks_[place].push_back(std::move(task));
  }

  /// Returns when nothing is left to do. `on_lag` hears when a tick begins 5 ms late or more.
  void run(const std::function<void(Duration)>& on_lag) {
    while (!ticks_.empty()) {
      std::this_thread::sleep_until(next_tick_);
      if (const Duration lag = now() - next_tick_; lag >= 5ms) {
        on_lag(lag);
      }
      const auto tasks = std::move(ticks_.front());
      ticks_.pop_front();
      next_tick_ += 1ms;
      for (const auto& task : tasks) {
        task();
      }
    }
  }

 private:
  static constexpr std::size_t usual_tasks = 1024;

  std::deque<std::vector<std::function<void()>>> ticks_;
  TimePoint next_tick_ = now();
};

}  // namespace checkout
