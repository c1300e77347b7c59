// Slots for attempts in flight, and the queue for them.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>

#include <seawall/options.hpp>

#include "base/check.hpp"
#include "base/relaxed_atomic.hpp"
#include "base/sharded.hpp"
#include "base/waker.hpp"
#include "policy/limit/adaptive/adaptive_limit.hpp"
#include "policy/limit/limiter.hpp"
#include "policy/limit/wait_queue.hpp"

namespace seawall::engine {

/// Makes a fixed, adaptive, Vegas or AIMD limit safe for threads. While nobody waits, a fixed limit
/// takes no lock. It must outlive its permits and waiters.
class ConcurrencyLimit {
 public:
  /// One attempt's hold on a slot, which is freed when this is destroyed.
  class Permit {
   public:
    Permit() noexcept = default;
    Permit(Permit&& other) noexcept { *this = std::move(other); }
    Permit& operator=(Permit&& other) noexcept;
    ~Permit() { release(); }

    /// Whether its limit learns from how long the attempt takes.
    [[nodiscard]] bool timed() const noexcept { return kind_ > Kind::fixed; }

    [[nodiscard]] bool outlasts_caller() const noexcept { return kind_ == Kind::fixed; }

    /// Tells the limit how the attempt ended. That frees the slot, unless the limit is a fixed one,
    /// which bounds what the caller holds and so lasts until `release`.
    void settle(LoadSignal signal, TimePoint now) {
      if (timed()) {
        limit_->settle(*this, signal, now);
      }
    }

    void release() noexcept {
      if (kind_ != Kind::none) {
        limit_->release(*this);
      }
    }

   private:
    friend class ConcurrencyLimit;
    enum class Kind : std::uint8_t { none, fixed, by_limiter, adaptive };

    Kind kind_ = Kind::none;
    ConcurrencyLimit* limit_ = nullptr;
    /// For `by_limiter`, `weight` is the number in flight when it was sent.
    AdaptiveLimit::Entry entry_{};
  };

  enum class Turn : std::uint8_t { waiting, granted, refused };

  /// A place in the queue, which it leaves when destroyed. Leaving and being granted a slot happen
  /// under one lock, so a slot is never lost between them.
  class Waiter : private WaitQueue::Node {
   public:
    /// `usual` is how long the call is likely to take, or zero.
    Waiter(ConcurrencyLimit& limit, Criticality level, Duration usual, std::shared_ptr<Waker> waker,
           TimePoint now);
    Waiter(const Waiter&) = delete;
    Waiter& operator=(const Waiter&) = delete;
    ~Waiter();

    /// Fills `permit` if it is `granted`, and `poll_again` if it is still `waiting`.
    [[nodiscard]] Turn poll(Permit& permit, TimePoint& poll_again, TimePoint now);

   private:
    friend class ConcurrencyLimit;

    ConcurrencyLimit& limit_;
    std::shared_ptr<Waker> waker_;
    Turn turn_ = Turn::waiting;
    /// Until then it needs no waking: its first `poll` is still to come.
    bool told_to_wait_ = false;
    Permit permit_;
  };

  struct Status {
    std::optional<int> limit{};
    std::optional<Duration> unloaded_latency{};
    int queued = 0;
  };

  /// It is off until configured. `notify` hears of limits imposed and lifted, outside every lock.
  explicit ConcurrencyLimit(std::function<void(Event)> notify = {},
                            AdaptiveLimit::Role role = AdaptiveLimit::Role::primary);

  /// Attempts in flight keep their slots. A change of kind starts counting afresh.
  void configure(const ConcurrencyOptions& options, TimePoint now);

  /// `permit` must be empty. Fails if there is no room, or if others are waiting.
  [[nodiscard]] bool try_acquire(Permit& permit, TimePoint now);

  /// For `observe` mode, after `try_acquire` failed: tells whether the attempt would have been
  /// refused in the end, and accounts for it if its load matters to the limit.
  [[nodiscard]] bool observe_refusal(Permit& permit, TimePoint now);

  [[nodiscard]] bool has_queue() const noexcept { return has_queue_.get(); }
  [[nodiscard]] bool fixed() const noexcept { return kind_.get() == Permit::Kind::fixed; }

  /// Why a call that gets no slot is refused.
  [[nodiscard]] Reason refusal() const noexcept {
    return fixed() ? Reason::bulkhead_full : Reason::shed;
  }

  /// Whether an adaptive limit is in force.
  [[nodiscard]] bool imposed() const noexcept { return imposed_.get(); }

