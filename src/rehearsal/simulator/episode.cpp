#include "rehearsal/simulator/episode.hpp"

#include <utility>

#include "rehearsal/simulator/world.hpp"

namespace seawall::rehearsal::simulator {

Episode::Episode(World& world, std::size_t fault)
    : world_(world),
      index_(fault),
      fault_(world.scenario.faults[fault]),
      affliction_{.fault = &fault_} {
  world.agenda.set(*this, Agenda::moment(fault_.at));
}

void Episode::act() {
  if (step_ == 0) {
    turn(true);
  } else {
    world_.recording.faults.push_back({.fault = index_,
                                       .from = fault_.step_start(step_ - 1),
                                       .until = fault_.step_start(step_),
                                       .share = affliction_.share,
                                       .hits = std::exchange(affliction_.hits, 0)});
  }
  if (step_ < fault_.shares.size()) {
    affliction_.share = fault_.shares[step_++];
    world_.agenda.set(*this, Agenda::moment(fault_.step_start(step_)));
  } else if (fault_.until < world_.scenario.duration) {
    // One that lasts to the end stays on for the requests that are still under way then.
    turn(false);
  }
}

void Episode::turn(bool on) {
  on_ = on;
  for (std::size_t service = 0; service < world_.fleets.size(); ++service) {
    auto& replicas = world_.fleets[service].replicas;
    for (std::size_t replica = 0; replica < replicas.size(); ++replica) {
      if (reaches(world_.scenario, fault_, service, replica)) {
        turn(on, replicas[replica]);
      }
    }
  }
  if (fault_.kind == FaultKind::flush && on) {
    world_.fleets[*fault_.service].cache->flush();
  }
  world_.revise_rates();
}

void Episode::turn(bool on, Replica& replica) {
  if (picks_attempts(fault_.kind) && on) {
    replica.afflictions.push_back(&affliction_);
  } else if (picks_attempts(fault_.kind)) {
    std::erase(replica.afflictions, &affliction_);
  } else if (fault_.kind == FaultKind::cut_off) {
    on ? replica.cut_off() : replica.reconnect();
  } else if (fault_.kind == FaultKind::kill) {
    on ? replica.kill() : replica.restart();
  } else if (fault_.kind == FaultKind::pause) {
    on ? replica.pause() : replica.resume();
  }
}

}  // namespace seawall::rehearsal::simulator
