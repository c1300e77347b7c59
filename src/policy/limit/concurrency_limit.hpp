// Slots for attempts in flight, and the queues for them.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>

#include <seawall/options.hpp>

#include "base/relaxed_atomic.hpp"
#include "base/waker.hpp"
#include "policy/limit/attempt_log.hpp"
#include "policy/limit/limiter.hpp"
#include "policy/limit/usage_table.hpp"
#include "policy/limit/wait_queue.hpp"

namespace seawall::engine {

class AdaptiveLimit;
class SingleLimit;

/// A spillover limit uses only the capacity that another zone's own callers leave spare.
enum class LimitRole : std::uint8_t { primary, spillover };

/// Makes a `Limiter` safe for threads, and queues what it has no room for. It must outlive its
/// permits and waiters.
class ConcurrencyLimit {
 public:
  using Claim = SlotClaim;

  /// One attempt's hold on a slot, which is freed when this is destroyed.
  class Permit {
   public:
    Permit() noexcept = default;
    Permit(Permit&& other) noexcept { *this = std::move(other); }
    Permit& operator=(Permit&& other) noexcept;
    ~Permit() { release(); }

    /// Tells the limit how the attempt ended. That frees the slot, unless the limit is a fixed one,
    /// which bounds what the caller holds and so lasts until `release`.
    void settle(const LoadSample& sample, TimePoint now) {
      if (limit_ != nullptr) {
        limit_->settle(*this, sample, now);
      }
    }
    void release() noexcept {
      if (limit_ != nullptr) {
        limit_->release(*this);
      }
    }

    /// Whether the slot should be kept until the dependency answers, even if the caller leaves.
    [[nodiscard]] bool outlasts_caller() const;
    [[nodiscard]] TimePoint granted_at() const noexcept { return slot_.entry.sent; }

   private:
    friend class ConcurrencyLimit;

    struct Slot {
      /// The one that gave it, which the limit may since have stopped using.
      Limiter* limiter = nullptr;
      Limiter::Entry entry{};
      CallerId caller = anonymous_caller;
      bool newcomer = false;
      /// What the caller has been charged for it so far.
      Duration charged{};
      /// Where it waited for the slot, if it did, and for how long.
      WaitQueue* queue = nullptr;
      Duration waited{};
    };

    ConcurrencyLimit* limit_ = nullptr;
    Slot slot_;
    /// Set if it was granted through the log, which then has the complete slot.
    std::optional<LogTicket> ticket_;
  };

  enum class Turn : std::uint8_t { waiting, granted, refused };

  /// A place in the queue, which it leaves when destroyed. Leaving and being granted a slot happen
  /// under one lock, so a slot is never lost between them.
  class Waiter : private WaitQueue::Node {
   public:
    /// For an attempt that `try_acquire` has just turned down.
    Waiter(ConcurrencyLimit& limit, const Claim& claim, std::shared_ptr<Waker> waker,
           TimePoint now);
    Waiter(const Waiter&) = delete;
    Waiter& operator=(const Waiter&) = delete;
    ~Waiter();

    /// Fills `permit` if it is `granted`, and `poll_again` if it is still `waiting`.
    [[nodiscard]] Turn poll(Permit& permit, TimePoint& poll_again, TimePoint now);

   private:
    friend class ConcurrencyLimit;

    ConcurrencyLimit& limit_;
    Claim claim_;
    std::shared_ptr<Waker> waker_;
    WaitQueue* queue_ = nullptr;
    Turn turn_ = Turn::waiting;
    /// Until then it needs no waking: its first `poll` is still to come.
    bool told_to_wait_ = false;
    Permit permit_;
  };

  using Listener = std::function<void(const Limiter::Change&, TimePoint)>;

  /// It is off until configured. `notify` is called outside every lock.
  explicit ConcurrencyLimit(Listener notify = {}, LimitRole role = LimitRole::primary);
  ~ConcurrencyLimit();

  /// Attempts in flight keep their slots. A change of kind starts counting afresh.
  void configure(const ConcurrencyOptions& options, TimePoint now);

