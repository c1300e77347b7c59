#include "rehearsal/simulator/simulated_hold.hpp"

#include <utility>

#include "rehearsal/simulator/simulation.hpp"

namespace seawall::rehearsal::simulator {

void SimulatedHold::begin(Simulation& simulation, SimulatedAttempt* attempt,
                          engine::KeptSlots slots) {
  SimulatedHold& hold = simulation.holds.take(simulation);
  simulation.model.events.set(hold, slots.until);
  hold.slots_ = std::move(slots);
  hold.attempt_ = attempt;
  if (attempt != nullptr) {
    attempt->abandon(&hold);
  }
}

void SimulatedHold::act() {
  EventQueue::cancel(*this);
  if (attempt_ != nullptr) {
    attempt_->abandon();
  }
  if (slots_) {
    slots_->settle(simulation_.model.events.now());
  }
  slots_.reset();
  simulation_.holds.give_back(*this);
}

}  // namespace seawall::rehearsal::simulator
