#include "rehearsal/model/server_call.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/check.hpp"
#include "rehearsal/model/system_model.hpp"

namespace seawall::rehearsal {
namespace {

Duration draw_work(const ServiceReplica& replica, const CallRequest& request,
                   engine::Random& random) {
  const Contention& contention = replica.spec.contention;
  const WarmUp& warm_up = replica.spec.warm_up;
  double factor = request.cost;
  if (const Duration age = replica.age(); age < warm_up.length) {
    const double warmth = engine::in_seconds(age) / engine::in_seconds(warm_up.length);
    factor *= std::lerp(warm_up.slowdown, 1.0, warmth);
  }
  if (contention.exponent > 0) {
    factor *= std::pow(std::max(replica.pool.busy_workers(), 1), contention.exponent);
  }
  const Duration work = replica.spec.work_of(request.operation).draw(random);
  const int excess = std::max(replica.held() - contention.beyond, 0);
  return engine::scaled(work + excess * contention.per_request, factor);
}

}  // namespace

void ServerCall::begin(ServiceReplica& replica, const CallRequest& request) {
  SEAWALL_CHECK(!has_worker_ && !on_cores_ && !left_at_pause_);
  replica_ = &replica;
  request_ = request;
  phase_ = ServerPhase::arriving;
  call_failed_ = false;
  retry_ = RetryHint::none;
  stages_begun_ = 0;
}

void ServerCall::act() {
  switch (phase_) {
    case ServerPhase::arriving:
      return arrive();
    case ServerPhase::working:
      return end_work();
    case ServerPhase::calling:
      return begin_stage();
  }
}

void ServerCall::arrive() {
  const bool needs_worker = replica_->spec.holds_worker(request_.operation);
  if (!replica_->running()) {
    return respond({.kind = ReplyKind::connection_refused});
  }
  if (needs_worker && replica_->pool.full()) {
    return respond({.status = 503, .retry_after = replica_->spec.retry_after});
  }
  if (needs_worker && replica_->pool.all_busy() && model_.recording_now()) {
    ++model_.recording.at(model_.elapsed()).services[replica_->index.service].waited;
  }
  if (replica_->add(*this)) {
    needs_worker ? replica_->pool.assign(*this) : start_work();
  }
}

void ServerCall::take_worker() {
  has_worker_ = true;
  start_work();
}

void ServerCall::start_work() {
  phase_ = ServerPhase::working;
  wait(draw_work(*replica_, request_, model_.random));
}

void ServerCall::end_work() {
  stop_waiting();
  const ServiceSpec& service = replica_->spec;
  if (service.errors.fraction() > 0 && model_.random.chance(service.errors.fraction())) {
    return finish({.status = 503});
  }
  if (request_.operation) {
    const OperationSpec& operation = service.operations[*request_.operation];
    if (operation.errors.fraction() > 0 && model_.random.chance(operation.errors.fraction())) {
      return finish({.status = operation.error_status});
    }
  }
  if (const auto& cache = model_.services[replica_->index.service].cache) {
    cache_key_ = cache->draw_key(model_.random);
    if (cache->has(cache_key_, model_.elapsed())) {
      return finish({});
    }
  }
  if (!service.blocking) {
    release_worker();
  }
  phase_ = ServerPhase::calling;
  begin_stage();
}

void ServerCall::begin_stage() {
  ServiceState& service = model_.services[replica_->index.service];
  if (call_failed_) {
    return finish({.status = 502, .retry = retry_});
  }
  if (stages_begun_ == service.stages.size()) {
    if (service.cache) {
      service.cache->fill(cache_key_, model_.elapsed());
    }
    return finish({});
  }
  const std::vector<CallPath*>& stage = service.stages[stages_begun_++];
  calls_.clear();
  calls_left_ = stage.size();
  for (CallPath* path : stage) {
    calls_.emplace_back(&model_.driver.new_call())->start(*this, *path, request_.context);
  }
}

void ServerCall::on_call_ended(const CallPath& path, const CallReply& reply) {
  SEAWALL_CHECK(phase_ == ServerPhase::calling && calls_left_ > 0);
  if (!reply.succeeded() && !path.spec.optional) {
    call_failed_ = true;
    retry_ = reply.retry == RetryHint::no ? reply.retry : retry_;
  }
  if (--calls_left_ == 0) {
    wait(Duration::zero());
  }
}

void ServerCall::finish(const CallReply& reply) {
  replica_->remove(*this);
  release_worker();
  respond(reply);
}

void ServerCall::abort() {
  stop_waiting();
  left_at_pause_.reset();
  for (ClientCall* call : calls_) {
    if (call->is_for(*this)) {
      call->hang_up();
    }
  }
  finish({.kind = ReplyKind::connection_reset});
}

void ServerCall::release_worker() {
  if (std::exchange(has_worker_, false)) {
    replica_->pool.release_worker();
  }
}

void ServerCall::wait(Duration span) {
  auto& cores = replica_->pool.cores;
  if (replica_->paused_until()) {
    left_at_pause_ = span;
  } else if (cores && has_worker_ && phase_ == ServerPhase::working) {
    on_cores_ = cores->add(*this, span);
  } else {
    model_.events.set_in(*this, span);
  }
}

std::optional<Duration> ServerCall::stop_waiting() {
  if (const auto entry = std::exchange(on_cores_, std::nullopt)) {
    return replica_->pool.cores->remove(*entry);
  }
  const TimePoint due = EventQueue::due(*this);
  EventQueue::cancel(*this);
  return due != engine::never ? std::optional{due - model_.events.now()} : std::nullopt;
}

void ServerCall::pause() { left_at_pause_ = stop_waiting(); }

void ServerCall::resume() {
  if (const auto left = std::exchange(left_at_pause_, std::nullopt)) {
    wait(*left);
  }
}

}  // namespace seawall::rehearsal