  /// `permit` must be empty. Fails if there is no room, or if others are waiting.
  [[nodiscard]] bool try_acquire(Permit& permit, const Claim& claim, TimePoint now) {
    return kind_.get() == Kind::none || ask(permit, claim, now);
  }
  /// After `try_acquire` failed for an attempt that goes without, instead of queueing. An adaptive
  /// limit stays for as long as it hears of those.
  void note_refusal(const Claim& claim, TimePoint now);
  /// For `observe` mode, after `try_acquire` failed: tells whether the attempt would have been
  /// refused in the end, and accounts for it if its load matters to the limit.
  [[nodiscard]] bool observe_refusal(Permit& permit, const Claim& claim, TimePoint now);

  [[nodiscard]] bool has_queue() const noexcept { return has_queue_.get(); }
  [[nodiscard]] bool fixed() const noexcept { return kind_.get() == Kind::fixed; }
  /// Why a call that gets no slot is refused.
  [[nodiscard]] Reason refusal() const noexcept {
    return fixed() ? Reason::bulkhead_full : Reason::shed;
  }
  /// Whether an adaptive limit is in force for any flow.
  [[nodiscard]] bool imposed() const noexcept { return imposed_.get(); }
  /// Whether calls are waiting or about to, which is before any is refused.
  [[nodiscard]] bool under_pressure() const noexcept { return under_pressure_.get(); }

  // These three are passed on to the adaptive limit.
  void align_probes(Duration offset);
  void driver_lagged(Duration lag, TimePoint now);
  void forget(OperationId operation);

  /// As `Limiter::report`, and adds to `stats.queued`.
  void report(Stats& stats, std::span<OperationStats> operations, TimePoint now);
  [[nodiscard]] int queued();

 private:
  using Lock = std::unique_lock<std::mutex>;

  enum class Kind : std::uint8_t { none, fixed, vegas, aimd, adaptive };

  [[nodiscard]] Limiter* limiter_for(const ConcurrencyOptions& options);
  [[nodiscard]] bool ask(Permit& permit, const Claim& claim, TimePoint now);
  [[nodiscard]] bool has_room(Flow flow) const;
  /// Whether every attempt is admitted.
  [[nodiscard]] bool only_learning() const noexcept;
  [[nodiscard]] bool may_log(TimePoint now) const noexcept {
    return now < log_until_.load(std::memory_order_acquire);
  }
  [[nodiscard]] Permit::Slot take_slot(Limiter& limiter, const Claim& claim);
  void grant(Permit& permit, const Claim& claim);
  void settle(Permit& permit, const LoadSample& sample, TimePoint now);
  void release(Permit& permit) noexcept;
  void free_slot(const Permit::Slot& slot, const LoadSample& sample);
  void take_back(Permit& permit, const LoadSample& sample);
  void replay_log();

  [[nodiscard]] Lock lock_at(TimePoint now);
  [[nodiscard]] WaitQueue& queue_for(Flow flow);
  [[nodiscard]] Waiter* next_in(WaitQueue& queue);
  [[nodiscard]] Waiter* decide_next();
  void refuse(Waiter& waiter);
  void serve_and_unlock(Lock lock);
  void publish();

  // Read without the lock.
  RelaxedAtomic<Kind> kind_{Kind::none};
  RelaxedAtomic<bool> imposed_{false};
  RelaxedAtomic<bool> under_pressure_{false};
  RelaxedAtomic<bool> has_queue_{false};
  /// Before this time, attempts may be written to the log in place of taking the lock.
  std::atomic<TimePoint> log_until_{TimePoint::min()};
  /// Made with the adaptive limit.
  std::unique_ptr<AttemptLog<Permit::Slot>> log_;

  alignas(cache_line) std::mutex mutex_;
  /// Threads report slightly out of order, so this is the latest time that any has told.
  TimePoint now_ = TimePoint::min();
  LimitRole role_;
  ConcurrencyOptions options_;
  /// Null while it is off.
  Limiter* limiter_ = nullptr;
  /// Each is made when first needed, and kept, because slots may refer to it.
  std::unique_ptr<SingleLimit> fixed_;
  std::unique_ptr<SingleLimit> vegas_;
  std::unique_ptr<SingleLimit> aimd_;
  std::unique_ptr<AdaptiveLimit> adaptive_;
  Duration probe_offset_{};

  /// By partition, and made when first needed.
  std::array<std::unique_ptr<WaitQueue>, Limiter::most_partitions> queues_;
  int queued_ = 0;
  UsageTable usage_;
  Listener notify_;
};

}  // namespace seawall::engine
