// Drives the model in virtual time, with the production engine in place of each proxy.
#pragma once

#include <cstdint>

#include "rehearsal/simulator/simulated_attempt.hpp"
#include "rehearsal/simulator/simulated_call.hpp"
#include "rehearsal/simulator/simulated_hold.hpp"
#include "rehearsal/simulator/simulated_proxy.hpp"

namespace seawall::rehearsal::simulator {

class Simulation final : private ModelDriver {
 public:
  Simulation(const Scenario& scenario, const Variant& variant, std::uint64_t seed);
  ~Simulation();

  /// Runs to that time of the scenario, or to its end. Throws `TooManyCalls`.
  void run_until(Duration time);
  /// Runs to the end, and on until every recorded request has ended. The load goes on meanwhile, or
  /// the last requests would find an idle system. Throws `TooManyCalls`.
  void finish();

  SystemModel model;
  SimulatedProxies proxies;
  FreeList<SimulatedAttempt> attempts;
  FreeList<SimulatedCall> calls;
  FreeList<SimulatedHold> holds;

 private:
  ClientCall& new_call() override { return calls.take(*this); }

  std::size_t slices_over_ = 0;
};

}  // namespace seawall::rehearsal::simulator
