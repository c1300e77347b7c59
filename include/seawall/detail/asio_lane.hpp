// Carries out the engine's steps with Boost.Asio.
//
// A strand, a coroutine for an attempt and a timer each cost more to make than a whole call does.
// So a `Lane` keeps the first two from one call to the next, and a `LanePool` has one timer for all
// of its lanes. A pool lasts while it has a call under way, and so never keeps `run()` from ending.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstdint>
#include <exception>
#include <map>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include <boost/asio/any_io_executor.hpp>
#include <boost/asio/async_result.hpp>
#include <boost/asio/awaitable.hpp>
#include <boost/asio/bind_cancellation_slot.hpp>
#include <boost/asio/cancellation_signal.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/deferred.hpp>
#include <boost/asio/dispatch.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/strand.hpp>
#include <boost/asio/this_coro.hpp>

#include <seawall/detail/async_call.hpp>
#include <seawall/detail/recycled.hpp>

namespace seawall::detail {

/// A completion handler that takes no arguments, kept for later.
class Continuation {
 public:
  template <class Handler>
  void keep(Handler handler) {
    kept_ = std::make_unique<Of<Handler>>(std::move(handler));
  }
  explicit operator bool() const noexcept { return kept_ != nullptr; }
  /// Runs it on this thread, and leaves this empty.
  void resume() { std::exchange(kept_, nullptr)->run(); }

 private:
  struct Any : Recycled {
    virtual ~Any() = default;
    virtual void run() = 0;
  };
  template <class Handler>
  struct Of final : Any {
    explicit Of(Handler given) : handler(std::move(given)) {}
    void run() override { std::move(handler)(); }
    Handler handler;
  };

  std::unique_ptr<Any> kept_;
};

/// A coroutine that runs one attempt after another.
struct AttemptRunner {
  enum class State : std::uint8_t { idle, running, cancelling, cancelled };

  State state = State::idle;
  std::size_t slot = 0;
  /// Set between attempts, once the coroutine has begun.
  Continuation parked;
  Verdict verdict;
  DetachedAttempt terms;
  boost::asio::cancellation_signal signal;
};

/// The parts of a call that depend on its types: its function, its result and its handler.
class AnyAsioCall : public Recycled {
 public:
  virtual ~AnyAsioCall() = default;

  /// Makes an attempt. Unless that is cancelled, it keeps what came of it and sets the verdict.
  virtual boost::asio::awaitable<void> attempt(AttemptRunner& runner, const AsyncCall& call) = 0;
  virtual void complete(Ending&& ending) = 0;
  virtual void drop_handler() noexcept = 0;
};

class LanePool;

/// Drives one call at a time. All but `call`, `start` and `close` runs on its strand.
class Lane : public std::enable_shared_from_this<Lane> {
 public:
  using Timers = std::multimap<TimePoint, Lane*>;

  Lane(LanePool& pool, boost::asio::any_io_executor strand)
      : pool_(pool), strand_(std::move(strand)), call_([this] { wake(); }) {}

  [[nodiscard]] AsyncCall& call() noexcept { return call_; }

  /// Follows `call().begin`. The first attempt may begin before this returns; the handler never
  /// runs.
  void start(std::unique_ptr<AnyAsioCall> typed) {
    typed_ = std::move(typed);
    // Until the call has ended, its pool keeps this lane.
    const Lane* outer = std::exchange(starting(), this);
    const OnExit restore{[outer] { starting() = outer; }};
    boost::asio::dispatch(strand_, [this] {
      driven_ = true;
      starting() == this ? drive() : read_clock_and_drive();
    });
  }

 private:
  friend class LanePool;

  template <class Action>
  struct OnExit {
    explicit OnExit(Action given) : action(given) {}
    ~OnExit() { action(); }
    Action action;
  };

  /// The lane whose `start` this thread is in.
  static const Lane*& starting() noexcept {
    static constinit thread_local const Lane* lane = nullptr;
    return lane;
  }

