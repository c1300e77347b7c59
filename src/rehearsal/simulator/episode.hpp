// One fault of the timeline, as it begins, widens and ends.
#pragma once

#include <cstddef>

#include "rehearsal/simulator/replica.hpp"

namespace seawall::rehearsal::simulator {

class Episode final : public Actor {
 public:
  Episode(World& world, std::size_t fault);

  [[nodiscard]] const Fault& fault() const { return fault_; }
  [[nodiscard]] bool on() const { return on_; }

  void act() override;

 private:
  void turn(bool on);
  void turn(bool on, Replica& replica);

  World& world_;
  std::size_t index_;
  const Fault& fault_;
  /// The step that is next to begin.
  std::size_t step_ = 0;
  bool on_ = false;
  Affliction affliction_;
};

}  // namespace seawall::rehearsal::simulator
