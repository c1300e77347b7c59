// The threads behind a `Lease`.
#pragma once

#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <thread>

#include "base/waker.hpp"
#include "library/fork.hpp"
#include "library/manual_time.hpp"
#include "store/lease/engine.hpp"
#include "store/lease/schedule.hpp"

namespace seawall::store {

/// Acts on a `LeaseSchedule`. One thread renews. The other only watches the clock, so that no call
/// to the store, however stuck, can delay the signal to stop. With a manual clock there are no
/// threads, and whoever moves the clock does both jobs. Thread-safe.
class LeaseRenewer final : private engine::Waker {
 public:
  LeaseRenewer(std::shared_ptr<LeaseEngine> engine, LeaseClaim claim, Grant grant,
               LeaseSchedule schedule, Duration timeout, Clock clock);
  LeaseRenewer(const LeaseRenewer&) = delete;
  LeaseRenewer& operator=(const LeaseRenewer&) = delete;
  ~LeaseRenewer() override;

  [[nodiscard]] std::int64_t token() const noexcept { return grant_.token; }
  [[nodiscard]] std::stop_token stop_token() noexcept;
  [[nodiscard]] bool held();
  [[nodiscard]] Duration remaining() const;
  /// Whether this is a copy in a child of `fork`. It holds nothing, and must not be destroyed.
  [[nodiscard]] bool inherited() const noexcept { return origin_.inherited(); }

  /// Signals the holder, and goes on renewing while it finishes its work.
  void ask_to_stop() { stop_.request_stop(); }
  Answer<bool> release(const Context& context);

 private:
  void renew();
  void renew_once(std::unique_lock<std::mutex>& lock, Uptime sent);
  void watch();
  /// The manual clock has moved.
  void wake() noexcept override;
  void stop_in_child() noexcept;
  /// Returns early when the schedule changes.
  void sleep_until(std::unique_lock<std::mutex>& lock, Uptime until);

  const std::shared_ptr<LeaseEngine> engine_;
  const LeaseClaim claim_;
  const Grant grant_;
  const Duration timeout_;
  const Clock clock_;
  const library::OwningProcess origin_;
  std::stop_source stop_;
  std::atomic<bool> stop_token_given_ = false;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  LeaseSchedule schedule_;
  bool renewing_ = false;
  bool release_tried_ = false;

  library::AtFork at_fork_{{.in_child = [this] { stop_in_child(); }}};
  std::jthread watch_thread_;
  std::jthread renew_thread_;
  std::optional<detail::ManualTime::Watch> manual_watch_;
};

}  // namespace seawall::store
