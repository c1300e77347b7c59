#include "library/call_loop.hpp"

#include <algorithm>
#include <condition_variable>
#include <functional>
#include <optional>
#include <utility>

#include "library/access.hpp"
#include "library/call_deadline.hpp"
#include "library/driver.hpp"
#include "library/manual_time.hpp"
#include "library/pool_driver.hpp"

namespace seawall::library {

class CallLoop::Call final : public detail::Submission,
                             public engine::Waker,
                             public engine::WakerSource,
                             public std::enable_shared_from_this<Call> {
 public:
  Call(std::shared_ptr<CallLoop> loop, detail::BranchRole role, Operation guard,
       CallOptions options, detail::MakeTask make_task)
      : loop_(std::move(loop)),
        role_(std::move(role)),
        guard_(std::move(guard)),
        options_(std::move(options)),
        make_task_(std::move(make_task)),
        driver_(std::in_place, *loop_->queue_, guard_, options_, make_task_, *this, role_.optional),
        on_parent_stop_(std::in_place, stop_of(options_), [this] { wake(); }) {}

  bool ready() override {
    const std::lock_guard lock{loop_->mutex_};
    return ending_ || loop_->process_.inherited();
  }

  detail::TaskEnding wait() override {
    std::unique_lock lock{loop_->mutex_};
    if (!ending_ && loop_->process_.inherited()) {
      return {.ending = {.error = unfinished(Reason::cancelled)}};  // The parent may yet run it.
    }
    awaited_ = true;
    while (!ending_) {
      if (detail::Access::manual(clock()) != nullptr) {
        loop_->parker_.wake();
      }
      ended_.wait(lock);
    }
    // The first was counted when the call began.
    this_thread.unrepeatable_attempts +=
        options_.repeatable ? 0 : std::max(ending_->ending.error.attempts - 1, 0);
    return *ending_;
  }

  void cancel() override { rouse(true); }
  void wake() noexcept override { rouse(false); }
  std::shared_ptr<engine::Waker> waker() override { return shared_from_this(); }

 private:
  friend class CallLoop;

  [[nodiscard]] const Clock& clock() const noexcept { return detail::Access::clock(guard_); }

  void rouse(bool cancel) noexcept {
    if (!loop_->process_.inherited()) {
      const std::lock_guard lock{loop_->mutex_};
      cancelled_ = cancelled_ || cancel;
      loop_->make_due(*this);
    }
  }

  /// The wait that follows, or nothing if the call has ended.
  std::optional<engine::CallStep> advance(bool cancelled) {
    detail::TaskEnding ending;
    try {
      const engine::CallStep step = driver_->advance(cancelled);
      if (step.kind == engine::CallStep::Kind::wait) {
        return step;
      }
      ending = driver_->ending();
    } catch (...) {
      ending.ending.error = unfinished(Reason::failed);
      ending.ending.error.exception = std::current_exception();
    }
    end(std::move(ending));
    return std::nullopt;
  }

  void end(detail::TaskEnding ending) {
    on_parent_stop_.reset();
    driver_.reset();
    make_task_ = nullptr;
    if (!ending.ending.succeeded) {
      role_.stopped_by_failure.request_stop();
    }
    const std::lock_guard lock{loop_->mutex_};
    ending_ = std::move(ending);
    ended_.notify_all();
  }

  [[nodiscard]] Error unfinished(Reason reason) const {
    return {.reason = reason,
            .outcome = Outcome::ignored,
            .may_have_run = true,
            .repeatable = options_.repeatable,
            .attempts = 1,
            .origin = detail::Access::origin(guard_)};
  }

  std::shared_ptr<CallLoop> loop_;
  detail::BranchRole role_;
  Operation guard_;
  CallOptions options_;
  detail::MakeTask make_task_;
  std::optional<PoolDriver> driver_;

  // The loop's lock guards these.
  std::optional<Agenda::iterator> place_;
  bool woken_ = false;
  bool cancelled_ = false;
  bool awaited_ = false;
  bool on_pool_ = false;
  bool needs_only_time_ = false;
  std::optional<detail::TaskEnding> ending_;
  std::condition_variable ended_;

  /// Last, so that it is deregistered before anything that it uses is destroyed.
  std::optional<std::stop_callback<std::function<void()>>> on_parent_stop_;
};

std::shared_ptr<detail::Submission> CallLoop::start(detail::BranchRole role, const Operation& guard,
                                                    const CallOptions& options,
                                                    detail::MakeTask make_task) {
  const auto call = std::make_shared<Call>(shared_from_this(), std::move(role), guard, options,
                                           std::move(make_task));
  const std::uint64_t before = this_thread.unrepeatable_attempts;
  drive(call);
  const std::lock_guard lock{mutex_};
  const bool refused = call->ending_ && !call->ending_->ending.succeeded &&
                       call->ending_->ending.error.attempts == 0;
  this_thread.unrepeatable_attempts = before + (options.repeatable || refused ? 0 : 1);
  return call;
}

void CallLoop::drive(const std::shared_ptr<Call>& call) {
  std::unique_lock lock{mutex_};
  while (true) {
    const bool cancelled = call->cancelled_ || closed_;
    call->woken_ = false;
    lock.unlock();
    const auto wait = call->advance(cancelled);
    if (!wait) {
      return;
    }
    lock.lock();
    if (!call->woken_ && !closed_) {
      call->on_pool_ = call->driver_->has_attempt_on_pool();
      call->needs_only_time_ = !wait->queued;
      call->place_ = agenda_.emplace(wait->until, call);
      if (call->place_ == agenda_.begin() || call->awaited_) {
        parker_.wake();
      }
      return;
    }
  }
}

void CallLoop::make_due(Call& call) {
  call.woken_ = true;
  if (call.place_) {
    auto entry = agenda_.extract(*call.place_);
    entry.key() = TimePoint::min();
    call.place_ = agenda_.insert(std::move(entry));
    parker_.wake();
  }
}

// As a blocking call does, one that is awaited moves a manual clock. It does not while an attempt
// is on the pool, which would then time out or not by the luck of the threads.
bool CallLoop::may_skip_time() const {
  const auto any = [this](bool Call::*flag) {
    return std::ranges::any_of(agenda_, [flag](const auto& entry) { return *entry.second.*flag; });
  };
  return any(&Call::awaited_) && any(&Call::needs_only_time_) && !any(&Call::on_pool_);
}

void CallLoop::run() {
  const Clock& clock = queue_->options().clock;
  detail::ManualTime* manual = detail::Access::manual(clock);
  while (true) {
    std::unique_lock lock{mutex_};
    if (closed_ && agenda_.empty()) {
      return;
    }
    const TimePoint due = agenda_.empty() ? engine::never : agenda_.begin()->first;
    if (closed_ || (due != engine::never && due <= clock.now())) {
      const auto call = std::move(agenda_.extract(agenda_.begin()).mapped());
      call->place_.reset();
      lock.unlock();
      drive(call);
    } else if (manual != nullptr && due != engine::never && may_skip_time()) {
      lock.unlock();
      manual->advance(Duration::zero(), due);
    } else {
      lock.unlock();
      parker_.park(clock, due);
    }
  }
}

void CallLoop::close() {
  const std::lock_guard lock{mutex_};
  closed_ = true;
  parker_.wake();
}

}  // namespace seawall::library
