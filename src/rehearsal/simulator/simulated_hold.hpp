// What a simulated proxy keeps of an attempt that it has given up: the connection and the slots.
#pragma once

#include <optional>

#include "guard/kept_slots.hpp"
#include "rehearsal/model/event_queue.hpp"

namespace seawall::rehearsal::simulator {

class SimulatedAttempt;
class Simulation;

class SimulatedHold final : public Actor {
 public:
  explicit SimulatedHold(Simulation& simulation) : simulation_(simulation) {}

  /// `attempt` is null if no reply will come.
  static void begin(Simulation& simulation, SimulatedAttempt* attempt, engine::KeptSlots slots);

  void on_reply() { act(); }
  void on_reply_lost() { attempt_ = nullptr; }

 private:
  void act() override;

  Simulation& simulation_;
  SimulatedAttempt* attempt_ = nullptr;
  std::optional<engine::KeptSlots> slots_;
};

}  // namespace seawall::rehearsal::simulator
