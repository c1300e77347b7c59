#include "policy/limit/concurrency_limit.hpp"

#include <algorithm>
#include <array>

#include "base/check.hpp"

namespace seawall::engine {

ConcurrencyLimit::Permit& ConcurrencyLimit::Permit::operator=(Permit&& other) noexcept {
  if (this != &other) {
    release();
    kind_ = std::exchange(other.kind_, Kind::none);
    limit_ = other.limit_;
    entry_ = other.entry_;
  }
  return *this;
}

ConcurrencyLimit::Waiter::Waiter(ConcurrencyLimit& limit, Criticality level, Duration usual,
                                 std::shared_ptr<Waker> waker, TimePoint now)
    : Node{.criticality = level, .latency = usual}, limit_(limit), waker_(std::move(waker)) {
  Lock lock = limit_.lock_at(now);
  limit_.queue_.push(*this, limit_.now_);
  limit_.counted_.fetch_or(waiters_flag);
  limit_.serve_and_unlock(std::move(lock));
}

ConcurrencyLimit::Waiter::~Waiter() {
  Lock lock{limit_.mutex_};
  if (turn_ == Turn::waiting) {
    limit_.queue_.remove(*this);
    limit_.serve_and_unlock(std::move(lock));
  }
}

ConcurrencyLimit::Turn ConcurrencyLimit::Waiter::poll(Permit& permit, TimePoint& poll_again,
                                                      TimePoint now) {
  Lock lock = limit_.lock_at(now);
  if (turn_ == Turn::waiting) {
    limit_.serve_and_unlock(std::move(lock));
    lock = Lock{limit_.mutex_};
  }
  WaitQueue& queue = limit_.queue_;
  // `pop_refused` looks only at the oldest call, which may expire later than this one.
  if (turn_ == Turn::waiting && limit_.now_ >= queue.expiry(*this, limit_.now_)) {
    queue.remove(*this);
    turn_ = Turn::refused;
    limit_.refused_ = true;
    limit_.serve_and_unlock(std::move(lock));
    return Turn::refused;
  }
  if (turn_ == Turn::granted) {
    permit = std::move(permit_);
  } else if (turn_ == Turn::waiting) {
    poll_again = queue.next_poll(*this, limit_.now_);
    told_to_wait_ = true;
  }
  return turn_;
}

ConcurrencyLimit::ConcurrencyLimit(std::function<void(Event)> notify, AdaptiveLimit::Role role)
    : role_(role), notify_(std::move(notify)) {}

void ConcurrencyLimit::configure(const ConcurrencyOptions& options, TimePoint now) {
  Lock lock = lock_at(now);
  queue_.configure(options.queue, options.max_wait);
  has_queue_ = options.queue > 0 && options.max_wait != Duration::zero();
  if (!options.enabled) {
    kind_ = Permit::Kind::none;
  } else if (options.limit) {
    count_limit_ = *options.limit;
    kind_ = Permit::Kind::fixed;
  } else if (options.algorithm != LimitAlgorithm::adaptive) {
    if (std::exchange(algorithm_, options.algorithm) != options.algorithm) {
      // The time is the one thing here that differs from one client of a fleet to the next.
      const Random random{static_cast<std::uint64_t>(now.time_since_epoch().count())};
      limiter_ = make_limiter(algorithm_, random);
    }
    count_limit_ = limiter_->limit();
    kind_ = Permit::Kind::by_limiter;
  } else {
    adaptive_ = adaptive_ ? std::move(adaptive_) : std::make_unique<AdaptiveLimit>(role_);
    adaptive_->align_probes(probe_offset_);
    kind_ = Permit::Kind::adaptive;
  }
  serve_and_unlock(std::move(lock));
}

bool ConcurrencyLimit::ask_adaptive(Permit& permit, TimePoint now) {
  Lock lock = lock_at(now);
  const bool granted = queue_.size() == 0 && grant(permit);
  serve_and_unlock(std::move(lock));
  return granted;
}

bool ConcurrencyLimit::grant(Permit& permit) {
  const Permit::Kind kind = kind_.get();
  if (kind != Permit::Kind::adaptive) {
    return kind == Permit::Kind::none || count_in(permit, kind, waiters_flag, now_);
  }
  if (!adaptive_->has_room(now_)) {
    return false;
  }
  permit.kind_ = kind;
  permit.limit_ = this;
  permit.entry_ = adaptive_->admit(1, now_);
  return true;
}

// Unenforced, an adaptive limit never sees its load fall. What it would have refused is then what
// the dependency fails to keep up with: each attempt that takes the load to a new peak.
bool ConcurrencyLimit::observe_refusal(Permit& permit, TimePoint now) {
  const Lock lock = lock_at(now);
  if (kind_.get() != Permit::Kind::adaptive) {
    return true;
  }
  permit.kind_ = Permit::Kind::adaptive;
  permit.limit_ = this;
  permit.entry_ = adaptive_->admit(1, now_);
  const bool excess = adaptive_->load() > observed_peak_;
  observed_peak_ = std::max(observed_peak_, adaptive_->load());
  refused_ = excess;
  return excess;
}

void ConcurrencyLimit::settle(Permit& permit, LoadSignal signal, TimePoint now) {
  Lock lock = lock_at(now);
  if (std::exchange(permit.kind_, Permit::Kind::none) == Permit::Kind::adaptive) {
    adaptive_->release(permit.entry_, signal, now_);
  } else {
    const bool dropped = signal == LoadSignal::timed_out || signal == LoadSignal::overloaded;
    if (kind_.get() == Permit::Kind::by_limiter && (dropped || signal == LoadSignal::answered)) {
      limiter_->record({.latency = between(permit.entry_.sent, now),
                        .in_flight = permit.entry_.weight,
                        .dropped = dropped});
      count_limit_ = limiter_->limit();
    }
    count_out();
  }
  serve_and_unlock(std::move(lock));
}

void ConcurrencyLimit::align_probes(Duration offset) {
  const Lock lock{mutex_};
  probe_offset_ = offset;
  if (adaptive_) {
    adaptive_->align_probes(offset);
  }
}

void ConcurrencyLimit::driver_lagged(Duration lag, TimePoint now) {
  const Lock lock = lock_at(now);
  if (adaptive_) {
    adaptive_->driver_lagged(lag, now);
  }
}

ConcurrencyLimit::Status ConcurrencyLimit::status(TimePoint now) {
  serve_and_unlock(lock_at(now));
  const Lock lock{mutex_};
  Status status{.queued = queue_.size()};
  const Permit::Kind kind = kind_.get();
  if (kind == Permit::Kind::adaptive) {
    status.limit = adaptive_->limit();
    if (adaptive_->unloaded_latency() > 0s) {
      status.unloaded_latency = adaptive_->unloaded_latency();
    }
  } else if (kind != Permit::Kind::none) {
    status.limit = static_cast<int>(count_limit_.get());
  }
  return status;
}

ConcurrencyLimit::Lock ConcurrencyLimit::lock_at(TimePoint now) {
  Lock lock{mutex_};
  now_ = std::max(now_, now);
  return lock;
}

ConcurrencyLimit::Waiter* ConcurrencyLimit::decide_next() {
  if (queue_.size() == 0) {
    return nullptr;
  }
  Permit permit;
  const bool granted = grant(permit);
  auto* waiter = static_cast<Waiter*>(granted ? queue_.pop_served(now_) : queue_.pop_refused(now_));
  if (waiter != nullptr) {
    SEAWALL_CHECK(waiter->turn_ == Turn::waiting);
    waiter->turn_ = granted ? Turn::granted : Turn::refused;
    waiter->permit_ = std::move(permit);
    refused_ = refused_ || !granted;
  }
  return waiter;
}

// Wakers run outside the lock, a few at a time so that no memory is needed to hold them.
void ConcurrencyLimit::serve_and_unlock(Lock lock) {
  std::optional<Event> event = publish();
  while (queue_.size() > 0) {
    std::array<std::shared_ptr<Waker>, 8> wakers;
    std::size_t count = 0;
    bool decided = false;
    for (Waiter* waiter = nullptr; count < wakers.size() && (waiter = decide_next()) != nullptr;) {
      decided = true;
      if (waiter->told_to_wait_) {
        wakers[count++] = std::move(waiter->waker_);
      }
    }
    if (auto later = decided ? publish() : std::nullopt) {
      event = later;
    }
    if (count == 0) {
      break;
    }
    lock.unlock();
    for (std::size_t i = 0; i < count; ++i) {
      wakers[i]->wake();
      wakers[i].reset();
    }
    lock.lock();
  }
  lock.unlock();
  if (event && notify_) {
    notify_(*event);
  }
}

// Passes state between the queue, the adaptive limit and the paths that take no lock.
std::optional<Event> ConcurrencyLimit::publish() {
  if (queue_.size() == 0 && (counted_.load(relaxed) & waiters_flag) != 0) {
    counted_.fetch_and(~waiters_flag);
  }
  std::optional<int> limit;
  WaitQueue::LimitState state;
  if (kind_.get() == Permit::Kind::adaptive) {
    const bool refused = std::exchange(refused_, false);
    adaptive_->note_demand(refused || queue_.backed_up(now_), refused || queue_.shedding(now_),
                           now_);
    limit = adaptive_->limit();
    state = {.latency = adaptive_->unloaded_latency(),
             .slots = limit.value_or(0),
             .provisional = adaptive_->provisional()};
  }
  queue_.set_limit_state(state, now_);

  const bool spillover = role_ == AdaptiveLimit::Role::spillover;
  const bool pressure = queue_.size() > 0 || (limit && !spillover);
  pressure_at_.update(pressure ? 0 : nearly_full());
  if (limit.has_value() == imposed_.get()) {
    return std::nullopt;
  }
  imposed_ = limit.has_value();
  observed_peak_ = limit ? adaptive_->load() : 0;
  return Event{.kind = limit ? EventKind::limit_imposed : EventKind::limit_lifted,
               .at = now_,
               .limit = limit.value_or(0)};
}

// Nine tenths of the slots. A single attempt is never pressure, even under a limit of 1.
std::uint32_t ConcurrencyLimit::nearly_full() const noexcept {
  const Permit::Kind kind = kind_.get();
  const std::uint32_t limit = count_limit_.get();
  const bool counting = kind == Permit::Kind::fixed || kind == Permit::Kind::by_limiter;
  return counting ? std::max(limit - limit / 10, 2U) : waiters_flag;
}

}  // namespace seawall::engine