  void wake() {
    boost::asio::post(strand_, [self = shared_from_this()] { self->read_clock_and_drive(); });
  }

  void read_clock_and_drive() {
    if (driven_) {
      call_.read_clock();
      drive();
    }
  }

  // An attempt may end inside the step that sends or cancels it. The loop then goes on from there.
  void drive() {
    if (std::exchange(driving_, true)) {
      return;
    }
    const OnExit done{[this] {
      driving_ = false;
      release_if_done();
    }};
    AsyncCall::Step step;
    do {
      step = call_.next();
      if (step.kind == AsyncCall::Step::Kind::send) {
        send(step.slot);
      } else if (step.kind == AsyncCall::Step::Kind::cancel) {
        std::exchange(attempts_[step.slot], nullptr)->state = AttemptRunner::State::cancelling;
        has_cancelling_ = true;
      } else if (has_cancelling_) {
        signal_cancelled();
        step.kind = AsyncCall::Step::Kind::cancel;
      }
    } while (step.kind == AsyncCall::Step::Kind::send ||
             step.kind == AsyncCall::Step::Kind::cancel);
    step.kind == AsyncCall::Step::Kind::wait ? wait(step.until) : finish();
  }

  void send(std::size_t slot) {
    AttemptRunner& runner = idle_runner();
    call_.describe(slot, runner.terms);
    runner.state = AttemptRunner::State::running;
    runner.slot = slot;
    attempts_[slot] = &runner;
    // The engine takes one ending at a time, so only an attempt that is alone may run in this step.
    if (++busy_runners_ == 1) {
      resume(runner);
    } else {
      boost::asio::post(strand_, [self = shared_from_this(), &runner] { self->resume(runner); });
    }
  }

  AttemptRunner& idle_runner() {
    if (first_runner_.state == AttemptRunner::State::idle) {
      return first_runner_;
    }
    for (const auto& runner : more_runners_) {
      if (runner->state == AttemptRunner::State::idle) {
        return *runner;
      }
    }
    return *more_runners_.emplace_back(std::make_unique<AttemptRunner>());
  }

  template <class Visit>
  void for_each_runner(Visit visit) {
    visit(first_runner_);
    for (const auto& runner : more_runners_) {
      visit(*runner);
    }
  }

  void resume(AttemptRunner& runner) {
    if (runner.parked) {
      return runner.parked.resume();
    }
    auto keep_lane = [self = shared_from_this()](const std::exception_ptr& thrown) {
      if (thrown) {
        std::rethrow_exception(thrown);
      }
    };
    boost::asio::co_spawn(
        strand_, run(runner),
        boost::asio::bind_cancellation_slot(runner.signal.slot(), std::move(keep_lane)));
  }

  boost::asio::awaitable<void> run(AttemptRunner& runner) {
    const auto park = [this, &runner](auto handler) {
      runner.parked.keep(std::move(handler));
      attempt_ended(runner);
    };
    while (true) {
      if (runner.state == AttemptRunner::State::running) {
        co_await typed_->attempt(runner, call_);
      }
      // The next attempt must not find this one's cancellation, or its settings for that.
      co_await boost::asio::this_coro::reset_cancellation_state();
      co_await boost::asio::this_coro::throw_if_cancelled(true);
      co_await boost::asio::async_initiate<const boost::asio::deferred_t&, void()>(
          park, boost::asio::deferred);
    }
  }

  void attempt_ended(AttemptRunner& runner) {
    --busy_runners_;
    if (std::exchange(runner.state, AttemptRunner::State::idle) == AttemptRunner::State::running) {
      attempts_[runner.slot] = nullptr;
      call_.attempt_ended(runner.slot, runner.verdict);
      drive();
    } else if (!driving_) {
      release_if_done();
    }
  }

  void signal_cancelled() {
    has_cancelling_ = false;
    for_each_runner([](AttemptRunner& runner) {
      if (runner.state == AttemptRunner::State::cancelling) {
        runner.state = AttemptRunner::State::cancelled;
        runner.terms.stop.request_stop();
        if (!runner.parked) {
          runner.signal.emit(boost::asio::cancellation_type::terminal);
        }
      }
    });
  }

