#include "rehearsal/model/event_queue.hpp"

#include <algorithm>
#include <utility>

namespace seawall::rehearsal {

void EventQueue::set(Actor& actor, TimePoint when) {
  actor.due_ = std::max(when, now_);
  actor.order_ = ++order_;
  file(actor);
}

void EventQueue::post(Actor& actor, Duration span) {
  const TimePoint when = engine::after(now_, span);
  if (posted_.empty() || posted_.back().when <= when) {
    posted_.push_back({when, ++order_, &actor});
  } else {
    set(actor, when);
  }
}

bool EventQueue::run_next(TimePoint limit) {
  const QueuedEvent* event = first(limit);
  if (event == nullptr) {
    now_ = std::max(now_, limit);
    return false;
  }
  Actor& actor = *event->actor;
  now_ = event->when;
  !heap_.empty() && event == &heap_.top() ? heap_.pop() : posted_.pop_front();
  cancel(actor);
  actor.act();
  return true;
}

TimePoint EventQueue::first_due(TimePoint limit) {
  const QueuedEvent* event = first(limit);
  return event != nullptr ? event->when : limit;
}

const EventQueue::QueuedEvent* EventQueue::first(TimePoint limit) {
  while (true) {
    if (!posted_.empty() && (heap_.empty() ? tick_of(posted_.front().when) <= opened_
                                           : heap_.top() > posted_.front())) {
      return posted_.front().when <= limit ? &posted_.front() : nullptr;
    }
    if (heap_.empty()) {
      if (opened_ >= tick_of(limit)) {
        return nullptr;
      }
      open_next_tick();
    } else if (heap_.top().order != heap_.top().actor->order_) {
      heap_.pop();
    } else {
      return heap_.top().when <= limit ? &heap_.top() : nullptr;
    }
  }
}

void EventQueue::file(Actor& actor) {
  if (actor.due_ == engine::never) {
    return;
  }
  const std::int64_t look_at = std::min(tick_of(actor.due_), opened_ + slots);
  if (look_at <= opened_) {
    heap_.push({actor.due_, actor.order_, &actor});
  } else if (actor.filed_ <= opened_ || actor.filed_ > look_at) {
    WheelSlot& slot = wheel_[look_at % slots];
    if (slot.empty() && !spare_.empty()) {
      slot = std::move(spare_.back());
      spare_.pop_back();
    }
    slot.push_back(&actor);
    actor.filed_ = look_at;
    group_used_[look_at % slots / slots_in_group] = true;
  }
}

void EventQueue::open_next_tick() {
  const std::int64_t index = ++opened_ % slots;
  if (index % slots_in_group == 0 && !std::exchange(group_used_[index / slots_in_group], false)) {
    opened_ += slots_in_group - 1;
  }
  if (wheel_[index].empty()) {
    return;
  }
  WheelSlot slot = std::exchange(wheel_[index], {});
  for (Actor* actor : slot) {
    file(*actor);
  }
  slot.clear();
  spare_.push_back(std::move(slot));
}

}  // namespace seawall::rehearsal
