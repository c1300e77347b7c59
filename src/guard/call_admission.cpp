// The parts of admission that few calls need: keys, zones and queues.
#include <algorithm>

#include "guard/call.hpp"

namespace seawall::engine {

using Stage = AttemptState::Stage;

bool Call::acquire_key_permits(AttemptState& attempt, TimePoint now) {
  const auto acquire = [&](KeyLimit& limit, KeyLimit::Permit& permit) {
    return !limit.enabled() || limit.try_acquire(permit, request_.key) ||
           !refuse({.reason = Reason::bulkhead_full}, now);
  };
  return acquire(route_.key_limit(), attempt.route_key) &&
         acquire(dependency_.key_limit(), attempt.dependency_key);
}

// Prefers the local zone. Spills over to other zones when it is full or has no healthy replica, up
// to the spillover limit. Returns the stage that the attempt goes on from.
Stage Call::choose_zone(AttemptState& attempt, TimePoint now) {
  ReplicaSet& replicas = dependency_.replicas();
  if (!replicas.has_healthy(Locality::remote, {}, now)) {
    return Stage::limit;
  }
  const bool untried_local = replicas.has_healthy(Locality::local, tried_, now);
  // A fixed limit bounds the caller's own resources, so it covers every zone.
  if (dependency_.limit().fixed()) {
    attempt.locality = untried_local ? Locality::local : Locality::remote;
    return Stage::limit;
  }
  if (!untried_local && !replicas.has_healthy(Locality::local, {}, now)) {
    attempt.locality = Locality::remote;
    return Stage::spillover_limit;
  }
  if (untried_local && dependency_.limit().try_acquire(attempt.limit_permit, claim(), now)) {
    return Stage::admitted;
  }
  if (dependency_.spillover_limit().try_acquire(attempt.spillover_permit, claim(), now)) {
    if (untried_local) {
      dependency_.limit().note_refusal(claim(), now);
    }
    attempt.locality = Locality::remote;
    return Stage::admitted;
  }
  return Stage::limit;
}

Call::AdmitResult Call::wait_for_permit(ConcurrencyLimit& limit, ConcurrencyLimit::Permit& permit,
                                        TimePoint now) {
  if (!waiter_) {
    // A slot that comes with no time left to use it only wastes the dependency's effort.
    const Duration typical = record_.latency().typical();
    leaves_queue_at_ = after(last_start_, -std::min(typical, between(now, last_start_) / 2));
    waiter_.emplace(limit, claim(), wakers_.waker(), now);
  }

  const ConcurrencyLimit::Turn turn = waiter_->poll(permit, wake_at_, now);
  if (turn == ConcurrencyLimit::Turn::waiting && now < leaves_queue_at_) {
    wake_at_ = std::min(wake_at_, leaves_queue_at_);
    return AdmitResult::queued;
  }
  waiter_.reset();
  const bool refused =
      turn != ConcurrencyLimit::Turn::granted && refuse({.reason = limit.refusal()}, now);
  return refused ? AdmitResult::refused : AdmitResult::admitted;
}

}  // namespace seawall::engine