  void finish() {
    if (starting() == this) {
      return wake();
    }
    driven_ = false;
    finished_ = true;
    due_.store(TimePoint::max(), std::memory_order_relaxed);
    typed_->complete(call_.end());
  }

  inline void wait(TimePoint until);
  inline void release_if_done();

  /// Nothing runs on the strand any more, or only wake-ups that find no call.
  void close() noexcept {
    call_.close();
    if (typed_) {
      typed_->drop_handler();
    }
    for_each_runner([](AttemptRunner& runner) {
      if (runner.state != AttemptRunner::State::idle) {
        runner.terms.stop.request_stop();
      }
      runner.parked = {};
    });
  }

  LanePool& pool_;
  boost::asio::any_io_executor strand_;
  AsyncCall call_;
  /// Kept until every attempt has ended.
  std::unique_ptr<AnyAsioCall> typed_;
  /// Wake-ups may come before a call has started, and after it has finished.
  bool driven_ = false;
  bool driving_ = false;
  bool finished_ = false;
  bool has_cancelling_ = false;
  int busy_runners_ = 0;
  std::array<AttemptRunner*, AsyncCall::slots> attempts_{};

  /// When the call must next be driven, and when the pool's timer will next look at that. The
  /// second is left as it is unless it is too late, so most calls never touch the timer.
  std::atomic<TimePoint> due_ = TimePoint::max();
  std::atomic<TimePoint> looked_at_ = TimePoint::max();

  AttemptRunner first_runner_;
  /// For hedges, and for retries while a cancelled attempt has yet to end.
  std::vector<std::unique_ptr<AttemptRunner>> more_runners_;

  /// The pool's lock guards these: the lane's entry in its timers, or the memory for one.
  Timers::iterator timer_entry_;
  Timers::node_type spare_entry_;
};

/// The lanes of the calls that one thread has begun on one executor. It has as many as were ever
/// under way together. Its timer's handler owns it. Thread-safe.
class LanePool : public std::enable_shared_from_this<LanePool> {
 public:
  explicit LanePool(const boost::asio::any_io_executor& executor)
      : executor_(executor), timer_(executor) {}
  LanePool(const LanePool&) = delete;
  LanePool& operator=(const LanePool&) = delete;

  /// It has no call left, or its execution context is being destroyed.
  ~LanePool() {
    for (const auto& lane : lanes_) {
      lane->close();
    }
  }

  /// A lane on which `terms` has begun.
  static Lane& begin(const boost::asio::any_io_executor& executor, CallTerms&& terms) {
    Lane& lane = take(executor);
    try {
      lane.call().begin(std::move(terms));
    } catch (...) {
      lane.pool_.release(lane);
      throw;
    }
    return lane;
  }

 private:
  friend class Lane;
  using PlainExecutor = boost::asio::io_context::executor_type;

  /// While calls keep timing out, the timer is set at most this often, to spare system calls.
  static constexpr Duration timer_slack = std::chrono::milliseconds{1};

  static bool is_plain(const boost::asio::any_io_executor& executor) {
    return executor.target<PlainExecutor>() != nullptr;
  }

  static Lane& take(const boost::asio::any_io_executor& executor) {
    // A call that is made inside an attempt has a strand, and must not displace the usual pool.
    static thread_local std::array<std::weak_ptr<LanePool>, 2> last_used;
    std::weak_ptr<LanePool>& last = last_used[is_plain(executor) ? 0 : 1];
    if (const auto pool = last.lock(); pool && pool->executor_ == executor) {
      if (Lane* lane = pool->take_unless_closed()) {
        return *lane;
      }
    }
    const auto pool = std::make_shared<LanePool>(executor);
    last = pool;
    Lane& lane = *pool->take_unless_closed();
    const std::lock_guard lock{pool->mutex_};
    pool->set_timer(TimePoint::max());
    return lane;
  }

