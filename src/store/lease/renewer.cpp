#include "store/lease/renewer.hpp"

#include <algorithm>
#include <system_error>
#include <utility>

#include "library/access.hpp"
#include "library/background_thread.hpp"
#include "store/deadline.hpp"
#include "store/lease/clock.hpp"
#include "store/return_if_failed.hpp"

namespace seawall::store {

LeaseRenewer::LeaseRenewer(std::shared_ptr<LeaseEngine> engine, LeaseClaim claim, Grant grant,
                           LeaseSchedule schedule, Duration timeout, Clock clock)
    : engine_(std::move(engine)),
      claim_(std::move(claim)),
      grant_(grant),
      timeout_(timeout),
      clock_(std::move(clock)),
      schedule_(schedule) {
  if (auto* time = detail::Access::manual(clock_)) {
    manual_watch_.emplace(*time, static_cast<Waker&>(*this));
    wake();  // Another thread may have moved the clock since the grant.
  } else {
    watch_thread_ = library::background_thread([this] { watch(); });
    renew_thread_ = library::background_thread([this] { renew(); });
  }
}

LeaseRenewer::~LeaseRenewer() {
  if (!release_tried_) {
    (void)release({});
  }
}

std::stop_token LeaseRenewer::stop_token() noexcept {
  stop_token_given_ = true;
  if (inherited()) {
    ask_to_stop();
  }
  return stop_.get_token();
}

bool LeaseRenewer::held() {
  if (inherited()) {
    ask_to_stop();
    return false;
  }
  const std::lock_guard lock{mutex_};
  return schedule_.held(uptime(clock_));
}

Duration LeaseRenewer::remaining() const {
  if (inherited()) {
    return Duration::zero();
  }
  const std::lock_guard lock{mutex_};
  return schedule_.remaining(uptime(clock_));
}

Answer<bool> LeaseRenewer::release(const Context& context) {
  if (inherited()) {
    return Failure{Cause::refused, "the lease \"" + claim_.name +
                                       "\" belongs to the parent process; acquire it after fork"};
  }
  {
    const std::lock_guard lock{mutex_};
    schedule_.end();
    release_tried_ = true;
  }
  changed_.notify_all();
  ask_to_stop();
  const auto deadline = deadline_for(context, timeout_, clock_);
  SEAWALL_RETURN_IF_FAILED(deadline);
  {
    // A renewal that ended after the release would put the soft lock back.
    std::unique_lock lock{mutex_};
    changed_.wait_until(lock, *deadline, [this] { return !renewing_; });
  }
  return engine_->release(claim_, grant_, *deadline);
}

void LeaseRenewer::renew() {
  std::unique_lock lock{mutex_};
  for (Uptime sent = uptime(clock_); schedule_.held(sent); sent = uptime(clock_)) {
    if (sent < schedule_.next_renewal()) {
      sleep_until(lock, schedule_.next_renewal());
    } else {
      renew_once(lock, sent);
    }
  }
}

void LeaseRenewer::renew_once(std::unique_lock<std::mutex>& lock, Uptime sent) {
  const Duration allowed = is_manual(clock_) ? timeout_ : schedule_.renewal_timeout(sent);
  const TimePoint deadline = deadline_in(std::min(timeout_, allowed));
  renewing_ = true;
  lock.unlock();
  const auto alive = engine_->renew(claim_, grant_, deadline);
  lock.lock();
  renewing_ = false;
  if (!alive) {
    schedule_.unanswered(sent);
  } else if (*alive) {
    schedule_.renewed(sent, uptime(clock_));
  } else {
    schedule_.end();
  }
  changed_.notify_all();
}

// Renewing at every step makes the loss of a lease depend on the length of that step alone.
void LeaseRenewer::wake() noexcept {
  std::unique_lock lock{mutex_};
  if (schedule_.held(uptime(clock_))) {
    renew_once(lock, uptime(clock_));
  }
  if (!schedule_.held(uptime(clock_))) {
    lock.unlock();
    ask_to_stop();
  }
}

void LeaseRenewer::watch() {
  std::unique_lock lock{mutex_};
  while (schedule_.held(uptime(clock_))) {
    sleep_until(lock, schedule_.step_down());
  }
  lock.unlock();
  ask_to_stop();
}

// For copies of the token that were made before the fork. Stopping it runs the parent's callbacks,
// which a child that is about to call `exec` must not do, so that child is given time to get there.
void LeaseRenewer::stop_in_child() noexcept {
  static constexpr Duration time_to_exec = std::chrono::milliseconds{200};
  if (!stop_token_given_ || stop_.stop_requested()) {
    return;
  }
  try {
    library::background_thread([this] {
      std::this_thread::sleep_for(std::min(time_to_exec, LeaseSchedule::stop_time(grant_.ttl)));
      ask_to_stop();
    }).detach();
  } catch (const std::system_error&) {
    ask_to_stop();
  }
}

void LeaseRenewer::sleep_until(std::unique_lock<std::mutex>& lock, Uptime until) {
  changed_.wait_for(lock, std::min(until - uptime(clock_), longest_sleep));
}

}  // namespace seawall::store
