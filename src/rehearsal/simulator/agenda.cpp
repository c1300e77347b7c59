#include "rehearsal/simulator/agenda.hpp"

#include <algorithm>
#include <utility>

namespace seawall::rehearsal::simulator {

void Agenda::set(Actor& actor, TimePoint when) {
  actor.due_ = std::max(when, now_);
  actor.order_ = ++order_;
  file(actor);
}

void Agenda::post(Actor& actor, Duration span) {
  const TimePoint when = engine::after(now_, span);
  if (posted_.empty() || posted_.back().when <= when) {
    posted_.push_back({when, ++order_, &actor});
  } else {
    set(actor, when);
  }
}

void Agenda::advance() {
  const Appointment next = take_first();
  // One of these two is likely to act after this one.
  if (!heap_.empty()) {
    heap_.top().actor->prepare();
  }
  if (!posted_.empty()) {
    posted_.front().actor->prepare();
  }
  now_ = next.when;
  cancel(*next.actor);
  next.actor->act();
}

Agenda::Appointment Agenda::take_first() {
  while (true) {
    if (!posted_.empty() && (heap_.empty() ? tick_of(posted_.front().when) <= opened_
                                           : heap_.top() > posted_.front())) {
      const Appointment first = posted_.front();
      posted_.pop_front();
      return first;
    }
    if (heap_.empty()) {
      open_next_tick();
      continue;
    }
    const Appointment first = heap_.top();
    heap_.pop();
    if (first.order == first.actor->order_) {
      return first;
    }
  }
}

void Agenda::file(Actor& actor) {
  if (actor.due_ == engine::never) {
    return;
  }
  const std::int64_t look_at = std::min(tick_of(actor.due_), opened_ + slots);
  if (look_at <= opened_) {
    heap_.push({actor.due_, actor.order_, &actor});
  } else if (actor.filed_ <= opened_ || actor.filed_ > look_at) {
    Slot& slot = wheel_[look_at % slots];
    if (slot.empty() && !spare_.empty()) {
      slot = std::move(spare_.back());
      spare_.pop_back();
    }
    slot.push_back(&actor);
    actor.filed_ = look_at;
  }
}

void Agenda::open_next_tick() {
  Slot slot = std::exchange(wheel_[++opened_ % slots], {});
  if (slot.empty()) {
    return;
  }
  for (const Actor* actor : slot) {
    prefetch(actor, sizeof(Actor));
  }
  for (Actor* actor : slot) {
    file(*actor);
  }
  slot.clear();
  spare_.push_back(std::move(slot));
}

}  // namespace seawall::rehearsal::simulator
