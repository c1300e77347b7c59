// One thread's event loop: sockets, timers, deferred work, and messages from other threads.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <string_view>
#include <thread>
#include <vector>

#include <boost/intrusive/list.hpp>
#include <boost/intrusive/set.hpp>

#include <seawall/units.hpp>

#include "base/time.hpp"
#include "net/allowance.hpp"
#include "net/batching.hpp"
#include "net/buffer.hpp"
#include "net/descriptor.hpp"

namespace seawall::net {

class Loop;

using AutoUnlink = boost::intrusive::link_mode<boost::intrusive::auto_unlink>;
using Link = boost::intrusive::list_base_hook<AutoUnlink>;
using LinkList = boost::intrusive::list<Link, boost::intrusive::constant_time_size<false>>;

/// Work that is put off until the loop has dealt with the events at hand.
class Task : public Link {
 public:
  Task(Loop& loop, std::function<void()> work) : loop_(loop), work_(std::move(work)) {}

  /// Scheduling a task that is already waiting changes nothing.
  void schedule() noexcept;

 private:
  friend class Loop;

  Loop& loop_;
  std::function<void()> work_;
};

/// Putting a timer off, or cancelling it, only writes a field: the loop finds out when the earlier
/// time comes. So a timeout that every request renews costs next to nothing.
class Timer : public boost::intrusive::set_base_hook<AutoUnlink> {
 public:
  Timer(Loop& loop, std::function<void()> work) : loop_(loop), work_(std::move(work)) {}

  void set(TimePoint due) noexcept {
    due_ = due;
    if (!is_linked() || due < queued_for_) {
      enqueue();
    }
  }
  void cancel() noexcept { due_ = TimePoint::max(); }
  [[nodiscard]] bool pending() const noexcept { return due_ != TimePoint::max(); }

  friend bool operator<(const Timer& a, const Timer& b) { return a.queued_for_ < b.queued_for_; }

 private:
  friend class Loop;

  void enqueue() noexcept;

  Loop& loop_;
  std::function<void()> work_;
  TimePoint due_ = TimePoint::max();
  TimePoint queued_for_{};
};

class Watcher {
 public:
  /// `events` are epoll's, and edge-triggered.
  virtual void on_events(std::uint32_t events) = 0;

  /// For the loop's use.
  Batching::Mark mark = 0;

 protected:
  ~Watcher() = default;
};

/// Passes work to a loop from any thread. It may outlive the loop, and then delivers nothing.
class Inbox {
 public:
  Inbox();

  void post(std::function<void()> work);

 private:
  friend class Loop;

  Descriptor wakeup_;
  std::atomic<std::thread::id> reader_;
  std::atomic<bool> filled_ = false;
  std::mutex mutex_;
  std::vector<std::function<void()>> posted_;
};

/// Apart from `inbox` and `stop`, a loop and all that is made with it belong to the thread that
/// runs it.
class Loop {
 public:
  /// Throws `std::system_error` if descriptors have run out.
  Loop();

  void run();
  void stop();

  /// When the current event began to be handled.
  [[nodiscard]] TimePoint now() const noexcept { return now_; }
  [[nodiscard]] const std::shared_ptr<Inbox>& inbox() const noexcept { return inbox_; }
  [[nodiscard]] Blocks& blocks() noexcept { return blocks_; }
  [[nodiscard]] Allowance& allowance() noexcept { return allowance_; }
  /// Where every socket reads to. Its contents last until the next read.
  [[nodiscard]] std::span<char> scratch() noexcept { return scratch_; }

  /// Lasts until the descriptor is closed. The watcher must live on until the next task runs.
  [[nodiscard]] bool watch(const Descriptor& descriptor, Watcher& watcher) noexcept;
  /// Gives a descriptor another watcher, which hears afresh what is ready.
  [[nodiscard]] bool rewatch(const Descriptor& descriptor, Watcher& watcher) noexcept;
  /// Afterwards the descriptor can be watched anew.
  void unwatch(const Descriptor& descriptor) noexcept;

  /// `listener` gets the lines that connections have for the operator.
  void on_warning(std::function<void(std::string_view)> listener) { warn_ = std::move(listener); }
  void warn(std::string_view line) const { warn_(line); }

  /// `listener` hears when the loop is `notable` or more behind, because it was busy or was not
  /// given a processor, and does so before the events that were held up are handled. Being held up
  /// while asleep shows only if a timer was due.
  void on_lag(Duration notable, std::function<void(Duration)> listener);

  /// Timers wake the loop at most once in `gap`, and so may be that late. One on its own is not.
  void space_alarms(Duration gap) noexcept { alarm_gap_ = gap; }

 private:
  friend class Task;
  friend class Timer;

  void read_clock();
  void begin_turn();
  void run_timers(TimePoint cutoff);
  void run_posted();
  void run_tasks();
  void set_alarm();

  Descriptor epoll_;
  Descriptor alarm_;
  std::shared_ptr<Inbox> inbox_ = std::make_shared<Inbox>();
  Blocks blocks_;
  Allowance allowance_;
  std::vector<char> scratch_;
  LinkList tasks_;
  boost::intrusive::multiset<Timer, boost::intrusive::constant_time_size<false>> timers_;
  std::vector<std::function<void()>> posted_;
  Batching batching_;
  bool stopped_ = false;

  TimePoint now_ = std::chrono::steady_clock::now();
  TimePoint alarm_at_ = TimePoint::max();
  TimePoint earliest_alarm_{};
  Duration alarm_gap_{};
  TimePoint turn_began_{};
  TimePoint lag_notable_at_ = TimePoint::max();
  Duration notable_lag_ = Duration::max();
  std::function<void(Duration)> lag_listener_;
  std::function<void(std::string_view)> warn_ = [](std::string_view /*line*/) {};
};

inline void Task::schedule() noexcept {
  if (!is_linked()) {
    loop_.tasks_.push_back(*this);
  }
}

}  // namespace seawall::net
