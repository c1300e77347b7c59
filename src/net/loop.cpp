#include "net/loop.hpp"

#include <array>
#include <system_error>

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>

namespace seawall::net {
namespace {

constexpr std::size_t read_size = std::size_t{128} * 1024;
constexpr int events_per_turn = 1024;

int checked(int result) {
  if (result < 0) {
    throw std::system_error(errno, std::generic_category(), "cannot start an event loop");
  }
  return result;
}

bool subscribe(const Descriptor& epoll, int change, const Descriptor& descriptor,
               Watcher& watcher) {
  epoll_event event{.events = EPOLLIN | EPOLLOUT | EPOLLRDHUP | EPOLLET, .data = {.ptr = &watcher}};
  return epoll_ctl(epoll.number(), change, descriptor.number(), &event) == 0;
}

}  // namespace

void Timer::enqueue() noexcept {
  unlink();
  if (pending()) {
    // Never in the past, so a timer that keeps setting itself cannot hold up the loop.
    queued_for_ = std::max(due_, loop_.now_ + Duration{1});
    loop_.timers_.insert(*this);
  }
}

Inbox::Inbox() : wakeup_(checked(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK))) {}

void Inbox::post(std::function<void()> work) {
  bool first = false;
  {
    const std::lock_guard lock{mutex_};
    posted_.push_back(std::move(work));
    first = !filled_.exchange(true);
  }
  if (first && reader_.load() != std::this_thread::get_id()) {
    eventfd_write(wakeup_.number(), 1);
  }
}

Loop::Loop()
    : epoll_(checked(epoll_create1(EPOLL_CLOEXEC))),
      alarm_(checked(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK))),
      scratch_(read_size) {
  // These two only end the wait. Each write to them is a new edge for epoll, so neither is ever
  // read.
  for (const int wakeup : {alarm_.number(), inbox_->wakeup_.number()}) {
    epoll_event event{.events = EPOLLIN | EPOLLET, .data = {.ptr = nullptr}};
    checked(epoll_ctl(epoll_.number(), EPOLL_CTL_ADD, wakeup, &event));
  }
}

bool Loop::watch(const Descriptor& descriptor, Watcher& watcher) noexcept {
  return subscribe(epoll_, EPOLL_CTL_ADD, descriptor, watcher);
}

bool Loop::rewatch(const Descriptor& descriptor, Watcher& watcher) noexcept {
  return subscribe(epoll_, EPOLL_CTL_MOD, descriptor, watcher);
}

void Loop::unwatch(const Descriptor& descriptor) noexcept {
  epoll_ctl(epoll_.number(), EPOLL_CTL_DEL, descriptor.number(), nullptr);
}

void Loop::on_lag(Duration notable, std::function<void(Duration)> listener) {
  notable_lag_ = notable;
  lag_listener_ = std::move(listener);
}

void Loop::stop() {
  inbox_->post([this] { stopped_ = true; });
}

void Loop::run() {
  inbox_->reader_ = std::this_thread::get_id();
  std::array<epoll_event, events_per_turn> events{};
  while (!stopped_) {
    set_alarm();
    const bool idle = tasks_.empty() && !inbox_->filled_;
    if (idle && batching_.wants_sleep()) {
      std::this_thread::sleep_for(Batching::sleep_time);
    }
    const int count = epoll_wait(epoll_.number(), events.data(), events_per_turn, idle ? -1 : 0);
    if (count < 0) {
      continue;  // Interrupted, as by a pause. Answers that came meanwhile go before timeouts.
    }
    begin_turn();
    batching_.note_poll(now_);
    // A timer that falls due after this waits for the next poll, which may bring its answer.
    const TimePoint polled = now_;
    for (const epoll_event& event : std::span{events}.first(count)) {
      if (auto* watcher = static_cast<Watcher*>(event.data.ptr)) {
        batching_.note_event(watcher->mark);
        watcher->on_events(event.events);
        read_clock();
      }
    }
    run_timers(polled);
    run_posted();
    run_tasks();
    read_clock();
  }
}

void Loop::begin_turn() {
  now_ = std::chrono::steady_clock::now();
  turn_began_ = std::min(now_, alarm_at_);
  lag_notable_at_ = engine::after(turn_began_, notable_lag_);
  if (alarm_at_ <= now_) {
    earliest_alarm_ = std::exchange(alarm_at_, TimePoint::max()) + alarm_gap_;
    read_clock();
  }
}

void Loop::read_clock() {
  now_ = std::chrono::steady_clock::now();
  if (now_ >= lag_notable_at_) {
    lag_notable_at_ = engine::after(now_, notable_lag_);
    lag_listener_(now_ - turn_began_);
  }
}

void Loop::run_timers(TimePoint cutoff) {
  while (!timers_.empty() && timers_.begin()->queued_for_ <= cutoff) {
    Timer& timer = *timers_.begin();
    if (timer.due_ > cutoff) {
      timer.enqueue();
      continue;
    }
    timer.unlink();
    timer.cancel();
    timer.work_();
    read_clock();
  }
}

void Loop::run_posted() {
  if (!inbox_->filled_) {
    return;
  }
  {
    const std::lock_guard lock{inbox_->mutex_};
    posted_.swap(inbox_->posted_);
    inbox_->filled_ = false;
  }
  for (const auto& work : posted_) {
    read_clock();
    work();
  }
  posted_.clear();
}

void Loop::run_tasks() {
  // What these schedule in their turn waits for the next round of events, which keeps things fair.
  LinkList due;
  due.swap(tasks_);
  while (!due.empty()) {
    auto& task = static_cast<Task&>(due.front());
    due.pop_front();
    task.work_();
  }
}

// The alarm is only ever brought forward, so a steady flow of requests makes no system call here.
void Loop::set_alarm() {
  const TimePoint first = timers_.empty() ? TimePoint::max() : timers_.begin()->queued_for_;
  const TimePoint due = std::max(first, earliest_alarm_);
  if (due >= alarm_at_) {
    return;
  }
  alarm_at_ = due;
  const Duration since_boot = alarm_at_.time_since_epoch();
  const auto seconds = std::chrono::floor<std::chrono::seconds>(since_boot);
  itimerspec alarm{};
  alarm.it_value = {.tv_sec = seconds.count(), .tv_nsec = (since_boot - seconds).count()};
  timerfd_settime(alarm_.number(), TFD_TIMER_ABSTIME, &alarm, nullptr);
}

}  // namespace seawall::net