  Lane* take_unless_closed() {
    const std::lock_guard lock{mutex_};
    if (closed_) {
      return nullptr;
    }
    if (idle_.empty()) {
      idle_.reserve(std::bit_ceil(lanes_.size() + 1));
      return lanes_.emplace_back(std::make_shared<Lane>(*this, make_strand())).get();
    }
    Lane* lane = idle_.back();
    idle_.pop_back();
    return lane;
  }

  /// Only a strand of a plain executor is small enough to be copied without allocating.
  [[nodiscard]] boost::asio::any_io_executor make_strand() const {
    if (is_plain(executor_)) {
      return boost::asio::make_strand(*executor_.target<PlainExecutor>());
    }
    return boost::asio::make_strand(executor_);
  }

  void release(Lane& lane) noexcept {
    std::shared_ptr<LanePool> keep_for_unlock;
    const std::lock_guard lock{mutex_};
    idle_.push_back(&lane);
    if (idle_.size() == lanes_.size()) {
      keep_for_unlock = shared_from_this();
      closed_ = true;
      timer_.cancel();
    }
  }

  void look_sooner_at(Lane& lane, TimePoint due) {
    const std::lock_guard lock{mutex_};
    unschedule(lane);
    schedule(lane, due);
    if (const TimePoint expiry = std::max(due, earliest_expiry_); expiry < timer_.expiry()) {
      set_timer(expiry);
    }
  }

  // The rest needs the lock.

  void unschedule(Lane& lane) {
    if (lane.looked_at_.exchange(TimePoint::max()) != TimePoint::max()) {
      lane.spare_entry_ = timers_.extract(lane.timer_entry_);
    }
  }

  void schedule(Lane& lane, TimePoint due) {
    if (lane.spare_entry_) {
      lane.spare_entry_.key() = due;
      lane.timer_entry_ = timers_.insert(timers_.end(), std::move(lane.spare_entry_));
    } else {
      lane.timer_entry_ = timers_.emplace(due, &lane);
    }
    lane.looked_at_ = due;
  }

  void set_timer(TimePoint expiry) {
    // First, since the wait that this cancels owns the pool and may end at once on another thread.
    auto owner = shared_from_this();
    timer_.expires_at(expiry);
    timer_.async_wait([self = std::move(owner)](const boost::system::error_code& error) {
      if (!error) {
        const std::lock_guard lock{self->mutex_};
        self->wake_due_lanes();
      }
    });
  }

  void wake_due_lanes() {
    if (closed_) {
      return;
    }
    const TimePoint now = std::chrono::steady_clock::now();
    while (!timers_.empty() && timers_.begin()->first <= now) {
      Lane& lane = *timers_.begin()->second;
      // In this order, a lane that sets `due_` now either is seen here or sees that it was not.
      unschedule(lane);
      if (const TimePoint due = lane.due_; due <= now) {
        lane.wake();
      } else if (due != TimePoint::max()) {
        schedule(lane, due);
      }
    }
    earliest_expiry_ = now + timer_slack;
    set_timer(timers_.empty() ? TimePoint::max()
                              : std::max(timers_.begin()->first, earliest_expiry_));
  }

  const boost::asio::any_io_executor executor_;
  std::mutex mutex_;
  std::vector<std::shared_ptr<Lane>> lanes_;
  std::vector<Lane*> idle_;
  bool closed_ = false;
  Lane::Timers timers_;
  boost::asio::steady_timer timer_;
  TimePoint earliest_expiry_ = TimePoint::min();
};

void Lane::wait(TimePoint until) {
  due_ = until;
  if (until < looked_at_.load()) {
    pool_.look_sooner_at(*this, until);
  }
}

void Lane::release_if_done() {
  if (finished_ && busy_runners_ == 0) {
    finished_ = false;
    typed_.reset();
    pool_.release(*this);
  }
}

}  // namespace seawall::detail
