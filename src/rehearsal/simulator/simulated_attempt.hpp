// One attempt on its way over the simulated network to a replica, and back.
#pragma once

#include <optional>

#include "guard/step.hpp"
#include "rehearsal/model/fault_timeline.hpp"
#include "rehearsal/model/server_call.hpp"

namespace seawall::rehearsal::simulator {

class SimulatedCall;
class SimulatedHold;
class Simulation;

class SimulatedAttempt final : public ServerCall {
 public:
  explicit SimulatedAttempt(Simulation& simulation);

  /// `caller` gets the reply under `id`, unless it abandons the attempt. Returns null if a fault
  /// has dropped the request.
  [[nodiscard]] static SimulatedAttempt* send(Simulation& simulation, SimulatedCall& caller,
                                              engine::AttemptId id, ServiceReplica& replica,
                                              CallRequest request);
  /// With a `hold` the connection stays open, and the hold hears of the reply.
  void abandon(SimulatedHold* hold = nullptr) {
    caller_ = nullptr;
    hold_ = hold;
  }
  [[nodiscard]] bool abandoned() const override { return caller_ == nullptr && hold_ == nullptr; }

  void act() override;

 private:
  void respond(const CallReply& reply) override;
  void travel(Duration extra);

  Simulation& simulation_;
  SimulatedCall* caller_ = nullptr;
  SimulatedHold* hold_ = nullptr;
  engine::AttemptId id_ = 0;
  FaultEffect effect_;
  /// Set while it is on its way back.
  std::optional<CallReply> reply_;
};

}  // namespace seawall::rehearsal::simulator
