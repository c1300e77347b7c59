#include "rehearsal/simulator/simulated_attempt.hpp"

#include "rehearsal/simulator/simulation.hpp"

namespace seawall::rehearsal::simulator {

SimulatedAttempt::SimulatedAttempt(Simulation& simulation)
    : ServerCall(simulation.model), simulation_(simulation) {}

SimulatedAttempt* SimulatedAttempt::send(Simulation& simulation, SimulatedCall& caller,
                                         engine::AttemptId id, ServiceReplica& replica,
                                         CallRequest request) {
  const FaultEffect effect = simulation.model.intercept(replica.index, request);
  if (effect.action == FaultAction::black_hole) {
    return nullptr;
  }
  SimulatedAttempt& attempt = simulation.attempts.take(simulation);
  attempt.caller_ = &caller;
  attempt.hold_ = nullptr;
  attempt.id_ = id;
  attempt.effect_ = effect;
  attempt.reply_.reset();
  request.cost *= effect.slowdown;
  attempt.begin(replica, request);
  attempt.travel(effect.delay_in);
  return &attempt;
}

void SimulatedAttempt::travel(Duration extra) {
  const Duration usual = model_.scenario.network.draw(model_.random);
  if (extra == Duration::zero()) {
    model_.events.post(*this, usual);
  } else {
    model_.events.set_in(*this, usual + extra);
  }
}

void SimulatedAttempt::act() {
  if (reply_) {
    if (caller_ != nullptr) {
      caller_->on_reply(id_, *reply_);
    } else if (hold_ != nullptr) {
      hold_->on_reply();
    }
    simulation_.attempts.give_back(*this);
  } else if (effect_.action == FaultAction::error) {
    respond({.status = effect_.status});
  } else if (effect_.action == FaultAction::reset) {
    respond({.kind = ReplyKind::connection_reset});
  } else {
    ServerCall::act();
  }
}

void SimulatedAttempt::respond(const CallReply& reply) {
  if (!replica().reachable()) {
    if (caller_ != nullptr) {
      caller_->on_reply_lost(id_);
    } else if (hold_ != nullptr) {
      hold_->on_reply_lost();
    }
    return simulation_.attempts.give_back(*this);
  }
  const bool lost = effect_.action == FaultAction::lost_reply && reply.kind == ReplyKind::response;
  reply_ = lost ? CallReply{.kind = ReplyKind::connection_reset} : reply;
  travel(effect_.delay_out);
}

}  // namespace seawall::rehearsal::simulator
