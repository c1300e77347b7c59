// The model's clock, and what is due when. A simulation jumps from one event to the next, and a
// drill runs each when the real clock reaches it.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <queue>
#include <vector>

#include "base/time.hpp"

namespace seawall::rehearsal {

/// Something that can be due at one moment. Once it has been set, it must stay where it is for as
/// long as the queue is used.
class Actor {
 public:
  Actor() = default;
  Actor(const Actor&) = delete;
  Actor& operator=(const Actor&) = delete;
  virtual ~Actor() = default;

  virtual void act() = 0;

 private:
  friend class EventQueue;

  TimePoint due_ = engine::never;
  /// Of its one queued event that is still valid; 0 if there is none.
  std::uint64_t order_ = 0;
  /// The tick at which the wheel was last told to look at it.
  std::int64_t filed_ = 0;
};

/// Actors that are due together act in the order in which they were set, so a run can be repeated.
///
/// Most timers are cancelled long before they are due, so they wait unsorted on a wheel of ticks.
/// Only those whose tick has come are sorted, in a heap that stays small enough for the CPU's
/// cache. Nothing is ever taken out early, since that would touch memory that has gone cold: an
/// entry only has its actor looked at, which may by then be idle or due later.
class EventQueue {
 public:
  explicit EventQueue(TimePoint start) : start_(start), now_(start) {}
  EventQueue(const EventQueue&) = delete;
  EventQueue& operator=(const EventQueue&) = delete;

  [[nodiscard]] TimePoint now() const { return now_; }

  /// Replaces any earlier setting. The past means now, and `never` cancels.
  void set(Actor& actor, TimePoint when);
  void set_in(Actor& actor, Duration span) { set(actor, engine::after(now_, span)); }
  static void cancel(Actor& actor) {
    actor.due_ = engine::never;
    actor.order_ = 0;
  }
  /// `never` if it is not set.
  [[nodiscard]] static TimePoint due(const Actor& actor) { return actor.due_; }

  /// A cheaper `set_in` for an idle actor that will not be set or cancelled before it acts. It
  /// gains most if every `span` is the same, as with messages on their way.
  void post(Actor& actor, Duration span);

  /// Moves the clock to the first actor that is due by `limit`, and has it act. If there is none,
  /// moves the clock to `limit` and returns false.
  bool run_next(TimePoint limit);
  /// When the first actor is due, or `limit` if that is earlier.
  [[nodiscard]] TimePoint first_due(TimePoint limit);

 private:
  static constexpr Duration tick{1 << 17};
  static constexpr std::int64_t slots = 1 << 14;
  /// A group of slots that are all empty is skipped in one step.
  static constexpr std::int64_t slots_in_group = 1 << 7;

  struct QueuedEvent {
    TimePoint when;
    std::uint64_t order;
    Actor* actor;

    bool operator>(const QueuedEvent& other) const {
      return when != other.when ? when > other.when : order > other.order;
    }
  };
  using WheelSlot = std::vector<Actor*>;

  [[nodiscard]] std::int64_t tick_of(TimePoint when) const { return (when - start_) / tick; }
  /// Null if nothing is due by `limit`.
  [[nodiscard]] const QueuedEvent* first(TimePoint limit);
  /// Ensures that the actor is looked at no later than it is due.
  void file(Actor& actor);
  void open_next_tick();

  TimePoint start_;
  TimePoint now_;
  std::uint64_t order_ = 0;
  /// Ticks up to this one are in the heap, and later ones on the wheel.
  std::int64_t opened_ = 0;
  std::priority_queue<QueuedEvent, std::vector<QueuedEvent>, std::greater<>> heap_;
  std::vector<WheelSlot> wheel_{slots};
  std::array<bool, slots / slots_in_group> group_used_{};
  /// The memory of emptied slots, or each would keep the most that it ever held.
  std::vector<WheelSlot> spare_;
  /// Sorted.
  std::deque<QueuedEvent> posted_;
};

}  // namespace seawall::rehearsal
