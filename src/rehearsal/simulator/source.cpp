#include "rehearsal/simulator/source.hpp"

#include <utility>

#include "rehearsal/simulator/world.hpp"

namespace seawall::rehearsal::simulator {

Source::Source(World& world, std::size_t traffic)
    : world_(world),
      index_(traffic),
      traffic_(world.scenario.load[traffic]),
      random_(world.random.next()),
      link_(world.link(traffic_.name, traffic_.zone, traffic_.ask)) {}

void Source::revise_rate() {
  double rate = traffic_.rate;
  for (const Episode& episode : world_.episodes) {
    rate *= episode.on() ? surge_factor(episode.fault(), index_) : 1;
  }
  if (traffic_.per_lost_replica) {
    const Fleet& fleet = world_.fleets[traffic_.ask.service];
    rate *= static_cast<double>(std::ssize(fleet.replicas) - fleet.live());
  }
  // Arrivals have no memory, so the wait may be drawn afresh.
  if (std::exchange(rate_, rate) != rate) {
    world_.agenda.set_in(*this, next_gap(rate_, random_));
  }
}

void Source::act() {
  if (rate_ > 1e7) {
    throw Swamped{traffic_.name + " passed ten million requests a second, which is the limit"};
  }
  world_.agenda.set_in(*this, next_gap(rate_, random_));
  const Criticality criticality = draw_criticality(traffic_, random_);
  world_.offer(index_, criticality);
  world_.exchanges.take(world_).begin(link_, {.criticality = criticality});
}

}  // namespace seawall::rehearsal::simulator
