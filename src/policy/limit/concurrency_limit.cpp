#include "policy/limit/concurrency_limit.hpp"

#include <algorithm>
#include <array>

#include "base/check.hpp"
#include "policy/limit/adaptive/adaptive_limit.hpp"
#include "policy/limit/adaptive/tuning.hpp"
#include "policy/limit/single_limit.hpp"

namespace seawall::engine {
namespace {

/// The longest that a limit goes on admitting without having heard of the attempts in its log. It
/// reviews its flows no more often than this anyway.
constexpr Duration log_interval = from_seconds(tuning::review_interval);

}  // namespace

ConcurrencyLimit::Permit& ConcurrencyLimit::Permit::operator=(Permit&& other) noexcept {
  if (this != &other) {
    release();
    limit_ = std::exchange(other.limit_, nullptr);
    slot_ = other.slot_;
    ticket_ = std::exchange(other.ticket_, std::nullopt);
  }
  return *this;
}

bool ConcurrencyLimit::Permit::outlasts_caller() const {
  if (limit_ == nullptr) {
    return false;
  }
  const Lock lock{limit_->mutex_};
  return slot_.limiter == limit_->fixed_.get() || slot_.limiter->outlasts_callers(slot_.entry.flow);
}

ConcurrencyLimit::Waiter::Waiter(ConcurrencyLimit& limit, const Claim& claim,
                                 std::shared_ptr<Waker> waker, TimePoint now)
    : Node{.criticality = claim.flow.criticality, .latency = claim.latency},
      limit_(limit),
      claim_(claim),
      waker_(std::move(waker)) {
  Lock lock = limit_.lock_at(now);
  share = limit_.usage_.share_of(claim.caller, claim.flow.operation);
  queue_ = &limit_.queue_for(claim.flow);
  queue_->push(*this, limit_.now_);
  ++limit_.queued_;
  limit_.serve_and_unlock(std::move(lock));
}

ConcurrencyLimit::Waiter::~Waiter() {
  Lock lock{limit_.mutex_};
  if (turn_ == Turn::waiting) {
    queue_->withdraw(*this, limit_.now_);
    --limit_.queued_;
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
  // `pop_refused` looks only at the back of the queue.
  if (turn_ == Turn::waiting && limit_.now_ >= queue_->expiry(*this, limit_.now_)) {
    queue_->refuse(*this, limit_.now_);
    --limit_.queued_;
    limit_.refuse(*this);
    limit_.serve_and_unlock(std::move(lock));
    return Turn::refused;
  }
  if (turn_ == Turn::granted) {
    permit = std::move(permit_);
  } else if (turn_ == Turn::waiting) {
    poll_again = queue_->next_poll(*this, limit_.now_);
    told_to_wait_ = true;
  }
  return turn_;
}

ConcurrencyLimit::ConcurrencyLimit(Listener notify, LimitRole role)
    : role_(role), notify_(std::move(notify)) {}

ConcurrencyLimit::~ConcurrencyLimit() = default;

void ConcurrencyLimit::configure(const ConcurrencyOptions& options, TimePoint now) {
  Lock lock = lock_at(now);
  options_ = options;
  for (const auto& queue : queues_) {
    if (queue) {
      queue->configure(options.queue, options.max_wait);
    }
  }
  has_queue_ = options.queue > 0 && options.max_wait != Duration::zero();
  limiter_ = limiter_for(options);
  serve_and_unlock(std::move(lock));
}

Limiter* ConcurrencyLimit::limiter_for(const ConcurrencyOptions& options) {
  if (!options.enabled) {
    kind_ = Kind::none;
    return nullptr;
  }
  if (options.limit) {
    kind_ = Kind::fixed;
    fixed_ = fixed_ ? std::move(fixed_) : std::make_unique<SingleLimit>(1);
    fixed_->set_limit(*options.limit);
    return fixed_.get();
  }
  if (options.algorithm == LimitAlgorithm::adaptive) {
    kind_ = Kind::adaptive;
    if (!adaptive_) {
      adaptive_ = std::make_unique<AdaptiveLimit>(role_ == LimitRole::spillover);
      log_ = std::make_unique<AttemptLog<Permit::Slot>>();
    }
    adaptive_->align_probes(probe_offset_);
    adaptive_->set_floor(options.min_limit);
    return adaptive_.get();
  }
  const bool vegas = options.algorithm == LimitAlgorithm::vegas;
  kind_ = vegas ? Kind::vegas : Kind::aimd;
  std::unique_ptr<SingleLimit>& limiter = vegas ? vegas_ : aimd_;
  if (!limiter) {
    // The time is the one thing here that differs from one client of a fleet to the next.
    const Random random{static_cast<std::uint64_t>(now_.time_since_epoch().count())};
    limiter = vegas ? make_vegas(usual_first_limit, random) : make_aimd(usual_first_limit);
  }
  limiter->set_floor(options.min_limit);
  return limiter.get();
}

bool ConcurrencyLimit::ask(Permit& permit, const Claim& claim, TimePoint now) {
  SEAWALL_DEBUG_CHECK(permit.limit_ == nullptr);
  permit.ticket_ = may_log(now) ? log_->write_start(claim, now) : std::nullopt;
  if (permit.ticket_) {
    permit.limit_ = this;
    permit.slot_.limiter = adaptive_.get();
    permit.slot_.entry = {.flow = claim.flow, .sent = now};
    return true;
  }
  Lock lock = lock_at(now);
  if (limiter_ == nullptr) {
    return true;
  }
  if (only_learning()) {
    log_->make_room(claim.shard);
  }
  limiter_->arrive(claim.flow, now_);
  const auto partition = limiter_->partition_of(claim.flow);
  const bool others_wait = partition && queues_[*partition] && queues_[*partition]->size() > 0;
  const bool granted = !others_wait && has_room(claim.flow);
  if (granted) {
    grant(permit, claim);
  } else if (partition && !others_wait) {
    limiter_->note_demand(*partition, {}, now_);
  }
  serve_and_unlock(std::move(lock));
  return granted;
}

bool ConcurrencyLimit::only_learning() const noexcept {
  return kind_.get() == Kind::adaptive && role_ == LimitRole::primary && !imposed() && queued_ == 0;
}

bool ConcurrencyLimit::has_room(Flow flow) const {
  return limiter_ == nullptr || limiter_->has_room(flow, now_);
}

// The caller is charged the usual latency at once, or it could take many slots before any ended.
ConcurrencyLimit::Permit::Slot ConcurrencyLimit::take_slot(Limiter& limiter, const Claim& claim) {
  // Newcomers are charged together, so their long polls and other unlimited calls must not count.
  const bool newcomer = limiter.partition_of(claim.flow) && !usage_.knows(claim.caller);
  usage_.charge(claim.caller, claim.flow.operation, newcomer, claim.latency, now_);
  return {.limiter = &limiter,
          .entry = limiter.admit(claim.flow, now_),
          .caller = claim.caller,
          .newcomer = newcomer,
          .charged = claim.latency};
}

void ConcurrencyLimit::grant(Permit& permit, const Claim& claim) {
  if (limiter_ != nullptr) {
    permit.slot_ = take_slot(*limiter_, claim);
    permit.limit_ = this;
  }
}

void ConcurrencyLimit::note_refusal(const Claim& claim, TimePoint now) {
  const Lock lock = lock_at(now);
  if (const auto partition = limiter_ ? limiter_->partition_of(claim.flow) : std::nullopt) {
    limiter_->note_demand(*partition, {.shedding = true}, now_);
  }
}

bool ConcurrencyLimit::observe_refusal(Permit& permit, const Claim& claim, TimePoint now) {
  const Lock lock = lock_at(now);
  if (kind_.get() != Kind::adaptive) {
    return true;
  }
  grant(permit, claim);
  return adaptive_->reached_new_peak(claim.flow, now_);
}

void ConcurrencyLimit::settle(Permit& permit, const LoadSample& sample, TimePoint now) {
  if (permit.ticket_ && sample.signal == LoadSignal::answered && may_log(now) &&
      log_->write_end(*permit.ticket_, sample, now)) {
    permit.limit_ = nullptr;
    permit.ticket_.reset();
    return;
  }
  Lock lock = lock_at(now);
  const Permit::Slot& slot = permit.slot_;
  const bool left =
      sample.signal == LoadSignal::timed_out || sample.signal == LoadSignal::abandoned;
  if (left && slot.waited > sample.latency) {
    slot.queue->note_late_service(slot.waited, now_);
  }
  if (slot.limiter != fixed_.get()) {
    take_back(permit, sample);
    serve_and_unlock(std::move(lock));
  }
}

void ConcurrencyLimit::release(Permit& permit) noexcept {
  Lock lock = lock_at(TimePoint::min());
  take_back(permit, {});
  serve_and_unlock(std::move(lock));
}

void ConcurrencyLimit::take_back(Permit& permit, const LoadSample& sample) {
  permit.limit_ = nullptr;
  const auto ticket = std::exchange(permit.ticket_, std::nullopt);
  free_slot(ticket ? log_->redeem(*ticket) : permit.slot_, sample);
}

void ConcurrencyLimit::free_slot(const Permit::Slot& slot, const LoadSample& sample) {
  slot.limiter->release(slot.entry, sample, now_);
  usage_.charge(slot.caller, slot.entry.flow.operation, slot.newcomer,
                between(slot.entry.sent, now_) - slot.charged, now_);
}

// A limit that comes into force part of the way through counts the later attempts as admitted.
[[gnu::flatten]] void ConcurrencyLimit::replay_log() {
  log_->replay(
      [this](Permit::Slot& slot, const Claim& claim, TimePoint at) {
        now_ = std::max(now_, at);
        adaptive_->arrive(claim.flow, now_);
        slot = take_slot(*adaptive_, claim);
      },
      [this](const Permit::Slot& slot, const LoadSample& sample, TimePoint at) {
        now_ = std::max(now_, at);
        free_slot(slot, sample);
      });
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
    adaptive_->driver_lagged(lag, now_);
  }
}

void ConcurrencyLimit::forget(OperationId operation) {
  const Lock lock = lock_at(TimePoint::min());
  if (adaptive_) {
    adaptive_->forget(operation, now_);
  }
}

void ConcurrencyLimit::report(Stats& stats, std::span<OperationStats> operations, TimePoint now) {
  Lock lock = lock_at(now);
  if (limiter_ != nullptr) {
    limiter_->report(stats, operations, now_);
  }
  stats.queued += queued_;
  serve_and_unlock(std::move(lock));
}

int ConcurrencyLimit::queued() {
  const Lock lock{mutex_};
  return queued_;
}

ConcurrencyLimit::Lock ConcurrencyLimit::lock_at(TimePoint now) {
  Lock lock{mutex_};
  if (log_) {
    replay_log();
  }
  now_ = std::max(now_, now);
  return lock;
}

// The limit may have been lifted since it turned the attempt down. Any queue then serves it at
// once.
WaitQueue& ConcurrencyLimit::queue_for(Flow flow) {
  auto& queue = queues_[limiter_ != nullptr ? limiter_->partition_of(flow).value_or(0) : 0];
  if (!queue) {
    queue = std::make_unique<WaitQueue>();
    queue->configure(options_.queue, options_.max_wait);
  }
  return *queue;
}

// One whose flow has gone to another partition follows it there, so as not to hold up the rest.
ConcurrencyLimit::Waiter* ConcurrencyLimit::next_in(WaitQueue& queue) {
  while (auto* waiter = static_cast<Waiter*>(queue.next(now_))) {
    if (has_room(waiter->claim_.flow) || &queue_for(waiter->claim_.flow) == &queue) {
      return waiter;
    }
    queue.remove(*waiter);
    waiter->queue_ = &queue_for(waiter->claim_.flow);
    waiter->queue_->push(*waiter, waiter->since);
  }
  return nullptr;
}

ConcurrencyLimit::Waiter* ConcurrencyLimit::decide_next() {
  for (std::size_t partition = 0; queued_ > 0 && partition < queues_.size(); ++partition) {
    WaitQueue* queue = queues_[partition].get();
    Waiter* waiter = queue != nullptr ? next_in(*queue) : nullptr;
    if (waiter == nullptr) {
      continue;
    }
    if (has_room(waiter->claim_.flow)) {
      grant(waiter->permit_, waiter->claim_);
      waiter->permit_.slot_.queue = queue;
      waiter->permit_.slot_.waited = between(waiter->since, now_);
      queue->serve(*waiter, now_);
      waiter->turn_ = Turn::granted;
    } else {
      queue->set_capacity(limiter_->capacity(partition));
      limiter_->note_demand(partition, {queue->size(), queue->overloaded(now_)}, now_);
      waiter = static_cast<Waiter*>(queue->pop_refused(now_));
      if (waiter == nullptr) {
        continue;
      }
      refuse(*waiter);
    }
    --queued_;
    return waiter;
  }
  return nullptr;
}

void ConcurrencyLimit::refuse(Waiter& waiter) {
  waiter.turn_ = Turn::refused;
  usage_.charge_refusal(waiter.claim_.caller, waiter.claim_.latency, now_);
}

// Wakers run outside the lock, a few at a time so that no memory is needed to hold them.
void ConcurrencyLimit::serve_and_unlock(Lock lock) {
  while (queued_ > 0) {
    std::array<std::shared_ptr<Waker>, 8> wakers;
    std::size_t count = 0;
    for (Waiter* waiter = nullptr; count < wakers.size() && (waiter = decide_next()) != nullptr;) {
      if (waiter->told_to_wait_) {
        wakers[count++] = std::move(waiter->waker_);
      }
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
  publish();
  while (auto change = limiter_ != nullptr ? limiter_->take_change() : std::nullopt) {
    if (change->kind != EventKind::limit_lifted) {
      change->caller = usage_.dominant_caller();
    }
    const TimePoint at = now_;
    lock.unlock();
    if (notify_) {
      notify_(*change, at);
    }
    lock.lock();
  }
}

void ConcurrencyLimit::publish() {
  const bool pressure = limiter_ != nullptr && limiter_->under_pressure();
  imposed_.update(kind_.get() == Kind::adaptive && pressure);
  under_pressure_.update(queued_ > 0 || (pressure && role_ == LimitRole::primary));
  if (const TimePoint until = only_learning() ? after(now_, log_interval) : TimePoint::min();
      until != log_until_.load(std::memory_order_relaxed)) {
    log_until_.store(until, std::memory_order_release);
  }
}

}  // namespace seawall::engine
