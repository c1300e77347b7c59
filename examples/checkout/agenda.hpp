// The waits of one thread, by the millisecond. A timer for each would cost more than its call.
#pragma once

#include <algorithm>
#include <chrono>
#include <deque>
#include <functional>
#include <utility>
#include <vector>

#include <boost/asio/any_completion_handler.hpp>
#include <boost/asio/awaitable.hpp>
#include <boost/asio/dispatch.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/use_awaitable.hpp>

#include <seawall/units.hpp>

namespace checkout {

namespace asio = boost::asio;
using namespace std::chrono_literals;
using seawall::Duration;
using seawall::TimePoint;

inline TimePoint now() { return std::chrono::steady_clock::now(); }

class Agenda {
 public:
  /// Gives `value` in the first tick that is not before `moment`.
  template <class T>
  asio::awaitable<T> at(TimePoint moment, T value) {
    const auto keep = [this, moment, value](auto handler) {
      const auto ticks = std::chrono::ceil<std::chrono::milliseconds>(moment - next_tick_);
      const std::size_t place = std::max(ticks, 0ms).count();
      if (place >= ticks_.size()) {
        ticks_.resize(place + 1);
      }
      ticks_[place].reserve(usual_tasks);
      ticks_[place].emplace_back([handler = std::move(handler), value]() mutable {
        const auto executor = asio::get_associated_executor(handler);
        asio::dispatch(executor,
                       [handler = std::move(handler), value]() mutable { handler(value); });
      });
    };
    return asio::async_initiate<const asio::use_awaitable_t<>&, void(T)>(keep, asio::use_awaitable);
  }

  /// Waits for the next tick, and then ends every wait that is due, as a loop reads every socket
  /// that is ready. `on_lag` hears first if the tick begins 5 ms late or more.
  asio::awaitable<void> tick(asio::steady_timer& timer,
                             const std::function<void(Duration)>& on_lag) {
    timer.expires_at(next_tick_);
    co_await timer.async_wait(asio::use_awaitable);
    const TimePoint woken = now();
    if (const Duration lag = woken - next_tick_; lag >= 5ms) {
      on_lag(lag);
    }
    while (next_tick_ <= woken) {
      next_tick_ += 1ms;
      if (!ticks_.empty()) {
        auto tasks = std::move(ticks_.front());
        ticks_.pop_front();
        for (auto& task : tasks) {
          task();
        }
      }
    }
  }

 private:
  static constexpr std::size_t usual_tasks = 1024;

  std::deque<std::vector<asio::any_completion_handler<void()>>> ticks_;
  TimePoint next_tick_ = now();
};

}  // namespace checkout
