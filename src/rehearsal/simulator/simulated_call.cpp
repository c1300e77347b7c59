#include "rehearsal/simulator/simulated_call.hpp"

#include <utility>

#include "rehearsal/simulator/simulation.hpp"

namespace seawall::rehearsal::simulator {

SimulatedCall::SimulatedCall(Simulation& simulation)
    : ClientCall(simulation.model), simulation_(simulation) {}

void SimulatedCall::send_attempt() {
  if (!path_->proxy) {
    send(0, context_, std::nullopt);
    return resume_at(engine::never);
  }
  route_ = &simulation_.proxies.pick_route(*path_);
  engine::WakerSource& wakers = *this;
  call_.emplace(route_->guard(), describe(), wakers, model_.events.now());
  resume();
}

engine::Request SimulatedCall::describe() {
  engine::Request request = route_->request_for(context_);
  request.seed = model_.random.next();
  route_->add_operation(request, model_.events.now());
  if (path_->load != nullptr && path_->load->identities) {
    key_ = path_->load->identities->header_value(identity_);
    route_->add_keys(request, key_, rate_keys_);
  }
  return request;
}

// This object outlives every call that could wake it, so the pointer need own nothing.
std::shared_ptr<engine::Waker> SimulatedCall::waker() {
  engine::Waker* self = this;
  return {std::shared_ptr<void>{}, self};
}

void SimulatedCall::wake() noexcept {
  if (call_) {
    resume_at(model_.events.now());
  }
}

void SimulatedCall::resume() {
  const TimePoint now = model_.events.now();
  keep_slots(false);
  while (true) {
    const engine::CallStep step = call_->next(now);
    switch (step.kind) {
      case engine::CallStep::Kind::send: {
        const engine::Plan& plan = call_->plan(step.attempt);
        send(step.attempt, route_->context_of(plan, now),
             route_->guarded() ? std::optional<std::size_t>{plan.replica} : std::nullopt);
        break;
      }
      case engine::CallStep::Kind::cancel:
        abandon(step.attempt);
        break;
      case engine::CallStep::Kind::wait:
        // A wake that came while the engine was deciding must not be put off.
        return resume_at(step.queued && EventQueue::due(*this) == now ? now : step.until);
      case engine::CallStep::Kind::finish: {
        const CallReply reply = route_->final_reply(*call_, last_reply_, now);
        call_.reset();
        return end_attempt(reply);
      }
    }
  }
}

void SimulatedCall::send(engine::AttemptId id, const PropagatedContext& context,
                         std::optional<std::size_t> replica) {
  const CallSpec& spec = path_->spec;
  auto& replicas = model_.services[spec.service].replicas;
  sent_.set(id);
  in_flight_[id] = SimulatedAttempt::send(
      simulation_, *this, id, replica ? replicas[*replica] : path_->round_robin.next(replicas),
      {context, spec.operation, spec.cost});
}

void SimulatedCall::keep_slots(bool all) {
  const TimePoint now = model_.events.now();
  for (engine::AttemptId id = 0; (sent_ >> id).any(); ++id) {
    if (!sent_[id] || !(all || call_->times_out(id, now)) || route_->can_cancel()) {
      continue;
    }
    if (auto slots = call_->keep_slots(id, now)) {
      SimulatedHold::begin(simulation_, std::exchange(in_flight_[id], nullptr), std::move(*slots));
    }
  }
}

void SimulatedCall::abandon(engine::AttemptId id) {
  sent_.reset(id);
  if (SimulatedAttempt* attempt = std::exchange(in_flight_[id], nullptr)) {
    attempt->abandon();
  }
}

void SimulatedCall::on_reply(engine::AttemptId id, const CallReply& reply) {
  sent_.reset(id);
  in_flight_[id] = nullptr;
  if (!call_) {
    return end_attempt(reply);
  }
  last_reply_ = reply;
  call_->attempt_ended(id, route_->report_on(reply), model_.events.now());
  resume();
}

void SimulatedCall::cancel_attempt() {
  if (!call_) {
    return abandon(0);
  }
  const TimePoint now = model_.events.now();
  keep_slots(true);
  call_->cancel(now);
  for (auto step = call_->next(now); step.kind == engine::CallStep::Kind::cancel;
       step = call_->next(now)) {
    abandon(step.attempt);
  }
  call_.reset();
}

void SimulatedCall::recycle() { simulation_.calls.give_back(*this); }

}  // namespace seawall::rehearsal::simulator