  /// Whether calls are waiting or about to, which is before any is refused.
  [[nodiscard]] bool under_pressure() const noexcept {
    return counted_.load(relaxed) >= pressure_at_.get();
  }

  /// After `try_acquire` failed for an attempt that goes without, instead of queueing. An adaptive
  /// limit stays for as long as it hears of those.
  void note_refusal() {
    if (imposed()) {
      const Lock lock{mutex_};
      refused_ = true;
    }
  }

  /// See `AdaptiveLimit::align_probes`.
  void align_probes(Duration offset);
  void driver_lagged(Duration lag, TimePoint now);
  [[nodiscard]] Status status(TimePoint now);

 private:
  using Lock = std::unique_lock<std::mutex>;

  static constexpr auto relaxed = std::memory_order_relaxed;

  /// Set in `counted_` while anyone waits, which closes the path that takes no lock.
  static constexpr std::uint32_t waiters_flag = 1U << 31;

  [[nodiscard]] bool ask_adaptive(Permit& permit, TimePoint now);
  [[nodiscard]] bool count_in(Permit& permit, Permit::Kind kind, std::uint32_t ignored,
                              TimePoint now);
  /// Returns whether anyone waits.
  bool count_out() noexcept {
    const std::uint32_t before = counted_.fetch_sub(1, std::memory_order_acq_rel);
    SEAWALL_DEBUG_CHECK((before & ~waiters_flag) > 0);
    return (before & waiters_flag) != 0;
  }
  [[nodiscard]] bool grant(Permit& permit);
  void settle(Permit& permit, LoadSignal signal, TimePoint now);
  void release(Permit& permit) noexcept;

  [[nodiscard]] Lock lock_at(TimePoint now);
  [[nodiscard]] Waiter* decide_next();
  void serve_and_unlock(Lock lock);
  [[nodiscard]] std::optional<Event> publish();
  [[nodiscard]] std::uint32_t nearly_full() const noexcept;

  // Read by every attempt, and written rarely.
  RelaxedAtomic<Permit::Kind> kind_{Permit::Kind::none};
  RelaxedAtomic<std::uint32_t> count_limit_{0};
  RelaxedAtomic<bool> imposed_{false};
  /// The value of `counted_` from which there is pressure; 0 if there is some whatever the count.
  RelaxedAtomic<std::uint32_t> pressure_at_{waiters_flag};
  RelaxedAtomic<bool> has_queue_{false};

  alignas(cache_line) std::atomic<std::uint32_t> counted_{0};

  std::mutex mutex_;
  TimePoint now_ = TimePoint::min();
  WaitQueue queue_;
  AdaptiveLimit::Role role_;
  /// Made when first needed, and kept, because slots may refer to it.
  std::unique_ptr<AdaptiveLimit> adaptive_;
  std::unique_ptr<Limiter> limiter_;
  LimitAlgorithm algorithm_ = LimitAlgorithm::adaptive;
  /// Whether a call was turned away without queueing since the adaptive limit last heard.
  bool refused_ = false;
  Duration probe_offset_{};
  int observed_peak_ = 0;
  std::function<void(Event)> notify_;
};

inline bool ConcurrencyLimit::try_acquire(Permit& permit, TimePoint now) {
  SEAWALL_DEBUG_CHECK(permit.kind_ == Permit::Kind::none);
  const Permit::Kind kind = kind_.get();
  if (kind == Permit::Kind::adaptive) {
    return ask_adaptive(permit, now);
  }
  return kind == Permit::Kind::none || count_in(permit, kind, 0, now);
}

inline bool ConcurrencyLimit::count_in(Permit& permit, Permit::Kind kind, std::uint32_t ignored,
                                       TimePoint now) {
  const std::uint32_t limit = count_limit_.get();
  std::uint32_t counted = counted_.load(relaxed);
  do {
    if ((counted & ~ignored) >= limit) {
      return false;
    }
  } while (
      !counted_.compare_exchange_weak(counted, counted + 1, std::memory_order_acquire, relaxed));
  permit.kind_ = kind;
  permit.limit_ = this;
  permit.entry_ = {.sent = now, .weight = static_cast<int>(counted & ~waiters_flag) + 1};
  return true;
}

inline void ConcurrencyLimit::release(Permit& permit) noexcept {
  if (permit.kind_ > Permit::Kind::fixed) {
    settle(permit, LoadSignal::nothing, permit.entry_.sent);
    return;
  }
  permit.kind_ = Permit::Kind::none;
  if (count_out()) {
    serve_and_unlock(Lock{mutex_});
  }
}

}  // namespace seawall::engine
